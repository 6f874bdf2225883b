import { ScoriaError } from '../../base/errors.js';
import { PipelineCreationFeedback } from '../vulkan/generated/constants.js';
import { STRUCTS } from '../vulkan/generated/tables.js';
import type { Chain, VkPipelineCreationFeedback } from '../vulkan/generated/types.js';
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

  constructor(readonly pipeline: string = 'a pipeline') {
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

/**
 * Some drivers compile although they were told to fail instead. Creation feedback shows whether they did: chain
 * `chain` to the create info, and `check` the pipeline that comes back.
 */
export function watchCache(options: PipelineOptions): {
  readonly chain: Chain<'VkPipelineCreationFeedbackCreateInfo'>;
  check(pipeline: bigint): void;
} {
  const feedback = new Uint32Array(STRUCTS.VkPipelineCreationFeedback.size / 4);
  const info = { pPipelineCreationFeedback: feedback as VkPipelineCreationFeedback };
  return {
    chain: options.failOnCacheMiss ? { VkPipelineCreationFeedbackCreateInfo: info } : {},
    check(pipeline) {
      const isHit = (feedback[0] & PipelineCreationFeedback.APPLICATION_PIPELINE_CACHE_HIT) !== 0;
      if (pipeline === 0n || (options.failOnCacheMiss && !isHit)) throw new CacheMissError(options.name);
    },
  };
}

export function cacheHandle(device: Device, { cache }: PipelineOptions): bigint {
  cache?.assertUsableOn(device);
  return cache?.handle ?? 0n;
}
