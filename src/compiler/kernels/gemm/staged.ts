/**
 * The product on a GPU, as `schedule/tiling.ts` describes it. While the workers multiply one slab from shared memory,
 * the next is already on its way into registers.
 */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { range } from '../../../base/math.js';
import { packedStrides } from '../../../base/shape.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import type { SharedArray } from '../../../spirv/shader/memory.js';
import type { Cell, TileWorker, Values, WeightPlace } from './engine.js';
import { Epilogue, type ResultSink } from './epilogue.js';
import { matrixEngine } from './matrix-engine.js';
import { registerEngine } from './register-engine.js';
import { inputTransfers, type Transfer, weightTransfers } from './staging.js';
import type { Tile } from './tile.js';

/** What a thread holds of a slab before its turn: cells to stage, and unstaged weights for each step and fragment. */
interface Fetched {
  readonly cells: readonly (() => SpirvExpr<Cell>)[];
  readonly weights?: readonly (readonly Values[])[];
}

/** How a tile joins the other stages of its kernel. */
interface Setting {
  readonly sink?: ResultSink;
  /** The shared memory to work in, if other products use it too. */
  readonly shared?: SharedArray<Cell>;
  /** The patch is there already. */
  readonly isStaged?: boolean;
}

export class StagedTile {
  private readonly shared: SharedArray<Cell>;
  private readonly engine: TileWorker;
  private readonly transfers: readonly Transfer[];
  private readonly worker: { readonly m: Index; readonly n: Index; readonly k: Index };
  private readonly cell: Cell;

  constructor(
    private readonly tile: Tile,
    private readonly setting: Setting = {},
  ) {
    const { kernel, product } = tile;
    const { tiling, layout } = product;
    const { workersM, workersN, workersK } = tiling;
    this.cell = layout.cellBytes === 16 ? 'u32x4' : 'u32x2';
    this.shared = setting.shared ?? kernel.shader.shared(this.cell, layout.sharedBytes / layout.cellBytes);
    this.engine = tiling.engine === 'matrix' ? matrixEngine(kernel, product) : registerEngine(tile);
    const [k, m, n] = kernel.thread
      .div(layout.threads / (workersM * workersN * workersK))
      .unflatten([workersK, workersM, workersN]);
    this.worker = { m, n, k };
    const weights = tiling.stageWeights
      ? weightTransfers(tile, (slab, column, cell) => this.packedCell(slab, column, cell))
      : [];
    this.transfers = [...(setting.isStaged ? [] : inputTransfers(tile)), ...weights];
  }

  /** `meanwhile` does other work, once the loads of the first slab are under way. */
  write(meanwhile?: () => void): void {
    const { kernel, product } = this.tile;
    const { shader } = kernel;
    const { slabs, buffers, inputCells, weightCells } = product.layout;
    const bufferOf = (slab: Index): Index => slab.mod(buffers).mul(inputCells + weightCells);

    const first = this.fetch(Index.ZERO);
    const epilogue = new Epilogue(this.tile, this.shared, this.setting.sink);
    epilogue.prefetch();
    meanwhile?.();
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
    epilogue.write((pass) => this.spill(pass));
  }

  /** The place among the packed weights of a slab's cell, by its column in the tile and its number in that column. */
  private packedCell(slab: Index, column: Index, cell: Index): Index {
    const { product, batch, columnTile } = this.tile;
    const { shape, layout } = product;
    const { unit, taps, slabs, columns } = layout;
    const [slabCells, stepCells] = [layout.slab, unit.k].map(
      (depth) => (depth * ELEMENT_BYTES[shape.operand]) / layout.cellBytes,
    );
    const start = columnTile.add(batch, layout.columnTiles).mul(slabs * columns * taps * slabCells);
    if (product.engine === 'register')
      return start.add(slab, columns * taps * slabCells).add(Index.dot([column, cell], [taps * slabCells, 1]));
    if (product.tiling.stageWeights) {
      const [tap, along] = cell.unflatten([taps, slabCells]);
      return start.add(Index.dot([slab, tap, column, along], packedStrides([slabs, taps, columns, slabCells])));
    }
    const [tap, step, piece] = cell.unflatten([taps, slabCells / stepCells, stepCells]);
    const fragment = [column.div(unit.n), tap, slab, step, column.mod(unit.n), piece];
    return start.add(Index.dot(fragment, packedStrides([0, taps, slabs, slabCells / stepCells, unit.n, stepCells])));
  }

  private rowOf(fragment: number): Index {
    const { tiling, layout } = this.tile.product;
    return this.worker.m.add(fragment * tiling.workersM).mul(layout.unit.m);
  }

  private columnOf(fragment: number): Index {
    const { tiling, layout } = this.tile.product;
    // A subgroup that stores its own results has neighbouring columns. Threads interleave, to spread over the banks.
    const number = layout.spillsApart
      ? this.worker.n.mul(tiling.fragmentsN).add(fragment)
      : this.worker.n.add(fragment * tiling.workersN);
    return number.mul(layout.unit.n);
  }

  /** A worker's step among those of the whole slab, for one tap. */
  private stepOf(step: number): Index {
    return this.worker.k.add(step * this.tile.product.tiling.workersK);
  }

  /** `buffer` is where the slab is staged. */
  private loadWeights(slab: Index, buffer: Index, tap: Index, step: number): Values[] {
    const { kernel, node, product } = this.tile;
    const { shape, tiling, layout } = product;
    const position = this.stepOf(step).add(tap, tiling.steps * tiling.workersK);
    const array = tiling.stageWeights
      ? this.shared
      : kernel.shader.arrayAt(kernel.tensor(node.inputs[1]).address, this.cell, 'read');
    const stepCells = (layout.unit.k * ELEMENT_BYTES[shape.operand]) / layout.cellBytes;
    const placeOf: WeightPlace = (column, cell) =>
      tiling.stageWeights
        ? buffer.add(layout.inputCells).add(column, layout.weightPitch).add(cell)
        : this.packedCell(slab, column, cell);
    return range(tiling.fragmentsN).map((j) =>
      this.engine.loadWeights(array, placeOf, this.columnOf(j), position.mul(stepCells)),
    );
  }

  private fetch(slab: Index): Fetched {
    const { tiling, layout } = this.tile.product;
    const cells = this.transfers.map((transfer) => transfer.load(slab));
    if (!layout.prefetchesWeights) return { cells };
    const weights = range(layout.taps).flatMap((tap) =>
      range(tiling.steps).map((step) => this.loadWeights(slab, Index.ZERO, Index.from(tap), step)),
    );
    return { cells, weights };
  }

  private stage({ cells }: Fetched, buffer: Index): void {
    this.transfers.forEach(({ position, needed }, i) => {
      const cell = cells[i]();
      this.tile.kernel.shader.if(needed, () => this.shared.store(position.add(buffer), cell));
    });
  }

  private multiply(slab: Index, buffer: Index, fetched: Fetched['weights']): void {
    const { tile, engine, shared } = this;
    const { shape, tiling, layout } = tile.product;
    const stepCells = (layout.unit.k * ELEMENT_BYTES[shape.operand]) / layout.cellBytes;
    // Stacked fragments read the same cells for taps of different lines, so those taps follow each other and share loads.
    const loaded = new Map<string, Values>();
    const loadInput = (start: Index): Values => {
      if (!loaded.has(start.key)) loaded.set(start.key, engine.loadInput({ array: shared, start }, layout.inputPitch));
      return loaded.get(start.key)!;
    };
    const multiplyStep = (tap: Index, step: number): void => {
      const right = fetched?.[tap.offset * tiling.steps + step] ?? this.loadWeights(slab, buffer, tap, step);
      const left = range(tiling.fragmentsM).map((i) =>
        loadInput(buffer.add(tile.stagedRow(this.rowOf(i), tap), layout.inputPitch).add(this.stepOf(step), stepCells)),
      );
      engine.multiply(left, right);
    };
    if (!layout.unrollsTaps)
      return tile.kernel.repeat(layout.taps, (tap) => range(tiling.steps).forEach((step) => multiplyStep(tap, step)));
    const [lines, across] = layout.patch ? shape.kernel : [1, 1];
    for (const column of range(across)) {
      for (const step of range(tiling.steps)) {
        for (const line of range(lines)) multiplyStep(Index.from(line * across + column), step);
        loaded.clear();
      }
    }
  }

  private spill(pass: number): void {
    const { shape, tiling, layout } = this.tile.product;
    const { resultPitch, spilledRows } = layout;
    const perCell = layout.cellBytes / ELEMENT_BYTES[shape.accumulator];
    const fragments = spilledRows / (tiling.workersM * layout.unit.m);
    for (const i of range(fragments)) {
      for (const j of range(tiling.fragmentsN)) {
        const start = this.columnOf(j)
          .div(perCell)
          .add(this.rowOf(i).add(this.worker.k, spilledRows), resultPitch)
          .add(layout.spillStart);
        this.engine.storeSums(pass * fragments + i, j, { array: this.shared, start }, resultPitch);
      }
    }
  }
}
