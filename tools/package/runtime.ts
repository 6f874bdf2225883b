/** The TypeScript implementation as the archive and the wheel carry it: `dist/`, its npm packages and a private Node. */
import { createHash } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import manifest from '../../package.json' with { type: 'json' };
import { cacheFolder } from '../../src/host/cache.js';
import { PACKAGE_ROOT, PROGRAMS_FOLDER, RUNTIME_FOLDER } from '../../src/host/package.js';
import { NATIVE_FOLDER } from '../build/cargo.js';
import { buildDist } from '../build/javascript.js';
import { type FileTree, listFiles, moveTree, readTree, withLock, writeTree } from '../support/files.js';
import { run } from '../support/process.js';
import type { Platform } from './platforms.js';
import { privatePrograms } from './private-node.js';

/** `glslc` is kept off `PATH`, where shaderc's compiler has that name. */
const SCRIPTS: Readonly<Record<string, string>> = { ...manifest.bin, glslc: 'dist/cli/bin/glslc.js' };

/** Sources, declarations and maps are most of some packages, and nothing loads them. */
const NOT_LOADED = /\.([cm]?ts|map|h|hh|cc|cpp|S|asm)$|(^|\/)\.|^koffi\/doc\//;

/** The runtime, the commands that start it, and the C++ scenario API that is its client. Paths are below a prefix. */
export async function runtimeFiles(platform: Platform): Promise<FileTree> {
  await buildDist();
  const { name, version, type } = manifest;
  const dist = Object.entries(readTree(join(PACKAGE_ROOT, 'dist'), 'dist')).filter(([file]) => !file.endsWith('.d.ts'));
  const runtime = {
    'package.json': `${JSON.stringify({ name, version, type })}\n`,
    ...Object.fromEntries(dist),
    ...(await npmPackages(platform)),
    ...(await privatePrograms(platform, PROGRAMS_FOLDER)),
  };
  return {
    ...moveTree(runtime, RUNTIME_FOLDER),
    ...commandScripts(platform, Object.keys(manifest.bin), 'bin', RUNTIME_FOLDER),
    ...commandScripts(platform, Object.keys(SCRIPTS), `${RUNTIME_FOLDER}/bin`, RUNTIME_FOLDER),
    ...readTree(join(NATIVE_FOLDER, 'scenario/include'), 'include'),
    ...readTree(join(NATIVE_FOLDER, 'scenario/src'), 'share/scoria/scenario'),
  };
}

/** Scripts in `folder` that run these commands on the runtime in `runtime`, wherever the two are moved together. */
export function commandScripts({ os }: Platform, names: readonly string[], folder: string, runtime: string): FileTree {
  const root = posix.relative(folder, runtime);
  const forShell = (script: string): string[] => [
    '#!/bin/sh',
    'self=$0',
    '[ -L "$self" ] && self=$(readlink -f "$self")',
    'case $self in */*) ;; *) self=./$self ;; esac',
    `root=\${self%/*}/${root}`,
    `node=$root/${PROGRAMS_FOLDER}/bin/node`,
    '[ -e "$node" ] || node=node',
    `exec "$node" "$root/${script}" "$@"\n`,
  ];
  const forWindows = (script: string): string[] => [
    '@setlocal',
    `@set "node=%~dp0${root}/${PROGRAMS_FOLDER}/bin/node.exe"`,
    '@if not exist "%node%" set node=node',
    `@"%node%" "%~dp0${root}/${script}" %*\r\n`,
  ];
  return Object.fromEntries(
    names.map((name) =>
      os === 'win32'
        ? [`${folder}/${name}.cmd`, forWindows(SCRIPTS[name]).join('\r\n').replaceAll('/', '\\')]
        : [`${folder}/${name}`, forShell(SCRIPTS[name]).join('\n')],
    ),
  );
}

/** The locked dependencies, with the native ones of the platform. They are installed once, into the cache. */
async function npmPackages({ os, cpu, libc }: Platform): Promise<FileTree> {
  const sources = {
    'package.json': JSON.stringify(manifest),
    'package-lock.json': readFileSync(join(PACKAGE_ROOT, 'package-lock.json')),
  };
  const hash = createHash('sha256').update(sources['package-lock.json']).digest('hex').slice(0, 12);
  const folder = join(cacheFolder(), 'private-node', ['npm', os, cpu, libc, hash].filter(Boolean).join('-'));
  // Written last, so an interrupted install is started again.
  const stamp = join(folder, 'installed');
  await withLock(folder, async () => {
    if (existsSync(stamp)) return;
    writeTree(folder, sources);
    const target = [`--os=${os}`, `--cpu=${cpu}`, ...(libc ? [`--libc=${libc}`] : [])];
    const quiet = ['--ignore-scripts', '--prefer-offline', '--no-audit', '--no-fund', '--no-bin-links'];
    await run('npm', ['ci', '--prefix', folder, '--omit=dev', ...target, ...quiet], { cwd: folder });
    writeFileSync(stamp, '');
  });
  const modules = join(folder, 'node_modules');
  const files = listFiles(modules).filter((file) => !NOT_LOADED.test(file) && (libc === 'musl' || !/musl/.test(file)));
  return Object.fromEntries(files.map((file) => [`node_modules/${file}`, readFileSync(join(modules, file))]));
}
