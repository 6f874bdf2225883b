import { ScoriaError } from '../../base/errors.js';
import { nameIn } from './format.js';
import { Result } from './generated/constants.js';

export { expectInteger, UsageError } from '../../base/errors.js';

/** A Vulkan command failed. `result` is its `VkResult`. */
export class VulkanError extends ScoriaError {
  override readonly name: string = 'VulkanError';

  constructor(
    readonly command: string,
    readonly result: number,
    advice?: string,
  ) {
    const name = nameIn(Result, result);
    super(`${command} failed with ${name ? `VK_${name}` : `VkResult ${result}`}${advice ? `: ${advice}` : ''}`);
  }
}

/** The device stopped working. Results that were not yet read are gone, and only disposal still works. */
export class DeviceLostError extends VulkanError {
  override readonly name: string = 'DeviceLostError';
}

export class OutOfMemoryError extends VulkanError {
  override readonly name: string = 'OutOfMemoryError';
}

/** This machine has no Vulkan loader, no driver, or no device that supports Vulkan 1.3. */
export class NoDeviceError extends ScoriaError {
  override readonly name: string = 'NoDeviceError';
}

export function errorOfResult(command: string, result: number): VulkanError {
  switch (result) {
    case Result.ERROR_DEVICE_LOST:
      return new DeviceLostError(command, result, "the work crashed the device, or outlasted the driver's watchdog");
    case Result.ERROR_OUT_OF_HOST_MEMORY:
    case Result.ERROR_OUT_OF_DEVICE_MEMORY:
      return new OutOfMemoryError(command, result);
    default:
      return new VulkanError(command, result);
  }
}
