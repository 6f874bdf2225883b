/** Devices to compile for without having them: large, with wide subgroups, without staged products, and the least. */
import { namedDevice } from '../../../src/compiler/targets/devices.js';

export const PROFILES = ['nvidia-h100', 'amd-rx-7900', 'adreno-750', 'mali-g610', 'vulkan-minimum'].map(namedDevice);
