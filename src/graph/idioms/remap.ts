/**
 * REMAP: one axis rebuilt from runs of its own positions, forwards, backwards or repeating one. Reflect, edge and wrap
 * padding and rolls are all of this kind. As one view it is index arithmetic, where a CONCAT would branch or copy.
 */
import type { Value } from '../ir.js';
import type { NodeBuilder } from '../node-builder.js';
import type { Idiom } from './idiom.js';

/** Positions `start`, `start + step` and so on. In a REMAP, the step is 1, 0 or -1. */
export interface Run {
  readonly start: number;
  readonly step: number;
  readonly length: number;
}

export interface Remap {
  readonly axis: number;
  readonly runs: readonly Run[];
}

/** Each run costs every read a comparison. */
export const MOST_RUNS = 5;

/** Joins neighbouring runs wherever one continues the other. */
export function joinRuns(pieces: Iterable<Run>): Run[] {
  const runs: Run[] = [];
  for (const next of pieces) {
    const last = runs[runs.length - 1];
    const step = last && next.start - last.start - last.step * (last.length - 1);
    const continues = last && (last.length === 1 || last.step === step) && (next.length === 1 || next.step === step);
    if (continues) runs[runs.length - 1] = { start: last.start, step, length: last.length + next.length };
    else runs.push(next);
  }
  return runs;
}

export function runsOf(positions: ArrayLike<number>): Run[] {
  return joinRuns(Array.from(positions, (start) => ({ start, step: 1, length: 1 })));
}

/** The tensor that a part of a CONCAT was cut from along `axis`, and the run that it holds. */
function cutOf(b: NodeBuilder, part: Value, axis: number): { whole: Value; run: Run } {
  const length = part.type.shape[axis];
  const changesOnlyAxis = (from: Value, to: Value): boolean =>
    from.type.shape.every((extent, at) => at === axis || extent === to.type.shape[at]);
  const [reverse, tile] = [b.made('REVERSE', part), b.made('TILE', part)];
  const isReversed = reverse?.attributes.axis === axis;
  const isRepeated = tile?.inputs[0].type.shape[axis] === 1 && changesOnlyAxis(tile.inputs[0], part);
  const cut = isReversed || isRepeated ? (reverse ?? tile)!.inputs[0] : part;
  const slice = b.made('SLICE', cut);
  const isSliced = slice && changesOnlyAxis(slice.inputs[0], cut);
  const first = isSliced ? slice.attributes.start[axis] : 0;
  const run = isReversed
    ? { start: first + length - 1, step: -1, length }
    : { start: first, step: +!isRepeated, length };
  return { whole: isSliced ? slice.inputs[0] : cut, run };
}

/** The parts of a CONCAT as runs of one tensor, if they are that. */
export function runsInParts(
  b: NodeBuilder,
  parts: readonly Value[],
  axis: number,
): { whole: Value; runs: Run[] } | undefined {
  const cuts = parts.map((part) => cutOf(b, part, axis));
  // The tensor may be a slice itself, and stand whole among its pieces.
  const whole = [cuts[0].whole, ...parts.slice(0, 1)].find((x) =>
    cuts.every((cut, i) => cut.whole === x || parts[i] === x),
  );
  const wholeRun = { start: 0, step: 1, length: whole?.type.shape[axis] ?? 0 };
  return whole && { whole, runs: cuts.map(({ run }, i) => (parts[i] === whole ? wholeRun : run)) };
}

export const REMAP: Idiom<Remap> = {
  category: 'view',
  endsIn: ['CONCAT'],

  spell(b, [x], { axis, runs }) {
    const parts = runs.map(({ start, step, length }) => {
      if (step === 0) return b.tileTo(b.sliceAxis(x, axis, start, 1), x.type.shape.with(axis, length));
      return step > 0
        ? b.sliceAxis(x, axis, start, length)
        : b.reverse(b.sliceAxis(x, axis, start - length + 1, length), axis);
    });
    return b.concat(parts, axis);
  },

  recognize(b, node) {
    if (node.op !== 'CONCAT' || node.inputs.length > MOST_RUNS) return undefined;
    const { axis } = node.attributes;
    const found = runsInParts(b, node.inputs, axis);
    return found && { inputs: [found.whole], attributes: { axis, runs: found.runs } };
  },
};
