/** What one run in flight needs for itself: staging memory, and commands that were recorded for earlier runs like it. */
import type { DeviceArray } from '../gpu/compute/array.js';
import { Batch, type Command } from '../gpu/compute/batch.js';
import { copyCommands, type Copyable } from '../gpu/compute/copy.js';
import type { MemoryKind } from '../gpu/compute/memory.js';
import type { Queue } from '../gpu/compute/queue.js';
import type { Resource } from '../gpu/compute/resource.js';
import type { Task } from '../gpu/compute/task.js';
import { Tensor } from '../gpu/compute/tensor.js';
import { orDispose, type Owned } from '../gpu/vulkan/owned.js';
import type { CopyRegion } from './box.js';
import type { WorkloadResource } from './resource.js';
import type { Session } from './session.js';

/** A part of a batch. Parts with equal keys have equal commands, which are then not made again. */
export interface BatchPart {
  readonly key: string;
  commands(owner: Owned): readonly Command[];
}

/** Each block of pinned memory that an output may go to has a batch. */
const MOST_BATCHES = 600;

const numbers = new WeakMap<object, number>();
let count = 0;

/** Names an object in the key of a part. */
export function numberOf(object: object): number {
  if (!numbers.has(object)) numbers.set(object, ++count);
  return numbers.get(object) as number;
}

export class RunLane {
  /** The latest run. The lane is free once it is over. */
  task?: Task<unknown>;
  private readonly staged = new Map<string, DeviceArray<Uint8Array>>();
  /** The least recently used is first. */
  private readonly batches = new Map<string, Batch>();

  /** `ports` are the device's inputs and outputs, which other lanes may share. */
  constructor(
    private readonly session: Session,
    readonly ports: ReadonlyMap<WorkloadResource, Resource>,
  ) {}

  get stagingBytes(): number {
    return [...this.staged.values()].reduce((total, { byteLength }) => total + byteLength, 0);
  }

  staging({ index, byteLength = 0 }: WorkloadResource, memory: MemoryKind): DeviceArray<Uint8Array> {
    const { session, staged } = this;
    const key = memory + index;
    if (!staged.has(key))
      staged.set(key, session.own(session.device.array(Uint8Array, byteLength, { memory, uninitialized: true })));
    return staged.get(key) as DeviceArray<Uint8Array>;
  }

  batch(queue: Queue, parts: readonly BatchPart[]): Batch {
    const { batches } = this;
    let key = `${numberOf(queue)}`;
    for (const part of parts) key += `,${part.key}`;
    const batch = batches.get(key) ?? this.newBatch(queue, parts);
    batches.delete(key);
    batches.set(key, batch);
    return batch;
  }

  /** Each new state, and each run of a staged model, brings new tensors. The batches of those that are gone make room. */
  private newBatch(queue: Queue, parts: readonly BatchPart[]): Batch {
    const { session, batches } = this;
    for (const [key, old] of batches) {
      if (batches.size < MOST_BATCHES && !old.isStale) continue;
      batches.delete(key);
      old.dispose();
    }
    const batch = session.own(new Batch(session.device, queue));
    orDispose(batch, () => parts.forEach((part) => batch.add(...part.commands(batch))));
    return batch;
  }
}

/** The packed bytes of a resource as an array, if it can be seen as one. */
export function arrayOf(resource: Resource): DeviceArray | undefined {
  if (resource instanceof Tensor) return resource.asBytes();
  return 'buffer' in resource ? (resource as DeviceArray) : undefined;
}

/** Copies runs of the packed contents. An image, or a tensor that is not packed, goes through an array. */
export function copyRunsCommands(
  source: Resource,
  target: Resource,
  runs: readonly CopyRegion[],
  owner: Owned,
): Command[] {
  const { device } = source;
  const [from, to] = [source, target].map(arrayOf);
  const sizeOf = (resource: Resource): number => (resource as Copyable).byteLength;
  if (!from || !to) {
    const other = (from ? target : source) as Copyable;
    if (runs.length === 1 && runs[0].size === sizeOf(source) && runs[0].size === sizeOf(target))
      return copyCommands(source as Copyable, target as Copyable, owner);
    const packed = owner.own(device.array(Uint8Array, other.byteLength, { uninitialized: true }));
    return from
      ? [...copyRunsCommands(from, packed, runs, owner), ...copyCommands(packed, other, owner)]
      : [...copyCommands(other, packed, owner), ...copyRunsCommands(packed, target, runs, owner)];
  }
  const regions = runs.map(({ srcOffset, dstOffset, size }) => {
    return { srcOffset: from.byteOffset + srcOffset, dstOffset: to.byteOffset + dstOffset, size };
  });
  const uses = [{ resource: from, access: 'read' } as const, { resource: to, access: 'write' } as const];
  return [{ uses, record: (commandBuffer) => device.vk.cmdCopyBuffer(commandBuffer, from.buffer, to.buffer, regions) }];
}
