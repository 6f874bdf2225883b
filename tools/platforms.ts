/**
 * `npm run platforms -- TARGET… [--packages FOLDER] [--model VGF --input NPY --expected NPY]`: inspects the packages
 * that `npm run package` wrote for each target. Where this machine can run or emulate the target, it also runs a model
 * through the archive's C++ example, through its commands and through an npm install.
 */
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { ScoriaError } from '../src/base/errors.js';
import { packageVersion, platformPackageName } from '../src/host/package.js';
import { findPlatform, type Platform } from './package/platforms.js';
import { inspectArchive } from './platforms/inspect.js';
import type { Machine, Trial } from './platforms/machine.js';
import { buildExample, packagedFile, PACKAGES_FOLDER, privateNode, unpackArchive } from './platforms/packages.js';
import { qemuMachine } from './platforms/qemu.js';
import { expectOutput, type Sample, writeDefaultSample } from './platforms/sample.js';
import { wineMachine } from './platforms/wine.js';
import { updateFile } from './support/files.js';
import { run, runScript } from './support/process.js';

const EMULATED: Readonly<Record<string, () => Promise<Machine>>> = {
  'aarch64-unknown-linux-gnu': qemuMachine,
  'x86_64-pc-windows-gnu': wineMachine,
};

const THIS_MACHINE: Machine = {
  name: 'this machine',
  cmakeArguments: [],
  run: (program, args) => run(program, args, { capture: true }),
  node: process.execPath,
  archiveCommand: (prefix) => [join(prefix, 'bin/scoria')],
};

async function findMachine({ triple, os, cpu, libc }: Platform): Promise<Machine | undefined> {
  if (os === process.platform && cpu === process.arch && libc !== 'musl') return THIS_MACHINE;
  return Object.hasOwn(EMULATED, triple) ? EMULATED[triple]() : undefined;
}

function existing(path: string, advice: string = ''): string {
  if (!existsSync(path)) throw new ScoriaError(`${path} does not exist${advice}`);
  return path;
}

/** Installs the main tarball as npm would on the platform, and returns the script of its `scoria` command. */
async function npmInstall(tarball: string, { os, cpu, libc }: Platform, project: string): Promise<string> {
  updateFile(join(project, 'package.json'), '{}');
  const flags = [`--os=${os}`, `--cpu=${cpu}`, ...(libc ? [`--libc=${libc}`] : []), '--ignore-scripts'];
  const quiet = ['--prefer-offline', '--no-audit', '--no-fund', '--loglevel=error'];
  await run('npm', ['install', '--prefix', project, ...flags, ...quiet, tarball], { cwd: project, capture: true });
  existing(join(project, 'node_modules', platformPackageName(os, cpu, libc)), ': npm did not install it');
  return join(project, 'node_modules/scoria/dist/cli/main.js');
}

async function check(platform: Platform, packages: string, sample: () => Sample, scratch: string): Promise<void> {
  const report = (passed: string): void => console.log(`${platform.triple}: ${passed}`);
  const prefix = join(scratch, 'archive');
  unpackArchive(packages, platform.triple, prefix);
  (await inspectArchive(prefix, platform)).forEach(report);
  const tarball = packagedFile(packages, platform.triple, `scoria-${packageVersion()}.tgz`);
  const command = await npmInstall(tarball, platform, join(scratch, 'project'));
  report('npm installs its layers');

  const machine = await findMachine(platform);
  if (!machine) return report('not run, as this machine cannot');
  const example = await buildExample(prefix, machine.cmakeArguments, join(scratch, 'example'));
  const { model, input } = sample();
  const expecting = async (work: (output: string) => Promise<string>): Promise<void> => {
    const output = join(mkdtempSync(join(scratch, 'out-')), 'output_0.npy');
    await work(output);
    expectOutput(output, sample());
  };
  const runScoria = (run: Machine['run'], [program, ...args]: readonly string[]): Promise<void> =>
    expecting((output) =>
      run(program, [...args, 'run', model, '-i', input, '-o', join(output, '..'), '--device', '0']),
    );
  const trial: Trial = {
    prefix,
    command,
    report,
    runExample: ({ run }) => expecting((output) => run(example, [model, input, output])),
    runCommand: ({ run, node }) => runScoria(run, [node, command]),
  };
  await trial.runExample(machine);
  report(`on ${machine.name}, the archive's example gives the expected bytes`);
  await runScoria(machine.run, machine.archiveCommand(prefix));
  const node = privateNode(prefix) ? 'its own Node' : "the machine's Node";
  report(`on ${machine.name}, the archive's \`scoria run\` gives the expected bytes, with ${node}`);
  await trial.runCommand(machine);
  report(`on ${machine.name}, the installed \`scoria run\` gives the expected bytes`);
  await machine.checkMore?.(trial);
}

await runScript('platforms', async () => {
  const path = { type: 'string' } as const;
  const options = { packages: path, model: path, input: path, expected: path };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  if (positionals.length === 0) throw new ScoriaError('name a target, such as aarch64-unknown-linux-gnu');
  const platforms = positionals.map(findPlatform);
  // npm runs scripts at the package's root, and notes where it was called.
  const fromCaller = (file: string): string => resolve(process.env.INIT_CWD ?? '.', file);
  const given = [values.model, values.input, values.expected].flatMap((file) =>
    file ? existing(fromCaller(file)) : [],
  );
  if (given.length % 3 !== 0) throw new ScoriaError('--model, --input and --expected go together');
  const packages = fromCaller(values.packages ?? PACKAGES_FOLDER);

  const scratch = mkdtempSync(join(tmpdir(), 'scoria-platforms-'));
  let sample = given.length > 0 ? { model: given[0], input: given[1], expected: given[2] } : undefined;
  try {
    for (const platform of platforms) {
      await check(platform, packages, () => (sample ??= writeDefaultSample(scratch)), join(scratch, platform.triple));
    }
  } finally {
    rmSync(scratch, { recursive: true });
  }
});
