/** Loads the Vulkan loader: the machine's own, or else the one that set-up cached. */
import koffi, { type LibraryHandle } from 'koffi';
import { cachedLoader } from '../../host/cache.js';
import type { CommandLookup } from './commands.js';
import { NoDeviceError } from './errors.js';

const SYSTEM_LOADERS: Partial<Record<NodeJS.Platform, readonly string[]>> = {
  win32: ['vulkan-1.dll'],
  darwin: ['libvulkan.1.dylib', '/usr/local/lib/libvulkan.1.dylib', '/opt/homebrew/lib/libvulkan.1.dylib'],
  android: ['libvulkan.so'],
};

/** koffi unloads a library once nothing refers to it. */
const libraries = new Map<string, LibraryHandle>();
let loader: Record<'instance' | 'device', (handle: bigint, name: string) => number | bigint> | undefined;

/** Loads a library for the life of the process. Returns undefined if it is missing or unusable. */
export function tryLibrary(path: string): LibraryHandle | undefined {
  if (libraries.size === 0) enlargeStacks();
  try {
    if (!libraries.has(path)) libraries.set(path, koffi.load(path));
  } catch {
    return undefined;
  }
  return libraries.get(path);
}

/** Native calls run on koffi's stacks, and drivers compile shaders in them. */
function enlargeStacks(): void {
  try {
    koffi.config({ ...koffi.config(), sync_stack_size: 16 << 20, async_stack_size: 1 << 20 });
  } catch {
    // The application has already loaded a library with koffi, which fixes the settings.
  }
}

function load(): NonNullable<typeof loader> {
  // The generated layouts, and the passing of handles as integers, hold for 64-bit pointers.
  if (koffi.sizeof('void *') !== 8) throw new NoDeviceError('Vulkan is reached only from a 64-bit Node');
  for (const path of [...(SYSTEM_LOADERS[process.platform] ?? ['libvulkan.so.1']), cachedLoader()]) {
    const library = path === undefined ? undefined : tryLibrary(path);
    if (library === undefined) continue;
    return {
      instance: library.func('uint64_t vkGetInstanceProcAddr(uint64_t, str)'),
      device: library.func('uint64_t vkGetDeviceProcAddr(uint64_t, str)'),
    };
  }
  throw new NoDeviceError('no Vulkan loader was found: install a GPU driver, or run `npm run setup`');
}

/** Finds commands for an instance (zero for the global ones), preferring the faster ones of `device`. */
export function commandLookup(instance: bigint, device?: bigint): CommandLookup {
  const find = (loader ??= load());
  const fromDevice = (name: string): bigint => (device === undefined ? 0n : BigInt(find.device(device, name)));
  const isForDevice = (name: string): boolean =>
    device !== undefined && !/PhysicalDevice|Instance|^vkEnumerate|^vkCreateDevice$|DebugUtils/.test(name);
  return (name) => (isForDevice(name) ? fromDevice(name) : BigInt(find.instance(instance, name)));
}
