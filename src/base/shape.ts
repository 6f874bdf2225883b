import { ELEMENT_BYTES, type ElementType } from './element.js';

/** Extents, outermost first. */
export type Shape = readonly number[];

/** An extent that is not known until shapes are inferred. */
export const DYNAMIC = -1;

export interface TensorType {
  readonly element: ElementType;
  readonly shape: Shape;
  /** Set, with an empty shape, where not even the rank is known. */
  readonly unranked?: true;
}

export function elementCount(shape: Shape): number {
  return shape.reduce((count, extent) => count * extent, 1);
}

export function byteSize(type: TensorType): number {
  return elementCount(type.shape) * ELEMENT_BYTES[type.element];
}

export function isShaped(type: TensorType): boolean {
  return !type.unranked && !type.shape.includes(DYNAMIC);
}

export function sameShape(a: Shape, b: Shape): boolean {
  return a.length === b.length && a.every((extent, axis) => extent === b[axis]);
}

/** Row-major strides, in units of `unit` per element. */
export function packedStrides(shape: Shape, unit: number = 1): number[] {
  const strides = new Array<number>(shape.length);
  for (let axis = shape.length - 1, stride = unit; axis >= 0; stride *= shape[axis--]) strides[axis] = stride;
  return strides;
}

export function formatShape(shape: Shape): string {
  return `[${shape.map((extent) => (extent === DYNAMIC ? '?' : extent)).join(',')}]`;
}

/** Spells a type for messages, such as `i8[1,224,224,3]`. */
export function formatType(type: TensorType): string {
  return type.element + (type.unranked ? '[*]' : formatShape(type.shape));
}

/** The numbers of elements before an axis, along it, and after it. */
export function aroundAxis(shape: Shape, axis: number): Shape {
  return [elementCount(shape.slice(0, axis)), shape[axis], elementCount(shape.slice(axis + 1))];
}
