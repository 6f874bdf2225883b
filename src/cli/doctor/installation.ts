/** Whether the pieces beneath Scoria are there: the loader, a driver, the layers and a shader compiler. */
import { existsSync } from 'node:fs';
import { basename, delimiter, dirname, join, resolve } from 'node:path';
import { ScoriaError } from '../../base/errors.js';
import { findCompiler, toSpirv } from '../../gpu/compute/shader-code.js';
import { missingLayersRemedy } from '../../host/package.js';
import { readText } from '../../host/read.js';
import { bindCommands } from '../../gpu/vulkan/commands.js';
import { NoDeviceError } from '../../gpu/vulkan/errors.js';
import { Instance } from '../../gpu/vulkan/instance.js';
import { mlLayerFolder } from '../../gpu/vulkan/layers.js';
import { commandLookup, defaultLoader, tryLibrary, type Loader } from '../../gpu/vulkan/loader.js';
import { surveyMachine } from '../../gpu/vulkan/machine.js';
import { hasMlExtensions, type PhysicalDevice } from '../../gpu/vulkan/physical-device.js';
import { type Finding, formatVulkanVersion } from './finding.js';

const SET_UP = "`npm run setup` in Scoria's folder";
const MANIFESTS = ['VkLayer_Graph.json', 'VkLayer_Tensor.json'];
const DRIVER_VARIABLES = [
  'VK_DRIVER_FILES',
  'VK_ICD_FILENAMES',
  'VK_LOADER_DRIVERS_SELECT',
  'VK_LOADER_DRIVERS_DISABLE',
];

const LOADER_SOURCES: Partial<Record<NodeJS.Platform, string>> = {
  win32: "your GPU's driver, which brings vulkan-1.dll",
  darwin: 'the Vulkan SDK, or run `brew install vulkan-loader molten-vk`',
  linux: 'the Vulkan loader (`apt install libvulkan1`, `dnf install vulkan-loader`)',
};

export function examineLoader(): Finding {
  try {
    const version = bindCommands(commandLookup(chosenLoader(), 0n)).enumerateInstanceVersion();
    return { subject: 'loader', status: 'ok', summary: `Vulkan ${formatVulkanVersion(version)}` };
  } catch (error) {
    if (!(error instanceof NoDeviceError)) throw error;
    const remedy = `Install ${LOADER_SOURCES[process.platform] ?? 'the Vulkan loader'}, or run ${SET_UP}.`;
    return { subject: 'loader', status: 'problem', summary: 'no Vulkan loader was found', remedy };
  }
}

/** The loader that reaches a device. Where none does, the drivers' finding says why. */
function chosenLoader(): Loader {
  try {
    return surveyMachine().loader;
  } catch (error) {
    if (!(error instanceof ScoriaError)) throw error;
    return defaultLoader();
  }
}

/** The devices as their drivers show them, without the layers. */
export function examineDrivers(): { finding: Finding; devices: readonly PhysicalDevice[] } {
  try {
    using instance = new Instance({ emulation: false, validation: false });
    const { devices } = instance;
    const summary = `${devices.length} device${devices.length === 1 ? '' : 's'}`;
    if (devices.some(({ kind }) => kind !== 'cpu'))
      return { devices, finding: { subject: 'driver', status: 'ok', summary } };
    const remedy = `If this machine has a GPU: ${driverRemedy()}`;
    return { devices, finding: { subject: 'driver', status: 'warning', summary: `${summary}, but no GPU`, remedy } };
  } catch (error) {
    if (!(error instanceof ScoriaError)) throw error;
    const summary = error instanceof NoDeviceError ? 'no driver offers a Vulkan 1.3 device' : error.message;
    const fallback = DRIVER_VARIABLES.some((name) => process.env[name])
      ? ''
      : ` Without a GPU, ${SET_UP} provides lavapipe.`;
    return {
      devices: [],
      finding: { subject: 'driver', status: 'problem', summary, remedy: driverRemedy() + fallback },
    };
  }
}

function driverRemedy(): string {
  const variable = DRIVER_VARIABLES.find((name) => process.env[name]);
  if (!variable) {
    const source =
      process.platform === 'linux'
        ? " (`apt install mesa-vulkan-drivers` for AMD and Intel, NVIDIA's own for NVIDIA)"
        : '';
    return `Install its Vulkan driver${source}.`;
  }
  const files = variable.includes('LOADER') ? [] : process.env[variable]!.split(delimiter);
  const missing = files.find((file) => file && !existsSync(file));
  const fault = missing ? `names ${missing}, which does not exist` : 'hides the drivers that it does not choose';
  return `${variable} ${fault}. Unset it, or point it to a driver's manifest.`;
}

export function layerManifests(): string[] {
  return MANIFESTS.map((name) => join(mlLayerFolder(), name));
}

export function examineLayers(devices: readonly PhysicalDevice[]): Finding {
  const isChosen = Boolean(process.env.SCORIA_LAYER_DIR);
  const remedy = isChosen
    ? 'Unset SCORIA_LAYER_DIR, or point it to complete layers.'
    : `To get the layers, ${missingLayersRemedy()}.`;
  try {
    const libraries = new Set(layerManifests().map(checkManifest));
    const disabler = process.env.VK_LOADER_LAYERS_DISABLE;
    if (disabler && /~(all|explicit)~|^\*$|ML_|Emulation/i.test(disabler)) {
      const summary = `VK_LOADER_LAYERS_DISABLE=${disabler} turns them off`;
      return { subject: 'layers', status: 'problem', summary, remedy: 'Unset VK_LOADER_LAYERS_DISABLE.' };
    }
    return { subject: 'layers', status: 'ok', summary: [...libraries].join(', ') };
  } catch (error) {
    if (!(error instanceof ScoriaError)) throw error;
    const isNeeded = devices.length === 0 || !devices.every(hasMlExtensions);
    return { subject: 'layers', status: isNeeded ? 'problem' : 'warning', summary: error.message, remedy };
  }
}

/** The path of the manifest's library, which must load. */
function checkManifest(manifest: string): string {
  if (!existsSync(manifest)) throw new ScoriaError(`the layer manifest ${manifest} is missing`);
  const named = /"library_path"\s*:\s*"([^"]+)"/.exec(readText(manifest))?.[1];
  if (!named) throw new ScoriaError(`the layer manifest ${manifest} names no library`);
  const isBare = named === basename(named);
  const library = resolve(dirname(manifest), isBare ? '../../../lib' : '.', named);
  if (tryLibrary(library)) return library;
  if (isBare && tryLibrary(named)) return named;
  throw new ScoriaError(`the layer library ${library} ${existsSync(library) ? 'cannot be loaded' : 'is missing'}`);
}

export function examineShaderCompiler(): Finding {
  const need = 'Only shaders given as source need it.';
  const compiler = findCompiler('glsl');
  if (!compiler) {
    const remedy = `Install glslang (\`apt install glslang-tools\`), or run ${SET_UP}. ${need}`;
    return { subject: 'shaders', status: 'warning', summary: 'no shader compiler was found', remedy };
  }
  try {
    toSpirv({ glsl: '#version 450\nvoid main() {}' });
    const forHlsl = findCompiler('hlsl');
    return { subject: 'shaders', status: 'ok', summary: forHlsl === compiler ? compiler : `${compiler}, ${forHlsl}` };
  } catch (error) {
    if (!(error instanceof ScoriaError)) throw error;
    return {
      subject: 'shaders',
      status: 'warning',
      summary: error.message,
      remedy: `Point SCORIA_GLSLANG to a working glslang. ${need}`,
    };
  }
}
