/** Where Scoria's own files are. A checkout and an installed package differ only in where the layers lie. */
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const PACKAGE_ROOT: string = resolve(fileURLToPath(import.meta.url), '../../..');

/** Where a build puts the layers, and where `npm pack` carries them. */
export const LAYER_FOLDER = 'build/layer';
export const BUILT_LAYERS: string = join(PACKAGE_ROOT, LAYER_FOLDER);

/** The npm package that holds the layers for a platform, by Node's names for its system and processor. */
export function platformPackageName(os: string, cpu: string, libc?: string): string {
  return `@scoria/${os}-${cpu}${libc === 'musl' ? '-musl' : ''}`;
}

/** Where the native archive and the wheel have this package, below the prefix that holds their layers. */
export const RUNTIME_FOLDER = 'libexec/scoria';
/** Where this package has a Node and a GLSL compiler of its own, in those two. */
export const PROGRAMS_FOLDER = 'programs';

function installedLayers(): string | undefined {
  const prefix = resolve(PACKAGE_ROOT, '../..');
  if (join(prefix, RUNTIME_FOLDER) === PACKAGE_ROOT) return prefix;
  // Of the packages for the two C libraries, npm has installed the one that suits the machine.
  const names = ['glibc', 'musl'].map((libc) => platformPackageName(process.platform, process.arch, libc));
  const folders = createRequire(import.meta.url).resolve.paths(names[0]) ?? [];
  return folders.flatMap((folder) => names.map((name) => join(folder, name))).find(existsSync);
}

/** The layers, built here or else installed for this platform: `lib/` and `share/vulkan/explicit_layer.d/`. */
export const LAYER_PREFIX: string = existsSync(BUILT_LAYERS) ? BUILT_LAYERS : (installedLayers() ?? BUILT_LAYERS);

/** The script below a Windows prefix that makes the layers known to elevated processes. */
export const REGISTER_SCRIPT = 'bin/register-layers.cmd';

/** What to do about missing layers: a clone can build them, and an installed package cannot. */
export function missingLayersRemedy(): string {
  if (existsSync(join(PACKAGE_ROOT, 'tools'))) return "run `npm run setup` in Scoria's folder";
  const name = platformPackageName(process.platform, process.arch);
  return `install Scoria again, with the tarball of ${name} beside its own, and without --omit=optional`;
}

/** The folder of the layers' manifests, a value for `VK_ADD_LAYER_PATH`. */
export const LAYER_MANIFESTS: string = join(LAYER_PREFIX, 'share/vulkan/explicit_layer.d');

export function packageVersion(): string {
  const manifest = JSON.parse(readFileSync(join(PACKAGE_ROOT, 'package.json'), 'utf8')) as { version: string };
  return manifest.version;
}
