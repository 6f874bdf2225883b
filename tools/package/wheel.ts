/** The wheel: the layers under `emulation_layer/deploy`, and `vgfpy` with the C library that it calls through ctypes. */
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { zipSync, type Zippable } from 'fflate';
import manifest from '../../package.json' with { type: 'json' };
import { ScoriaError } from '../../src/base/errors.js';
import { PACKAGE_ROOT } from '../../src/host/package.js';
import { layerFiles } from '../build/layer.js';
import { licenceFiles } from '../build/licences.js';
import { fileMode, type FileTree, moveTree, readTree, updateFile } from '../support/files.js';
import type { Libraries } from './libraries.js';

const NAME = `${manifest.name}-${manifest.version}`;
const INFO = `${NAME}.dist-info`;

export function writeWheel(libraries: Libraries, folder: string): string {
  // The bindings use no Python ABI, so one wheel serves every version.
  const tag = `py3-none-${platformTag(libraries)}`;
  const files = { ...packageFiles(libraries), ...metadataFiles(libraries, tag) };
  const entries: Zippable = {};
  for (const [file, content] of Object.entries({ ...files, [`${INFO}/RECORD`]: record(files) })) {
    const [unix, regularFile] = [3, 0o100000];
    entries[file] = [Buffer.from(content), { os: unix, attrs: (regularFile | fileMode(file)) << 16 }];
  }
  const path = join(folder, `${NAME}-${tag}.whl`);
  updateFile(path, zipSync(entries));
  return path;
}

function packageFiles({ layer, vgf }: Libraries): FileTree {
  const sources = ['emulation_layer', 'vgfpy']
    .flatMap((name) => Object.entries(readTree(join(PACKAGE_ROOT, 'python', name), name)))
    .filter(([file]) => /\.(py|typed)$/.test(file));
  return {
    ...Object.fromEntries(sources),
    ...moveTree(layerFiles(layer), 'emulation_layer/deploy'),
    [`vgfpy/${basename(vgf.sharedLibrary)}`]: readFileSync(vgf.sharedLibrary),
  };
}

function metadataFiles({ layer, vgf }: Libraries, tag: string): FileTree {
  const licences = Object.entries(licenceFiles([layer, vgf])).map(([file, text]) => [basename(file), text] as const);
  const metadata = [
    'Metadata-Version: 2.4',
    `Name: ${manifest.name}`,
    `Version: ${manifest.version}`,
    `Summary: ${manifest.description}`,
    `License-Expression: ${manifest.license}`,
    ...licences.map(([file]) => `License-File: ${file}`),
    'Requires-Python: >=3.10',
  ];
  return {
    ...moveTree(Object.fromEntries(licences), `${INFO}/licenses`),
    [`${INFO}/METADATA`]: `${metadata.join('\n')}\n`,
    [`${INFO}/WHEEL`]: `Wheel-Version: 1.0\nGenerator: ${manifest.name}\nRoot-Is-Purelib: false\nTag: ${tag}\n`,
    [`${INFO}/entry_points.txt`]: '[console_scripts]\nemulation_layer = emulation_layer.cli:main\n',
  };
}

function record(files: FileTree): string {
  const rows = Object.entries(files).map(([file, content]) => {
    const hash = createHash('sha256').update(content).digest('base64url');
    return `${file},sha256=${hash},${Buffer.byteLength(content)}\n`;
  });
  return `${rows.join('')}${INFO}/RECORD,,\n`;
}

const PLATFORM_TAGS: Readonly<Record<string, string>> = {
  'x86_64-pc-windows-gnu': 'win_amd64',
  'x86_64-pc-windows-msvc': 'win_amd64',
  'aarch64-pc-windows-msvc': 'win_arm64',
  'x86_64-apple-darwin': 'macosx_10_12_x86_64',
  'aarch64-apple-darwin': 'macosx_11_0_arm64',
};

function platformTag({ target, layer, vgf }: Libraries): string {
  if (Object.hasOwn(PLATFORM_TAGS, target)) return PLATFORM_TAGS[target];
  const [, processor, libc] = target.match(/^(x86_64|aarch64)-\w+-linux-(gnu|musl)$/) ?? [];
  if (!processor) throw new ScoriaError(`there is no wheel for ${target}; ask for the archive alone`);
  if (libc === 'musl') return `musllinux_1_2_${processor}`;
  // The newest symbol version that the libraries ask for, so that pip refuses the wheel where they would not load.
  const minors = [layer, vgf].flatMap(({ sharedLibrary }) =>
    [...readFileSync(sharedLibrary, 'latin1').matchAll(/\0GLIBC_2\.(\d+)/g)].map((match) => Number(match[1])),
  );
  return `manylinux_2_${Math.max(17, ...minors)}_${processor}`;
}
