/**
 * Decides which axes to pad, from the shapes that a model has met. An axis is taken as it comes until it changes, as
 * many programs use one shape only. The exception is the length of a list of tokens, which nearly always changes.
 */
import { DYNAMIC, type Shape } from '../../base/shape.js';
import type { Port } from '../ports.js';
import { capacitiesFor, type Variation } from './capacity.js';
import { shapesAt } from './stride.js';

export interface PaddingPlan {
  readonly capacities: Shape[][];
  readonly line?: { readonly step: readonly Shape[]; readonly back: number };
}

/** The first of longer texts is not padded, as it would lose more than a second compile costs. */
const MOST_FIRST_TOKENS = 127;

export class ShapeHistory {
  private first?: Shape[];
  private readonly axes: Variation[][];

  constructor(private readonly ports: readonly Port[]) {
    this.axes = ports.map(({ shape }) => shape.map((extent) => (extent === DYNAMIC ? 'steady' : 'fixed')));
  }

  /** `carried` are the inputs that a state supplies, and `step` is how the shapes grew since its latest run. */
  plan(shapes: readonly Shape[], carried: readonly number[], step: readonly Shape[] | undefined): PaddingPlan {
    const { axes, ports } = this;
    const first = (this.first ??= [...shapes]);
    for (const input of carried) first[input] = withFilledAxes(first[input], shapes[input], first.flat());
    const isText = (input: number): boolean =>
      ports[input].element === 'i32' && axes[input].length === 2 && axes[input][1] !== 'fixed';
    const lengths = shapes.flatMap((shape, input) => (isText(input) && shape[1] <= MOST_FIRST_TOKENS ? shape[1] : []));
    const variations = shapes.map((shape, input) =>
      shape.map((extent, axis): Variation => {
        const changes =
          extent !== first[input][axis] || (axis > 0 && !carried.includes(input) && lengths.includes(extent));
        if (axes[input][axis] === 'steady' && changes) axes[input][axis] = 'changing';
        const own = axes[input][axis] ?? 'fixed';
        return own === 'changing' && axis > 0 && carried.includes(input) ? 'growing' : own;
      }),
    );
    const capacities = capacitiesFor(shapes, variations);
    if (carried.length > 0 || capacities.length === 0) return { capacities, line: step && { step, back: 0 } };
    return { capacities, line: lineOfLengths(shapes, variations, capacities[0]) };
  }
}

/**
 * State starts with 0 for every free extent, such as a cache's length and the size of its heads. Only the one that then
 * takes a length of the first run is known to have changed.
 */
function withFilledAxes(first: Shape, now: Shape, firstExtents: readonly number[]): Shape {
  const empty = first.flatMap((extent, axis) => (extent === 0 ? axis : []));
  if (empty.length < 2 || now.includes(0)) return first;
  const grown = empty.filter((axis) => firstExtents.includes(now[axis]));
  return first.map((extent, axis) => (extent > 0 || (grown.length === 1 && grown[0] === axis) ? extent : now[axis]));
}

/** Where every padded axis but the batch's has one length, the other shapes to expect differ in that length. */
function lineOfLengths(
  shapes: readonly Shape[],
  variations: Variation[][],
  capacity: readonly Shape[],
): PaddingPlan['line'] {
  const step = shapes.map((shape, input) =>
    shape.map((extent, axis) => Number(extent < capacity[input][axis] && (axis > 0 || shape.length === 1))),
  );
  const lengths = new Set(shapes.flatMap((shape, input) => shape.filter((_, axis) => step[input][axis] > 0)));
  if (lengths.size !== 1 || step.some((shape) => shape.filter(Boolean).length > 1 && shape.length > 3))
    return undefined;
  const shares = (back: number): boolean =>
    JSON.stringify(capacitiesFor(shapesAt(shapes, step, -back), variations)[0]) === JSON.stringify(capacity);
  let back = 0;
  while (back + 2 < [...lengths][0] && shares(back + 1)) back++;
  return { step, back };
}
