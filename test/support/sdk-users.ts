/** Finds the test files that cannot run without a recent Vulkan SDK, which older distributions do not package. */
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { PACKAGE_ROOT } from '../../src/host/package.js';
import { listFiles } from '../../tools/support/files.js';

const TESTS = join(PACKAGE_ROOT, 'test');
/** The helpers that call its compilers, include its headers or load its validation layer. */
const HELPERS = ['support/spirv.ts', 'support/vulkan.ts', 'support/device.ts'].map((file) => join(TESTS, file));

function usesSdk(file: string, seen: Set<string>): boolean {
  if (HELPERS.includes(file)) return true;
  if (seen.has(file) || !file.startsWith(TESTS) || !existsSync(file)) return false;
  seen.add(file);
  const source = readFileSync(file, 'utf8');
  const imports = [...source.matchAll(/from '(\.[^']*)\.js'/g)].map(([, path]) => join(dirname(file), `${path}.ts`));
  return source.includes("buildPackage('archive')") || imports.some((path) => usesSdk(path, seen));
}

export function testsNeedingSdk(): string[] {
  const files = listFiles(TESTS).filter((file) => file.endsWith('.test.ts') && usesSdk(join(TESTS, file), new Set()));
  return files.map((file) => `test/${file}`);
}
