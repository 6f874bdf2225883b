/** The encoders and decoders of VGF behind one interface, and the test that tries every pair. */
import { readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect } from 'vitest';
import { decodeVgf, encodeVgf, type VgfModel } from '../../../src/formats/vgf/index.js';
import { buildCrate } from '../../../tools/build/cargo.js';
import { enumHeader } from '../../../tools/package/enum-header.js';
import { findPython } from '../../../tools/setup/programs.js';
import { readTree, writeTree } from '../../../tools/support/files.js';
import { repoPath, tempFolder } from '../../support/paths.js';
import { runOk } from '../../support/process.js';
import { compileC } from '../../support/vulkan.js';
import { asDecoded, toPlain } from './random-vgf.js';

/** What a C or C++ program is built with. */
export interface Library {
  readonly include: string;
  readonly link: readonly string[];
}

export interface Codec {
  write(models: readonly VgfModel[], paths: string[]): void;
  read(paths: string[]): unknown[];
}

/** Scoria's VGF library, and a folder from which Python imports its `vgfpy`. Neither needs the layer. */
export async function buildVgfLibrary(): Promise<Library & { pythonPath: string }> {
  const { sharedLibrary, linkLibraries } = await buildCrate('scoria-vgf');
  const folder = tempFolder();
  writeTree(folder, {
    ...readTree(repoPath('native/vgf/include'), 'include'),
    'include/vgf/vulkan_helpers.generated.hpp': enumHeader(),
    ...readTree(repoPath('python/vgfpy'), 'vgfpy'),
    [`vgfpy/${basename(sharedLibrary)}`]: readFileSync(sharedLibrary),
  });
  return { include: join(folder, 'include'), link: linkLibraries, pythonPath: folder };
}

export function compileWith({ include, link }: Library, source: string, ...flags: string[]): string {
  return compileC([repoPath('test/native/vgf', source)], ['-g0', '-Wall', '-Werror', '-I', include, ...link, ...flags]);
}

export const typescript: Codec = {
  write: (models, paths) => models.forEach((model, index) => writeFileSync(paths[index], encodeVgf(model))),
  read: (paths) => paths.map((path) => asDecoded(decodeVgf(readFileSync(path)))),
};

export function pythonCodec(python = findPython()!, pythonPath?: string): Codec {
  const run = (args: string[], input?: string) =>
    runOk(python, [repoPath('test/native/vgf/vgf_json.py'), ...args], { input, env: { PYTHONPATH: pythonPath } });
  return {
    write: (models, paths) => void run(['write', ...paths], JSON.stringify(models.map(toPlain))),
    read: (paths) => JSON.parse(run(['read', ...paths])),
  };
}

/** C++ has no JSON: its decoder is heard through its encoder, and the other way round. */
export function cppCodec(library: Library): Codec {
  const program = compileWith(library, 'transcode.cpp');
  const transcode = (paths: string[]) => (runOk(program, paths), paths.map((path) => `${path}.copy`));
  return {
    write(models, paths) {
      typescript.write(models, paths);
      transcode(paths).forEach((copy, index) => writeFileSync(paths[index], readFileSync(copy)));
    },
    read: (paths) => typescript.read(transcode(paths)),
  };
}

export function expectInterchange(models: readonly VgfModel[], encoder: Codec, decoders: Record<string, Codec>): void {
  const folder = tempFolder();
  const paths = models.map((_, index) => join(folder, `${index}.vgf`));
  encoder.write(models, paths);
  const expected = models.map(asDecoded);
  for (const [name, decoder] of Object.entries(decoders)) {
    const decoded = decoder.read(paths);
    expected.forEach((model, index) => expect(decoded[index], `model ${index}, read by ${name}`).toEqual(model));
  }
}

/** Builds `walk.c`. The result gives each file's hash, or "refused". */
export function walker(library: Library, ...flags: string[]): (files: readonly Uint8Array[]) => string[] {
  const wraps = ['malloc', 'calloc', 'realloc', 'posix_memalign'].map((name) => `-Wl,--wrap=${name}`);
  const program = compileWith(library, 'walk.c', ...wraps, ...flags);
  return (files) => {
    const input = Buffer.concat(files.flatMap((file) => [new Uint8Array(Uint32Array.of(file.length).buffer), file]));
    return runOk(program, [], { input }).trim().split('\n');
  };
}
