/**
 * How a product is divided. A workgroup computes one tile of the result and walks the depth in *slabs*. Each engine
 * divides the tile among the threads in its own way.
 */
import { ELEMENT_BYTES } from '../../base/element.js';
import type { Shape } from '../../base/shape.js';
import type { DeviceProfile, MatrixShape } from '../plan/device.js';
import type { ProductShape } from './product-shape.js';

/** The channels that a thread of a follower takes at once. */
export const FOLLOWER_LANES = 4;
/** The columns and the depth of one step of a thread on a CPU driver. */
export const CPU_STEP = 4;
/** Workgroup matrices have sides that are multiples of this. */
export const WORKGROUP_STEP = 32;

/**
 * A tile whose input passes through shared memory. Its *workers* (subgroups on matrix units, else single threads) share
 * the rows and columns, and may share each slab too. A worker holds a grid of *fragments*, each as large as its engine
 * multiplies in one step.
 */
export interface StagedTiling {
  readonly engine: 'matrix' | 'register';
  readonly workersM: number;
  readonly workersN: number;
  readonly workersK: number;
  readonly fragmentsM: number;
  readonly fragmentsN: number;
  /** The steps of the engine that each worker takes along the depth, in one slab and for one tap of a patch. */
  readonly steps: number;
  /** Weights pass through shared memory. Otherwise workers load them straight from where they are packed. */
  readonly stageWeights: boolean;
  /**
   * If not 0, the tile is a rectangle of the output, or of the follower's, this wide. Shared memory then holds the
   * patch of the input under it, if the taps can reuse that. Otherwise it holds each row's window, gathered apart.
   */
  readonly patchWidth: number;
}

/**
 * Each thread has whole rows, and no shared memory is used, which suits CPUs and the GPUs that stage no products. The
 * columns and a slab are counted in `CPU_STEP`s.
 */
export interface CpuTiling {
  readonly engine: 'cpu';
  readonly threads: number;
  readonly rowsPerThread: number;
  readonly columnSteps: number;
  readonly depthSteps: number;
}

/** All subgroups multiply one matrix together. Its sides are counted in `WORKGROUP_STEP`s. */
export interface WorkgroupTiling {
  readonly engine: 'workgroup';
  readonly subgroups: number;
  readonly rowSteps: number;
  readonly columnSteps: number;
  readonly depthSteps: number;
}

/** For a few rows: a team of threads shares the depth of a few columns, and reads their weights as they lie. */
export interface VectorTiling {
  readonly engine: 'vector';
  readonly team: number;
  readonly columns: number;
}

export type Tiling = StagedTiling | CpuTiling | WorkgroupTiling | VectorTiling;
export type Engine = Tiling['engine'];

/** The rows, columns and depth of one fragment. */
export interface Unit {
  readonly m: number;
  readonly n: number;
  readonly k: number;
}

/** The part of the output that a tile computes. The lists hold height, then width. */
export interface Rectangle {
  readonly size: Shape;
  /** Rows of the tile for each line of the rectangle. Those beyond its width are computed and dropped. */
  readonly rowsPerLine: number;
  /** The part of the follower's output that it gives; without a follower, its own size. */
  readonly yield: Shape;
  readonly tiles: Shape;
  /** Each worker's fragments lie one below the other, so that taps of different lines read the same ones. */
  readonly stacked: boolean;
  /** In a chain: the rings of pixels around the yield that earlier products need. The last is trimmed of them. */
  readonly margin?: number;
  readonly isTrimmed?: boolean;
}

/**
 * The input under a rectangle. A strided convolution's pixels are sorted into *phases*, by their position modulo the
 * stride, so that neighbouring outputs read neighbouring pixels of one phase. These are the pixels of one phase.
 */
export interface Patch {
  readonly lines: number;
  readonly pitch: number;
}

/** What follows from a tiling. */
export interface TileLayout {
  readonly threads: number;
  readonly rows: number;
  readonly columns: number;
  /** The elements of the depth in a slab, for each tap. */
  readonly slab: number;
  readonly slabs: number;
  /** 1 unless there is a patch. */
  readonly taps: number;
  readonly rectangle?: Rectangle;
  readonly patch?: Patch;
  readonly rowTiles: number;
  /** The tiles across the columns of one group. */
  readonly columnTiles: number;
}

export interface CpuLayout extends TileLayout {
  /** Operands stay packed in words, as a GPU multiplies them. A CPU is faster with one element in each. */
  readonly isPacked: boolean;
}

/** Shared memory is counted in *cells*, the widest vectors that hold operands. */
export interface StagedLayout extends TileLayout {
  readonly unit: Unit;
  readonly cellBytes: 8 | 16;
  /** The pixels or windows that are staged for each slab, and the cells from one to the next. */
  readonly inputRows: number;
  readonly inputPitch: number;
  readonly inputCells: number;
  readonly weightPitch: number;
  readonly weightCells: number;
  /** 2 where a slab can be stored while the last is still read, which saves a barrier. */
  readonly buffers: 1 | 2;
  /** Unstaged weights are loaded a slab ahead, where a worker's share of them fits its registers. */
  readonly prefetchesWeights: boolean;
  /** Unstaged weights are stored as the threads hold them, so that each thread loads one cell of a fragment. */
  readonly inLaneOrder: boolean;
  /** The taps of a slab are unrolled. Otherwise they are a loop. */
  readonly unrollsTaps: boolean;
  /** The rows that leave through shared memory at a time, and the cells of one row there. */
  readonly spilledRows: number;
  readonly resultPitch: number;
  /** The first cell of those rows. They take the place of the slabs, unless a later product needs that. */
  readonly spillStart: number;
  /** Each subgroup finishes its own sums, and waits for no other. */
  readonly spillsApart: boolean;
  readonly sharedBytes: number;
  /** Shared memory beyond that, for the follower's input. */
  readonly keptBytes: number;
}

interface Laid<T extends Tiling, Layout> {
  readonly engine: T['engine'];
  /** Unlike the node's, this shape has the follower. */
  readonly shape: ProductShape;
  readonly tiling: T;
  readonly layout: Layout;
}

export type StagedProduct = Laid<StagedTiling, StagedLayout>;
export type CpuProduct = Laid<CpuTiling, CpuLayout>;
export type WorkgroupProduct = Laid<WorkgroupTiling, TileLayout>;
export type VectorProduct = Laid<VectorTiling, undefined>;
/** A product with its tiling. */
export type TiledProduct = StagedProduct | CpuProduct | WorkgroupProduct | VectorProduct;

export function isStaged(product: TiledProduct): product is StagedProduct {
  return product.engine === 'matrix' || product.engine === 'register';
}

export function matrixShapeFor(
  { operand, accumulator }: Pick<ProductShape, 'operand' | 'accumulator'>,
  { features, matrixShapes }: DeviceProfile,
): MatrixShape | undefined {
  const hasType = operand === 'f16' ? features.float16 : operand === 'i8' && features.int8;
  if (!hasType || !features.vulkanMemoryModel || !features.subgroupSizeControl) return undefined;
  const fits = (shape: MatrixShape): boolean =>
    shape.operand === operand &&
    shape.accumulator === accumulator &&
    shape.n % 4 === 0 &&
    (shape.k * ELEMENT_BYTES[operand]) % 8 === 0;
  return matrixShapes.filter(fits).sort((a, b) => b.m * b.n * b.k - a.m * a.n * a.k)[0];
}

/** An odd pitch spreads the same cell of neighbouring rows over all banks. */
export function oddPitch(cells: number): number {
  return cells | 1;
}
