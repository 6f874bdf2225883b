/** Every structure that can be marshalled: the registry's, and those of the loader's interface to layers. */
import { STRUCTS as GENERATED } from './generated/tables.js';
import type { CStructLayout } from './layout.js';

/** The loader's node in a creation chain, whose `function` is left at zero: it then holds the links to layers. */
function layerCreateInfo(sType: number, link: string): CStructLayout {
  const fields = [
    { name: 'pNext', type: 'chain', offset: 8 },
    { name: 'pLayerInfo', type: link, pointer: true, offset: 24 },
  ] as const;
  return { size: 40, sType, fields };
}

function layerLink(link: string, second: string): CStructLayout {
  const fields = [
    { name: 'next', type: link, pointer: true, offset: 0 },
    { name: 'getInstanceProcAddr', type: 'bigint', offset: 8 },
    { name: second, type: 'bigint', offset: 16 },
  ] as const;
  return { size: 24, fields };
}

export const STRUCTS: Readonly<Record<string, CStructLayout>> = {
  ...GENERATED,
  VkLayerInstanceCreateInfo: layerCreateInfo(47, 'VkLayerInstanceLink'),
  VkLayerDeviceCreateInfo: layerCreateInfo(48, 'VkLayerDeviceLink'),
  VkLayerInstanceLink: layerLink('VkLayerInstanceLink', 'getPhysicalDeviceProcAddr'),
  VkLayerDeviceLink: layerLink('VkLayerDeviceLink', 'getDeviceProcAddr'),
};
