/** Linux AArch64: qemu runs the programs, with Debian's loader, lavapipe and Node for that processor. */
import { existsSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { lavapipeUnder } from '../../src/host/cache.js';
import { RUNTIME_FOLDER } from '../../src/host/package.js';
import { run } from '../support/process.js';
import { cachedFolder, provideProgram, unpackPackages } from './debian.js';
import type { Machine } from './machine.js';
import { privateNode } from './packages.js';

export const AARCH64_CMAKE: readonly string[] = [
  '-DCMAKE_SYSTEM_NAME=Linux',
  '-DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++',
];

export async function qemuMachine(): Promise<Machine> {
  await provideProgram('qemu-aarch64', 'qemu-user');
  await provideProgram('aarch64-linux-gnu-g++', 'g++-aarch64-linux-gnu');
  const root = await cachedFolder('debian-arm64', (folder) =>
    unpackPackages(folder, 'arm64', ['mesa-vulkan-drivers', 'libvulkan1', 'nodejs']),
  );
  if (!existsSync(join(root, 'lib'))) symlinkSync('usr/lib', join(root, 'lib'));
  // Emulated, LLVM's optimizer would take longer than the code that it speeds up.
  const env = { VK_DRIVER_FILES: lavapipeUnder(join(root, 'usr')), GALLIVM_PERF: 'nopt' };
  // Qemu's default processor has pointer authentication and scalable vectors, which are slow to emulate.
  const options = ['-cpu', 'neoverse-n1', '-L', root];
  const node = join(root, 'usr/bin/node');
  return {
    name: 'qemu',
    cmakeArguments: AARCH64_CMAKE,
    run: (program, args) => run('qemu-aarch64', [...options, program, ...args], { env, capture: true }),
    node,
    // Qemu cannot follow a shell script into its program, so this chooses the Node as the script does.
    archiveCommand: (prefix) => [privateNode(prefix) ?? node, join(prefix, RUNTIME_FOLDER, 'dist/cli/main.js')],
  };
}
