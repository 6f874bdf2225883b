/**
 * The npm tarballs: one with the JavaScript, and one with the layers for each platform. The first names the others as
 * optional dependencies, of which npm installs the one that suits the machine. It names them as files that lie beside
 * it, and never by a version, which would fetch whatever a registry has under that name.
 */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import manifest from '../../package.json' with { type: 'json' };
import { LAYER_FOLDER, PACKAGE_ROOT, platformPackageName } from '../../src/host/package.js';
import { buildDist, buildTypes } from '../build/javascript.js';
import { layerFiles } from '../build/layer.js';
import { licenceFiles } from '../build/licences.js';
import { type FileTree, readTree } from '../support/files.js';
import type { Libraries } from './libraries.js';
import { type Platform, PLATFORMS } from './platforms.js';
import { writeTarball } from './tarball.js';

/** Writes this platform's tarball, then the main one for all the platforms in `folder`. Returns the main one's path. */
export async function writeNpmTarballs({ platform, layer }: Libraries, folder: string): Promise<string> {
  const { version, license } = manifest;
  const { os, cpu, libc, triple } = platform;
  const name = nameOf(platform);
  const description = `Scoria's Vulkan layers for ${triple}`;
  // Yarn otherwise keeps a package zipped, where the Vulkan loader cannot open it.
  const about = {
    name,
    version,
    description,
    license,
    os: [os],
    cpu: [cpu],
    libc: libc && [libc],
    preferUnplugged: true,
  };
  writeTarball(join(folder, tarballName(name)), 'package', {
    'package.json': printJson(about),
    ...layerFiles(layer),
    ...licenceFiles([layer]),
  });
  await buildDist();
  await buildTypes();
  return writeTarball(join(folder, tarballName(manifest.name)), 'package', mainFiles(folder));
}

function mainFiles(folder: string): FileTree {
  const present = PLATFORMS.map(nameOf).filter((name) => existsSync(join(folder, tarballName(name))));
  const optionalDependencies = Object.fromEntries(present.map((name) => [name, `file:${tarballName(name)}`]));
  const files = manifest.files.filter((name) => name !== LAYER_FOLDER);
  const about = { ...manifest, files, scripts: undefined, devDependencies: undefined, optionalDependencies };
  return Object.fromEntries([
    ['package.json', printJson(about)],
    ...['README.md', 'LICENSE'].map((file) => [file, readFileSync(join(PACKAGE_ROOT, file))]),
    ...files.flatMap((name) => Object.entries(readTree(join(PACKAGE_ROOT, name), name))),
  ]);
}

function nameOf({ os, cpu, libc }: Platform): string {
  return platformPackageName(os, cpu, libc);
}

function tarballName(name: string): string {
  return `${name.replace('@', '').replace('/', '-')}-${manifest.version}.tgz`;
}

function printJson(value: object): string {
  return `${JSON.stringify(value, undefined, 2)}\n`;
}
