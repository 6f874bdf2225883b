/** Reduce, scan, sort and histogram as single calls. A batch has methods of the same names, to record them once. */
import { expectInteger } from '../../vulkan/errors.js';
import type { ArrayType, DeviceArray, TypedArray } from '../array.js';
import type { Batch } from '../batch.js';
import type { SubgroupOperation } from '../builder/subgroup.js';
import { expectOptions } from '../builder/types.js';
import type { Task } from '../task.js';
import { type HistogramOptions, MOST_BINS } from './histogram.js';
import type { ScanOptions } from './scan.js';
import type { SortOptions } from './sort.js';
import { expectArray, type WordArray } from './tiles.js';

export type { HistogramOptions, ScanOptions, SortOptions };

function batchFor(array: DeviceArray, call: string): Batch {
  expectArray(array, `the first argument of ${call}`);
  return array.device.batch();
}

/** Ends a batch by copying a new array to the host, once `record` has filled it. */
function readBack<T extends TypedArray, R>(
  batch: Batch,
  type: ArrayType<T>,
  length: number,
  record: (result: DeviceArray<T>) => void,
  take: (values: T) => R,
): Task<R> {
  using result = batch.device.array(type, length, { uninitialized: true });
  using staging = batch.device.array(type, length, { memory: 'readback', uninitialized: true });
  record(result);
  return batch.copy(result, staging).submit(() => take(new type(staging.loadMapped().buffer as ArrayBuffer) as T));
}

/** Combines all elements into one number. */
export function reduce<T extends WordArray>(array: DeviceArray<T>, operation: SubgroupOperation = 'add'): Task<number> {
  using batch = batchFor(array, 'reduce');
  return readBack(
    batch,
    array.type,
    1,
    (result) => batch.reduce(array, result, operation),
    (values) => values[0],
  );
}

/** Replaces each element with the running total up to it. */
export function scan<T extends WordArray>(array: DeviceArray<T>, options?: ScanOptions): Task {
  using batch = batchFor(array, 'scan');
  return batch.scan(array, array, options).run();
}

/** Sorts in place, and keeps equal keys in their order. */
export function sort(keys: DeviceArray<WordArray>, options?: SortOptions): Task {
  using batch = batchFor(keys, 'sort');
  return batch.sort(keys, options).run();
}

/** Counts the elements in each bin. Those that fall in none are left out. */
export function histogram(
  array: DeviceArray,
  options: HistogramOptions & { readonly bins: number },
): Task<Uint32Array> {
  using batch = batchFor(array, 'histogram');
  expectOptions(options, ['bins', 'range'], 'histogram');
  const { bins, range } = options;
  expectInteger(bins, 'the number of bins', 1, MOST_BINS);
  return readBack<Uint32Array, Uint32Array>(
    batch,
    Uint32Array,
    bins,
    (counts) => batch.histogram(array, counts, { range }),
    (counts) => counts,
  );
}
