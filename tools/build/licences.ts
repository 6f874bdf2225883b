/** The licences that must travel with the native libraries: Scoria's, and those of the crates linked into them. */
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { PACKAGE_ROOT } from '../../src/host/package.js';
import type { FileTree } from '../support/files.js';
import type { BuiltCrate } from './cargo.js';

export const LICENCE_FOLDER = 'share/doc/scoria';

/** A crate's own licences, and QuickJS's, whose source its crate carries. */
function licenceTexts(crate: string): string[] {
  return [crate, join(crate, 'quickjs')].filter(existsSync).flatMap((folder) =>
    readdirSync(folder, { withFileTypes: true })
      .filter((entry) => entry.isFile() && /^(licen[cs]e|copying|notice)/i.test(entry.name))
      .map((entry) => readFileSync(join(folder, entry.name), 'utf8').trim()),
  );
}

export function licenceFiles(crates: readonly BuiltCrate[]): FileTree {
  const users = new Map<string, string[]>();
  for (const crate of [...new Set(crates.flatMap(({ sources }) => sources))].sort()) {
    for (const text of licenceTexts(crate)) users.set(text, [...(users.get(text) ?? []), basename(crate)]);
  }
  const notices = [...users].map(([text, names]) => `======== ${names.join(', ')}\n\n${text}\n`);
  const preface = "Built with Rust's standard library (MIT or Apache-2.0), and with these crates.\n";
  return {
    [`${LICENCE_FOLDER}/LICENSE`]: readFileSync(join(PACKAGE_ROOT, 'LICENSE')),
    [`${LICENCE_FOLDER}/THIRD-PARTY-NOTICES`]: [preface, ...notices].join('\n'),
  };
}
