import { expect, test } from 'vitest';
import { DYNAMIC } from '../../src/base/shape.js';
import { ShapeHistory } from '../../src/runtime/padding/history.js';
import type { Port } from '../../src/runtime/ports.js';

test.each([12, 64])('after a prompt of %i tokens, a cache is padded in its length and not in its heads', (prompt) => {
  const history = new ShapeHistory([
    { element: 'i32', shape: [DYNAMIC, DYNAMIC] },
    { element: 'f16', shape: [DYNAMIC, 3, DYNAMIC, DYNAMIC] },
  ] as unknown as Port[]);
  const capacityAt = (tokens: number, cache: number[]) =>
    history.plan([[1, tokens], cache], [1], undefined).capacities[0];
  capacityAt(prompt, [1, 3, 0, 0]);
  capacityAt(prompt + 1, [1, 3, prompt, 64]);
  expect(capacityAt(prompt + 2, [1, 3, prompt + 1, 64])[1]).toEqual([1, 3, 255, 64]);
});
