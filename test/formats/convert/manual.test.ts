/** The examples in the pages on VGF and the converter, run as they stand. */
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { newProgram } from '../../../src/cli/frame.js';
import { COMMANDS } from '../../../src/cli/registry.js';
import { writeTosa } from '../../../src/formats/tosa/index.js';
import { repoPath, tempFolder } from '../../support/paths.js';
import { CLI, runOk } from '../../support/process.js';
import { encodeModel } from '../onnx/encode.js';
import { UPSCALER } from '../onnx/models.js';
import { quantizedModel } from './models.js';

const pages = ['converter', 'vgf'].map((name) => readFileSync(repoPath('docs', `${name}.md`), 'utf8')).join('');
const blocks = (language: string) =>
  [...pages.matchAll(new RegExp(`\`\`\`${language}\n([^]*?)\`\`\``, 'g'))].map(([, text]) => text);

test('the examples run', () => {
  const cwd = tempFolder();
  writeFileSync(join(cwd, 'model.tosa'), writeTosa(quantizedModel()));
  writeFileSync(join(cwd, 'upscaler.onnx'), encodeModel(UPSCALER));
  runOk('sh', ['-ec', `scoria() { "${process.execPath}" "${CLI}" "$@"; }\n${blocks('sh').join('')}`], { cwd });

  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(repoPath(), join(cwd, 'node_modules/scoria'));
  const imports = blocks('ts').map((text, index) => {
    writeFileSync(join(cwd, `${index}.mjs`), text);
    return `await import('./${index}.mjs');`;
  });
  const printed = runOk(process.execPath, ['--input-type=module', '-e', imports.join('')], { cwd });
  expect(printed).toBe('5,5,5,5\ninput_0 VK_FORMAT_R8_UINT 1x6x6x4\n');
});

test.for(['convert', 'dump', 'update'])('every flag of %s is described', async (name) => {
  const command = newProgram(name);
  (await COMMANDS[name].load()).define(command);
  expect(command.options.map(({ long }) => long!).filter((flag) => !pages.includes(flag))).toEqual([]);
});
