/** What the commands draw on a terminal while they work. */
import { readFileSync, writeFileSync } from 'node:fs';
import { beforeAll, expect, test } from 'vitest';
import { range } from '../../src/base/math.js';
import { CLEAR_LINE } from '../../src/cli/progress/line.js';
import { encodeModel, type NodeSpec } from '../formats/onnx/encode.js';
import { workspace } from './fixtures.js';

const { path, scoria } = workspace();
const UNCACHED = { SCORIA_CACHE: 'off', MESA_SHADER_CACHE_DISABLE: 'true', SCORIA_TUNING: path('tuning') };
const TERMINAL = { ...UNCACHED, NODE_OPTIONS: `--require "${path('terminal.cjs')}"` };

beforeAll(() => {
  writeFileSync(path('terminal.cjs'), 'process.stderr.isTTY = true;');
  const nodes = range(40).map((at): NodeSpec => [at % 10 === 0 ? 'Softmax' : 'Sin', `x${at}`, `x${at + 1}`]);
  writeFileSync(path('deep.onnx'), encodeModel({ inputs: { x0: { dims: [1, 3, 16, 16] } }, nodes, outputs: ['x40'] }));
  scoria('convert -i deep.onnx -o deep.vgf');
  scoria('dump -i deep.vgf --scenario-template -o scenario.json');
  const template = readFileSync(path('scenario.json'), 'utf8');
  writeFileSync(path('scenario.json'), template.replace(/TEMPLATE_PATH_\w*INPUT\w*/, 'input.npy'));
});

test('a job shows how far importing, compiling and running have come', () => {
  const { status, stderr } = scoria('run deep.onnx photo.jpg small.png', TERMINAL);
  expect(status, stderr).toBe(0);
  expect(stderr).toMatch(/32\/40 importing operators.* (\d+)\/\1 compiling kernels.*█ 2\/2 running/s);
});

test.for([
  'check deep.vgf',
  'inspect deep.vgf --target nvidia-h100',
  'precompile deep.vgf --target adreno-750',
  'scenario --scenario scenario.json',
])('%s counts kernels, and leaves no line behind', (line) => {
  const { status, stderr } = scoria(line, TERMINAL);
  expect(status, stderr).toBe(0);
  expect(stderr).toMatch(/█ (\d+)\/\1 compiling kernels/);
  expect(stderr.split(CLEAR_LINE).at(-1)).toBe('');
});

test('nothing is drawn where there is no terminal', () => {
  expect(scoria('check deep.vgf')).toMatchObject({ status: 0, stderr: '' });
});
