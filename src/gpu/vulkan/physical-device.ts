import { ScoriaError } from '../../base/errors.js';
import { DriverId, PhysicalDeviceType } from './generated/constants.js';
import type {
  VkPhysicalDeviceMemoryProperties,
  VkPhysicalDeviceProperties,
  VkQueueFamilyProperties,
  VulkanCommands,
} from './generated/types.js';
import type { Filled } from './layout.js';

export const VULKAN_1_3 = (1 << 22) | (3 << 12);

/** The kinds of device, in order of preference. */
const KINDS = {
  discrete: PhysicalDeviceType.DISCRETE_GPU,
  integrated: PhysicalDeviceType.INTEGRATED_GPU,
  virtual: PhysicalDeviceType.VIRTUAL_GPU,
  cpu: PhysicalDeviceType.CPU,
  other: PhysicalDeviceType.OTHER,
} as const;

export type DeviceKind = keyof typeof KINDS;

/** A device's index, or a part of its name in any case. */
export type DeviceSelector = number | string;

export interface PhysicalDevice {
  readonly handle: bigint;
  readonly index: number;
  readonly name: string;
  readonly kind: DeviceKind;
  readonly properties: Filled<VkPhysicalDeviceProperties>;
  readonly memoryProperties: Filled<VkPhysicalDeviceMemoryProperties>;
  readonly queueFamilies: readonly Filled<VkQueueFamilyProperties>[];
  readonly extensions: ReadonlySet<string>;
  /**
   * NVIDIA's driver compresses even linear images, so that an array or tensor on the same memory sees other bytes.
   * The two agree in memory that the host can map, or that is allocated for capture and replay.
   */
  readonly compressesLinearImages: boolean;
}

export function describePhysicalDevice(vk: VulkanCommands, handle: bigint, index: number): PhysicalDevice {
  const properties = vk.getPhysicalDeviceProperties(handle);
  const pNext = { VkPhysicalDeviceVulkan12Properties: {} };
  const more = properties.apiVersion >= VULKAN_1_3 ? vk.getPhysicalDeviceProperties2(handle, { pNext }) : undefined;
  return {
    compressesLinearImages: more?.pNext.VkPhysicalDeviceVulkan12Properties?.driverID === DriverId.NVIDIA_PROPRIETARY,
    handle,
    index,
    name: properties.deviceName,
    kind: (Object.keys(KINDS) as DeviceKind[]).find((kind) => KINDS[kind] === properties.deviceType) ?? 'other',
    properties,
    memoryProperties: vk.getPhysicalDeviceMemoryProperties(handle),
    queueFamilies: vk.getPhysicalDeviceQueueFamilyProperties(handle),
    extensions: new Set(vk.enumerateDeviceExtensionProperties(handle, undefined).map((each) => each.extensionName)),
  };
}

export function isUsable(device: PhysicalDevice): boolean {
  return device.properties.apiVersion >= VULKAN_1_3;
}

export function isLavapipe({ name }: Pick<PhysicalDevice, 'name'>): boolean {
  return name.startsWith('llvmpipe');
}

export function hasMlExtensions({ extensions }: PhysicalDevice): boolean {
  return extensions.has('VK_ARM_tensors') && extensions.has('VK_ARM_data_graph');
}

/** Of the devices that match, the first of the best kind. */
export function selectDevice(devices: readonly PhysicalDevice[], selector: DeviceSelector = ''): PhysicalDevice {
  const isIndex = /^\d+$/.test(String(selector));
  const matches = devices.filter(({ index, name }) =>
    isIndex ? index === Number(selector) : name.toLowerCase().includes(String(selector).toLowerCase()),
  );
  if (matches.length === 0) {
    const known = devices.map(({ index, name }) => `${index} is ${name}`).join(', ');
    throw new ScoriaError(`there is no Vulkan device ${isIndex ? selector : `named "${selector}"`}: ${known}`);
  }
  const rank = (device: PhysicalDevice): number => Object.keys(KINDS).indexOf(device.kind);
  const [best] = matches.filter(isUsable).sort((a, b) => rank(a) - rank(b));
  if (best === undefined) throw new ScoriaError(`${matches[0].name} does not support Vulkan 1.3`);
  return best;
}
