/** Loads the Vulkan loader: the machine's own, or else the one that set-up cached. */
import koffi, { type LibraryHandle, type TypeObject } from 'koffi';
import { cachedLoader } from '../../host/cache.js';
import type { CommandLookup } from './commands.js';
import { NoDeviceError } from './errors.js';

const SYSTEM_LOADERS: Partial<Record<NodeJS.Platform, readonly string[]>> = {
  win32: ['vulkan-1.dll'],
  darwin: ['libvulkan.1.dylib', '/usr/local/lib/libvulkan.1.dylib', '/opt/homebrew/lib/libvulkan.1.dylib'],
  android: ['libvulkan.so'],
};

/** The two functions through which a loader or a layer gives out its commands, by their addresses. */
export interface EntryPoints {
  readonly getInstanceProcAddr: bigint;
  readonly getDeviceProcAddr: bigint;
}

export interface Loader extends EntryPoints {
  /** The path as it was given to the system: a bare name where the library search path found it. */
  readonly path: string;
}

/** The type of either entry point. */
export const LOOKUP: TypeObject = koffi.proto('uint64_t', ['uint64_t', 'str']);

/** koffi unloads a library once nothing refers to it. */
const libraries = new Map<string, LibraryHandle>();

/** Loads a library for the life of the process, binding lazily as the loader does. Undefined if it is unusable. */
export function tryLibrary(path: string): LibraryHandle | undefined {
  if (libraries.size === 0) enlargeStacks();
  try {
    if (!libraries.has(path)) libraries.set(path, koffi.load(path, { lazy: true }));
  } catch {
    return undefined;
  }
  return libraries.get(path);
}

/** Native calls run on koffi's stacks, and drivers compile shaders in them. */
function enlargeStacks(): void {
  try {
    koffi.config({ ...koffi.config(), sync_stack_size: 16 << 20, async_stack_size: 16 << 20 });
  } catch {
    // The application has already loaded a library with koffi, which fixes the settings.
  }
}

/** The address of a library's function, or zero if it has none of that name. */
export function symbolOf(library: LibraryHandle, name: string): bigint {
  try {
    return koffi.address(library.symbol(name));
  } catch {
    return 0n;
  }
}

export function loaderAt(path: string | undefined): Loader | undefined {
  const library = path === undefined ? undefined : tryLibrary(path);
  if (path === undefined || library === undefined) return undefined;
  const [getInstanceProcAddr, getDeviceProcAddr] = ['vkGetInstanceProcAddr', 'vkGetDeviceProcAddr'].map((name) =>
    symbolOf(library, name),
  );
  return { path, getInstanceProcAddr, getDeviceProcAddr };
}

/** The loader that other programs on this machine find, or else the cached one. */
export function defaultLoader(): Loader {
  // The generated layouts, and the passing of handles as integers, hold for 64-bit pointers.
  if (koffi.sizeof('void *') !== 8) throw new NoDeviceError('Vulkan is reached only from a 64-bit Node');
  for (const path of [...(SYSTEM_LOADERS[process.platform] ?? ['libvulkan.so.1']), cachedLoader()]) {
    const loader = loaderAt(path);
    if (loader) return loader;
  }
  throw new NoDeviceError('no Vulkan loader was found: install a GPU driver, or run `npm run setup`');
}

/** Finds commands for an instance (zero for the global ones), preferring the faster ones of `device`. */
export function commandLookup(entry: EntryPoints, instance: bigint, device?: bigint): CommandLookup {
  const find = (lookup: bigint, handle: bigint, name: string): bigint =>
    BigInt(koffi.call(lookup, LOOKUP, handle, name) as number | bigint);
  const isForDevice = (name: string): boolean =>
    !/PhysicalDevice|Instance|^vkEnumerate|^vkCreateDevice$|DebugUtils/.test(name);
  return (name) =>
    device !== undefined && isForDevice(name)
      ? find(entry.getDeviceProcAddr, device, name)
      : find(entry.getInstanceProcAddr, instance, name);
}
