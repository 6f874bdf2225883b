import fc from 'fast-check';
import { expect, test } from 'vitest';
import { range } from '../../src/base/math.js';
import { packedStrides } from '../../src/base/shape.js';
import { reshaped } from '../../src/compiler/kernels/core/coordinates.js';
import { Index } from '../../src/spirv/shader/indexing.js';
import { ShaderWriter } from '../../src/spirv/shader/shader.js';

type Step = [string, number, number];

const steps = fc.array(
  fc.tuple(
    fc.constantFrom('add', 'mul', 'div', 'mod', 'clamp', 'rejoin'),
    fc.integer({ min: -9, max: 24 }),
    fc.integer({ min: 1, max: 12 }),
  ),
  { maxLength: 7 },
);

function symbolic(start: Index, program: Step[]): Index {
  return program.reduce((index, [op, a, b]) => {
    if (op === 'add' || op === 'mul') return index[op](a);
    if (op === 'div' || op === 'mod') return index[op](b);
    return op === 'clamp' ? index.clamp(a, a + b) : Index.dot([index.div(b), index.mod(b), start], [b, 1, a]);
  }, start);
}

function numeric(start: number, program: Step[]): number {
  return program.reduce((value, [op, a, b]) => {
    const quotient = Math.floor(value / b);
    const clamp = Math.min(Math.max(value, a), a + b);
    return {
      add: value + a,
      mul: value * a,
      div: quotient,
      mod: value - quotient * b,
      clamp,
      rejoin: value + start * a,
    }[op]!;
  }, start);
}

test('simplified indices keep their values, ranges and alignment', () => {
  const holds = (count: number, program: Step[]) => {
    const index = symbolic(Index.lane(count), program);
    for (const position of range(count)) {
      const value = numeric(position, program);
      expect(index.atLane(position).offset + 0).toBe(value + 0);
      expect(value >= index.min && value <= index.max && (value === 0 || value % index.alignment === 0)).toBe(true);
    }
  };
  fc.assert(fc.property(fc.integer({ min: 1, max: 40 }), steps, holds), { seed: 1, numRuns: 500 });
});

test('a bundle stays contiguous through reshapes, and no division is left', () => {
  const thread = Index.of(new ShaderWriter({ workgroupSize: 1 }).localId(), 90);
  const flat = Index.lane(4).add(thread, 4);
  const at = reshaped(flat.unflatten([3, 10, 12]), [3, 10, 12], [6, 5, 3, 4]);
  expect(Index.dot(at, packedStrides([6, 5, 3, 4])).key).toBe(flat.key);
});
