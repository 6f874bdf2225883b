/** Native test programs, and the environments that put the layers beneath them. */
import { basename, delimiter, dirname, join } from 'node:path';
import { LAYER_MANIFESTS } from '../../src/host/package.js';
import { findVulkanFile, validationLayerFolder } from '../../tools/setup/vulkan-stack.js';
import { tempFolder } from './paths.js';
import { runOk } from './process.js';

export { distributionStack } from '../../tools/setup/vulkan-stack.js';

export const LAYER_NAMES = ['VK_LAYER_ML_Graph_Emulation', 'VK_LAYER_ML_Tensor_Emulation'] as const;

export interface LayerOptions {
  /** Puts Khronos's validation layer beneath ours. */
  readonly validation?: boolean;
  /** The folder of other manifests than the checkout's: a package's, or Arm's. */
  readonly manifests?: string;
}

/** The variables that make the loader insert the layers into an unmodified application. */
export function layerEnvironment({ validation, manifests = LAYER_MANIFESTS }: LayerOptions = {}): NodeJS.ProcessEnv {
  if (!validation) return { VK_ADD_LAYER_PATH: manifests, VK_INSTANCE_LAYERS: LAYER_NAMES.join(delimiter) };
  return {
    VK_ADD_LAYER_PATH: [manifests, validationLayerFolder()].join(delimiter),
    VK_INSTANCE_LAYERS: [...LAYER_NAMES, 'VK_LAYER_KHRONOS_validation'].join(delimiter),
  };
}

/** The folder to give `-I` for `<vulkan/vulkan.h>`. */
export function vulkanIncludeFolder(): string {
  const header = findVulkanFile('include/vulkan/vulkan.h');
  if (!header) throw new Error('the Vulkan headers are missing: run `npm run setup`');
  return dirname(dirname(header));
}

/**
 * Compiles C (or C++, by the first file's extension) against the Vulkan headers, and returns the program's path.
 * Programs open the loader with `dlopen`, so that the environment chooses the stack.
 */
export function compileC(sources: readonly string[], flags: readonly string[] = []): string {
  const [compiler, standard] = sources[0].endsWith('.cpp')
    ? [process.env.CXX ?? 'c++', '-std=c++17']
    : [process.env.CC ?? 'cc', '-std=gnu11'];
  const program = join(tempFolder(), basename(sources[0]).replace(/\.\w+$/, ''));
  const libraries = ['-ldl', '-lm', '-pthread'];
  runOk(compiler, [standard, '-g', '-I', vulkanIncludeFolder(), ...sources, '-o', program, ...flags, ...libraries]);
  return program;
}
