/** `npm run lint` checks types, lints and formatting in every language; `npm run format` mends the formatting. */
import { join } from 'node:path';
import { ScoriaError } from '../src/base/errors.js';
import { PACKAGE_ROOT } from '../src/install/package.js';
import { cargo } from './build/cargo.js';
import { pythonEnvironment } from './setup/python.js';
import { run, runScript } from './support/process.js';

type Checks = Readonly<Record<string, () => Promise<unknown>>>;

function npmTool(script: string, ...args: string[]): Promise<string> {
  return run(process.execPath, [join('node_modules', script), ...args]);
}

async function pythonTool(name: string, ...args: string[]): Promise<string> {
  const tools = await pythonEnvironment(join(PACKAGE_ROOT, 'python/lint-requirements.txt'));
  return run(tools.bin(name), args, { cwd: join(PACKAGE_ROOT, 'python') });
}

const LINT: Checks = {
  tsc: () => npmTool('typescript-native/bin/tsc', '-p', '.', '--noEmit'),
  eslint: () => npmTool('eslint/bin/eslint.js', '--max-warnings=0', '.'),
  prettier: () => npmTool('prettier/bin/prettier.cjs', '--check', '.'),
  // In release mode Clippy shares the build's QuickJS instead of compiling its own.
  clippy: () => cargo(['clippy', '--release', '--locked', '--workspace', '--all-targets', '--', '--deny=warnings']),
  rustfmt: () => cargo(['fmt', '--all', '--check']),
  mypy: () => pythonTool('mypy', '--strict', '--cache-dir=../build/mypy', '.'),
  ruff: () => pythonTool('ruff', 'format', '--no-cache', '--line-length=120', '--check', '.'),
};

const FORMAT: Checks = {
  prettier: () => npmTool('prettier/bin/prettier.cjs', '--write', '--log-level=warn', '.'),
  rustfmt: () => cargo(['fmt', '--all']),
  ruff: () => pythonTool('ruff', 'format', '--no-cache', '--line-length=120', '.'),
};

await runScript('lint', async () => {
  const failed: string[] = [];
  for (const [name, check] of Object.entries(process.argv.includes('--format') ? FORMAT : LINT)) {
    console.error(`lint: ${name}`);
    await check().catch((error: Error) => {
      console.error(error.message);
      failed.push(name);
    });
  }
  if (failed.length > 0) throw new ScoriaError(`${failed.join(', ')} found faults`);
});
