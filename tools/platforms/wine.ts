/** Windows: wine runs the programs, and passes Vulkan on to this machine's own driver, beneath the Windows loader. */
import { copyFileSync, existsSync, writeFileSync } from 'node:fs';
import { isAbsolute, join } from 'node:path';
import type { Finding } from '../../src/cli/doctor/finding.js';
import { ScoriaError } from '../../src/base/errors.js';
import { REGISTER_SCRIPT } from '../../src/host/package.js';
import { MINGW } from '../package/toolchain.js';
import { provide } from '../setup/provide.js';
import { run } from '../support/process.js';
import { cachedFolder, provideProgram } from './debian.js';
import type { Machine, Trial } from './machine.js';
import { type ProcessKind, windowsLoaders } from './windows-loader.js';

export async function wineMachine(): Promise<Machine> {
  await provide(MINGW);
  await provideProgram('wine', 'wine wine64');
  await provideProgram('xvfb-run', 'xvfb xauth');
  const loaders = await windowsLoaders();
  const node = join(await windowsNode(), 'env/node.exe');
  const home = await cachedFolder('wine', async (folder) => void (await wine(folder, ['winecfg', '-v', 'win10'])));
  await provideRandomSource(home);
  const machineFor = (kind: ProcessKind): Pick<Machine, 'run' | 'node'> => ({
    node,
    run: (program, args) => {
      copyFileSync(loaders[kind], join(home, 'drive_c/windows/system32/vulkan-1.dll'));
      return wine(home, [program, ...args].map(windowsPath));
    },
  });
  return {
    name: 'wine',
    // Without the last, the program would need MinGW's runtime libraries beside it.
    cmakeArguments: [
      '-DCMAKE_SYSTEM_NAME=Windows',
      '-DCMAKE_CXX_COMPILER=x86_64-w64-mingw32-g++',
      '-DCMAKE_EXE_LINKER_FLAGS=-static',
    ],
    ...machineFor('ordinary'),
    archiveCommand: (prefix) => ['cmd', '/c', join(prefix, 'bin/scoria.cmd')],
    checkMore: (trial) => checkElevated(machineFor('elevated'), trial),
  };
}

function windowsPath(argument: string): string {
  return isAbsolute(argument) && argument.includes('/', 1) ? `Z:${argument.replaceAll('/', '\\')}` : argument;
}

/** Wine reaches Vulkan through its window driver, which needs a display. Node cannot write to this machine's pipes. */
function wine(home: string, command: readonly string[]): Promise<string> {
  const env = {
    WINEPREFIX: home,
    WINEDEBUG: '-all',
    WINEDLLOVERRIDES: 'vulkan-1=n;mscoree,mshtml,winemenubuilder.exe=',
  };
  const script = [
    'wine "$@" </dev/null >"$WINEPREFIX/output" 2>"$WINEPREFIX/errors"; status=$?',
    'wineserver --kill; wineserver --wait; cat "$WINEPREFIX/output"; cat "$WINEPREFIX/errors" >&2; exit $status',
  ].join('; ');
  return run('xvfb-run', ['--auto-servernum', 'bash', '-c', script, 'wine', ...command], { env, capture: true });
}

/** Rust's standard library imports one function of Windows 10 that wine 8 lacks. An older one does the same work. */
async function provideRandomSource(home: string): Promise<void> {
  const library = join(home, 'drive_c/windows/system32/bcryptprimitives.dll');
  if (existsSync(library)) return;
  const exports = join(home, 'bcryptprimitives.def');
  writeFileSync(exports, 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n');
  await run('x86_64-w64-mingw32-gcc', ['-shared', exports, '-o', library]);
}

function windowsNode(): Promise<string> {
  return cachedFolder('node-windows', async (folder) => {
    const source = ['--override-channels', '--channel', 'conda-forge', '--platform', 'win-64'];
    await run('micromamba', ['create', '--yes', '--quiet', '--prefix', join(folder, 'env'), ...source, 'nodejs=20']);
  });
}

/** An elevated program must miss the layers, find them once they are registered, and miss them again afterwards. */
async function checkElevated(machine: Pick<Machine, 'run' | 'node'>, trial: Trial): Promise<void> {
  const register = (prefix: string, ...args: string[]): Promise<string> =>
    machine.run('cmd', ['/c', join(prefix, REGISTER_SCRIPT), ...args]);
  const whileRegistered = async (prefix: string, work: () => Promise<void>): Promise<void> => {
    await register(prefix);
    await work().finally(() => register(prefix, '/remove'));
  };
  const expectDoctor = async (status: Finding['status']): Promise<void> => {
    const report = await machine.run(machine.node, [trial.command, 'doctor', '--json']);
    const found = (JSON.parse(report) as { findings: Finding[] }).findings.find(({ subject }) => subject === 'process');
    if (found?.status !== status) throw new ScoriaError(`doctor should say "${status}" of the process:\n${report}`);
  };

  await whileRegistered(trial.prefix, () => trial.runExample(machine));
  trial.report('elevated, after register-layers, the example gives the expected bytes');
  const fails = await trial.runExample(machine).then(
    () => false,
    () => true,
  );
  if (!fails) throw new ScoriaError('the example ran elevated without registered layers, so the check proves nothing');
  trial.report('elevated, after register-layers /remove, the example is refused the layers');

  await trial.runCommand(machine);
  trial.report('elevated, with nothing registered, `scoria run` gives the expected bytes');
  await expectDoctor('warning');
  await whileRegistered(join(trial.command, '../../../../@scoria/win32-x64'), () => expectDoctor('ok'));
  trial.report('elevated, `scoria doctor` warns until the layers are registered');
}
