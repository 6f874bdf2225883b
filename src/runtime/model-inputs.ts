/** Checks a run's inputs against a model's ports, and brings each to packed bytes without changing a value. */
import { bytesOf } from '../base/byte-source.js';
import {
  convertBytes,
  convertValues,
  flattenList,
  formatStoredType,
  type NestedList,
  type PlainValue,
} from '../base/convert-values.js';
import { ELEMENT_BYTES, isFloat, type ElementType } from '../base/element.js';
import { UsageError } from '../base/errors.js';
import { byteSize, DYNAMIC, elementCount, formatShape, formatType, isShaped, type Shape } from '../base/shape.js';
import type { HostTensor } from '../base/tensor.js';
import { elementOfFormat, formatHolds, formatOfElement } from '../base/vk-format.js';
import { DeviceArray, type TypedArray } from '../gpu/compute/array.js';
import { Resource } from '../gpu/compute/resource.js';
import { Tensor } from '../gpu/compute/tensor.js';
import { concerning } from '../host/errors.js';
import { arrayTypeOf, fits, type Port } from './ports.js';
import type { RunnerData } from './runner.js';

type Elements = TypedArray | NestedList;

/**
 * Elements alone do for an input of fixed shape, or with one dynamic extent, and a nested list has its own shape.
 * `dims` is ONNX Runtime's name for `shape`. A resource stays on the device.
 */
export type ModelInput =
  | HostTensor
  | Elements
  | PlainValue
  | { readonly data: Elements; readonly shape: Shape }
  | { readonly data: Elements; readonly dims: Shape }
  | Resource;

/** A run's inputs, by position or by name. */
export type ModelInputs = readonly ModelInput[] | Readonly<Record<string, ModelInput>>;

export interface TakenInput {
  readonly shape: Shape;
  readonly data: RunnerData;
}

/** One for each of `names`. Those that a list leaves out must be in `supplied`. */
export function inputsInOrder(
  inputs: ModelInputs,
  names: readonly string[],
  sourceNames: readonly string[],
  supplied: ReadonlySet<string> = new Set(),
): readonly (ModelInput | undefined)[] {
  if (Array.isArray(inputs)) {
    if (inputs.length === names.length) return inputs as ModelInput[];
    const wanted = names.filter((name) => !supplied.has(name));
    const order = [sourceNames, wanted].find(({ length }) => length === inputs.length);
    if (order) return names.map((name) => inputs[order.indexOf(name)] as ModelInput | undefined);
    throw new UsageError(
      `the model takes ${wanted.length} input${wanted.length === 1 ? '' : 's'} (${wanted.join(', ')}), not ${inputs.length}`,
    );
  }
  if (typeof inputs !== 'object' || inputs === null || ArrayBuffer.isView(inputs)) {
    throw new UsageError('give the inputs as a list, or by name');
  }
  const stray = Object.keys(inputs).find((name) => !names.includes(name) && !sourceNames.includes(name));
  if (stray !== undefined) throw new UsageError(`the model has no input ${stray}: it has ${names.join(', ')}`);
  return names.map((name) => (Object.hasOwn(inputs, name) ? (inputs as Record<string, ModelInput>)[name] : undefined));
}

/** Checks an input against its port, and finds its shape. The data may be the caller's own memory. */
export function takeInput(port: Port, input: ModelInput | undefined): TakenInput {
  const wrong = (given: string): UsageError =>
    new UsageError(`${port.name} must be ${formatType(port)}, but is ${given}`);
  if (['number', 'bigint', 'boolean'].includes(typeof input)) return takeInput(port, [input as PlainValue]);
  if (typeof input !== 'object' || input === null) throw wrong(input === undefined ? 'missing' : String(input));
  let shape = 'shape' in input ? input.shape : 'dims' in input ? input.dims : undefined;
  let data: RunnerData;
  if (input instanceof Resource) {
    if (!holdsTypeOf(port, input)) throw wrong(describeArgument(input));
    data = input;
  } else if ('bytes' in input) {
    data = bytesOfTensor(port, input, wrong);
  } else {
    const elements = 'data' in input ? input.data : input;
    const list = Array.isArray(elements) ? concerning(port.name, () => flattenList(elements)) : undefined;
    if (list && list.shape.length > 1) {
      if (shape && formatShape(shape) !== formatShape(list.shape))
        throw wrong(`a list of ${formatShape(list.shape)}, said to be ${formatShape(shape)}`);
      shape = list.shape;
    }
    data = list ? converted(port, list.values) : bytesOfArray(port, elements as TypedArray, wrong);
  }
  const { byteLength } = data as Uint8Array | Tensor;
  const count = byteLength / ELEMENT_BYTES[port.element];
  shape ??= impliedShape(port, count);
  if (!shape) throw wrong(`${count} elements${isShaped(port) ? '' : ' with no shape'}`);
  if (!Array.isArray(shape)) throw wrong('data whose shape is no list');
  if (!fits(port, shape)) throw wrong(formatType({ element: port.element, shape }));
  if (byteLength !== byteSize({ element: port.element, shape }))
    throw wrong(`${count} elements, said to be ${formatShape(shape)}`);
  return {
    shape: isShaped(port) ? port.shape : shape.length === 0 && !port.unranked ? [1] : [...(shape as Shape)],
    data,
  };
}

/** Whether the bytes of a resource mean what the port's do. An array of bytes may hold anything. */
export function holdsTypeOf(port: Port, resource: Resource): boolean {
  if (resource instanceof Tensor) return resource.format === formatOfElement(port.element, port.unsigned);
  return !(resource instanceof DeviceArray) || [arrayTypeOf(port).name, 'Uint8Array'].includes(resource.type.name);
}

export function describeArgument(resource: Resource): string {
  const stored = resource instanceof Tensor ? elementOfFormat(resource.format) : undefined;
  if (resource instanceof DeviceArray) return `a device's ${resource.type.name}(${resource.length})`;
  return `the ${resource.noun} ${stored ? formatStoredType(stored) + formatShape((resource as Tensor).shape) : resource}`;
}

function converted(port: Port, values: ArrayLike<PlainValue>): Uint8Array {
  return concerning(port.name, () => convertValues(values, port));
}

/** TOSA's integers have no sign, so a tensor that states none is taken as it is stored. */
function bytesOfTensor(port: Port, tensor: HostTensor, wrong: (given: string) => Error): Uint8Array {
  const { element, bytes, unsigned = port.unsigned } = tensor as HostTensor & { readonly unsigned?: boolean };
  if (!(element in ELEMENT_BYTES) || !ArrayBuffer.isView(bytes)) throw wrong('no tensor');
  if (!formatHolds(formatOfElement(port.element), element)) throw wrong(formatType(tensor));
  return concerning(port.name, () => convertBytes(bytesOf(bytes), { element, unsigned }, port));
}

/** Types in whose arrays not every pattern of bits is a value. */
const SPARSE: readonly ElementType[] = ['bool', 'i4', 'i48'];

function bytesOfArray(port: Port, array: TypedArray, wrong: (given: string) => Error): Uint8Array {
  const name = ArrayBuffer.isView(array) ? array[Symbol.toStringTag].replace('Clamped', '') : undefined;
  if (name === undefined || !('length' in array)) throw wrong('no array');
  const { element } = port;
  if (name === arrayTypeOf(port).name && !SPARSE.includes(element)) return bytesOf(array);
  // Integers for a float are more likely to be pixels that were not scaled, or bytes, than to be meant as they are.
  if (isFloat(element) && !name.startsWith('Float')) throw wrong(`a ${name}`);
  return converted(port, array);
}

function impliedShape({ shape, unranked }: Port, count: number): Shape | undefined {
  const fixed = shape.filter((extent) => extent !== DYNAMIC);
  const rest = count / elementCount(fixed);
  if (unranked) return undefined;
  if (fixed.length === shape.length) return elementCount(shape) === count ? shape : undefined;
  if (fixed.length < shape.length - 1 || !Number.isInteger(rest)) return undefined;
  return shape.map((extent) => (extent === DYNAMIC ? rest : extent));
}
