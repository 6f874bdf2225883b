/** A model's inputs and outputs as the short way shows them, and the shapes that they can take. */
import { ELEMENT_BYTES, type ElementType } from '../base/element.js';
import { GraphError, UnsupportedError, UsageError } from '../base/errors.js';
import { DYNAMIC, elementCount, formatShape, formatType, type Shape, type TensorType } from '../base/shape.js';
import type { HostTensor } from '../base/tensor.js';
import { elementOfFormat } from '../base/vk-format.js';
import type { ArrayType, TypedArray } from '../gpu/compute/array.js';
import { formatInfo, nameOfFormat } from '../gpu/vulkan/format.js';
import type { WorkloadResource } from './resource.js';

export interface Port extends TensorType {
  readonly name: string;
  /** Whether integers are stored as unsigned ones. */
  readonly unsigned: boolean;
}

export interface ModelOutput extends Port, HostTensor {
  /** The same memory as `bytes`. 16-bit floats are given as their bits, and 8-bit ones as bytes. */
  readonly data: TypedArray;
  /** The shape as ONNX Runtime gives it, in which a scalar has rank 0. */
  readonly dims: Shape;
}

/** The name of each axis of an input, where the model gives one. */
export type AxisNames = readonly (string | undefined)[];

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
  if (plain) return { name, shape, element: plain.element, unsigned: plain.unsigned };
  // A format of several components, such as an image's, is shown as those components.
  const { bytes, components } = formatInfo(format);
  const [, bits, numeric] = /^R(8|16|32)(?:[GBA]\1)*_(\w+)$/.exec(nameOfFormat(format)) ?? [];
  if (!bits || bytes / components !== Number(bits) / 8)
    throw new UnsupportedError(`${name} has the format ${nameOfFormat(format)}, which has no element type`);
  const element = `${numeric === 'SFLOAT' ? 'f' : 'i'}${bits}` as ElementType;
  const unsigned = numeric.startsWith('U') || numeric === 'SRGB';
  return { name, element, unsigned, shape: kind === 'image' || components === 1 ? shape : [...shape, components] };
}

export function arrayTypeOf({ element, unsigned }: Port): ArrayType<TypedArray> {
  const [signedType, unsignedType = signedType] = ARRAY_TYPES[element];
  return unsigned ? unsignedType : signedType;
}

export function outputOf(port: Port, bytes: Uint8Array, isScalar: boolean = false): ModelOutput {
  const View = arrayTypeOf(port) as unknown as new (buffer: ArrayBufferLike, at: number, length: number) => TypedArray;
  const data = new View(bytes.buffer, bytes.byteOffset, bytes.length / ELEMENT_BYTES[port.element]);
  const { name, element, unsigned, shape } = port;
  return { name, element, unsigned, shape, dims: isScalar ? [] : shape, bytes, data };
}

/** A scalar may come as `[]` or as `[1]`. */
export function fits({ shape: declared, unranked }: Port, shape: Shape): boolean {
  if (!shape.every((extent) => Number.isInteger(extent) && extent >= 0)) return false;
  if (unranked) return true;
  if (declared.length + shape.length === 1) return Math.abs(elementCount([...declared, ...shape])) === 1;
  return (
    declared.length === shape.length && declared.every((extent, axis) => extent === DYNAMIC || extent === shape[axis])
  );
}

/** The port with a shape that it can take, in which extents may still be free. */
export function withShape(port: Port, shape: Shape): Port {
  const { name, element, unsigned } = port;
  const known = shape.map((extent, axis) => (extent === DYNAMIC ? (port.shape[axis] ?? DYNAMIC) : extent));
  if (!fits(port, known.map(Math.abs)))
    throw new GraphError(`input ${name} is ${formatType(port)}, and cannot take the shape ${formatShape(shape)}`);
  return { name, element, unsigned, shape: known.length > 0 || port.unranked ? known : port.shape.map(Math.abs) };
}

/** The extent of each named axis among these shapes. Throws if two inputs disagree on one. */
export function namedExtents(
  ports: readonly Port[],
  axisNames: readonly AxisNames[],
  shapes: readonly (Shape | undefined)[],
): Map<string | undefined, number> {
  const extents = new Map<string | undefined, number>();
  shapes.forEach((shape, input) =>
    shape?.forEach((extent, axis) => {
      const name = axisNames[input][axis];
      // Exporters write these for an extent that they have no name for.
      if (name === undefined || name === '?' || name === 'None' || name === '-1' || extent === DYNAMIC) return;
      if ((extents.get(name) ?? extent) === extent) return void extents.set(name, extent);
      const first = shapes.findIndex((each, at) => each && axisNames[at].includes(name));
      const sides = `${extents.get(name)} in ${ports[first].name}, but ${extent} in ${ports[input].name}`;
      throw new UsageError(`the extent ${JSON.stringify(name)} is ${sides}`);
    }),
  );
  return extents;
}
