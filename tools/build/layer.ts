/** Lays the layers out as Arm's are: one library, and two manifests that find it by a relative path. */
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { invariant } from '../../src/base/errors.js';
import { LAYER_PREFIX } from '../../src/install/package.js';
import { listFiles, updateFile, withLock } from '../support/files.js';
import { buildCrate, NATIVE_FOLDER } from './cargo.js';

const MANIFESTS = join(NATIVE_FOLDER, 'layer/manifests');

/** Builds the layer around the bundle in `build/compiler.js`. */
export function buildLayer(): Promise<void> {
  return withLock(LAYER_PREFIX, async () => installLayer(await buildCrate('scoria-layer'), LAYER_PREFIX));
}

export function installLayer(built: readonly string[], prefix: string): void {
  const library = built.find((file) => /\.(so|dylib|dll)$/.test(file));
  invariant(library, 'cargo built no shared library for the layer');
  const name = basename(library);
  const windows = name.endsWith('.dll');
  updateFile(join(prefix, windows ? 'bin' : 'lib', name), readFileSync(library), 0o755);
  for (const file of listFiles(MANIFESTS)) {
    const manifest = JSON.parse(readFileSync(join(MANIFESTS, file), 'utf8')) as { layer: { library_path: string } };
    manifest.layer.library_path = windows ? `..\\..\\..\\bin\\${name}` : `../../../lib/${name}`;
    updateFile(join(prefix, 'share/vulkan/explicit_layer.d', file), `${JSON.stringify(manifest, null, 2)}\n`);
  }
}
