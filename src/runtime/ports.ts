/** A model's inputs and outputs as the short way shows them, and the checking of data against them. */
import { bytesOf } from '../base/byte-source.js';
import { ELEMENT_BYTES, isFloat, type ElementType } from '../base/element.js';
import { encodeElements } from '../base/elements.js';
import { UnsupportedError } from '../base/errors.js';
import {
  byteSize,
  DYNAMIC,
  elementCount,
  formatShape,
  formatType,
  type Shape,
  type TensorType,
} from '../base/shape.js';
import type { HostTensor } from '../base/tensor.js';
import { elementOfFormat, formatHolds, formatOfElement } from '../base/vk-format.js';
import type { ArrayType, TypedArray } from '../gpu/compute/array.js';
import { Resource } from '../gpu/compute/resource.js';
import { Tensor } from '../gpu/compute/tensor.js';
import { UsageError } from '../gpu/vulkan/errors.js';
import { formatInfo, nameOfFormat } from '../gpu/vulkan/format.js';
import type { WorkloadResource } from './resource.js';
import type { RunnerInput } from './runner.js';

export interface Port extends TensorType {
  readonly name: string;
  /** Whether integers are stored as unsigned ones. */
  readonly unsigned: boolean;
}

export interface ModelOutput extends Port, HostTensor {
  /** The same memory as `bytes`. 16-bit floats are given as their bits, and 8-bit ones as bytes. */
  readonly data: TypedArray;
}

type Elements = TypedArray | readonly number[];

/** Elements alone do for an input of fixed shape, or with one dynamic extent. Device resources are copied on the device. */
export type ModelInput = HostTensor | Elements | { readonly data: Elements; readonly shape: Shape } | Resource;

const ARRAY_TYPES: Readonly<Record<ElementType, readonly [ArrayType<TypedArray>, ArrayType<TypedArray>?]>> = {
  bool: [Uint8Array],
  i4: [Int8Array, Uint8Array],
  i8: [Int8Array, Uint8Array],
  i16: [Int16Array, Uint16Array],
  i32: [Int32Array, Uint32Array],
  i48: [BigInt64Array, BigUint64Array],
  fp8e4m3: [Uint8Array],
  fp8e5m2: [Uint8Array],
  f16: [Uint16Array],
  bf16: [Uint16Array],
  f32: [Float32Array],
};

export function portOf({ name, kind, format, shape }: WorkloadResource): Port {
  const plain = elementOfFormat(format);
  if (plain) return { name, shape, ...plain };
  // A format of several components, such as an image's, is shown as those components.
  const { bytes, components } = formatInfo(format);
  const [, bits, numeric] = /^R(8|16|32)(?:[GBA]\1)*_(\w+)$/.exec(nameOfFormat(format)) ?? [];
  if (!bits || bytes / components !== Number(bits) / 8)
    throw new UnsupportedError(`${name} has the format ${nameOfFormat(format)}, which has no element type`);
  const element = `${numeric === 'SFLOAT' ? 'f' : 'i'}${bits}` as ElementType;
  const unsigned = numeric.startsWith('U') || numeric === 'SRGB';
  return { name, element, unsigned, shape: kind === 'image' || components === 1 ? shape : [...shape, components] };
}

export function outputOf(port: Port, bytes: Uint8Array): ModelOutput {
  const [signed, unsigned = signed] = ARRAY_TYPES[port.element];
  return { ...port, bytes, data: new (port.unsigned ? unsigned : signed)(bytes.buffer as ArrayBuffer) };
}

/** Checks an input against its port, and finds its shape. */
export function takeInput(port: Port, input: ModelInput): { readonly shape: Shape; readonly data: RunnerInput } {
  const wrong = (given: string): UsageError =>
    new UsageError(`${port.name} must be ${formatType(port)}, but is ${given}`);
  if (typeof input !== 'object' || input === null) throw wrong(String(input));
  const holds = (element: ElementType | undefined): boolean =>
    !!element && formatHolds(formatOfElement(port.element), element);
  let data: RunnerInput;
  if (input instanceof Resource) {
    if (input instanceof Tensor && !holds(input.element)) throw wrong(String(input));
    data = input;
  } else if ('bytes' in input) {
    if (!holds(input.element)) throw wrong(formatType(input));
    data = input.bytes;
  } else {
    data = bytesOfElements(port, 'data' in input ? input.data : input, wrong);
  }
  const { byteLength } = data as Uint8Array | Tensor;
  const count = byteLength / ELEMENT_BYTES[port.element];
  const shape = 'shape' in input ? input.shape : impliedShape(port, count);
  if (!shape) throw wrong(`${count} elements${port.shape.includes(DYNAMIC) ? ' with no shape' : ''}`);
  if (!fits(port.shape, shape)) throw wrong(formatType({ element: port.element, shape }));
  if (byteLength !== byteSize({ element: port.element, shape }))
    throw wrong(`${count} elements, said to be ${formatShape(shape)}`);
  return { shape: port.shape.includes(DYNAMIC) ? shape : port.shape, data };
}

function bytesOfElements({ element }: Port, elements: Elements, wrong: (given: string) => Error): Uint8Array {
  if (Array.isArray(elements)) return encodeElements(element, elements);
  const name = (elements as TypedArray)?.[Symbol.toStringTag]?.replace('Clamped', '');
  if (ARRAY_TYPES[element].some((type) => type?.name === name)) return bytesOf(elements as TypedArray);
  // JavaScript has no arrays of the narrow floats, so wider ones are rounded.
  if (isFloat(element) && name?.startsWith('Float')) return encodeElements(element, elements as Float32Array);
  throw wrong(name ? `a ${name}` : 'no array');
}

function impliedShape({ shape }: Port, count: number): Shape | undefined {
  const fixed = shape.filter((extent) => extent !== DYNAMIC);
  const rest = count / elementCount(fixed);
  if (fixed.length === shape.length) return rest === 1 ? shape : undefined;
  if (fixed.length < shape.length - 1 || !Number.isInteger(rest)) return undefined;
  return shape.map((extent) => (extent === DYNAMIC ? rest : extent));
}

/** A scalar may come as `[]` or as `[1]`. */
function fits(declared: Shape, shape: Shape): boolean {
  if (!shape.every((extent) => Number.isInteger(extent) && extent > 0)) return false;
  if (declared.length + shape.length === 1) return elementCount([...declared, ...shape]) === 1;
  return (
    declared.length === shape.length && declared.every((extent, axis) => extent === DYNAMIC || extent === shape[axis])
  );
}
