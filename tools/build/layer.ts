/** Lays the layers out as Arm's are: one library, and two manifests that find it by a relative path. */
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { BUILT_LAYERS, REGISTER_SCRIPT } from '../../src/host/package.js';
import { type FileTree, listFiles, withLock, writeTree } from '../support/files.js';
import { buildCrate, type BuiltCrate, NATIVE_FOLDER } from './cargo.js';
import { licenceFiles } from './licences.js';

const MANIFESTS = join(NATIVE_FOLDER, 'layer/manifests');

/** Builds the layer around the bundle in `build/compiler.js`. */
export function buildLayer(): Promise<void> {
  return withLock(BUILT_LAYERS, async () => {
    const layer = await buildCrate('scoria-layer');
    writeTree(BUILT_LAYERS, { ...layerFiles(layer), ...licenceFiles([layer]) });
  });
}

/** Where a shared library goes below a prefix. */
export function libraryPath({ sharedLibrary }: BuiltCrate): string {
  return `${sharedLibrary.endsWith('.dll') ? 'bin' : 'lib'}/${basename(sharedLibrary)}`;
}

export function layerFiles(layer: BuiltCrate): FileTree {
  const library = libraryPath(layer);
  const manifests = listFiles(MANIFESTS).map((file) => {
    const manifest = JSON.parse(readFileSync(join(MANIFESTS, file), 'utf8')) as { layer: { library_path: string } };
    // Windows's loader takes a path without backslashes for a bare name.
    manifest.layer.library_path = `../../../${library}`.replaceAll('/', library.endsWith('.dll') ? '\\' : '/');
    return [`share/vulkan/explicit_layer.d/${file}`, `${JSON.stringify(manifest, null, 2)}\n`] as const;
  });
  const scripts: FileTree = library.endsWith('.dll') ? { [REGISTER_SCRIPT]: registerScript() } : {};
  return { [library]: readFileSync(layer.sharedLibrary), ...Object.fromEntries(manifests), ...scripts };
}

/** Windows's shell finds labels reliably only between its own line endings. */
function registerScript(): string {
  return readFileSync(join(NATIVE_FOLDER, 'layer', basename(REGISTER_SCRIPT)), 'utf8').replace(/\r?\n/g, '\r\n');
}
