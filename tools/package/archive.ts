/** The native archive: the layers, the libraries with their headers and CMake packages, the commands and the C++ example. */
import { readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { ScoriaError } from '../../src/base/errors.js';
import { PACKAGE_ROOT, packageVersion } from '../../src/host/package.js';
import { NATIVE_FOLDER } from '../build/cargo.js';
import { layerFiles, libraryPath } from '../build/layer.js';
import { LICENCE_FOLDER, licenceFiles } from '../build/licences.js';
import { findVulkanFile } from '../setup/vulkan-stack.js';
import { type FileTree, readTree } from '../support/files.js';
import { enumHeader } from './enum-header.js';
import type { Libraries } from './libraries.js';
import { runtimeFiles } from './runtime.js';
import { writeTarball } from './tarball.js';
import { workloadFiles } from './workload.js';

export async function writeArchive(libraries: Libraries, folder: string): Promise<string> {
  const name = `scoria-${packageVersion()}-${libraries.target}`;
  return writeTarball(join(folder, `${name}.tar.gz`), name, await archiveFiles(libraries));
}

export async function archiveFiles({ platform, layer, vgf, workload }: Libraries): Promise<FileTree> {
  return {
    ...(await runtimeFiles(platform)),
    ...layerFiles(layer),
    [libraryPath(vgf)]: readFileSync(vgf.sharedLibrary),
    ...Object.fromEntries(vgf.linkLibraries.map((file) => [`lib/${basename(file)}`, readFileSync(file)])),
    ...readTree(join(NATIVE_FOLDER, 'vgf/include'), 'include'),
    'include/vgf/vulkan_helpers.generated.hpp': enumHeader(),
    ...vulkanHeaders(),
    ...cmakePackages(),
    ...workloadFiles(workload),
    ...licenceFiles([layer, vgf, workload]),
    [`${LICENCE_FOLDER}/native.md`]: readFileSync(join(PACKAGE_ROOT, 'docs/native.md')),
  };
}

/** Few systems have headers that know the ARM extensions. These sit apart, so as not to hide an engine's own. */
function vulkanHeaders(): FileTree {
  const core = findVulkanFile('include/vulkan/vulkan_core.h');
  if (!core || !readFileSync(core, 'utf8').includes('VK_ARM_data_graph')) {
    throw new ScoriaError('the archive needs Vulkan headers with VK_ARM_data_graph: run `npm run setup`');
  }
  const prefix = 'include/scoria-vulkan';
  const headers = Object.entries(readTree(dirname(core), `${prefix}/vulkan`)).filter(([file]) =>
    /-vulkan\/vulkan\/(vulkan\w*|vk_platform)\.h(pp)?$/.test(file),
  );
  return { ...Object.fromEntries(headers), ...readTree(join(core, '../../vk_video'), `${prefix}/vk_video`) };
}

function cmakePackages(): FileTree {
  const files = Object.entries(readTree(join(NATIVE_FOLDER, 'cmake'), 'lib/cmake'));
  return Object.fromEntries(files.map(([file, text]) => [file, String(text).replace('@VERSION@', packageVersion())]));
}
