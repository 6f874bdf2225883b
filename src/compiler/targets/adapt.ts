/** From what a driver reports to what kernels may use. */
import { ELEMENT_BYTES } from '../../base/element.js';
import type { DeviceFeatures, DeviceProfile, MatrixShape, Traits } from '../plan/device.js';
import type { Target } from './target.js';

const NO_TRAITS: Traits = {
  fusedMultiplyAdd: false,
  functionsKeepNan: false,
  halfSubnormals: false,
  packedHalves: false,
  roundsTiesEven: false,
};

function sidesOf({ m, n, k }: MatrixShape): string {
  return `${m}x${n}x${k}`;
}

/**
 * Products take the largest usable shape. So one whose operands and sums alone would fill half of a subgroup's registers
 * is left out, in favour of a smaller one.
 */
function leavesRoom({ m, n, k, operand, accumulator }: MatrixShape, subgroupSize: number, target: Target): boolean {
  const words = ((m + n) * k * ELEMENT_BYTES[operand] + m * n * ELEMENT_BYTES[accumulator]) / 4;
  return 2 * words <= subgroupSize * target.threadRegisters;
}

/** The device with its target's corrections, subgroup size and limits. */
export function usableDevice(device: DeviceProfile, target: Target): DeviceProfile {
  const { matrices } = target;
  const subgroupSize = target.subgroupSizes.find((size) => device.subgroupSizes.includes(size)) ?? device.subgroupSize;
  const matrixShapes = device.matrixShapes.filter(
    (shape) => (matrices === 'all' || matrices.includes(sidesOf(shape))) && leavesRoom(shape, subgroupSize, target),
  );
  const features = { ...device.features, ...NO_TRAITS, ...target.features };
  features.packedHalves &&= features.float16;
  features.workgroupMatrices &&= matrixShapes.length > 0;
  // A driver that cannot be asked for a size may give no count of subgroups.
  const inSubgroups = (features.subgroupSizeControl && device.maxWorkgroupSubgroups * subgroupSize) || Infinity;
  const label = `${device.name} #${device.deviceId.toString(16)}`;
  const knownUnits = target.knownUnits.find(([pattern]) => pattern.test(label))?.[1];
  return {
    ...device,
    computeUnits: device.computeUnits || (knownUnits ?? target.typicalUnits[device.kind]),
    subgroupSize,
    maxWorkgroupInvocations: Math.min(device.maxWorkgroupInvocations, target.mostThreads, inSubgroups),
    features,
    matrixShapes,
  };
}

export function keepFeatures(features: DeviceFeatures, keeps: (name: keyof DeviceFeatures) => boolean): DeviceFeatures {
  const kept = { ...features };
  for (const name of Object.keys(kept) as (keyof DeviceFeatures)[]) kept[name] &&= keeps(name);
  return kept;
}

/** As much of `model` as the device that is there can run. Both are usable devices. */
export function imitate(device: DeviceProfile, model: DeviceProfile): DeviceProfile {
  const subgroupSize = device.subgroupSizes.includes(model.subgroupSize) ? model.subgroupSize : device.subgroupSize;
  const matrixShapes = model.matrixShapes.flatMap((wanted) => {
    const alike = device.matrixShapes.filter(
      ({ operand, accumulator }) => operand === wanted.operand && accumulator === wanted.accumulator,
    );
    return alike.find((shape) => sidesOf(shape) === sidesOf(wanted)) ?? alike;
  });
  // Every Vulkan 1.3 device has dot products, if only slow ones.
  const offered = { ...device.features, dotProduct: true };
  const features = keepFeatures(offered, (name) => model.features[name] === true);
  return {
    ...device,
    computeUnits: model.computeUnits,
    subgroupSize,
    maxWorkgroupInvocations: Math.min(device.maxWorkgroupInvocations, model.maxWorkgroupInvocations),
    maxSharedBytes: Math.min(device.maxSharedBytes, model.maxSharedBytes),
    // Pairs of f16 are right on any device that has the type, if not fast.
    features: { ...features, packedHalves: features.float16 && model.features.packedHalves },
    matrixShapes,
  };
}
