/** Copies a slab into shared memory in two halves, so that the loads can fly while the last slab is multiplied. */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { ceilDiv, range } from '../../../base/math.js';
import type { Value } from '../../../graph/ir.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import type { Bundle } from '../core/bundle.js';
import { halfOf, halfOfBounds, meets, reshaped } from '../core/coordinates.js';
import { joinWords } from '../core/stored-tensor.js';
import type { Cell } from './engine.js';
import type { InputPlace, Tile } from './tile.js';

/** With fewer channels than this, a window's elements are scattered, and neighbouring threads take neighbouring rows. */
const FEW_CHANNELS = 16;

/** One cell that this thread moves in every slab. */
export interface Transfer {
  /** Starts the loads. The function that it returns does any arithmetic on them, and gives the cell. */
  load(slab: Index): () => SpirvExpr<Cell>;
  /** The cell's position from the start of the buffer. */
  readonly position: Index;
  /** False for the threads that are left over in the last round. */
  readonly needed: SpirvExpr<'bool'>;
}

/** Deals a grid of cells out to the threads, line by line. Those left over repeat a load of the last line. */
function deal(
  tile: Tile,
  lines: number,
  across: number,
  transfer: (line: Index, cell: Index) => Omit<Transfer, 'needed'>,
): Transfer[] {
  const { thread, grid, shader } = tile.kernel;
  return range(ceilDiv(lines * across, grid.threads)).map((round) => {
    const number = thread.add(round * grid.threads);
    const needed = number.within(shader.emitter, lines * across);
    return { ...transfer(number.div(across).clamp(0, lines - 1), number.mod(across)), needed };
  });
}

function loadCell(
  { kernel: { reader }, product }: Tile,
  value: Value,
  { at, bounds }: InputPlace,
  fill: number,
  observe?: (bundle: Bundle) => void,
): () => SpirvExpr<Cell> {
  const { shape, layout } = product;
  const width = layout.cellBytes / ELEMENT_BYTES[shape.operand];
  const finish = reader.readLater(value, at, width, fill, bounds);
  return () => {
    const bundle = finish();
    observe?.(bundle);
    return joinWords(bundle.wordsAs(shape.operand)) as SpirvExpr<Cell>;
  };
}

/** The tiles of the first columns also store the input that they computed, for the kernels that need it too. */
function storeStaged(tile: Tile, value: Value, { at, bounds }: InputPlace, bundle: Bundle): void {
  const { kernel, node, columnTile } = tile;
  const inside = meets(kernel.shader.emitter, [...bounds, [columnTile, 1]], bundle.count);
  if (inside) {
    const place = reshaped(at, node.inputs[0].type.shape, value.type.shape);
    return kernel.shader.if(inside, () => kernel.tensor(value).store(place, bundle));
  }
  for (const which of [0, 1]) {
    const half = { at: halfOf(at, bundle.count, which), bounds: halfOfBounds(bounds, bundle.count, which) };
    storeStaged(tile, value, half, bundle.half(which));
  }
}

export function inputTransfers(tile: Tile): Transfer[] {
  const { node, stage, product } = tile;
  const { shape, layout } = product;
  const width = layout.cellBytes / ELEMENT_BYTES[shape.operand];
  const [rows, cells] = [layout.inputRows, layout.slab / width];
  const transfer = (row: Index, cell: Index): Omit<Transfer, 'needed'> => ({
    load(slab) {
      const depth = cell.mul(width).add(slab, layout.slab);
      const place = layout.patch ? tile.patchPlace(row, depth, width) : tile.windowPlace(row, depth, width);
      const observe = stage.staged && ((bundle: Bundle): void => storeStaged(tile, stage.staged!, place, bundle));
      return loadCell(tile, node.inputs[0], place, node.attributes.padValue, observe);
    },
    position: cell.add(row, layout.inputPitch),
  });
  return shape.channels < FEW_CHANNELS
    ? deal(tile, cells, rows, (cell, row) => transfer(row, cell))
    : deal(tile, rows, cells, transfer);
}

/** `positionOf` gives the place among the packed weights of a slab's cell, by its column and its number in that column. */
export function weightTransfers(
  tile: Tile,
  positionOf: (slab: Index, column: Index, cell: Index) => Index,
): Transfer[] {
  const { shape, layout, engine } = tile.product;
  const width = layout.cellBytes / ELEMENT_BYTES[shape.operand];
  const columnCells = (layout.taps * layout.slab) / width;
  // Neighbouring threads take cells that lie together among the packed weights.
  const taps = engine === 'matrix' ? layout.taps : 1;
  return deal(tile, taps * layout.columns, columnCells / taps, (line, along) => {
    const [tap, column] = line.unflatten([taps, layout.columns]);
    const cell = along.add(tap, columnCells / taps);
    return {
      load: (slab) =>
        loadCell(
          tile,
          tile.node.inputs[1],
          { at: [Index.lane(width).add(positionOf(slab, column, cell), width)], bounds: [] },
          0,
        ),
      position: Index.dot([column, cell], [layout.weightPitch, 1]).add(layout.inputCells),
    };
  });
}
