/**
 * Puts layers above the loader, by speaking the loader's own protocol to them. The loader finds layers outside its
 * usual folders only through environment variables, which all threads share and an elevated process ignores.
 */
import koffi, { type LibraryHandle } from 'koffi';
import { ScoriaError } from '../../base/errors.js';
import type { LayerManifest } from './layers.js';
import { symbolOf, tryLibrary, type EntryPoints } from './loader.js';

interface Link extends EntryPoints {
  readonly getPhysicalDeviceProcAddr: bigint;
}

const NEGOTIATE = koffi.proto('int32_t', ['void *']);
const NEGOTIATE_STRUCTURE_TYPE = 1n;
const INTERFACE_VERSION = 2n;

function loadLayer({ name, libraries, functions }: LayerManifest): Link {
  const library = libraries.reduce<LibraryHandle | undefined>((found, path) => found ?? tryLibrary(path), undefined);
  if (!library) throw new ScoriaError(`${libraries[0]}, the library of ${name}, cannot be loaded`);
  const find = (standard: string): bigint => symbolOf(library, functions[standard] ?? standard);
  // This is a `VkNegotiateLayerInterface`, whose last three members the layer fills.
  const agreed = new BigUint64Array([NEGOTIATE_STRUCTURE_TYPE, 0n, INTERFACE_VERSION, 0n, 0n, 0n]);
  const negotiate = find('vkNegotiateLoaderLayerInterfaceVersion');
  const isAgreed = negotiate === 0n || koffi.call(negotiate, NEGOTIATE, agreed) === 0;
  const getInstanceProcAddr = agreed[3] || find('vkGetInstanceProcAddr');
  const getDeviceProcAddr = agreed[4] || find('vkGetDeviceProcAddr');
  if (!isAgreed || !getInstanceProcAddr || !getDeviceProcAddr)
    throw new ScoriaError(`${libraries[0]} does not work as the layer ${name}`);
  return { getInstanceProcAddr, getDeviceProcAddr, getPhysicalDeviceProcAddr: agreed[5] || getInstanceProcAddr };
}

export class LayerChain {
  /** Where the application looks up its commands. */
  readonly top: EntryPoints;
  /** What lies beneath each layer, from the top down. The last is the loader. */
  private readonly beneath: readonly Link[];

  constructor(loader: EntryPoints, layers: readonly LayerManifest[]) {
    const links = [...layers.map(loadLayer), { ...loader, getPhysicalDeviceProcAddr: loader.getInstanceProcAddr }];
    this.top = { getInstanceProcAddr: links[0].getInstanceProcAddr, getDeviceProcAddr: links[0].getDeviceProcAddr };
    this.beneath = links.slice(1);
  }

  /**
   * The links for the chain of a `VkInstanceCreateInfo`. The loader puts a node of its own in front, for its own
   * layers.
   */
  instanceLinks(): object {
    return this.links('VkLayerInstanceCreateInfo');
  }

  /** The links for the chain of a `VkDeviceCreateInfo`. */
  deviceLinks(): object {
    return this.links('VkLayerDeviceCreateInfo');
  }

  private links(structure: string): object {
    const pLayerInfo = this.beneath.reduceRight<object | undefined>((next, link) => ({ ...link, next }), undefined);
    return pLayerInfo ? { [structure]: { pLayerInfo } } : {};
  }
}
