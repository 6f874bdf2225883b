/**
 * The wheel, which stands in for Arm's five. `emulation_layer/deploy` holds all that the native archive does, and the
 * other packages are thin: they find their programs and libraries there.
 */
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { deflateRawSync } from 'node:zlib';
import { Zip, ZipPassThrough } from 'fflate';
import manifest from '../../package.json' with { type: 'json' };
import { ScoriaError } from '../../src/base/errors.js';
import { PACKAGE_ROOT, RUNTIME_FOLDER } from '../../src/host/package.js';
import { LICENCE_FOLDER } from '../build/licences.js';
import { fileMode, type FileTree, listFiles, moveTree, updateFile } from '../support/files.js';
import { archiveFiles } from './archive.js';
import { type Libraries, neededGlibc } from './libraries.js';
import { commandScripts } from './runtime.js';

const NAME = `${manifest.name}-${manifest.version}`;
const INFO = `${NAME}.dist-info`;
const DEPLOY = 'emulation_layer/deploy';

/** Scripts run these by their paths in Arm's packages. */
const ARM_PROGRAMS = {
  model_converter: ['model-converter'],
  vgf_lib: ['vgf_dump', 'vgf_updater'],
  scenario_runner: ['scenario-runner', 'glslc', 'dds_utils', 'png_utils'],
};

/** What builds, such as ExecuTorch's, look for in `vgf_lib/binaries`. */
const VGF_FILES = /^(include\/vgf(-utils)?\/|(lib|bin)\/(lib)?vgf\.|lib\/cmake\/(VGF\/|Scoria\/CompareVersion))/;

export async function writeWheel(libraries: Libraries, folder: string): Promise<string> {
  const { wheelTag, triple } = libraries.platform;
  if (!wheelTag) throw new ScoriaError(`there is no wheel for ${triple}; ask for the archive alone`);
  const prefix = await archiveFiles(libraries);
  // The bindings use no Python ABI, so one wheel serves every version.
  const tag = `py3-none-${withNeededGlibc(wheelTag, prefix)}`;
  const files = { ...packageFiles(libraries, prefix), ...metadataFiles(prefix, tag) };
  const path = join(folder, `${NAME}-${tag}.whl`);
  updateFile(path, zip({ ...files, [`${INFO}/RECORD`]: record(files) }));
  return path;
}

function pick(files: FileTree, pattern: RegExp): FileTree {
  return Object.fromEntries(Object.entries(files).filter(([file]) => pattern.test(file)));
}

function packageFiles({ platform, vgf }: Libraries, prefix: FileTree): FileTree {
  const python = join(PACKAGE_ROOT, 'python');
  const sources = listFiles(python).filter((file) => /\.(py|typed)$/.test(file));
  const programs = Object.entries(ARM_PROGRAMS).flatMap(([name, commands]) =>
    Object.entries(commandScripts(platform, commands, `${name}/binaries/bin`, `${DEPLOY}/${RUNTIME_FOLDER}`)),
  );
  return {
    ...Object.fromEntries([...sources.map((file) => [file, readFileSync(join(python, file))] as const), ...programs]),
    ...moveTree(prefix, DEPLOY),
    ...moveTree(pick(prefix, VGF_FILES), 'vgf_lib/binaries'),
    [`vgfpy/${basename(vgf.sharedLibrary)}`]: readFileSync(vgf.sharedLibrary),
  };
}

function metadataFiles(prefix: FileTree, tag: string): FileTree {
  const licences = ['LICENSE', 'THIRD-PARTY-NOTICES'];
  const metadata = [
    'Metadata-Version: 2.4',
    `Name: ${manifest.name}`,
    `Version: ${manifest.version}`,
    `Summary: ${manifest.description}`,
    `License-Expression: ${manifest.license}`,
    ...licences.map((file) => `License-File: ${file}`),
    'Requires-Python: >=3.10',
    'Requires-Dist: numpy>=1.23',
  ];
  const commands = [
    '[console_scripts]',
    'emulation_layer = emulation_layer.cli:main',
    ...Object.keys(manifest.bin).map((name) => `${name} = _scoria.commands:${name.replaceAll('-', '_')}`),
  ];
  return {
    ...Object.fromEntries(licences.map((file) => [`${INFO}/licenses/${file}`, prefix[`${LICENCE_FOLDER}/${file}`]])),
    [`${INFO}/METADATA`]: `${metadata.join('\n')}\n`,
    [`${INFO}/WHEEL`]: `Wheel-Version: 1.0\nGenerator: ${manifest.name}\nRoot-Is-Purelib: false\nTag: ${tag}\n`,
    [`${INFO}/entry_points.txt`]: `${commands.join('\n')}\n`,
  };
}

function record(files: FileTree): string {
  const rows = Object.entries(files).map(([file, content]) => {
    const hash = createHash('sha256').update(content).digest('base64url');
    return `${file},sha256=${hash},${Buffer.byteLength(content)}\n`;
  });
  return `${rows.join('')}${INFO}/RECORD,,\n`;
}

/** Node's native packages ask more of glibc than Scoria's libraries do, and pip must refuse the wheel where they would not load. */
function withNeededGlibc(tag: string, prefix: FileTree): string {
  const addons = Object.values(pick(prefix, /\/node_modules\/.*\.(node|so[.\d]*)$/));
  const needed = addons.map((content) => neededGlibc(Buffer.from(content)));
  return tag.replace(/^manylinux_2_(\d+)/, (_, minor: string) => `manylinux_2_${Math.max(Number(minor), ...needed)}`);
}

/** Node's zlib at its lightest is many times as fast as fflate's own, on a wheel that is mostly Node. */
class DeflatedEntry extends ZipPassThrough {
  override compression = 8;

  protected override process(chunk: Uint8Array, final: boolean): void {
    this.ondata(null, deflateRawSync(chunk, { level: 1 }), final);
  }
}

function zip(files: FileTree): Uint8Array {
  const [unix, regularFile] = [3, 0o100000];
  const chunks: Uint8Array[] = [];
  const archive = new Zip((error, chunk) => {
    if (error) throw error;
    chunks.push(chunk);
  });
  for (const [file, content] of Object.entries(files)) {
    const entry = Object.assign(new DeflatedEntry(file), { os: unix, attrs: (regularFile | fileMode(file)) << 16 });
    archive.add(entry);
    entry.push(typeof content === 'string' ? Buffer.from(content) : content, true);
  }
  archive.end();
  return Buffer.concat(chunks);
}
