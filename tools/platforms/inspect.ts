/** What can be told of an archive's libraries without running them. */
import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { ScoriaError } from '../../src/base/errors.js';
import { neededGlibc, OLDEST_GLIBC } from '../package/libraries.js';
import type { Platform } from '../package/platforms.js';
import { readTree } from '../support/files.js';
import { run } from '../support/process.js';
import { provideProgram } from './debian.js';

/** The libraries that every machine of a system has. */
const SYSTEM_LIBRARIES: Readonly<Record<Platform['os'], RegExp>> = {
  linux: /^(lib(c|m|dl|pthread|rt|util|gcc_s)\.so|ld-linux)/,
  android: /^lib(c|m|dl|log)\.so$/,
  darwin: /^\/usr\/lib\/lib(System\.B|iconv\.2|charset\.1)\.dylib$/,
  win32: /^(api-ms-win-.*|kernel32|ntdll|msvcrt|advapi32|bcryptprimitives|userenv|ws2_32)\.dll$/i,
};

const LARGEST_PAGE = 16384;

/** Throws at the first fault. Returns a line on each library. */
export async function inspectArchive(prefix: string, platform: Platform): Promise<string[]> {
  await provideProgram('llvm-readobj', 'llvm');
  const folder = join(prefix, platform.os === 'win32' ? 'bin' : 'lib');
  const libraries = readdirSync(folder).filter((file) => /\.(so|dylib|dll)$/.test(file));
  const headers = Object.values(readTree(join(prefix, 'include'), '')).join('\n');
  const declared = new Set([...headers.matchAll(/\b((?:mlsdk|scoria)_\w+)\s*\(/g)].map(([, name]) => name));
  const promised = [...headers.matchAll(/^(?:MLSDKAPI|SCORIA\w*API) [^;(]*?(\w+)\(/gm)].map(([, name]) => name);
  const exported = new Set<string>();
  const lines: string[] = [];
  for (const file of libraries) {
    const path = join(folder, file);
    const exports = await exportsOf(path, platform);
    const isLayer = file.includes('VkLayer');
    const allowed = isLayer ? new Set(layerExports(prefix)) : declared;
    // The layer's library also has the functions that Scoria calls from Node, and the entry point of an addon.
    const isStray = (name: string): boolean =>
      !allowed.has(name) && !(isLayer && /^(scoria[A-Z]|napi_register_module_v1$)/.test(name));
    expectNone(path, 'exports more than its interface', exports, isStray);
    if (isLayer) expectNone(path, 'lacks exports', [...allowed], (name) => !exports.includes(name));
    const needed = await dependenciesOf(path);
    expectNone(path, 'needs more than the system', needed, (name) => !SYSTEM_LIBRARIES[platform.os].test(name));
    for (const name of exports) exported.add(name);
    lines.push([`${file}: ${exports.length} exports`, ...(await checkFormat(path, platform))].join(', '));
  }
  expectNone(folder, 'lacks functions of the headers', promised, (name) => !exported.has(name));
  return lines;
}

function expectNone<T>(path: string, fault: string, list: readonly T[], isFaulty: (item: T) => boolean): void {
  const faulty = list.filter(isFaulty);
  if (faulty.length > 0) throw new ScoriaError(`${basename(path)} ${fault}: ${faulty.slice(0, 8).join(', ')}`);
}

/** The first group of each match in a tool's output. */
async function findAll(pattern: RegExp, tool: string, ...args: string[]): Promise<string[]> {
  return [...(await run(tool, args, { capture: true })).matchAll(pattern)].map(([, found]) => found);
}

/** Desktop loaders take the names from the manifests. Android's derives them from the layers' names. */
function layerExports(prefix: string): string[] {
  const layers = Object.values(readTree(join(prefix, 'share/vulkan/explicit_layer.d'), '')).map(
    (text) => (JSON.parse(String(text)) as { layer: { name: string; functions: Record<string, string> } }).layer,
  );
  return ['Instance', 'Device'].flatMap((level) => [
    `vkEnumerate${level}LayerProperties`,
    `vkEnumerate${level}ExtensionProperties`,
    ...layers.flatMap(({ name, functions }) => [`${name}Get${level}ProcAddr`, ...Object.values(functions)]),
  ]);
}

function exportsOf(path: string, { os }: Platform): Promise<string[]> {
  if (os === 'win32') return findAll(/^ {2}Name: (\S+)/gm, 'llvm-readobj', '--coff-exports', path);
  // Older releases of llvm-objdump show an empty trie of exports for the libraries of newer linkers.
  if (os === 'darwin') return findAll(/^\w+ \w _(\S+)/gm, 'llvm-nm', '--extern-only', '--defined-only', path);
  return findAll(/^\w+ \w (\S+)/gm, 'llvm-nm', '--dynamic', '--defined-only', path);
}

async function dependenciesOf(path: string): Promise<string[]> {
  const names = await findAll(/^ {2}(\S+)$/gm, 'llvm-readobj', '--needed-libs', path);
  // A Mach-O library lists its own name too.
  return names.filter((name) => name !== `@rpath/${basename(path)}`);
}

async function checkFormat(path: string, { os, cpu, libc }: Platform): Promise<string[]> {
  const [processor] = await findAll(/^Arch: (\S+)/gm, 'llvm-readobj', '--file-headers', path);
  expectNone(path, 'is for another processor', [processor], (name) => name !== (cpu === 'x64' ? 'x86_64' : 'aarch64'));
  if (os === 'win32') return [];
  if (os === 'darwin') return checkMachO(path, cpu);
  const facts = cpu === 'arm64' ? [await checkPages(path)] : [];
  if (libc !== 'glibc') return facts;
  const minor = neededGlibc(readFileSync(path));
  expectNone(path, 'needs a newer glibc', [`2.${minor}`], () => minor > OLDEST_GLIBC);
  // The linker leaves a function that the old glibc lacks unresolved, without a version and without complaint.
  const imports = await findAll(/^ +U (\S+)/gm, 'llvm-nm', '--dynamic', '--undefined-only', path);
  expectNone(path, 'imports what glibc lacks', imports, (name) => !name.includes('@'));
  return [...facts, `needs glibc 2.${minor}`];
}

async function checkPages(path: string): Promise<string> {
  const alignments = (await findAll(/^ +LOAD .* (0x\w+)$/gm, 'llvm-readelf', '--segments', path)).map(Number);
  const least = alignments.length > 0 ? Math.min(...alignments) : 0;
  expectNone(path, 'has segments aligned to less than 16 KiB', [least], () => least < LARGEST_PAGE);
  return `segments aligned to ${least / 1024} KiB`;
}

async function checkMachO(path: string, cpu: Platform['cpu']): Promise<string[]> {
  const commands = await run('llvm-objdump', ['--macho', '--private-headers', path], { capture: true });
  const facts = [`needs macOS ${/^ +minos (\S+)/m.exec(commands)?.[1]}`];
  if (cpu === 'x64') return facts;
  const starts = [...commands.matchAll(/^ +(?:vmaddr|fileoff) (\w+)/gm)].map(([, start]) => Number(start));
  expectNone(path, 'has segments aligned to less than 16 KiB', starts, (start) => start % LARGEST_PAGE !== 0);
  // Apple's own processors run no unsigned code.
  expectNone(path, 'lacks a load command', ['LC_CODE_SIGNATURE'], (name) => !commands.includes(name));
  return [...facts, 'segments aligned to 16 KiB', 'signed'];
}
