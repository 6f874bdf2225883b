/** The tensors between the graphs of a staged run. Large ones stay on the device, and the host reads only what it needs. */
import { ELEMENT_BYTES, isFloat } from '../../base/element.js';
import { elementCount } from '../../base/shape.js';
import { hostNumbers, type HostValue } from '../../formats/onnx/stages/evaluate.js';
import { dataTypeOf } from '../../formats/onnx/types.js';
import type { DeviceArray } from '../../gpu/compute/array.js';
import type { Copyable } from '../../gpu/compute/copy.js';
import type { Device } from '../../gpu/compute/device.js';
import type { Task } from '../../gpu/compute/task.js';
import { Owned } from '../../gpu/vulkan/owned.js';
import { arrayOf, copyRunsCommands } from '../lane.js';
import type { Port } from '../ports.js';
import type { RunnerData } from '../runner.js';
import { waitFor, type Work } from '../work.js';

export interface StagedValue extends Omit<HostValue, 'bytes'> {
  readonly data: RunnerData;
}

/** Floats of up to this many bytes come back with their graph's submission. Integers may be indices, which the host checks. */
const MOST_HOST_BYTES = { float: 1 << 10, integer: 1 << 20 };

function sizeOf({ dataType, shape }: Omit<StagedValue, 'data'>): number {
  return elementCount(shape) * ELEMENT_BYTES[dataTypeOf(dataType).element];
}

export function portFor(name: string, { dataType, shape }: Omit<StagedValue, 'data'>): Port {
  const { element, offset } = dataTypeOf(dataType);
  return { name, element, unsigned: offset !== 0, shape: shape.length > 0 ? shape : [1] };
}

/** Owns the device memory of one run. */
export class ValueStore extends Owned {
  /** Oldest first. */
  private readonly arrays: DeviceArray[] = [];

  constructor(private readonly device: Device | undefined) {
    super('run');
  }

  /** Undefined for a value that is better on the host. */
  placeFor(type: Omit<StagedValue, 'data'>): DeviceArray<Uint8Array> | undefined {
    const [size, kind] = [sizeOf(type), isFloat(dataTypeOf(type.dataType).element) ? 'float' : 'integer'] as const;
    return this.device && size > MOST_HOST_BYTES[kind] ? this.allocate(size) : undefined;
  }

  /** Marks the present, for `free`. */
  get mark(): number {
    return this.arrays.length;
  }

  /** Frees what was made since `mark`, except for the values that are `kept`. */
  free(mark: number, kept: readonly StagedValue[]): void {
    for (const array of this.arrays.splice(mark)) {
      if (kept.some(({ data }) => data === array)) this.arrays.push(array);
      else array.dispose();
    }
  }

  /** Puts `kept` before the mark, where freeing from the new mark, which it returns, does not reach them. */
  settle(mark: number, kept: readonly StagedValue[]): number {
    const recent = this.arrays.splice(mark);
    const settled = recent.filter((array) => kept.some(({ data }) => data === array));
    this.arrays.push(...settled, ...recent.filter((array) => !settled.includes(array)));
    return mark + settled.length;
  }

  *read({ dataType, shape, data }: StagedValue): Work<HostValue> {
    const bytes = data instanceof Uint8Array ? data : yield* waitFor(this.bytesOf(data).read());
    return { dataType, shape, bytes };
  }

  *readScalar(value: StagedValue): Work<number> {
    return hostNumbers(yield* this.read(value))[0];
  }

  /** One index of the first axis. */
  entry({ dataType, shape: [, ...shape], data }: StagedValue, index: number): StagedValue {
    const size = sizeOf({ dataType, shape });
    if (data instanceof Uint8Array) return { dataType, shape, data: data.subarray(index * size, (index + 1) * size) };
    using view = this.bytesOf(data).view(index * size, (index + 1) * size);
    // A graph may hand its input on, so the entry must be able to outlive its whole.
    const entry = this.allocate(size);
    view.copyTo(entry);
    return { dataType, shape, data: entry };
  }

  /** Joins values of one type along a new first axis. */
  stack(parts: readonly StagedValue[]): StagedValue {
    const [{ dataType, shape }, size] = [parts[0], sizeOf(parts[0])];
    const isOnHost = parts.every(({ data }) => data instanceof Uint8Array);
    const whole = isOnHost ? new Uint8Array(size * parts.length) : this.allocate(size * parts.length);
    parts.forEach(({ data }, at) => {
      if (whole instanceof Uint8Array) return whole.set(data as Uint8Array, at * size);
      using part = whole.view(at * size, (at + 1) * size);
      this.copy(data, part);
    });
    return { dataType, shape: [parts.length, ...shape], data: whole };
  }

  /** Fills the start of a resource. */
  copy(data: RunnerData, target: Exclude<RunnerData, Uint8Array>): Task {
    const device = this.device as Device;
    const source = data instanceof Uint8Array ? this.allocate(data.length) : this.bytesOf(data);
    if (data instanceof Uint8Array) source.write(data);
    const batch = device.batch();
    batch.add(...copyRunsCommands(source, target, [{ srcOffset: 0, dstOffset: 0, size: source.byteLength }], batch));
    return batch.runOnce();
  }

  private allocate(size: number): DeviceArray<Uint8Array> {
    const array = this.own((this.device as Device).array(Uint8Array, size, { uninitialized: true }));
    this.arrays.push(array);
    return array;
  }

  /** The caller's own inputs may be arrays of any type, tensors or images. */
  private bytesOf(data: Exclude<RunnerData, Uint8Array>): DeviceArray<Uint8Array> {
    const array = arrayOf(data);
    if (array?.type === Uint8Array) return array as DeviceArray<Uint8Array>;
    const copy = this.allocate((data as Copyable).byteLength);
    copy.device
      .batch()
      .copy(data as Copyable, copy)
      .runOnce();
    return copy;
  }
}
