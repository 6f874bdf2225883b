/** The public API is what the manual shows, so nothing else may be exported. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ScoriaError } from '../../src/base/errors.js';
import { PACKAGE_ROOT } from '../../src/host/package.js';
import { listFiles } from '../support/files.js';

export function expectInManual(names: readonly string[]): void {
  const inFolder = (folder: string): string[] =>
    listFiles(join(PACKAGE_ROOT, folder)).map((file) => join(folder, file));
  const pages = ['README.md', ...inFolder('docs'), ...inFolder('examples')].filter((file) => /\.(md|ts)$/.test(file));
  const words = new Set(pages.flatMap((page) => readFileSync(join(PACKAGE_ROOT, page), 'utf8').split(/\W+/)));
  const missing = names.filter((name) => !words.has(name));
  if (missing.length === 0) return;
  throw new ScoriaError(`the manual does not show ${missing.join(', ')}: document each, or do not export it`);
}
