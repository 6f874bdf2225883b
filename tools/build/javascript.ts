/** TypeScript to JavaScript: `dist/` mirrors `src/` file for file, and the compiler is bundled for the layer. */
import { existsSync, readFileSync, rmSync, statSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { build, transform } from 'esbuild';
import { ScoriaError } from '../../src/base/errors.js';
import { PACKAGE_ROOT } from '../../src/host/package.js';
import { listFiles, updateFile, withLock } from '../support/files.js';
import { run } from '../support/process.js';
import { bundle, BUNDLED } from './converter.js';

const SOURCE = join(PACKAGE_ROOT, 'src');
const DIST = join(PACKAGE_ROOT, 'dist');

/** Translates each changed file. A file with a syntax error is reported, and does not hold back the others. */
export function buildDist(): Promise<void> {
  return withLock(join(PACKAGE_ROOT, 'build/dist'), async () => {
    const sources = listFiles(SOURCE);
    const results = await Promise.allSettled(sources.map(translate));
    removeOrphans(new Set(sources.map(outputName)));
    const failures = results.flatMap((result) => (result.status === 'rejected' ? [String(result.reason)] : []));
    if (failures.length > 0) throw new ScoriaError(failures.join('\n'));
  });
}

function outputName(source: string): string {
  return source.replace(/\.ts$/, '.js');
}

/** An output carries its newest source's time stamp, so an edit made during a build is seen by the next one. */
async function translate(file: string): Promise<void> {
  const source = join(SOURCE, file);
  const output = join(DIST, outputName(file));
  const inputs = BUNDLED.includes(file) ? listFiles(SOURCE) : [file];
  const mtime = new Date(Math.max(...inputs.map((input) => statSync(join(SOURCE, input)).mtime.getTime())));
  if (existsSync(output) && statSync(output).mtime.getTime() === mtime.getTime()) return;
  if (BUNDLED.includes(file)) {
    updateFile(output, await bundle(SOURCE, file));
  } else if (file.endsWith('.ts')) {
    const { code } = await transform(readFileSync(source), {
      loader: 'ts',
      target: 'node20',
      sourcefile: `src/${file}`,
      tsconfigRaw: { compilerOptions: { verbatimModuleSyntax: true } },
    });
    updateFile(output, code, code.startsWith('#!') ? 0o755 : 0o644);
  } else {
    updateFile(output, readFileSync(source));
  }
  utimesSync(output, mtime, mtime);
}

function removeOrphans(outputs: ReadonlySet<string>): void {
  for (const file of listFiles(DIST)) {
    if (!outputs.has(file.replace(/\.d\.ts$/, '.js'))) rmSync(join(DIST, file));
  }
}

/** Writes declarations beside the JavaScript in `dist/`. Only packages need them. */
export async function buildTypes(): Promise<void> {
  const tsc = join(PACKAGE_ROOT, 'node_modules/typescript-native/bin/tsc');
  await run(process.execPath, [tsc, '-p', 'tsconfig.types.json']);
}

/** Bundles the layer's compiler and the workload library's planner. */
export async function buildCompiler(): Promise<void> {
  await bundleForQuickJs('compiler', 'src/compiler/embedded.ts');
  await bundleForQuickJs('planner', 'src/compiler/workload/native/embedded.ts');
}

/** Writes one script that needs no module loader and no host API. */
function bundleForQuickJs(name: string, entry: string): Promise<void> {
  const output = join(PACKAGE_ROOT, `build/${name}.js`);
  return withLock(output, async () => {
    const { outputFiles } = await build({
      absWorkingDir: PACKAGE_ROOT,
      entryPoints: [entry],
      bundle: true,
      format: 'iife',
      platform: 'neutral',
      mainFields: ['module', 'main'],
      target: 'es2022',
      // Fields that are defined before the constructor assigns them make every object slower to build in QuickJS.
      tsconfigRaw: { compilerOptions: { useDefineForClassFields: false } },
      write: false,
    }).catch(() => {
      throw new ScoriaError(`the ${name} cannot be bundled`);
    });
    updateFile(output, outputFiles[0].contents);
  });
}
