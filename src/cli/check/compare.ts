/** Decides whether a device's tensor agrees with the reference's. */
import { type FloatType, isFloat } from '../../base/element.js';
import { tensorValues } from '../../base/elements.js';
import { packedStrides } from '../../base/shape.js';
import type { HostTensor } from '../../base/tensor.js';
import type { Node } from '../../graph/ir.js';

/** A float may be off by this share of its own size, or of its tensor's RMS if that is larger. */
const TOLERANCES: Readonly<Record<FloatType, number>> = {
  f32: 1e-4,
  f16: 2e-2,
  bf16: 1e-1,
  fp8e4m3: 0.25,
  fp8e5m2: 0.5,
};

export interface Comparison {
  readonly elements: number;
  readonly differing: number;
  /** The largest error: as a share for floats, and as a plain difference for integers. */
  readonly error: number;
  /** The first element that differs. */
  readonly first?: { readonly at: readonly number[]; readonly expected: number; readonly actual: number };
}

/** The tolerance of the coarsest float type that these operators touch. */
export function toleranceOf(nodes: readonly Node[]): number {
  const elements = new Set(
    nodes.flatMap(({ inputs, outputs }) => [...inputs, ...outputs].map(({ type }) => type.element)),
  );
  return Math.max(0, ...[...elements].filter(isFloat).map((element) => TOLERANCES[element]));
}

/** Integers must be equal, whatever the tolerance. */
export function compareTensors(reference: HostTensor, device: HostTensor, tolerance: number): Comparison {
  const expected = tensorValues(reference);
  const actual = tensorValues({ ...device, element: reference.element });
  const isExact = !isFloat(reference.element);
  const finite = expected.filter(Number.isFinite);
  const rms = Math.sqrt(finite.reduce((total, value) => total + value * value, 0) / finite.length) || 1;
  let [differing, largest, first] = [0, 0, -1];
  for (let i = 0; i < expected.length; i++) {
    if (expected[i] === actual[i] || Object.is(expected[i], actual[i])) continue;
    // A NaN or an infinity on one side alone is as wrong as can be.
    const error = Math.abs(expected[i] - actual[i]) / (isExact ? 1 : Math.max(Math.abs(expected[i]), rms)) || Infinity;
    largest = Math.max(largest, error);
    if ((isExact || error > tolerance) && differing++ === 0) first = i;
  }
  const { shape } = reference;
  const at = packedStrides(shape).map((stride, axis) => Math.floor(first / stride) % shape[axis]);
  const example = first < 0 ? {} : { first: { at, expected: expected[first], actual: actual[first] } };
  return { elements: expected.length, differing, error: largest, ...example };
}
