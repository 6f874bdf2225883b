/**
 * Sums of absolute differences, a run of candidates at a time. The candidates of a run are neighbours in one row, so
 * they share the template's pixels and most of the search image's, and the reader loads each once.
 */
import { ceilDiv, range } from '../../../base/math.js';
import type { Value } from '../../../graph/ir.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import type { Index } from '../../../spirv/shader/indexing.js';
import type { Coordinates } from '../core/coordinates.js';
import type { Kernel } from '../core/kernel.js';
import { type Candidates, candidatesOf, type MotionNode } from './candidates.js';

const LONGEST_RUN = 9;
const MOST_UNROLLED_TAPS = 8;

export interface CandidateCost {
  readonly row: Index;
  readonly column: Index;
  /** False where the last run of a row overhangs it. */
  readonly exists: SpirvExpr<'bool'>;
  readonly cost: SpirvExpr<'u32'>;
}

/** The fewest pieces of at most `longest` that cover `extent`, made as short as they can be. */
function divide(extent: number, longest: number): { readonly count: number; readonly length: number } {
  const count = ceilDiv(extent, longest);
  return { count, length: ceilDiv(extent, count) };
}

/** Zero outside the image. There is no branch, so that a GPU can overlap the loads. */
function pixel(k: Kernel, image: Value, [batch, channel]: Coordinates, y: Index, x: Index): SpirvExpr<'i32'> {
  const { emitter } = k.shader;
  const [, , height, width] = image.type.shape;
  const [word] = k.reader.read(image, [batch, channel, y.clamp(0, height - 1), x.clamp(0, width - 1)]).words();
  return y.within(emitter, height).and(x.within(emitter, width)).select(word.and(0xff).as('i32'), 0);
}

export class Runs {
  readonly candidates: Candidates;
  readonly count: number;
  /** The loop iterations that one run takes. */
  readonly iterations: number;
  private readonly inRow: ReturnType<typeof divide>;
  private readonly taps: ReturnType<typeof divide>;

  constructor(private readonly node: MotionNode) {
    const [height, width] = node.attributes.kernelSizes;
    this.candidates = candidatesOf(node);
    this.inRow = divide(this.candidates.columns, LONGEST_RUN);
    this.taps = divide(width, MOST_UNROLLED_TAPS);
    this.count = this.candidates.rows * this.inRow.count;
    this.iterations = height * this.taps.count + 2;
  }

  /** The costs of one run for the block at `block`, which is a place in NCHW. */
  costs(k: Kernel, block: Coordinates, run: Index): CandidateCost[] {
    const { shader } = k;
    const { candidates, inRow, taps } = this;
    const [template, search] = this.node.inputs;
    const { kernelSizes, inputStrides, windowStrides, windowOffsets, padding } = this.node.attributes;
    const [row, piece] = run.unflatten([candidates.rows, inRow.count]);
    const columns = range(inRow.length).map((i) => piece.mul(inRow.length).add(i));
    const corner = [0, 1].map((axis) => block[2 + axis].mul(inputStrides[axis]).add(-padding[axis]));
    const displaced = (at: Index, candidate: Index, axis: number): Index =>
      at.add(candidate.add(-windowOffsets[axis]), windowStrides[axis]);

    const sums = columns.map(() => shader.variable(shader.constant('i32', 0)));
    k.repeat(kernelSizes[0] * taps.count, (step) => {
      const [down, stretch] = step.unflatten([kernelSizes[0], taps.count]);
      const y = corner[0].add(down);
      const totals = sums.map((sum) => sum.get());
      for (const tap of range(taps.length)) {
        const across = stretch.mul(taps.length).add(tap);
        const x = corner[1].add(across);
        const wanted = pixel(k, template, block, y, x);
        const counts = across.within(shader.emitter, kernelSizes[1]);
        columns.forEach((column, i) => {
          const found = pixel(k, search, block, displaced(y, row, 0), displaced(x, column, 1));
          totals[i] = totals[i].add(counts.select(found.sub(wanted).abs(), 0));
        });
      }
      sums.forEach((sum, i) => sum.set(totals[i]));
    });
    return columns.map((column, i) => ({
      row,
      column,
      exists: row.within(shader.emitter, candidates.rows).and(column.within(shader.emitter, candidates.columns)),
      cost: sums[i].get().as('u32'),
    }));
  }
}
