/** Turns the loops that an older lavapipe cuts short into an error. */
import { bytesOf } from '../../base/byte-source.js';
import { UnsupportedError } from '../../base/errors.js';
import { MOST_LOOP_ITERATIONS } from '../../compiler/schedule/machine.js';
import { CANARY_CONSTANTS, withLoopCanary } from '../../spirv/loop-canary.js';
import type { ShaderInterface } from '../../spirv/reflection.js';
import type { Device } from './device.js';

const canaries = new WeakMap<Device, bigint>();

/** The address of the device's canary. Whoever next takes a result from the device is told if it has been set. */
function canaryOf(device: Device): bigint {
  if (!canaries.has(device)) {
    const array = device.array(Uint32Array, [4, 0], { memory: 'host' });
    const { data, address } = array;
    device.scheduler.checkResults = (): void => {
      if (!data[1]) return;
      data[1] = 0;
      const limit = `${device.name} stops at ${MOST_LOOP_ITERATIONS} iterations in a thread`;
      throw new UnsupportedError(`a kernel's loops were cut short, as ${limit}: use more threads, or a newer Mesa`);
    };
    canaries.set(device, address);
  }
  return canaries.get(device)!;
}

export function watchLoops(device: Device, shader: ShaderInterface): ShaderInterface {
  const words = device.hasAddresses ? withLoopCanary(shader.words, shader.entryPoint) : undefined;
  if (!words) return shader;
  const address = bytesOf(BigUint64Array.of(canaryOf(device)));
  const halves = CANARY_CONSTANTS.map((id, half) => ({ id, bytes: [...address.subarray(4 * half, 4 * half + 4)] }));
  return { ...shader, words, specialization: [...shader.specialization, ...halves] };
}
