/** Mesa 22's lavapipe cuts long loops short, and Mesa 26's does not. Neither may give a wrong count. */
import { expect, it, vi } from 'vitest';
import { Shader } from '../../src/gpu/compute/index.js';
import { toSpirv } from '../../src/gpu/compute/shader-code.js';
import { withLoopCanary } from '../../src/spirv/loop-canary.js';
import { glsl, validatedDevice } from '../support/device.js';
import { spirvProblems } from '../support/spirv.js';

const device = validatedDevice();
const arrays = vi.spyOn(device, 'array');

function built() {
  const s = new Shader({ workgroupSize: 1 });
  const words = s.buffer('i32', { binding: 0 });
  s.loop(words.load(0), () => words.atomic('add', 1, 1));
  return s;
}

function source() {
  const body = 'for (int k = 0; k < words[0]; k++) atomicAdd(words[1], 1); if (words[0] > 0) return; words[1] = -1;';
  return glsl('layout(binding = 0) buffer Words { int words[]; };', body);
}

async function count(code, iterations) {
  using program = device.program(code());
  using words = device.array(Int32Array, [iterations, 0]);
  program.run({ groups: 1, bindings: [words] });
  return (await words.read())[1];
}

it.for([built, source])('a long loop is whole or an error, from %o', async (code) => {
  expect(spirvProblems(withLoopCanary(toSpirv(code()), 'main'))).toBeFalsy();
  expect(`${await count(code, 70_000).catch(String)}`).toMatch(/^70000$|loops were cut short/);
  expect(await count(code, 65_000)).toBe(65_000);
});

it('a last loop that runs another number of times than it should is reported, once', async () => {
  await count(built, 1);
  const canary = arrays.mock.results[0].value.data;
  const [passes] = canary;
  canary[0] = 0;
  await expect(count(built, 1)).rejects.toThrow('loops were cut short');
  canary[0] = passes;
  expect(await count(built, 1)).toBe(1);
});
