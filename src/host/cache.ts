/**
 * What `npm run setup` provides on a machine that lacks it: a Vulkan loader, lavapipe and the shader tools.
 * They live in a cache folder outside the checkout, and nothing else on the machine is changed.
 */
import { existsSync, readdirSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { PACKAGE_ROOT, PROGRAMS_FOLDER } from './package.js';

/** `SCORIA_HOME`, or `scoria` in the user's cache folder. */
export function cacheFolder(): string {
  const { SCORIA_HOME, XDG_CACHE_HOME, LOCALAPPDATA } = process.env;
  if (SCORIA_HOME) return SCORIA_HOME;
  if (process.platform === 'win32' && LOCALAPPDATA) return join(LOCALAPPDATA, 'scoria');
  return join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'scoria');
}

/** The conda environments that set-up may create. */
export const CACHED_ENVIRONMENTS = ['vulkan', 'rust', 'cmake', 'python3'] as const;
export type CachedEnvironment = (typeof CACHED_ENVIRONMENTS)[number];

/** The folder that holds a cached environment's `bin`, `include` and `share`. */
export function cachedPrefix(name: CachedEnvironment): string {
  return process.platform === 'win32' ? join(cacheFolder(), name, 'Library') : join(cacheFolder(), name);
}

/** The path of the cached Vulkan loader, for machines that have none of their own. */
export function cachedLoader(): string | undefined {
  return ['lib/libvulkan.so.1', 'lib/libvulkan.1.dylib', 'bin/vulkan-1.dll']
    .map((file) => join(cachedPrefix('vulkan'), file))
    .find(existsSync);
}

/** The cached lavapipe's manifest, a value for `VK_DRIVER_FILES` or `VK_ADD_DRIVER_FILES`. */
export function cachedLavapipe(): string | undefined {
  return lavapipeUnder(cachedPrefix('vulkan'));
}

/** The manifest of a lavapipe installed under `prefix`, such as `/usr`. */
export function lavapipeUnder(prefix: string): string | undefined {
  const folder = join(prefix, 'share/vulkan/icd.d');
  if (!existsSync(folder)) return undefined;
  // Multilib systems keep a 32-bit manifest beside the 64-bit one.
  const manifest = readdirSync(folder).find((name) => name.startsWith('lvp_icd') && !/i[36]86/.test(name));
  return manifest && join(folder, manifest);
}

/** The path of a program such as `glslang` or `spirv-val`: the package's own, else set-up's, else the one on `PATH`. */
export function findTool(name: string): string | undefined {
  const cached = CACHED_ENVIRONMENTS.map((environment) => join(cachedPrefix(environment), 'bin'));
  const own = join(PACKAGE_ROOT, PROGRAMS_FOLDER, 'bin');
  const folders = [own, ...cached, ...(process.env.PATH ?? '').split(delimiter)].filter(Boolean);
  const file = process.platform === 'win32' ? `${name}.exe` : name;
  return folders.map((folder) => join(folder, file)).find(isFile);
}

function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}
