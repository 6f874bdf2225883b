/**
 * Converts users' values to an element type, so that each keeps its value or is refused. Only a fraction is ever
 * changed: it rounds to the nearest value of a float type. Not for the compiler, which wraps as TOSA does.
 */
import { bytesOf } from './byte-source.js';
import { ELEMENT_BYTES, integerRange, isFloat, isInteger, type ElementType, type FloatType } from './element.js';
import { decodeElements } from './elements.js';
import { ScoriaError } from './errors.js';
import { decodeFloat, encodeFloat, largestFinite } from './float.js';
import { elementCount, formatShape, type Shape } from './shape.js';
import type { HostTensor } from './tensor.js';

export type PlainValue = number | bigint | boolean;
export type NestedList = readonly (PlainValue | NestedList | ArrayLike<number | bigint>)[];

/** How values are stored. Files and JavaScript also have the two 64-bit types that TOSA lacks. */
export interface StoredType<Element = ElementType | 'i64' | 'f64'> {
  readonly element: Element;
  readonly unsigned?: boolean;
}

/** A value that the wanted type cannot hold. Its message reads well after the name of an input and a colon. */
export class ValueError extends ScoriaError {
  override readonly name: string = 'ValueError';
}

type NumberArray = Int8Array | Uint8Array | Int16Array | Uint16Array | Int32Array | Uint32Array;
type ViewType<T> = new (buffer: ArrayBufferLike, offset: number, length: number) => T;

const INTEGER_VIEWS: Readonly<Record<number, readonly [ViewType<NumberArray>, ViewType<NumberArray>]>> = {
  1: [Int8Array, Uint8Array],
  2: [Int16Array, Uint16Array],
  4: [Int32Array, Uint32Array],
};

/** Names a type for messages, such as `int8`, `uint8` or `f16`. */
export function formatStoredType({ element, unsigned }: StoredType): string {
  return element.replace(/^i/, unsigned ? 'uint' : 'int');
}

/**
 * Packs `values` as elements of `type`, or throws a `ValueError` that names the first that it cannot hold.
 * `into` receives them if given, and must be aligned to the element and have exactly their size.
 */
export function convertValues(
  values: ArrayLike<PlainValue>,
  type: StoredType<ElementType>,
  into?: Uint8Array,
): Uint8Array {
  const bytes = into ?? new Uint8Array(values.length * ELEMENT_BYTES[type.element]);
  if (isFloat(type.element)) packFloats(values, type.element, bytes);
  else packIntegers(values, type, bytes);
  return bytes;
}

/**
 * A tensor of these values. TOSA's integers have no sign, so either reading of them is accepted, and the result says
 * which it was where the values show that.
 */
export function checkedTensorOf(
  element: ElementType,
  shape: Shape,
  values: ArrayLike<PlainValue>,
): HostTensor & { readonly unsigned?: boolean } {
  if (values.length !== elementCount(shape))
    throw new ValueError(`${formatShape(shape)} has ${elementCount(shape)} elements, but ${values.length} were given`);
  let unsigned: boolean | undefined;
  const most = isInteger(element) ? integerRange(element)[1] : undefined;
  for (let i = 0; most !== undefined && unsigned === undefined && i < values.length; i++) {
    const value = numberAt(values, i);
    if (value < 0 || value > most) unsigned = value > most;
  }
  return {
    element,
    shape,
    bytes: convertValues(values, { element, unsigned }),
    ...(unsigned !== undefined && { unsigned }),
  };
}

/** As `convertValues`, from packed little-endian elements. Where the types are the same, `bytes` itself is returned. */
export function convertBytes(bytes: Uint8Array, from: StoredType, to: StoredType<ElementType>): Uint8Array {
  const isSame = from.element === to.element && (isFloat(to.element) || !from.unsigned === !to.unsigned);
  return isSame && to.element !== 'bool' ? bytes : convertValues(storedValues(bytes, from), to);
}

/** The values of packed little-endian elements: a view of them, if they are aligned and JavaScript has their type. */
export function storedValues(bytes: Uint8Array, { element, unsigned }: StoredType): ArrayLike<number | bigint> {
  const view = <T>(type: ViewType<T>, size: number): T => {
    const { buffer, byteOffset, length } = bytes.byteOffset % size === 0 ? bytes : Uint8Array.from(bytes);
    return new type(buffer, byteOffset, Math.floor(length / size));
  };
  if (element === 'f64') return view(Float64Array, 8);
  if (element === 'f32') return view(Float32Array, 4);
  if (element === 'i64' || element === 'i48') return unsigned ? view(BigUint64Array, 8) : view(BigInt64Array, 8);
  if (element === 'bool' || isFloat(element)) return decodeElements(element, bytes);
  return view(INTEGER_VIEWS[ELEMENT_BYTES[element]][unsigned ? 1 : 0], ELEMENT_BYTES[element]);
}

/** The values of a list of lists, in row-major order. Every list of one depth must have the same length. */
export function flattenList(list: NestedList): { readonly values: ArrayLike<PlainValue>; readonly shape: Shape } {
  const shape: number[] = [];
  for (let first: unknown = list; isList(first); first = first[0]) {
    if (shape.push(first.length) > MOST_AXES) throw new ValueError(`the list is nested more than ${MOST_AXES} deep`);
  }
  if (shape.length === 1) return { values: list as readonly PlainValue[], shape };
  const values: PlainValue[] = [];
  const visit = (item: unknown, path: readonly number[]): void => {
    if (!isList(item) || item.length !== shape[path.length]) {
      const found = isList(item) ? `has ${item.length} items` : `is ${describe(item)}`;
      throw new ValueError(`the list starts as ${formatShape(shape)}, but its item [${path.join('][')}] ${found}`);
    }
    const isRow = path.length === shape.length - 1;
    for (let i = 0; i < item.length; i++) {
      if (isRow) values.push(item[i] as PlainValue);
      else visit(item[i], [...path, i]);
    }
  };
  visit(list, []);
  return { values, shape };
}

const MOST_AXES = 64;

function isList(item: unknown): item is ArrayLike<unknown> {
  return Array.isArray(item) || (ArrayBuffer.isView(item) && 'length' in item);
}

function describe(value: unknown): string {
  if (isList(value)) return 'a list';
  if (typeof value === 'string') return `the text ${JSON.stringify(value.slice(0, 20))}`;
  return typeof value === 'object' && value !== null ? 'an object' : String(value);
}

function refuse(value: unknown, index: number, why: string): never {
  throw new ValueError(`element ${index} is ${describe(value)}, ${why}`);
}

function numberAt(values: ArrayLike<PlainValue>, index: number): number {
  const value = values[index];
  if (typeof value === 'number') return value;
  return typeof value === 'bigint' || typeof value === 'boolean'
    ? Number(value)
    : refuse(value, index, 'which is no number');
}

function rangeOf({ element, unsigned }: StoredType<ElementType>): readonly [number, number] {
  if (element === 'bool' || isFloat(element)) return [0, 1];
  const [least, most] = integerRange(element);
  return unsigned ? [0, most - least] : [least, most];
}

function packIntegers(values: ArrayLike<PlainValue>, type: StoredType<ElementType>, bytes: Uint8Array): void {
  const [least, most] = rangeOf(type);
  const size = ELEMENT_BYTES[type.element];
  const words = new INTEGER_VIEWS[Math.min(size, 4)][0](
    bytes.buffer,
    bytes.byteOffset,
    bytes.length / Math.min(size, 4),
  );
  for (let i = 0; i < values.length; i++) {
    const value = numberAt(values, i);
    if (!(value >= least && value <= most) || value !== Math.floor(value)) {
      const holds =
        type.element === 'bool' ? 'only true and false, or 1 and 0' : `whole numbers from ${least} to ${most}`;
      refuse(values[i], i, `but ${formatStoredType(type)} holds ${holds}`);
    }
    if (size < 8) {
      words[i] = value;
    } else {
      words[2 * i] = value;
      words[2 * i + 1] = Math.floor(value / 2 ** 32);
    }
  }
}

function packFloats(values: ArrayLike<PlainValue>, element: FloatType, bytes: Uint8Array): void {
  const { buffer, byteOffset } = bytes;
  // A list cannot tell integers from floats, but an array of integers can, and those must not be rounded.
  const areIntegers = ArrayBuffer.isView(values) && !values.constructor.name.startsWith('Float');
  if (values instanceof Float32Array && element === 'f32') return bytes.set(bytesOf(values));
  const singles = element === 'f32' ? new Float32Array(buffer, byteOffset, values.length) : undefined;
  const patterns = new INTEGER_VIEWS[ELEMENT_BYTES[element]][1](buffer, byteOffset, values.length);
  for (let i = 0; i < values.length; i++) {
    const value = numberAt(values, i);
    if (singles) singles[i] = value;
    else patterns[i] = encodeFloat(element, value);
    const stored = singles ? singles[i] : decodeFloat(element, patterns[i]);
    if (!Number.isFinite(stored) && !Object.is(stored, value))
      refuse(values[i], i, `but ${element} holds nothing beyond ±${largestFinite(element)}`);
    const given = values[i];
    if (typeof given === 'bigint' ? BigInt(stored) !== given : areIntegers && stored !== value)
      refuse(given, i, `which ${element} would round to ${stored}`);
  }
}
