/**
 * `npm run lint [-- CHECK…]` checks types, lints and formatting in every language, and the report of the public API.
 * `npm run format` mends the formatting.
 */
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { ScoriaError } from '../src/base/errors.js';
import { PACKAGE_ROOT } from '../src/host/package.js';
import { cargo } from './build/cargo.js';
import { pythonEnvironment } from './setup/python.js';
import { listFiles } from './support/files.js';
import { run, runScript } from './support/process.js';

type Checks = Readonly<Record<string, () => Promise<unknown>>>;

function npmTool(script: string, ...args: string[]): Promise<string> {
  return run(process.execPath, [join('node_modules', script), ...args]);
}

async function pythonTool(name: string, ...args: string[]): Promise<string> {
  const tools = await pythonEnvironment(join(PACKAGE_ROOT, 'tools/lint-requirements.txt'));
  return run(tools.bin(name), args);
}

function cSources(): string[] {
  return ['bench', 'examples', 'native/scenario', 'native/vgf', 'native/workload', 'test', 'tools']
    .flatMap((folder) => listFiles(join(PACKAGE_ROOT, folder)).map((file) => `${folder}/${file}`))
    .filter((file) => /\.(c|h|cpp|hpp)$/.test(file));
}

const UNTYPED_IMPORTS = ['--ignore-missing-imports', '--allow-subclassing-any', '--no-warn-return-any'];

const LINT: Checks = {
  tsc: () => npmTool('typescript-native/bin/tsc', '-p', '.', '--noEmit'),
  eslint: () => npmTool('eslint/bin/eslint.js', '--max-warnings=0', '.'),
  prettier: () => npmTool('prettier/bin/prettier.cjs', '--check', '.'),
  // In release mode Clippy shares the build's QuickJS instead of compiling its own.
  clippy: () => cargo(['clippy', '--release', '--locked', '--workspace', '--all-targets', '--', '--deny=warnings']),
  rustfmt: () => cargo(['fmt', '--all', '--check']),
  mypy: () => pythonTool('mypy', '--strict', '--cache-dir=build/mypy', 'python'),
  // The benchmark's peers are too large to install for their types alone.
  'mypy-bench': () => pythonTool('mypy', '--strict', '--cache-dir=build/mypy', ...UNTYPED_IMPORTS, 'bench'),
  ruff: () => pythonTool('ruff', 'check', '--quiet', '.'),
  'ruff-format': () => pythonTool('ruff', 'format', '--quiet', '--check', '.'),
  'clang-format': () => pythonTool('clang-format', '--dry-run', '--Werror', ...cSources()),
  api: () => npmTool('tsx/dist/cli.mjs', 'tools/api.ts', '--check'),
};

const FORMAT: Checks = {
  prettier: () => npmTool('prettier/bin/prettier.cjs', '--write', '--log-level=warn', '.'),
  rustfmt: () => cargo(['fmt', '--all']),
  'ruff-format': () => pythonTool('ruff', 'format', '--quiet', '.'),
  'clang-format': () => pythonTool('clang-format', '-i', ...cSources()),
};

await runScript('lint', async () => {
  const { values, positionals } = parseArgs({ options: { format: { type: 'boolean' } }, allowPositionals: true });
  const checks = values.format ? FORMAT : LINT;
  const unknown = positionals.find((name) => !Object.hasOwn(checks, name));
  if (unknown) throw new ScoriaError(`there is no check "${unknown}"; choose from ${Object.keys(checks).join(', ')}`);
  const failed: string[] = [];
  for (const name of positionals.length > 0 ? positionals : Object.keys(checks)) {
    console.error(`lint: ${name}`);
    await checks[name]().catch((error: Error) => {
      console.error(error.message);
      failed.push(name);
    });
  }
  if (failed.length > 0) throw new ScoriaError(`${failed.join(', ')} found faults`);
});
