/** The variables that give another Vulkan program the ML layers, on the loader and driver that Scoria itself uses. */
import { delimiter, dirname, isAbsolute, join } from 'node:path';
import { ScoriaError } from '../../base/errors.js';
import { cachedLoader, cacheFolder } from '../../host/cache.js';
import { missingLayersRemedy } from '../../host/package.js';
import { NoDeviceError } from './errors.js';
import { hasMlLayers, ML_LAYERS, mlLayerFolder, readManifests } from './layers.js';
import { surveyMachine, type Installation } from './machine.js';

const LIBRARY_PATHS: Partial<Record<NodeJS.Platform, string>> = { win32: 'PATH', darwin: 'DYLD_LIBRARY_PATH' };

export function programEnvironment(): Record<string, string> {
  const folder = mlLayerFolder();
  if (!hasMlLayers(folder)) throw new ScoriaError(`the layers are missing: ${missingLayersRemedy()}`);
  const { loader, driver } = machineIfAny() ?? {};
  const isCached = loader !== undefined && loader.path === cachedLoader();
  const libraries = [
    // Set-up gives the cached loader a folder of its own, as its neighbours would replace the system's libraries.
    ...(isCached ? [join(cacheFolder(), 'exposed/lib')] : []),
    ...readManifests(folder, ML_LAYERS).flatMap(({ searchFolder }) => searchFolder ?? []),
  ];
  const lists: Record<string, readonly string[]> = {
    VK_ADD_LAYER_PATH: [folder],
    // Where VK_LAYER_PATH is set, the loader ignores VK_ADD_LAYER_PATH.
    VK_LAYER_PATH: process.env.VK_LAYER_PATH === undefined ? [] : [folder],
    VK_INSTANCE_LAYERS: ML_LAYERS,
    VK_DRIVER_FILES: driver ? [driver.manifest] : [],
    [LIBRARY_PATHS[process.platform] ?? 'LD_LIBRARY_PATH']: libraries,
    // Only macOS has loaders of its own outside the library search path.
    DYLD_FALLBACK_LIBRARY_PATH: loader && !isCached && isAbsolute(loader.path) ? [dirname(loader.path)] : [],
  };
  const changed = Object.entries(lists).filter(([, first]) => first.length > 0);
  return Object.fromEntries(changed.map(([name, first]) => [name, prepend(name, first)]));
}

/** A program may bring a driver of its own, so it is started even where none is found. */
function machineIfAny(): Installation | undefined {
  try {
    return surveyMachine();
  } catch (error) {
    if (error instanceof NoDeviceError) return undefined;
    throw error;
  }
}

function prepend(name: string, first: readonly string[]): string {
  const present = process.env[name]?.split(delimiter).filter(Boolean) ?? [];
  return [...new Set([...first, ...present])].join(delimiter);
}
