/** Where tests find their inputs and put their outputs. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { afterAll, describe, expect, type SuiteFactory } from 'vitest';
import { PACKAGE_ROOT } from '../../src/host/package.js';

export function repoPath(...parts: string[]): string {
  return join(PACKAGE_ROOT, ...parts);
}

/** A file in the folder of real models and the independent probe. Only the extra tests of the kind `shared` have one. */
export function sharedPath(...parts: string[]): string {
  return resolve(PACKAGE_ROOT, process.env.SCORIA_SHARED!, ...parts);
}

/** A suite that needs a tool of the machine. Where that is absent, the suite fails in CI, and elsewhere says that it is skipped. */
export function describeWith(present: unknown, what: string, name: string, body: SuiteFactory): void {
  if (present) {
    describe(name, body);
  } else if (process.env.CI) {
    describe(name, (test) => test(`has ${what}`, () => expect.unreachable(`this machine lacks ${what}`)));
  } else {
    console.warn(`skipped "${name}": it needs ${what}`);
    describe(name, (test) => test.skip(`needs ${what}`, () => undefined));
  }
}

const folders: string[] = [];
afterAll(() => folders.splice(0).forEach((folder) => rmSync(folder, { recursive: true, force: true })));

/** A new empty folder, removed when the test file ends. */
export function tempFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), 'scoria-test-'));
  folders.push(folder);
  return folder;
}
