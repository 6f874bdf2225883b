/** Where the loader finds layers, and the variables that point it to them. */
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, delimiter, join, resolve } from 'node:path';
import { ScoriaError } from '../../base/errors.js';
import { cacheFolder } from '../../host/cache.js';
import { LAYER_MANIFESTS } from '../../host/package.js';
import { tryLibrary } from './loader.js';

/** From the application down. */
export const ML_LAYERS: readonly string[] = ['VK_LAYER_ML_Graph_Emulation', 'VK_LAYER_ML_Tensor_Emulation'];
export const VALIDATION_LAYER = 'VK_LAYER_KHRONOS_validation';

/** The folder of the ML layers' manifests: the one asked for, else `SCORIA_LAYER_DIR`, else Scoria's own. */
export function mlLayerFolder(asked?: string): string {
  const folder = asked ?? (process.env.SCORIA_LAYER_DIR || undefined);
  if (folder === undefined) return LAYER_MANIFESTS;
  if (!hasMlLayers(folder)) throw new ScoriaError(`${folder} holds no VkLayer_Graph.json`);
  return resolve(folder);
}

export function hasMlLayers(folder: string): boolean {
  return existsSync(join(folder, 'VkLayer_Graph.json'));
}

/** Where set-up puts a manifest of its validation layer. */
export function cachedLayerFolder(): string {
  return join(cacheFolder(), 'exposed/share/vulkan/explicit_layer.d');
}

function prepend(name: string, first: readonly string[]): string {
  const present = process.env[name]?.split(delimiter).filter(Boolean) ?? [];
  return [...new Set([...first, ...present])].join(delimiter);
}

/** The variables under which the loader searches `folders` first, and all that it searched before. */
export function layerSearchPath(folders: readonly string[]): Record<string, string> {
  // Where VK_LAYER_PATH is set, the loader ignores VK_ADD_LAYER_PATH.
  const names = ['VK_ADD_LAYER_PATH', ...(process.env.VK_LAYER_PATH === undefined ? [] : ['VK_LAYER_PATH'])];
  return Object.fromEntries(names.map((name) => [name, prepend(name, folders)]));
}

/** The variables that give any Vulkan application the ML layers, above those that it already has. */
export function mlLayerEnvironment(folder: string = mlLayerFolder()): Record<string, string> {
  if (!hasMlLayers(folder)) throw new ScoriaError('the layers are not built: run `npm run setup`');
  return { ...layerSearchPath([folder]), VK_INSTANCE_LAYERS: prepend('VK_INSTANCE_LAYERS', ML_LAYERS) };
}

/**
 * A manifest may give a bare file name, for the library search path to resolve. That path cannot change in a running
 * process, but a library that is already loaded is found by its name.
 */
export function preloadLayers(folder: string, layers: readonly string[]): void {
  if (!existsSync(folder)) return;
  for (const file of readdirSync(folder).filter((name) => name.endsWith('.json'))) {
    const manifest = readFileSync(join(folder, file), 'utf8');
    const library = /"library_path"\s*:\s*"([^"]+)"/.exec(manifest)?.[1];
    if (library === undefined || library !== basename(library)) continue;
    if (layers.some((layer) => manifest.includes(`"${layer}"`))) tryLibrary(join(folder, '../../../lib', library));
  }
}
