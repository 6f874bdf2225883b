import { UsageError } from '../vulkan/errors.js';
import { Owned } from '../vulkan/owned.js';
import type { Device } from './device.js';

/** Anything made on a device. It ends with the device at the latest. */
export class DeviceObject extends Owned {
  /** @internal */
  constructor(
    noun: string,
    readonly device: Device,
  ) {
    super(noun, device);
  }

  /** @internal Throws unless this object can be used on `device`. */
  assertUsableOn(device: Device): void {
    this.assertLive();
    if (device !== this.device) throw new UsageError(`this ${this.noun} belongs to another device`);
  }

  /** @internal Registers a Vulkan handle to destroy once this object is disposed and the work in flight has finished. */
  protected hold(handle: bigint, destroy: (device: bigint, handle: bigint) => void): bigint {
    const { device } = this;
    this.onDispose(() => device.scheduler.afterPendingWork(() => destroy(device.handle, handle)));
    return handle;
  }
}
