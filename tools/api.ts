/**
 * `npm run api` rewrites the report of the public API; with `--check` it fails if that would change it. Either way it
 * fails for an export that the manual does not show.
 */
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ScoriaError } from '../src/base/errors.js';
import { PACKAGE_ROOT } from '../src/host/package.js';
import { commandReport } from './api/commands.js';
import { declarationReport } from './api/declarations.js';
import { expectInManual } from './api/manual.js';
import { nativeReport } from './api/native.js';
import { buildTypes } from './build/javascript.js';
import { updateFile } from './support/files.js';
import { runScript } from './support/process.js';

const REPORT = 'api-report.txt';
const PREFACE = 'The public API. `npm run lint` fails when it changes; `npm run api` accepts the change.';
const SHOWN_LINES = 40;

function linesOnlyIn(text: string, other: string, mark: string): string[] {
  const others = new Set(other.split('\n'));
  return text.split('\n').flatMap((line) => (others.has(line) ? [] : [`${mark} ${line}`]));
}

await runScript('api', async () => {
  await buildTypes();
  const declared = declarationReport();
  const sections = [...(await commandReport()), ...declared.sections, ...nativeReport()];
  const report = [PREFACE, ...sections.map(([title, lines]) => `\n## ${title}\n\n${lines.join('\n')}`), ''].join('\n');
  const path = join(PACKAGE_ROOT, REPORT);
  if (!process.argv.includes('--check')) updateFile(path, report);
  expectInManual(declared.values);
  const recorded = existsSync(path) ? readFileSync(path, 'utf8').replaceAll('\r\n', '\n') : '';
  if (recorded === report) return;
  const changes = [...linesOnlyIn(recorded, report, '-'), ...linesOnlyIn(report, recorded, '+')];
  console.error(changes.slice(0, SHOWN_LINES).join('\n'));
  throw new ScoriaError(`the public API differs from ${REPORT}; if that is intended, run \`npm run api\``);
});
