/** Where Scoria's own files are. A checkout and an installed package have the same layout. */
import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export const PACKAGE_ROOT: string = resolve(fileURLToPath(import.meta.url), '../../..');

/** The built layers: `lib/` and `share/vulkan/explicit_layer.d/`. */
export const LAYER_PREFIX: string = join(PACKAGE_ROOT, 'build/layer');

/** The folder of the layers' manifests, a value for `VK_ADD_LAYER_PATH`. */
export const LAYER_MANIFESTS: string = join(LAYER_PREFIX, 'share/vulkan/explicit_layer.d');

export function packageVersion(): string {
  const manifest = JSON.parse(readFileSync(join(PACKAGE_ROOT, 'package.json'), 'utf8')) as { version: string };
  return manifest.version;
}
