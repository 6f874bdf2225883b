/** Outside implementations to compare with. Each `test/peers/requirements/NAME.txt` pins one Python environment. */
import { delimiter, join } from 'node:path';
import { pythonEnvironment, type PythonEnvironment } from '../../tools/setup/python.js';
import { repoPath } from './paths.js';
import { layerEnvironment } from './vulkan.js';

export function peer(name: string): Promise<PythonEnvironment> {
  return pythonEnvironment(repoPath('test/peers/requirements', `${name}.txt`));
}

/** The variables that insert Arm's own layers, from the environment `arm`. */
export function armLayerEnvironment(arm: PythonEnvironment): NodeJS.ProcessEnv {
  const deploy = join(arm.sitePackages, 'emulation_layer/deploy');
  return {
    ...layerEnvironment({ manifests: join(deploy, 'share/vulkan/explicit_layer.d') }),
    LD_LIBRARY_PATH: [join(deploy, 'lib'), process.env.LD_LIBRARY_PATH].filter(Boolean).join(delimiter),
  };
}
