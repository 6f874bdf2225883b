/** `scoria/vgf` and `scoria/convert` in headless Chromium, on a page that is one local file. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import { convertModel } from '../../src/formats/convert/index.js';
import { writeTosa } from '../../src/formats/tosa/index.js';
import { decodeVgf, describeVgf, encodeVgf } from '../../src/formats/vgf/index.js';
import { quantizedModel } from './convert/models.js';
import { EXTRAS } from '../support/extras.js';
import { describeWith, repoPath, sharedPath, tempFolder } from '../support/paths.js';
import { findChromium, runOk } from '../support/process.js';

const SCRIPT = `
import { convertModel } from './src/formats/convert/index.js';
import { decodeVgf, describeVgf, encodeVgf } from './src/formats/vgf/index.js';
const results = FILES.map((text) => {
  const bytes = encodeVgf(convertModel(Uint8Array.from(atob(text), (character) => character.charCodeAt(0))));
  return { tables: describeVgf(decodeVgf(bytes)), sum: bytes.reduce((sum, byte) => (sum * 31 + byte) >>> 0, 0) };
});
document.body.textContent = btoa(JSON.stringify(results));`;

describeWith(findChromium(), 'Chromium', 'in a browser', () => {
  test(`models${EXTRAS.shared ? ', MobileNetV2 among them,' : ''} are converted and decoded as in Node`, () => {
    const files = [writeTosa(quantizedModel()), readFileSync(repoPath('test/formats/mlir/sample.v6.mlirbc'))];
    if (EXTRAS.shared) files.push(readFileSync(sharedPath('models/mobilenet-v2/model.vgf')));
    const folder = tempFolder();
    buildSync({ stdin: { contents: SCRIPT, resolveDir: repoPath() }, bundle: true, outfile: join(folder, 'page.js') });
    const data = JSON.stringify(files.map((file) => Buffer.from(file).toString('base64')));
    const page = join(folder, 'page.html');
    writeFileSync(page, `<meta charset="utf-8"><body><script>FILES = ${data}</script><script src="page.js"></script>`);

    const quiet = ['--disable-gpu', '--disable-background-networking', '--disable-component-update'];
    const flags = ['--headless', '--no-sandbox', ...quiet, `--user-data-dir=${folder}/profile`, '--dump-dom'];
    const [, shown] = /<body>([\w+/=]+)</.exec(runOk(findChromium()!, [...flags, pathToFileURL(page).href])) ?? [];
    expect(shown, 'the script threw').toBeDefined();
    const expected = files.map((file) => encodeVgf(convertModel(file)));
    expect(JSON.parse(atob(shown))).toEqual(
      expected.map((bytes) => ({
        tables: describeVgf(decodeVgf(bytes)),
        sum: bytes.reduce((sum, byte) => (sum * 31 + byte) >>> 0, 0),
      })),
    );
  });
});
