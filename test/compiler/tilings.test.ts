/** Whatever a tuning table may choose must be right, so these run random tilings on the device. */
import { expect, test } from 'vitest';
import type { ElementType } from '../../src/base/element.js';
import { range } from '../../src/base/math.js';
import { deviceProfile } from '../../src/gpu/compute/graph-pipeline.js';
import type { Value } from '../../src/graph/ir.js';
import { laddersFor, tryTiling } from '../../src/compiler/passes/tile/space.js';
import { formatTiling, parseProductKey } from '../../src/compiler/schedule/spelling.js';
import type { Engine, Tiling } from '../../src/compiler/schedule/tiling.js';
import { Fixture } from './numerics/fixture.js';
import { device, expectConformant } from './numerics/on-device.js';
import { Random } from '../support/random.js';
import { compileFor, optionsFor } from './compile.js';

const profile = deviceProfile(device)!;
const hasMatrices = optionsFor({}, profile).machine.device.matrixShapes.length > 0;
const ROUNDS = Number(process.env.SCORIA_FUZZ_RUNS ?? 1);
/** Lavapipe takes a minute to compile the largest tiles of matrices. */
const MOST_UNROLLED = ROUNDS > 1 ? Infinity : 3;

function randomConvolution(g: Fixture, random: Random, element: ElementType): Value {
  const [kernel, stride, dilation] = [
    [1, 2, 3, 3],
    [1, 1, 2],
    [1, 1, 2],
  ].map((choices) => [random.pick(choices), random.pick(choices)]);
  const pad = range(4).map((side) => random.below(kernel[side >> 1]));
  const size = [0, 1].map(
    (axis) =>
      random.between(3, 17) * stride[axis] +
      (kernel[axis] - 1) * dilation[axis] +
      1 -
      pad[2 * axis] -
      pad[2 * axis + 1],
  );
  const [channels, columns] = [random.pick([3, 12, 16, 40, 72]), random.pick([5, 16, 24, 44])];
  const x = g.given(element, [random.between(1, 2), ...size, channels]);
  const bias = g.fixed(element === 'i8' ? 'i32' : element, [columns], (i) => i);
  return g.conv2d(x, g.fixed(element, [columns, ...kernel, channels]), bias, {
    pad,
    stride,
    dilation,
    inputZp: element === 'i8' ? -7 : 0,
  });
}

function randomTiling(engine: Engine, key: string, random: Random): string {
  const shape = parseProductKey(key);
  for (;;) {
    const counts = Object.entries(laddersFor(engine, shape)).map(([name, ladder]) => [
      name,
      random.pick<unknown>(ladder.slice(0, random.between(2, 6))),
    ]);
    const tiling = { engine, ...Object.fromEntries(counts) } as Tiling;
    const isAffordable = engine !== 'matrix' || tiling.fragmentsM * tiling.fragmentsN * tiling.steps <= MOST_UNROLLED;
    if (isAffordable && tryTiling(shape, tiling, optionsFor({}, profile).machine)) return formatTiling(tiling);
  }
}

const ENGINES = [
  ['register', 'f32'],
  ['register', 'i8'],
  ['cpu', 'f16'],
  ...(hasMatrices
    ? [
        ['matrix', 'f16'],
        ['matrix', 'i8'],
      ]
    : []),
] as [Engine, ElementType][];

test.each(ENGINES)('random tilings of the %s engine on %s', (engine, element) => {
  for (const round of range(ROUNDS)) {
    const [g, random] = [new Fixture(), new Random(100 * round + engine.length + element.length)];
    const [graph, inputs] = g.returning(...range(4).map(() => randomConvolution(g, random, element)));
    const tunings = (settings = {}) =>
      compileFor(graph, optionsFor(settings, profile)).plan.steps.map(({ info }) => info.tuning!);
    const choices = Object.fromEntries(tunings().map(({ key }) => [key, randomTiling(engine, key, random)]));
    const settings = { SCORIA_TUNING_CHOICES: JSON.stringify(choices) };
    for (const { key, choice } of tunings(settings)) expect(choice).toBe(choices[key]);
    expectConformant(graph, inputs, [{ settings }]);
  }
});
