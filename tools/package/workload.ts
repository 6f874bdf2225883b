/** The workload library's part of the native archive: both forms of it, its headers, and the engine example. */
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { engineAssets } from '../../examples/engine/assets.js';
import { PACKAGE_ROOT } from '../../src/host/package.js';
import { NATIVE_FOLDER, type BuiltCrate } from '../build/cargo.js';
import { libraryPath } from '../build/layer.js';
import { LICENCE_FOLDER } from '../build/licences.js';
import { moveTree, readTree, type FileTree } from '../support/files.js';

const EXAMPLE = 'share/scoria/examples/engine';

export function workloadFiles(library: BuiltCrate): FileTree {
  return {
    [libraryPath(library)]: readFileSync(library.sharedLibrary),
    ...Object.fromEntries(library.linkLibraries.map((file) => [`lib/${basename(file)}`, readFileSync(file)])),
    ...readTree(join(NATIVE_FOLDER, 'workload/include'), 'include'),
    ...readTree(join(PACKAGE_ROOT, 'examples/engine'), EXAMPLE),
    ...moveTree(engineAssets(), `${EXAMPLE}/assets`),
    [`${LICENCE_FOLDER}/workload-library.md`]: readFileSync(join(PACKAGE_ROOT, 'docs/workload-library.md')),
  };
}
