import { describe, expect, test } from 'vitest';
import { tensorOf, tensorValues } from '../../../src/base/elements.js';
import { range } from '../../../src/base/math.js';
import { GraphBuilder } from '../../../src/graph/builder.js';
import { verifyGraph } from '../../../src/graph/verify.js';
import { evaluateGraph } from '../../../src/graph/reference/evaluate.js';
import { erf, scaleRounded } from '../../../src/graph/reference/scalar.js';
import { Random } from '../../support/random.js';
import { findViolation } from './intervals.js';
import { COMBINATIONS, graphCase, operatorCase } from './random-graphs.js';

describe('the reference', () => {
  test('scales in 64 bits exactly as BigInt does', () => {
    const random = new Random(1);
    for (let run = 0; run < 20_000; run++) {
      const [valueBits, multiplierBits] = random.pick([
        [31, 31],
        [47, 15],
      ]);
      const [value, multiplier] = [valueBits, multiplierBits].map((bits) => random.between(-(2 ** bits), 2 ** bits));
      const shift = random.between(1, 62);
      const nudge = shift > 31 ? random.pick([0, 2 ** 30, -(2 ** 30)]) : 0;
      const exact = (BigInt(value) * BigInt(multiplier) + (1n << BigInt(shift - 1)) + BigInt(nudge)) >> BigInt(shift);
      const actual = scaleRounded(value, multiplier, shift, nudge);
      if (actual !== Number(BigInt.asIntN(32, exact)))
        expect.fail(`${value} * ${multiplier} >> ${shift} is not ${actual}`);
    }
  });

  test('computes the error function to double precision', () => {
    expect(erf(0.5)).toBeCloseTo(0.5204998778130465, 14);
    expect(erf(-3)).toBeCloseTo(-0.9999779095030014, 14);
    expect([erf(-0), erf(Infinity), erf(NaN)]).toEqual([-0, 1, NaN]);
  });

  const g = new GraphBuilder();
  const x = g.input('i32', [2]);
  const doubled = g.add(x, x);
  const graph = g.build(g.mul(doubled, x), doubled, x);

  test('keeps values that are both used and returned, and shows each node to an observer', () => {
    const seen: string[] = [];
    const outputs = evaluateGraph(graph, [tensorOf('i32', [2], [3, -4])], (node) => seen.push(node.op));
    expect(outputs.flatMap((output) => [...tensorValues(output)])).toEqual([18, 32, 6, -8, 3, -4]);
    expect(seen).toEqual(['ADD', 'MUL']);
  });

  test('refuses inputs that do not fit the graph', () => {
    expect(() => evaluateGraph(graph, [])).toThrow('the graph takes 1 inputs, but got 0');
    expect(() => evaluateGraph(graph, [tensorOf('f32', [2], [1, 2])])).toThrow('input 0 must be i32[2], but is f32[2]');
    expect(() => evaluateGraph(graph, [tensorOf('i32', [2], [1])])).toThrow('input 0 has 4 bytes, but i32[2] takes 8');
  });
});

describe('the intervals that judge kernels', () => {
  test('admit the reference, which rounds after every operator, on random legal graphs', () => {
    for (const seed of range(100)) {
      const { graph, inputs, expected } = graphCase(seed);
      verifyGraph(graph);
      const violations = evaluateGraph(graph, inputs).flatMap((output, i) => findViolation(expected[i], output) ?? []);
      expect(violations, `seed ${seed}`).toEqual([]);
    }
  });

  test('reject a result with one wrong element, for every operator and type', () => {
    const lenient = COMBINATIONS.filter((combination, seed) => {
      const { graph, inputs, expected } = operatorCase(combination, 'whole', seed);
      const [output] = evaluateGraph(graph, inputs);
      const values = tensorValues(output);
      // TOSA's own bounds would admit half of a tiny SIN or of a huge POW, so the result nearest to 1 is changed.
      const distances = values.map((value) => (Number.isFinite(value) ? Math.abs(Math.abs(value) - 1) : Infinity));
      const at = distances.indexOf(Math.min(...distances));
      values[at] = values[at] === 0 ? 1 : Math.trunc(values[at] / 2);
      return findViolation(expected[0], tensorOf(output.element, output.shape, values)) === undefined;
    });
    expect(lenient.map(({ name }) => name)).toEqual([]);
  });
});
