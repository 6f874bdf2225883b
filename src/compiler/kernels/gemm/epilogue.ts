/**
 * A tile's sums leave through shared memory, some rows at a time. That adds up the workers that shared the depth, and
 * gives each thread neighbouring columns to finish and store as one vector.
 */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { ceilDiv, range } from '../../../base/math.js';
import type { Expr } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import type { SharedArray } from '../../../spirv/shader/memory.js';
import { unpackLanes } from '../arithmetic/formats.js';
import type { Lane } from '../arithmetic/lane.js';
import { reducer } from '../arithmetic/reduction.js';
import type { Cell } from './engine.js';
import type { Tile } from './tile.js';
import type { TileMoments } from './tile-moments.js';

/** A thread that finishes at most this many bundles loads their other operands before the product starts. */
const MOST_PREFETCHED_RESULTS = 2;
const MOST_UNROLLED_ROUNDS = 8;

export class Epilogue {
  private readonly width: number;
  private readonly passes: number;
  /** The bundles that each thread finishes in each pass. */
  private readonly rounds: number;

  constructor(
    private readonly tile: Tile,
    private readonly shared: SharedArray<Cell>,
    private readonly moments?: TileMoments,
  ) {
    const { rows, columns, spilledRows, threads } = tile.product.layout;
    const perThread = (spilledRows * columns) / threads;
    this.width = tile.width;
    this.passes = rows / spilledRows;
    this.rounds = Math.ceil(perThread / this.width);
  }

  private get isSmall(): boolean {
    return this.rounds * this.passes <= MOST_PREFETCHED_RESULTS;
  }

  prefetch(): void {
    if (!this.isSmall) return;
    for (const pass of range(this.passes))
      this.eachResult(pass, (row, column) => this.tile.prefetch(row, column, this.width));
  }

  /** `spill` stores the sums of one pass's rows. */
  write(spill: (pass: number) => void): void {
    const { tile, width } = this;
    const { shader } = tile.kernel;
    // Every bundle of a thread has the same columns as a rule, so their operands are loaded once.
    if (!this.isSmall) tile.prefetch(Index.ZERO, this.placeOf(tile.kernel.thread)[1], width);
    for (const pass of range(this.passes)) {
      shader.barrier();
      spill(pass);
      shader.barrier();
      const firstRow = pass * tile.product.layout.spilledRows;
      this.eachResult(pass, (row, column, real) =>
        tile.emit(
          row,
          column,
          this.sumsAt(row.add(-firstRow), column),
          real,
          this.moments && ((stored, isReal) => this.moments!.add(stored, isReal)),
        ),
      );
    }
    this.moments?.finish(this.shared);
  }

  /** The row within its pass, and the first column, of a bundle. */
  private placeOf(bundle: Index): Index[] {
    const { spilledRows, columns } = this.tile.product.layout;
    const across = columns / this.width;
    return [bundle.div(across).clamp(0, spilledRows - 1), bundle.mod(across).mul(this.width)];
  }

  private eachResult(pass: number, visit: (row: Index, column: Index, real: Expr<'bool'>) => void): void {
    const { kernel, product } = this.tile;
    const { spilledRows, columns, threads } = product.layout;
    const round = (number: Index): void => {
      const bundle = kernel.thread.add(number, threads);
      const [row, column] = this.placeOf(bundle);
      visit(
        row.add(pass * spilledRows),
        column,
        bundle.within(kernel.shader.emitter, (spilledRows * columns) / this.width),
      );
    };
    if (this.isSmall) range(this.rounds).forEach((number) => round(Index.from(number)));
    else kernel.repeat(this.rounds, round, this.rounds <= MOST_UNROLLED_ROUNDS ? 'unroll' : 'default');
  }

  private sumsAt(row: Index, column: Index): Lane[] {
    const { tile, width } = this;
    const { shape, tiling, layout } = tile.product;
    const perCell = layout.cellBytes / ELEMENT_BYTES[shape.accumulator];
    const { combine } = reducer(tile.kernel, 'sum', shape.accumulator);
    const partial = (part: number): Lane[] => {
      const start = column.div(perCell).add(row.add(part * layout.spilledRows), layout.resultPitch);
      const words = range(ceilDiv(width, perCell)).flatMap((cell) => this.shared.load(start.add(cell)).components());
      return unpackLanes(tile.kernel, shape.accumulator, words, Math.max(width, perCell));
    };
    // Each worker along the depth has spilled a block of rows.
    const sums = range(tiling.workersK)
      .map(partial)
      .reduce((a, b) => a.map((lane, i) => combine(lane, b[i])));
    return width < perCell ? this.pick(sums, column.mod(perCell)) : sums;
  }

  /** The bundle that starts at `first` among the lanes of a cell. */
  private pick(lanes: readonly Lane[], first: Index): Lane[] {
    const position = first.value(this.tile.kernel.shader.emitter);
    return range(this.width).map((lane) =>
      range(lanes.length / this.width)
        .map((bundle) => lanes[bundle * this.width + lane])
        .reduce(
          (chosen, other, bundle) => position.eq(bundle * this.width).select<Lane['type']>(other, chosen) as Lane,
        ),
    );
  }
}
