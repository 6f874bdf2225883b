import { ScoriaError } from '../base/errors.js';
import { orDispose } from '../vulkan/owned.js';
import { DeviceObject } from './device-object.js';
import type { Device } from './device.js';

export interface PipelineOptions {
  readonly cache?: PipelineCache;
  /** Throws a `CacheMissError` rather than compile. */
  readonly failOnCacheMiss?: boolean;
  /** A name for validation messages and frame captures. */
  readonly name?: string;
}

export class CacheMissError extends ScoriaError {
  override readonly name: string = 'CacheMissError';

  constructor(pipeline: string = 'a pipeline') {
    super(`pipeline cache miss for ${pipeline}`);
  }
}

/** Compiled pipelines, to save and to start from. Drivers ignore data that was made by another device or version. */
export class PipelineCache extends DeviceObject {
  readonly handle: bigint;

  constructor(device: Device, data?: Uint8Array) {
    super('pipeline cache', device);
    const { vk, handle } = device;
    const create = (): bigint => vk.createPipelineCache(handle, { pInitialData: data });
    this.handle = orDispose(this, () => this.hold(create(), vk.destroyPipelineCache));
  }

  data(): Uint8Array {
    this.assertLive();
    return this.device.vk.getPipelineCacheData(this.device.handle, this.handle);
  }
}

export function cacheHandle(device: Device, { cache }: PipelineOptions): bigint {
  cache?.assertUsableOn(device);
  return cache?.handle ?? 0n;
}
