/** What the tiled product asks of the hardware that multiplies. */
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import type { Index } from '../../../spirv/shader/indexing.js';
import type { MemoryArray } from '../../../spirv/shader/memory.js';
import type { ShaderType } from '../../../spirv/shader/types.js';

export type Cell = 'u32x2' | 'u32x4';
export type Values = readonly SpirvExpr<ShaderType>[];

/** Cells of an array, from `start` on. */
export interface Cells {
  readonly array: MemoryArray<Cell>;
  readonly start: Index;
}

/** Where a cell of a slab's weights lies, by its column and its number in that column. */
export type WeightPlace = (column: Index, cell: Index) => Index;

/** An engine holds one worker's sums, as a grid of fragments. */
export interface TileWorker {
  /** One step of a fragment's rows, which lie `pitch` cells apart. */
  loadInput(cells: Cells, pitch: number): Values;
  /** One step of a fragment's columns, from cell `cell` of each on. */
  loadWeights(array: MemoryArray<Cell>, placeOf: WeightPlace, column: Index, cell: Index): Values;
  /** Adds the products of all `inputs` with all `weights`, fragment by fragment. */
  multiply(inputs: readonly Values[], weights: readonly Values[]): void;
  storeSums(fragmentM: number, fragmentN: number, cells: Cells, pitch: number): void;
}
