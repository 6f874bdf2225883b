/**
 * Finds the loader and drivers that give a usable device: the machine's own, or else the cached lavapipe, which also
 * replaces an older one. Devices in this process, `scoria doctor`, `scoria launch` and `scoria env` take this answer.
 */
import { dirname, resolve } from 'node:path';
import koffi from 'koffi';
import { ScoriaError } from '../../base/errors.js';
import { cachedLavapipe, cachedLoader } from '../../host/cache.js';
import { readText } from '../../host/read.js';
import { bindCommands, createOnThread, nativeCommand } from './commands.js';
import { NoDeviceError, VulkanError } from './errors.js';
import { DirectDriverLoadingMode, InstanceCreate, Result } from './generated/constants.js';
import type { VulkanCommands } from './generated/types.js';
import { commandLookup, defaultLoader, loaderAt, symbolOf, tryLibrary, type Loader } from './loader.js';
import { describePhysicalDevice, isLavapipe, isUsable, VULKAN_1_3, type PhysicalDevice } from './physical-device.js';
import { ledgerFor } from './teardown.js';

export const PORTABILITY = 'VK_KHR_portability_enumeration';
const DIRECT_LOADING = 'VK_LUNARG_direct_driver_loading';
const DRIVER_FILTERS = ['VK_ADD_DRIVER_FILES', 'VK_LOADER_DRIVERS_SELECT', 'VK_LOADER_DRIVERS_DISABLE'];

interface Stack {
  readonly loader: Loader;
  /** The one driver to use, where it is not among those that the loader finds. */
  readonly driver?: { readonly manifest: string; readonly getInstanceProcAddr: bigint };
}

export interface Installation extends Stack {
  /** Their handles are dead: they belonged to an instance that was only made to look. */
  readonly devices: readonly PhysicalDevice[];
  /** The layers that every instance gets, as the environment or the system enables them. */
  readonly activeLayers: readonly string[];
}

export interface InstanceRequest {
  readonly application?: { readonly name: string; readonly version?: number };
  readonly layers?: readonly string[];
  readonly extensions: readonly string[];
  readonly links?: object;
}

/** Throws a `NoDeviceError` only where there is none. A driver that is there and fails gives another error. */
export function surveyMachine(): Installation {
  const loader = defaultLoader();
  const own = probe({ loader });
  const lavapipe = standInFor(own.devices);
  if (own.devices.some(isUsable)) return (lavapipe && newerLavapipe(own, lavapipe)) || own;
  if (lavapipe === undefined) {
    const advice = driversAreChosen() ? 'check VK_DRIVER_FILES' : 'install a GPU driver, or run `npm run setup`';
    throw new NoDeviceError(`no Vulkan 1.3 device was found: ${advice}`);
  }
  const cached = probe(stackOf(lavapipe, loader));
  if (cached.devices.some(isUsable)) return cached;
  throw new ScoriaError(`the driver ${lavapipe} offers no device: run \`npm run setup\` again`);
}

function driversAreChosen(): boolean {
  return Boolean(process.env.VK_DRIVER_FILES || process.env.VK_ICD_FILENAMES);
}

/** The cached lavapipe's manifest, unless the user has chosen drivers or the machine has something better. */
function standInFor(devices: readonly PhysicalDevice[]): string | undefined {
  return !driversAreChosen() && devices.filter(isUsable).every(isLavapipe) ? cachedLavapipe() : undefined;
}

/**
 * The cached lavapipe, where the machine has only an older one. Debian 12's, which set-up installs for the tests, takes
 * many times as long to run a model.
 */
function newerLavapipe({ loader, devices }: Installation, manifest: string): Installation | undefined {
  if (DRIVER_FILTERS.some((name) => process.env[name])) return undefined;
  const newest = (all: readonly PhysicalDevice[]): number =>
    Math.max(...all.map(({ properties }) => properties.apiVersion));
  try {
    const cached = probe(stackOf(manifest, loader));
    return newest(cached.devices) > newest(devices) ? cached : undefined;
  } catch (error) {
    if (error instanceof ScoriaError) return undefined;
    throw error;
  }
}

/** Runs `work` while an instance that was made on another thread keeps the drivers loaded and their devices found. */
export async function wakeDrivers<T>(work: () => T): Promise<T> {
  const loader = defaultLoader();
  const ledger = ledgerFor(loader);
  const info = { pApplicationInfo: { apiVersion: VULKAN_1_3 } };
  // Whatever goes wrong here goes wrong again in `work`, which knows what to make of it.
  const instance = await createOnThread(commandLookup(loader, 0n), ledger, 'vkCreateInstance', [info]).catch(() => 0n);
  if (instance === 0n) return work();
  const lookup = commandLookup(loader, instance);
  const vk = bindCommands(lookup, ledger);
  try {
    const count = new Uint32Array(new ArrayBuffer(4));
    const enumerate = nativeCommand(lookup, 'vkEnumeratePhysicalDevices');
    await new Promise((resolve) => enumerate.async(instance, koffi.address(count), 0, () => resolve(count)));
    const devices = unless(Result.ERROR_INITIALIZATION_FAILED, () => listDevices(vk, instance)) ?? [];
    // The cached lavapipe may not load beside the machine's drivers, so where it could serve, they go first.
    if (standInFor(devices) === undefined) return work();
  } finally {
    vk.destroyInstance(instance);
  }
  return work();
}

export function instanceExtensions(global: VulkanCommands): string[] {
  return global.enumerateInstanceExtensionProperties(undefined).map(({ extensionName }) => extensionName);
}

export function listDevices(vk: VulkanCommands, instance: bigint): PhysicalDevice[] {
  return vk.enumeratePhysicalDevices(instance).map((handle, index) => describePhysicalDevice(vk, handle, index));
}

export function createInstance(global: VulkanCommands, { driver }: Stack, request: InstanceRequest): bigint {
  const { application, layers, extensions, links } = request;
  const VkDirectDriverLoadingListLUNARG = driver && {
    mode: DirectDriverLoadingMode.EXCLUSIVE,
    pDrivers: [{ pfnGetInstanceProcAddr: driver.getInstanceProcAddr }],
  };
  return global.createInstance({
    pNext: { ...links, VkDirectDriverLoadingListLUNARG },
    flags: extensions.includes(PORTABILITY) ? InstanceCreate.ENUMERATE_PORTABILITY_KHR : 0,
    pApplicationInfo: {
      pApplicationName: application?.name,
      applicationVersion: application?.version,
      pEngineName: 'Scoria',
      apiVersion: VULKAN_1_3,
    },
    ppEnabledLayerNames: layers,
    ppEnabledExtensionNames: [...extensions, ...(driver ? [DIRECT_LOADING] : [])],
  });
}

/** An old loader cannot be handed a driver, but the cached driver comes with a loader that can. */
function stackOf(manifest: string, usual: Loader): Stack {
  const takesDrivers = (loader: Loader | undefined): boolean =>
    loader !== undefined && instanceExtensions(bindCommands(commandLookup(loader, 0n))).includes(DIRECT_LOADING);
  const path = /"library_path"\s*:\s*("(?:[^"\\]|\\.)+")/.exec(readText(manifest))?.[1];
  const library = path === undefined ? undefined : tryLibrary(resolve(dirname(manifest), JSON.parse(path) as string));
  const getInstanceProcAddr = library ? symbolOf(library, 'vk_icdGetInstanceProcAddr') : 0n;
  // Asking a loader makes it load the machine's drivers, whose older libraries would keep this one from loading.
  const loader = takesDrivers(usual) ? usual : loaderAt(cachedLoader());
  if (!loader || !getInstanceProcAddr)
    throw new ScoriaError(`the driver ${manifest} cannot be loaded: run \`npm run setup\` again`);
  return { loader, driver: { manifest, getInstanceProcAddr } };
}

function probe(stack: Stack): Installation {
  const ledger = ledgerFor(stack.loader);
  const global = bindCommands(commandLookup(stack.loader, 0n), ledger);
  const extensions = instanceExtensions(global).filter((name) => name === PORTABILITY);
  const instance = unless(Result.ERROR_INCOMPATIBLE_DRIVER, () => createInstance(global, stack, { extensions }));
  if (instance === undefined) return { ...stack, devices: [], activeLayers: [] };
  const vk = bindCommands(commandLookup(stack.loader, instance), ledger);
  try {
    // This is how the loader says that its drivers found no hardware of theirs.
    const found = unless(Result.ERROR_INITIALIZATION_FAILED, () => vk.enumeratePhysicalDevices(instance)) ?? [];
    const active = found.length > 0 ? vk.enumerateDeviceLayerProperties(found[0]) : [];
    const devices = found.map((handle, index) => describePhysicalDevice(vk, handle, index));
    return { ...stack, devices, activeLayers: active.map(({ layerName }) => layerName) };
  } finally {
    vk.destroyInstance(instance);
  }
}

function unless<T>(result: number, call: () => T): T | undefined {
  try {
    return call();
  } catch (error) {
    if (error instanceof VulkanError && error.result === result) return undefined;
    throw error;
  }
}
