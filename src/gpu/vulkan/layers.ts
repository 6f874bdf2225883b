/** Where layers are, and what their manifests say. */
import { existsSync, readdirSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { FormatError, ScoriaError } from '../../base/errors.js';
import { cacheFolder } from '../../host/cache.js';
import { LAYER_MANIFESTS } from '../../host/package.js';
import { readText } from '../../host/read.js';

/** The two layers, in their order from the application down. */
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

/** A layer as its manifest describes it. */
export interface LayerManifest {
  readonly name: string;
  /** Where its library may be, in order. */
  readonly libraries: readonly string[];
  /** Set where the manifest leaves it to the library search path to find the library, which is in this folder. */
  readonly searchFolder?: string;
  /** Its own names for the functions that a loader looks for. */
  readonly functions: Readonly<Record<string, string>>;
  readonly deviceExtensions: readonly string[];
}

interface ManifestJson {
  readonly name?: string;
  readonly library_path?: string;
  readonly functions?: Record<string, string>;
  readonly device_extensions?: readonly { readonly name: string }[];
}

/** The layers of these names in a folder of manifests, in the order of `names`. Those that it lacks are left out. */
export function readManifests(folder: string, names: readonly string[]): LayerManifest[] {
  const files = existsSync(folder) ? readdirSync(folder).filter((file) => file.endsWith('.json')) : [];
  const layers = files.flatMap((file) => {
    const text = readText(join(folder, file));
    if (!names.some((name) => text.includes(`"${name}"`))) return [];
    try {
      const { layer, layers = [] } = JSON.parse(text) as { layer?: ManifestJson; layers?: ManifestJson[] };
      return layer ? [layer] : layers;
    } catch (error) {
      throw new FormatError(`the layer manifest ${join(folder, file)} is not JSON: ${(error as Error).message}`);
    }
  });
  return names.flatMap((name) => {
    const { library_path: path, functions = {}, device_extensions = [] } = layers.find((l) => l.name === name) ?? {};
    if (path === undefined) return [];
    const searchFolder = path === basename(path) ? resolve(folder, '../../../lib') : undefined;
    const libraries = searchFolder ? [join(searchFolder, path), path] : [resolve(folder, path)];
    return { name, libraries, searchFolder, functions, deviceExtensions: device_extensions.map((each) => each.name) };
  });
}
