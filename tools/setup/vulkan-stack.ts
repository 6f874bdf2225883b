/**
 * The Vulkan stacks that tests run on. Each is a set of environment variables.
 *
 * A conda environment's `lib` must stay off the library path, where it would replace the system's C++ runtime and more.
 * So the loader is reached through a folder of its own, and the validation layer through a manifest with a full path.
 */
import { existsSync, lstatSync, mkdirSync, readFileSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { cachedLavapipe, cachedLoader, cachedPrefix, cacheFolder, lavapipeUnder } from '../../src/host/cache.js';
import { updateFile } from '../support/files.js';

const VALIDATION_MANIFEST = 'share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json';
const LIBRARY_PATH = { win32: 'PATH', darwin: 'DYLD_LIBRARY_PATH' }[process.platform as string] ?? 'LD_LIBRARY_PATH';

function exposedFolder(): string {
  return join(cacheFolder(), 'exposed');
}

function prefixes(): string[] {
  return [cachedPrefix('vulkan'), process.env.VULKAN_SDK, '/usr/local', '/usr'].filter((path) => path !== undefined);
}

/** A file of the Vulkan SDK such as `include/vulkan/vulkan.h`, from the first place that has it. */
export function findVulkanFile(file: string): string | undefined {
  return prefixes()
    .map((prefix) => join(prefix, file))
    .find(existsSync);
}

/** Makes the cached loader and validation layer usable without the rest of their environment. */
export function exposeCachedStack(): void {
  const loader = cachedLoader();
  const manifestPath = join(cachedPrefix('vulkan'), VALIDATION_MANIFEST);
  if (!loader || !existsSync(manifestPath)) return;
  updateFile(join(exposedFolder(), 'lib', basename(loader)), readFileSync(loader), 0o755);
  const manifest = JSON.parse(readFileSync(manifestPath, 'utf8')) as { layer: { library_path: string } };
  manifest.layer.library_path = withOwnRuntime(join(dirname(loader), basename(manifest.layer.library_path)));
  updateFile(join(exposedFolder(), VALIDATION_MANIFEST), JSON.stringify(manifest));
}

/**
 * A process that has loaded the system's C++ runtime, as Node has, gets that one again for the same name, even where it
 * is too old for `library`. Returns a copy of the library that asks for its environment's runtime by another name.
 */
function withOwnRuntime(library: string): string {
  const [name, alias] = ['libstdc++.so.6', 'libstdc++.so.x'];
  const runtime = join(dirname(library), name);
  if (!existsSync(runtime)) return library;
  const copy = join(exposedFolder(), 'validation', basename(library));
  // A link, as a second copy beside the driver's own shares its locale tables and crashes when it prints a number.
  const link = join(dirname(copy), alias);
  if (!lstatSync(link, { throwIfNoEntry: false })?.isSymbolicLink()) {
    mkdirSync(dirname(link), { recursive: true });
    rmSync(link, { force: true });
    symlinkSync(runtime, link);
  }
  if (existsSync(copy) && statSync(copy).mtimeMs > statSync(library).ctimeMs) return copy;
  const bytes = readFileSync(library);
  const at = bytes.indexOf(`\0${name}\0`);
  if (at < 0) return library;
  bytes.write(alias, at + 1);
  updateFile(copy, bytes, 0o755);
  return copy;
}

/** The folder that holds the validation layer's manifest, for `VK_ADD_LAYER_PATH`. */
export function validationLayerFolder(): string | undefined {
  const exposed = join(exposedFolder(), VALIDATION_MANIFEST);
  const manifest = existsSync(exposed) ? exposed : findVulkanFile(VALIDATION_MANIFEST);
  return manifest && dirname(manifest);
}

/** The distribution's own lavapipe and loader, which are usually older. */
export function distributionStack(): Record<string, string> | undefined {
  const driver = lavapipeUnder('/usr');
  return driver === undefined ? undefined : { VK_DRIVER_FILES: driver, LD_LIBRARY_PATH: '' };
}

/** The newest lavapipe and loader at hand. Without a lavapipe, the machine's own devices serve. */
export function currentStack(): Record<string, string> {
  const driver = cachedLavapipe();
  if (!driver) return distributionStack() ?? {};
  const folders = [join(exposedFolder(), 'lib'), process.env[LIBRARY_PATH]].filter(Boolean);
  return { VK_DRIVER_FILES: driver, [LIBRARY_PATH]: folders.join(process.platform === 'win32' ? ';' : ':') };
}
