/** Which outputs a run gives, where they go, and how they are returned. */
import { bytesOf } from '../base/byte-source.js';
import { UsageError } from '../base/errors.js';
import { byteSize, elementCount, formatType, sameShape } from '../base/shape.js';
import { DeviceArray, type TypedArray } from '../gpu/compute/array.js';
import { Resource } from '../gpu/compute/resource.js';
import { Tensor } from '../gpu/compute/tensor.js';
import { describeArgument, holdsTypeOf } from './model-inputs.js';
import { arrayTypeOf, type ModelOutput, type Port } from './ports.js';
import type { RunnerData } from './runner.js';

/** A typed array or an earlier output to fill, or a resource on the device. An array may be longer than needed. */
export type OutputTarget = TypedArray | ModelOutput | Resource;

/** Where outputs go: by position, with gaps, or by name. */
export type OutputTargets = readonly (OutputTarget | undefined)[] | Readonly<Record<string, OutputTarget>>;

/** A list whose items are also properties under their names. `get` serves names that lists have a use for. */
export type Named<T> = T[] & { readonly [name: string]: T } & { get(name: string): T };

export function named<T>(items: T[], names: readonly string[]): Named<T> {
  const get = (name: string): T => {
    if (names.includes(name)) return items[names.indexOf(name)];
    throw new UsageError(`the run gave no output ${name}: it gave ${names.join(', ')}`);
  };
  Object.defineProperty(items, 'get', { value: get });
  names.forEach((name, at) => {
    // A `then` would make the list look like a promise to some libraries.
    if (!(name in items) && !/^(\d+|then)$/.test(name)) Object.defineProperty(items, name, { value: items[at] });
  });
  return items as Named<T>;
}

/** The positions of these outputs, each given by its name or its position. */
export function positionsOf(keys: readonly (string | number)[], names: readonly string[]): number[] {
  return keys.map((key) => {
    const at = typeof key === 'number' ? (key in names ? key : -1) : names.indexOf(key);
    if (at < 0) throw new UsageError(`the model has no output ${key}: it has ${names.join(', ')}`);
    return at;
  });
}

/** The target of each output that has one. A list goes with the `chosen` outputs. */
export function targetsByPosition(
  into: OutputTargets,
  chosen: readonly number[],
  names: readonly string[],
): Map<number, OutputTarget> {
  if (!Array.isArray(into)) {
    const byName = into as Readonly<Record<string, OutputTarget>>;
    return new Map(Object.entries(byName).map(([name, target]) => [positionsOf([name], names)[0], target]));
  }
  if (into.length > chosen.length) throw new UsageError(`into has ${into.length} items, for ${chosen.length} outputs`);
  return new Map(
    into.flatMap((target: OutputTarget | undefined, at) => (target ? [[chosen[at], target] as const] : [])),
  );
}

/** Checks that `target` can take an output. */
export function takeTarget(port: Port, target: OutputTarget): RunnerData {
  const refuse = (given: string): UsageError =>
    new UsageError(`${port.name} is ${formatType(port)}, and cannot go into ${given}`);
  if (target instanceof Resource) {
    const size = (target as Tensor).byteLength;
    const isScalar = elementCount(port.shape) === 1;
    const hasRoom = target instanceof DeviceArray ? size >= byteSize(port) : size === byteSize(port);
    const hasShape = !(target instanceof Tensor) || isScalar || sameShape(target.shape, port.shape);
    if (!holdsTypeOf(port, target) || !hasRoom || !hasShape) throw refuse(describeArgument(target));
    return target;
  }
  const array = ArrayBuffer.isView(target) ? target : (target as Partial<ModelOutput> | null)?.data;
  if (!ArrayBuffer.isView(array)) throw refuse('something that is no array');
  const name = array[Symbol.toStringTag];
  if (name.replace('Clamped', '') !== arrayTypeOf(port).name || array.byteLength < byteSize(port))
    throw refuse(`a ${name}(${array.length})`);
  return bytesOf(array);
}
