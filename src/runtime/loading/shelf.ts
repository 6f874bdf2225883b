/**
 * A model needs its weights again for each new graph, and to find an overflow. Meanwhile they wait on a shelf: a file that
 * has no name, so that nothing can change it, and that goes when it is closed or the process ends. All threads can read it.
 */
import { randomUUID } from 'node:crypto';
import { closeSync, mkdirSync, openSync, readSync, unlinkSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { checkedSource, toByteSource } from '../../base/byte-source.js';
import { ScoriaError } from '../../base/errors.js';
import type { VgfModel } from '../../formats/vgf/model.js';
import { cacheFolder } from '../../host/cache.js';
import { detach } from '../../host/detach.js';
import { attempt } from '../../host/errors.js';
import type { Owned } from '../../gpu/vulkan/owned.js';

/** A file descriptor. */
export type Shelf = number;

/** Converting reads smaller tensors, for each set of shapes. */
export const LEAST_SHELVED_BYTES = (64 << 10) + 1;
const MOST_BYTES_AT_ONCE = 1 << 30;

/**
 * The shelf ends with `owner`, once `writerDone` has settled. It is undefined where no file can be made. The temporary
 * folder is not used, as that is often memory.
 */
export function openShelf(owner: Owned, writerDone?: Promise<unknown>): Shelf | undefined {
  let shelf: Shelf | undefined;
  const close = (): void => void (shelf !== undefined && closeSync(shelf));
  try {
    const path = join(cacheFolder(), `weights-${randomUUID()}`);
    mkdirSync(cacheFolder(), { recursive: true });
    shelf = openSync(path, 'wx+', 0o600);
    unlinkSync(path);
  } catch {
    close();
    return undefined;
  }
  owner.afterDispose(() => (writerDone ? void writerDone.then(close) : close()));
  return shelf;
}

/** Whether there was room on the disk. */
export function putOnShelf(shelf: Shelf, place: number, bytes: Uint8Array): boolean {
  try {
    for (let done = 0; done < bytes.length;)
      done += writeSync(shelf, bytes, done, Math.min(bytes.length - done, MOST_BYTES_AT_ONCE), place + done);
    return true;
  } catch {
    return false;
  }
}

export function readShelf(shelf: Shelf, place: number, length: number): Uint8Array {
  const bytes = new Uint8Array(length);
  for (let done = 0; done < length;) {
    const wanted = Math.min(length - done, MOST_BYTES_AT_ONCE);
    const count = attempt("read the model's weights", () => readSync(shelf, bytes, done, wanted, place + done));
    if (count === 0) throw new ScoriaError("cannot read the model's weights: their file has shrunk");
    done += count;
  }
  return bytes;
}

/** The model with its weights taken from the shelf, and the buffers that hold them, which nothing else uses. */
export function fetchWeights<Model extends VgfModel>(model: Model): { model: Model; buffers: ArrayBuffer[] } {
  const buffers: ArrayBuffer[] = [];
  const constants = model.constants.map((constant) => {
    if (constant.place === undefined) return constant;
    const bytes = constant.data.read();
    buffers.push(bytes.buffer as ArrayBuffer);
    return { ...constant, data: toByteSource(bytes) };
  });
  return { model: { ...model, constants }, buffers };
}

/** Holds the weights that a model has from the shelf until it is disposed. After that, `model` reads them from there again. */
export class FetchedWeights<Model extends VgfModel> implements Disposable {
  readonly model: Model;
  private readonly held = new Map<number, Uint8Array>();

  /** `owner` ends no later than the shelf does. */
  constructor(model: Model, shelf: Shelf | undefined, owner: Owned) {
    const constants = model.constants.map((constant, at) => {
      const { place, data } = constant;
      if (place === undefined || shelf === undefined) return constant;
      this.held.set(at, data.read());
      const read = (offset: number, length: number): Uint8Array => {
        owner.assertLive();
        return this.held.get(at)?.subarray(offset, offset + length) ?? readShelf(shelf, place + offset, length);
      };
      return { ...constant, data: checkedSource(data.byteLength, read) };
    });
    this.model = { ...model, constants };
  }

  [Symbol.dispose](): void {
    for (const { buffer } of this.held.values()) detach(buffer as ArrayBuffer);
    this.held.clear();
  }
}
