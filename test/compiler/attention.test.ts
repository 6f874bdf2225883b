import { expect, test } from 'vitest';
import { worstError } from '../../bench/compare.js';
import { deviceProfile } from '../../src/gpu/compute/graph-pipeline.js';
import { evaluateGraph } from '../../src/graph/reference/evaluate.js';
import { Fixture } from './numerics/fixture.js';
import { runGuarded } from './numerics/guarded-run.js';
import { device } from './numerics/on-device.js';
import { optionsFor, outline } from './compile.js';

const profile = deviceProfile(device)!;
const settings = { SCORIA_SCHEDULE: 'gpu' };
/** Two roundings to f16, of the weights and of the result. */
const TOLERANCE = 2e-3;

function attention(
  queries: number,
  keys: number,
  depth: number,
  width: number,
  hidden?: (key: number) => boolean,
  returnsWeights = false,
) {
  const g = new Fixture();
  const given = (...shape: number[]) => g.given('f16', [2, ...shape], () => 4 * g.random.float() - 2);
  let scores = g.matmul(given(queries, depth), g.transpose(given(keys, depth), [0, 2, 1]));
  scores = g.mul(scores, g.scalar(depth ** -0.5, scores));
  if (hidden)
    scores = g.add(
      g.given('f32', [1, 1, keys], (key) => (hidden(key) ? -Infinity : key / keys)),
      scores,
    );
  const powers = g.unary('EXP', g.sub(scores, g.reduce('REDUCE_MAX', scores, 2)));
  const weights = g.cast(g.mul(powers, g.unary('RECIPROCAL', g.reduce('REDUCE_SUM', powers, 2))), 'f16');
  const result = g.cast(g.matmul(weights, given(keys, width)), 'f16');
  return g.returning(result, ...(returnsWeights ? [weights] : []));
}

test.runIf(profile.matrixShapes.length > 0).each([
  ['odd sizes, over several chunks', attention(21, 150, 20, 13)],
  ['a mask that hides the first chunks', attention(9, 300, 32, 32, (key) => key < 140 || key % 7 === 0)],
  ['a mask that hides every key, which gives NaN', attention(3, 5, 8, 8, () => true)],
])('fused attention: %s', (_, [graph, inputs]) => {
  expect(outline(graph, optionsFor(settings, profile))).toEqual([expect.stringContaining('ATTENTION')]);
  const [result] = runGuarded(device, graph, inputs, { settings });
  expect(worstError(result, evaluateGraph(graph, inputs)[0])).toBeLessThan(TOLERANCE);
});

test('attention whose weights are needed elsewhere is not fused', () => {
  expect(outline(attention(8, 8, 8, 8, undefined, true)[0]).join()).not.toContain('ATTENTION');
});
