/** What the tests of the packages share: models with known outputs, and a machine that has none of our tools. */
import { existsSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { tensorOf } from '../../../src/base/elements.js';
import { encodeGraph } from '../../../src/formats/convert/index.js';
import { tensorToNpy, writeNpy } from '../../../src/formats/npy/index.js';
import { GraphBuilder } from '../../../src/graph/index.js';
import { findTool } from '../../../src/host/cache.js';
import { evaluateGraph } from '../../../src/graph/reference/evaluate.js';
import { EXTRAS } from '../../support/extras.js';
import { repoPath, sharedPath, tempFolder } from '../../support/paths.js';
import { runOk, runProgram } from '../../support/process.js';
import { Random } from '../../support/random.js';

export interface Case {
  readonly model: string;
  readonly input: string;
  readonly expected: string;
}

/** One quantized convolution, with the reference's output. */
export function smallCase(): Case {
  const random = new Random(3);
  const numbers = (count: number) => Array.from({ length: count }, () => random.between(-128, 127));
  const g = new GraphBuilder();
  const x = g.input('i8', [1, 9, 9, 4]);
  const sums = g.conv2d(x, g.constant('i8', [8, 3, 3, 4], numbers(288)), g.constant('i32', [8], numbers(8)));
  const graph = g.build(g.rescale(sums, 'i8', 1 / 700));
  const input = tensorOf('i8', x.type.shape, numbers(324));
  const folder = tempFolder();
  const save = (name: string, bytes: Uint8Array) => (writeFileSync(join(folder, name), bytes), join(folder, name));
  return {
    model: save('model.vgf', encodeGraph(graph)),
    input: save('input.npy', writeNpy(tensorToNpy(input))),
    expected: save('expected.npy', writeNpy(tensorToNpy(evaluateGraph(graph, [input])[0]))),
  };
}

/** MobileNetV2 where the real models are at hand. */
export function bestCase(): Case {
  if (!EXTRAS.shared) return smallCase();
  const [model, input, expected] = ['model.vgf', 'cat.npy', 'cat.expected.npy'].map((file) =>
    sharedPath('models/mobilenet-v2', file),
  );
  return { model, input, expected };
}

export function expectSameFile(actual: string, expected: string): void {
  expect(readFileSync(actual).toString('hex')).toBe(readFileSync(expected).toString('hex'));
}

/** An environment with only these programs on PATH, nothing of set-up's, and no trace of the npm that runs the tests. */
export function bareMachine(...programs: string[]): NodeJS.ProcessEnv {
  const bin = tempFolder();
  for (const name of programs) symlinkSync(name === 'node' ? process.execPath : findTool(name)!, join(bin, name));
  return { ...withoutNpm(), PATH: bin, SCORIA_HOME: tempFolder() };
}

/** Builds a CMake project against an unpacked archive, with nothing else of ours in reach. Returns the build's folder. */
export function buildWithCmake(source: string, prefix: string): string {
  const [build, env] = [tempFolder(), bareMachine('cmake', 'make', 'cc', 'c++', 'as', 'ld', 'uname', 'sh')];
  const compilers = [`-DCMAKE_C_COMPILER=${findTool('cc')}`, `-DCMAKE_CXX_COMPILER=${findTool('c++')}`];
  runOk('cmake', ['-S', source, '-B', build, `-DCMAKE_PREFIX_PATH=${prefix}`, ...compilers], { env });
  runOk('cmake', ['--build', build], { env });
  return build;
}

export function withoutNpm(): NodeJS.ProcessEnv {
  const inherited = /^(npm_(package|lifecycle|command|config_(local_prefix|loglevel))|INIT_CWD)/;
  return Object.fromEntries(
    Object.keys(process.env).flatMap((name) => (inherited.test(name) ? [[name, undefined]] : [])),
  );
}

/** Runs `npm run package` on the libraries that the other tests use, and returns the path of its result. */
export function buildPackage(kind: 'archive' | 'wheel' | 'npm', folder = tempFolder()): string {
  const script = [repoPath('node_modules/tsx/dist/cli.mjs'), repoPath('tools/package.ts')];
  return runOk(process.execPath, [...script, kind, '--system-compiler', '--out', folder]).trim();
}

/** Installs Scoria into a new project, and returns the project's folder. */
export function npmInstall(source: string, flags: readonly string[], env: NodeJS.ProcessEnv): string {
  const project = tempFolder();
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  const args = ['install', '--prefer-offline', '--no-audit', '--no-fund', ...flags, source];
  runOk(findTool('npm')!, args, { cwd: project, env, timeout: 1_200_000 });
  return project;
}

export function expectRunsOnLayers(project: string): void {
  const { model, input, expected } = bestCase();
  const command = join(project, 'node_modules/.bin/scoria');
  runOk(command, ['run', model, '-i', input, '-o', 'out', '--device', '0'], { cwd: project, env: bareMachine('node') });
  expectSameFile(join(project, 'out/output_0.npy'), expected);
}

/** Compiles and runs a strict program that imports each export by name, checking the declaration files too. */
export function expectTypedExports(project: string): void {
  const root = join(project, 'node_modules/scoria');
  const { exports } = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));
  const entries = Object.keys(exports).filter((path) => !path.endsWith('.json'));
  const listNames = (entry: string) => `console.log(Object.keys(await import('scoria${entry.slice(1)}')).join())`;
  const names = runOk(process.execPath, ['--input-type=module', '-e', entries.map(listNames).join(';')], {
    cwd: project,
  })
    .trim()
    .split('\n');
  const program = entries.map((entry, index) => {
    const uses = names[index]
      .split(',')
      .map((name) => `entry${index}.${name} satisfies NotAny<typeof entry${index}.${name}>;`);
    return `import * as entry${index} from 'scoria${entry.slice(1)}';\n${uses.join('\n')}`;
  });
  writeFileSync(join(project, 'main.ts'), `type NotAny<T> = 0 extends 1 & T ? never : T;\n${program.join('\n')}`);
  expect(existsSync(join(root, 'src'))).toBe(false);
  const types = ['--typeRoots', repoPath('node_modules/@types'), '--types', 'node'];
  const flags = ['--strict', '--noEmit', '--module', 'nodenext', '--target', 'es2022', ...types, 'main.ts'];
  const tsc = repoPath('node_modules/typescript-native/bin/tsc');
  expect(runProgram(process.execPath, [tsc, ...flags], { cwd: project })).toMatchObject({ status: 0, stdout: '' });
}
