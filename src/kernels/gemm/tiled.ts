/**
 * The product on a GPU, as `schedule/tiling.ts` describes it. While the workers multiply one slab from shared memory,
 * the next is already on its way into registers. Sums leave through shared memory too: that adds up the workers along
 * the depth, and gives each thread neighbouring columns to finish and store as one vector.
 */
import { ELEMENT_BYTES } from '../../base/element.js';
import { ceilDiv, range } from '../../base/math.js';
import { prefetchesWeights } from '../../schedule/tiling.js';
import type { Expr } from '../../shader/expr.js';
import { Index } from '../../shader/indexing.js';
import type { SharedArray } from '../../shader/memory.js';
import { unpackLanes } from '../arithmetic/formats.js';
import type { Lane } from '../arithmetic/lane.js';
import { reducer } from '../arithmetic/reduction.js';
import type { Cell, Cells, Engine, Values } from './engine.js';
import { matrixEngine } from './matrix-engine.js';
import { registerEngine } from './register-engine.js';
import { inputTransfers, type Transfer, weightTransfers } from './staging.js';
import type { Tile } from './tile.js';

/** A thread that finishes at most this many bundles loads their other operands before the product starts. */
const MOST_PREFETCHED_RESULTS = 2;
/** Beyond this many multiplications of fragments in a slab, the taps become a loop. */
const MOST_UNROLLED = { matrix: 160, register: 48, cpu: 0 };

/** What a thread holds of a slab before its turn: cells to stage, and unstaged weights for each step and fragment. */
interface Fetched {
  readonly cells: readonly Expr<Cell>[];
  readonly weights?: readonly (readonly Values[])[];
}

export class TiledProduct {
  private readonly shared: SharedArray<Cell>;
  private readonly engine: Engine;
  private readonly transfers: readonly Transfer[];
  private readonly worker: { readonly m: Index; readonly n: Index; readonly k: Index };
  private readonly cell: Cell;
  /** Of a bundle of results. */
  private readonly width: number;
  /** Rows of the tile that leave at a time. */
  private readonly spilledRows: number;

  constructor(private readonly tile: Tile) {
    const { kernel, product } = tile;
    const { tiling, layout } = product;
    const { workersM, workersN, workersK } = tiling;
    this.cell = layout.cellBytes === 16 ? 'u32x4' : 'u32x2';
    this.shared = kernel.shader.shared(this.cell, layout.sharedBytes / layout.cellBytes);
    this.engine = tiling.engine === 'matrix' ? matrixEngine(kernel.shader, product) : registerEngine(kernel, product);
    const [k, m, n] = kernel.thread
      .div(layout.threads / (workersM * workersN * workersK))
      .unflatten([workersK, workersM, workersN]);
    this.worker = { m, n, k };
    const weights = tiling.stageWeights ? weightTransfers(tile, (slab) => this.packedWeights(slab)) : [];
    this.transfers = [...inputTransfers(tile), ...weights];

    this.spilledRows = layout.spilledFragments * workersM * layout.unit.m;
    const perThread = (this.spilledRows * layout.columns) / layout.threads;
    const wide = ELEMENT_BYTES[kernel.group.outputs[0].type.element] < 4 && perThread >= 8;
    this.width = tile.resultWidth(wide ? 8 : 4);
  }

  /** `prefetch` starts other loads, once those of the first slab are under way. */
  write(prefetch?: () => void): void {
    const { kernel, product } = this.tile;
    const { shader } = kernel;
    const { slabs, buffers, inputCells, weightCells } = product.layout;
    const bufferOf = (slab: Index): Index => slab.mod(buffers).mul(inputCells + weightCells);

    const first = this.fetch(Index.ZERO);
    if (this.rounds * this.passes <= MOST_PREFETCHED_RESULTS)
      this.eachResult(0, this.passes, (row, column) => this.tile.prefetch(row, column, this.width));
    prefetch?.();
    this.stage(first, Index.ZERO);
    shader.barrier();
    const held =
      slabs > 1
        ? first.weights?.map((step) => step.map((values) => values.map((value) => shader.variable(value))))
        : undefined;
    const current = (): Fetched['weights'] =>
      held?.map((step) => step.map((values) => values.map((variable) => variable.get()))) ?? first.weights;

    kernel.repeat(
      slabs - 1,
      (slab) => {
        const next = this.fetch(slab.add(1));
        this.multiply(slab, bufferOf(slab), current());
        if (buffers === 1) shader.barrier();
        this.stage(next, bufferOf(slab.add(1)));
        held?.forEach((step, s) =>
          step.forEach((values, j) => values.forEach((variable, i) => variable.set(next.weights![s][j][i]))),
        );
        shader.barrier();
      },
      'keep',
    );
    const last = Index.from(slabs - 1);
    this.multiply(last, bufferOf(last), current());
    for (const pass of range(this.passes)) this.finish(pass);
  }

  private packedWeights(slab: Index): Cells {
    const { kernel, node, product, batch, columnTile } = this.tile;
    const { shape, tiling, layout } = product;
    const columnCells = (layout.taps * layout.slab * ELEMENT_BYTES[shape.operand]) / layout.cellBytes;
    const blockColumns = tiling.engine === 'matrix' && !tiling.stageWeights ? layout.unit.n : layout.columns;
    const tileStart = columnTile.add(batch, layout.columnTiles).mul(layout.slabs * layout.columns * columnCells);
    const array = kernel.shader.arrayAt(kernel.tensor(node.inputs[1]).address, this.cell, 'read');
    return { array, start: tileStart.add(slab, blockColumns * columnCells) };
  }

  private rowOf(fragment: number): Index {
    const { tiling, layout } = this.tile.product;
    return this.worker.m.add(fragment * tiling.workersM).mul(layout.unit.m);
  }

  private columnOf(fragment: number): Index {
    const { tiling, layout } = this.tile.product;
    return this.worker.n.add(fragment * tiling.workersN).mul(layout.unit.n);
  }

  /** A worker's step among those of the whole slab, for one tap. */
  private stepOf(step: number): Index {
    return this.worker.k.add(step * this.tile.product.tiling.workersK);
  }

  private loadWeights(slab: Cells, tap: Index, step: number): Values[] {
    const { steps, workersK, fragmentsN } = this.tile.product.tiling;
    const position = this.stepOf(step).add(tap, steps * workersK);
    return range(fragmentsN).map((j) => this.engine.loadWeights(slab, this.columnOf(j), position));
  }

  private fetch(slab: Index): Fetched {
    const { tiling, layout } = this.tile.product;
    const cells = this.transfers.map((transfer) => transfer.load(slab));
    if (!prefetchesWeights(tiling, layout)) return { cells };
    const packed = this.packedWeights(slab);
    const weights = range(layout.taps).flatMap((tap) =>
      range(tiling.steps).map((step) => this.loadWeights(packed, Index.from(tap), step)),
    );
    return { cells, weights };
  }

  private stage({ cells }: Fetched, buffer: Index): void {
    this.transfers.forEach(({ position, needed }, i) =>
      this.tile.kernel.shader.if(needed, () => this.shared.store(position.add(buffer), cells[i])),
    );
  }

  private multiply(slab: Index, buffer: Index, fetched: Fetched['weights']): void {
    const { tile, engine, shared } = this;
    const { shape, tiling, layout } = tile.product;
    const stepCells = (layout.unit.k * ELEMENT_BYTES[shape.operand]) / layout.cellBytes;
    const weights = tiling.stageWeights
      ? { array: shared, start: buffer.add(layout.inputCells) }
      : this.packedWeights(slab);
    const multiplyTap = (tap: Index): void => {
      for (const step of range(tiling.steps)) {
        const right = fetched?.[tap.offset * tiling.steps + step] ?? this.loadWeights(weights, tap, step);
        const left = range(tiling.fragmentsM).map((i) => {
          const start = buffer
            .add(tile.stagedRow(this.rowOf(i), tap), layout.inputPitch)
            .add(this.stepOf(step), stepCells);
          return engine.loadInput({ array: shared, start }, layout.inputPitch);
        });
        engine.multiply(left, right);
      }
    };
    const size = layout.taps * tiling.steps * tiling.fragmentsM * tiling.fragmentsN;
    if (fetched || size <= MOST_UNROLLED[tiling.engine])
      range(layout.taps).forEach((tap) => multiplyTap(Index.from(tap)));
    else tile.kernel.repeat(layout.taps, multiplyTap);
  }

  private get passes(): number {
    return this.tile.product.layout.rows / this.spilledRows;
  }

  /** Bundles of results for each thread, in each pass. */
  private get rounds(): number {
    const { columns, threads } = this.tile.product.layout;
    return ceilDiv((this.spilledRows * columns) / this.width, threads);
  }

  private eachResult(
    firstPass: number,
    passes: number,
    visit: (row: Index, column: Index, real: Expr<'bool'>) => void,
  ): void {
    const { kernel, product } = this.tile;
    const across = product.layout.columns / this.width;
    const count = this.spilledRows * across;
    for (const pass of range(passes)) {
      const round = (number: Index): void => {
        const bundle = kernel.thread.add(number, product.layout.threads);
        const [row, column] = bundle.clamp(0, count - 1).unflatten([this.spilledRows, across]);
        visit(
          row.add((firstPass + pass) * this.spilledRows),
          column.mul(this.width),
          bundle.within(kernel.shader.emitter, count),
        );
      };
      if (this.rounds <= MOST_PREFETCHED_RESULTS) range(this.rounds).forEach((number) => round(Index.from(number)));
      else kernel.repeat(this.rounds, round, this.rounds <= 8 ? 'unroll' : 'default');
    }
  }

  private finish(pass: number): void {
    const { tile, shared, spilledRows, width } = this;
    const { kernel } = tile;
    const { shape, tiling, layout } = tile.product;
    const { resultPitch, spilledFragments } = layout;
    const perCell = layout.cellBytes / ELEMENT_BYTES[shape.accumulator];

    kernel.shader.barrier();
    for (const i of range(spilledFragments)) {
      for (const j of range(tiling.fragmentsN)) {
        const start = this.columnOf(j).div(perCell).add(this.rowOf(i).add(this.worker.k, spilledRows), resultPitch);
        this.engine.storeSums(pass * spilledFragments + i, j, { array: shared, start }, resultPitch);
      }
    }
    kernel.shader.barrier();

    const { combine } = reducer(kernel, 'sum', shape.accumulator);
    this.eachResult(pass, 1, (row, column, real) => {
      const start = column.div(perCell).add(row.add(-pass * spilledRows), resultPitch);
      const partial = (worker: number): Lane[] => {
        const cells = range(ceilDiv(width, perCell)).map((cell) =>
          shared.load(start.add(cell + worker * spilledRows * resultPitch)),
        );
        return unpackLanes(
          kernel,
          shape.accumulator,
          cells.flatMap((cell) => cell.components()),
          Math.max(width, perCell),
        );
      };
      const sums = range(tiling.workersK)
        .map(partial)
        .reduce((a, b) => a.map((lane, i) => combine(lane, b[i])));
      tile.emit(row, column, width < perCell ? this.pick(sums, column.mod(perCell)) : sums, real);
    });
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
