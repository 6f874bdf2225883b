/**
 * A tile's sums leave through shared memory, some rows at a time. That adds up the workers that shared the depth, and
 * gives each thread neighbouring columns to finish and store as one vector.
 */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { ceilDiv, range } from '../../../base/math.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import type { SharedArray } from '../../../spirv/shader/memory.js';
import { unpackLanes } from '../arithmetic/formats.js';
import type { Lane } from '../arithmetic/lane.js';
import { reducer } from '../arithmetic/reduction.js';
import type { Bundle } from '../core/bundle.js';
import type { Cell } from './engine.js';
import type { Tile } from './tile.js';

/** A thread that finishes at most this many bundles loads their other operands before the product starts. */
const MOST_PREFETCHED_RESULTS = 2;
/** With fewer registers than this, a thread has none to spare for those operands. */
const FEWEST_PREFETCHING_REGISTERS = 128;

/** Sees each bundle of a tile's first exit. `real` tells whether it lies in the result. */
export interface ResultSink {
  take(row: Index, column: Index, results: Bundle, real: SpirvExpr<'bool'>): void;
  /** Follows the last bundle, and may use the tile's shared memory. */
  finish?(cells: SharedArray<Cell>): void;
}

/** The threads that finish a block of each pass together: the workgroup, or one subgroup. */
export interface Finishers {
  readonly threads: number;
  /** This thread's number among them. */
  readonly thread: Index;
  readonly rows: number;
  readonly columns: number;
  /** The block's place among those of a pass. */
  readonly down: Index;
  readonly across: Index;
}

export function finishersOf({ kernel, product: { tiling, layout } }: Tile): Finishers {
  const [bands, strips] = layout.spillsApart ? [tiling.workersM, tiling.workersN] : [1, 1];
  const threads = layout.threads / (bands * strips);
  const [down, across, thread] = kernel.thread.unflatten([bands, strips, threads]);
  return { threads, thread, rows: layout.spilledRows / bands, columns: layout.columns / strips, down, across };
}

export class Epilogue {
  private readonly finishers: Finishers;
  private readonly width: number;
  private readonly passes: number;
  /** The bundles that each thread finishes in each pass. */
  private readonly rounds: number;

  constructor(
    private readonly tile: Tile,
    private readonly shared: SharedArray<Cell>,
    private readonly sink?: ResultSink,
  ) {
    const { rows, columns, threads } = (this.finishers = finishersOf(tile));
    this.width = tile.width;
    this.passes = tile.product.layout.rows / tile.product.layout.spilledRows;
    this.rounds = ceilDiv(rows * columns, threads * this.width);
  }

  private get isSmall(): boolean {
    return this.rounds * this.passes <= MOST_PREFETCHED_RESULTS;
  }

  prefetch(): void {
    if (this.isSmall && this.tile.kernel.machine.target.threadRegisters >= FEWEST_PREFETCHING_REGISTERS) {
      for (const pass of range(this.passes))
        this.eachResult(pass, (row, column) => this.tile.prefetch(row, column, this.width));
    }
  }

  /** `spill` stores the sums of one pass's rows. */
  write(spill: (pass: number) => void): void {
    const { tile, width, sink } = this;
    const { shader } = tile.kernel;
    const { spillsApart, spilledRows } = tile.product.layout;
    const scope = spillsApart ? 'Subgroup' : 'Workgroup';
    // Every bundle of a thread has the same columns as a rule, so their operands are loaded once.
    if (!this.isSmall) tile.prefetch(Index.ZERO, this.placeOf(this.finishers.thread)[1], width);
    for (const pass of range(this.passes)) {
      shader.barrier(pass === 0 ? 'Workgroup' : scope);
      spill(pass);
      shader.barrier(scope);
      this.eachResult(pass, (row, column, active) => {
        const sums = this.sumsAt(row.add(-pass * spilledRows), column);
        tile.emit(
          row,
          column,
          sums,
          active,
          sink && ((results, real) => shader.if(active, () => sink.take(row, column, results, real))),
        );
      });
    }
    sink?.finish?.(this.shared);
  }

  /** The row within its pass, and the first column, of one of the finishers' bundles. */
  private placeOf(bundle: Index): Index[] {
    const { rows, columns, down, across } = this.finishers;
    const inRow = columns / this.width;
    return [
      bundle
        .div(inRow)
        .clamp(0, rows - 1)
        .add(down, rows),
      bundle.mod(inRow).mul(this.width).add(across, columns),
    ];
  }

  private eachResult(pass: number, visit: (row: Index, column: Index, active: SpirvExpr<'bool'>) => void): void {
    const { kernel, product } = this.tile;
    const { rows, columns, threads, thread } = this.finishers;
    const round = (number: Index): void => {
      const bundle = thread.add(number, threads);
      const [row, column] = this.placeOf(bundle);
      visit(
        row.add(pass * product.layout.spilledRows),
        column,
        bundle.within(kernel.shader.emitter, (rows * columns) / this.width),
      );
    };
    if (this.isSmall) range(this.rounds).forEach((number) => round(Index.from(number)));
    else kernel.repeat(this.rounds, round, 'keep');
  }

  private sumsAt(row: Index, column: Index): Lane[] {
    const { tile, width } = this;
    const { shape, tiling, layout } = tile.product;
    const perCell = layout.cellBytes / ELEMENT_BYTES[shape.accumulator];
    const { combine } = reducer(tile.kernel, 'sum', shape.accumulator);
    const partial = (part: number): Lane[] => {
      const start = column
        .div(perCell)
        .add(row.add(part * layout.spilledRows), layout.resultPitch)
        .add(layout.spillStart);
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
