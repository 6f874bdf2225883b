/** Where tests find their inputs and put their outputs. */
import { existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, describe, type SuiteFactory } from 'vitest';
import { PACKAGE_ROOT } from '../../src/host/package.js';

export function repoPath(...parts: string[]): string {
  return join(PACKAGE_ROOT, ...parts);
}

/** A file in the folder of real models and the independent probe, which the repository does not hold. */
export function sharedPath(...parts: string[]): string {
  return resolve(PACKAGE_ROOT, process.env.SCORIA_SHARED ?? '../shared', ...parts);
}

export const hasShared: boolean = existsSync(sharedPath('models'));

/** A suite that needs something optional. Where that is absent, its body does not run, and it says what it lacks. */
export function describeWith(present: unknown, what: string, name: string, body: SuiteFactory): void {
  if (present) {
    describe(name, body);
  } else {
    console.warn(`skipped "${name}": it needs ${what}`);
    describe(name, (test) => test.skip(`needs ${what}`, () => undefined));
  }
}

export function describeShared(name: string, body: SuiteFactory): void {
  describeWith(hasShared, `the real models and the probe in ${sharedPath()}`, name, body);
}

const folders: string[] = [];
afterAll(() => folders.splice(0).forEach((folder) => rmSync(folder, { recursive: true, force: true })));

/** A new empty folder, removed when the test file ends. */
export function tempFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'scoria-test-'));
  folders.push(folder);
  return folder;
}
