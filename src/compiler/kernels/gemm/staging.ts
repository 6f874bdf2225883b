/** Copies a slab into shared memory in two halves, so that the loads can fly while the last slab is multiplied. */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { ceilDiv, range } from '../../../base/math.js';
import type { Expr } from '../../../spirv/shader/expr.js';
import type { Index } from '../../../spirv/shader/indexing.js';
import { joinWords } from '../core/stored-tensor.js';
import type { Cell, Cells } from './engine.js';
import type { Tile } from './tile.js';

/** With fewer channels than this, a window's elements are scattered, and neighbouring threads take neighbouring rows. */
const FEW_CHANNELS = 16;

/** One cell that this thread moves in every slab. */
export interface Transfer {
  load(slab: Index): Expr<Cell>;
  /** From the start of the buffer. */
  readonly position: Index;
  /** False for the threads that are left over in the last round. */
  readonly needed: Expr<'bool'>;
}

/** Deals `count` cells out to the threads. Those left over repeat the last cell's load. */
function deal(tile: Tile, count: number, transfer: (cell: Index) => Omit<Transfer, 'needed'>): Transfer[] {
  const { thread, grid, shader } = tile.kernel;
  return range(ceilDiv(count, grid.threads)).map((round) => {
    const cell = thread.add(round * grid.threads);
    return { ...transfer(cell.clamp(0, count - 1)), needed: cell.within(shader.emitter, count) };
  });
}

export function inputTransfers(tile: Tile): Transfer[] {
  const { shape, layout } = tile.product;
  const width = layout.cellBytes / ELEMENT_BYTES[shape.operand];
  const [rows, cells] = [layout.inputRows, layout.slab / width];
  return deal(tile, rows * cells, (number) => {
    const [row, cell] =
      shape.channels < FEW_CHANNELS ? number.unflatten([cells, rows]).reverse() : number.unflatten([rows, cells]);
    const load = (slab: Index): Expr<Cell> => {
      const depth = cell.mul(width).add(slab, layout.slab);
      const bundle = layout.patch ? tile.readPatch(row, depth, width) : tile.readWindow(row, depth, width);
      return joinWords(bundle.wordsAs(shape.operand)) as Expr<Cell>;
    };
    return { load, position: cell.add(row, layout.inputPitch) };
  });
}

export function weightTransfers(tile: Tile, packed: (slab: Index) => Cells): Transfer[] {
  const { shape, layout } = tile.product;
  const columnCells = (layout.taps * layout.slab * ELEMENT_BYTES[shape.operand]) / layout.cellBytes;
  return deal(tile, layout.columns * columnCells, (cell) => ({
    load: (slab) => {
      const { array, start } = packed(slab);
      return array.load(start.add(cell));
    },
    position: cell.add(cell.div(columnCells), layout.weightPitch - columnCells).add(layout.inputCells),
  }));
}
