/**
 * How a matrix product is divided. Every convolution and MATMUL is the product of a `rows × depth` matrix of input
 * windows, which is never built, with a `depth × columns` matrix of weights.
 *
 * A workgroup computes one tile of the result and walks the depth in *slabs*. Its *workers* (subgroups on matrix
 * units, else single threads) share the tile's rows and columns, and may share each slab too. A worker holds a grid
 * of *fragments*, each as large as its engine multiplies in one step.
 */
import { ELEMENT_BYTES, type ElementType } from '../../base/element.js';
import { ceilDiv, roundUp } from '../../base/math.js';
import { elementCount, type Shape } from '../../base/shape.js';
import type { DeviceProfile, MatrixShape } from '../plan/device.js';

/** Channels that a thread of a follower takes at once. */
export const FOLLOWER_LANES = 4;
const MOST_PATCH_TAPS = 49;
const MOST_PATCH_STEP = 4;
/** A patch pads each tap's channels to a whole step. */
const FEWEST_PATCH_CHANNELS = 8;

/**
 * A depthwise convolution or a pool that the product's kernel computes too, from results that it keeps in shared
 * memory. Tiles are then rectangles that overlap as the windows do.
 */
export interface Follower {
  /** Of its input. */
  readonly element: ElementType;
  readonly kernel: Shape;
  readonly stride: Shape;
  readonly padBefore: Shape;
  readonly output: Shape;
}

/** All that the choice of a tiling depends on. The lists have one entry for each spatial axis. */
export interface ProductShape {
  readonly operand: ElementType;
  readonly accumulator: 'i32' | 'i48' | 'f32';
  readonly images: number;
  /** Each image has weights of its own, as in MATMUL. */
  readonly batched: boolean;
  readonly output: Shape;
  readonly kernel: Shape;
  readonly stride: Shape;
  readonly dilation: Shape;
  readonly channels: number;
  readonly columns: number;
  readonly follower?: Follower;
}

/**
 * `matrix` and `register` work from shared memory; `cpu` uses none, and gives each thread whole rows. With `workgroup`,
 * all subgroups multiply one matrix together: `workersM` is their number.
 */
export type Engine = 'matrix' | 'register' | 'cpu' | 'workgroup';

export interface Tiling {
  readonly engine: Engine;
  readonly workersM: number;
  readonly workersN: number;
  readonly workersK: number;
  readonly fragmentsM: number;
  readonly fragmentsN: number;
  /** Steps of the engine that each worker takes along the depth, in one slab and for one tap of a patch. */
  readonly steps: number;
  /** Weights pass through shared memory. Otherwise workers load them straight from where they are packed. */
  readonly stageWeights: boolean;
  /**
   * If not 0, the tile is a rectangle of the output, or of the follower's, this wide. Shared memory then holds the
   * patch of the input under it, if the taps can reuse that. Otherwise it holds each row's window, gathered apart.
   */
  readonly patchWidth: number;
}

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
}

/**
 * The input under a rectangle. A strided convolution's pixels are sorted into *phases*, by their position modulo the
 * stride, so that neighbouring outputs read neighbouring pixels of one phase. These are the pixels of one phase.
 */
export interface Patch {
  readonly lines: number;
  readonly pitch: number;
}

/** What follows from a tiling. Shared memory is counted in *cells*, the widest vectors that hold operands. */
export interface TileLayout {
  readonly unit: Unit;
  readonly threads: number;
  readonly rows: number;
  readonly columns: number;
  /** Elements of the depth in a slab, for each tap. */
  readonly slab: number;
  readonly slabs: number;
  /** 1 unless there is a patch. */
  readonly taps: number;
  readonly rectangle?: Rectangle;
  readonly patch?: Patch;
  readonly rowTiles: number;
  readonly columnTiles: number;
  readonly cellBytes: 8 | 16;
  /** Pixels or windows staged for each slab, and the cells from one to the next. */
  readonly inputRows: number;
  readonly inputPitch: number;
  readonly inputCells: number;
  readonly weightPitch: number;
  readonly weightCells: number;
  /** 2 where a slab can be stored while the last is still read, which saves a barrier. */
  readonly buffers: 1 | 2;
  /** Rows that leave through shared memory at a time, and the cells of one row there. */
  readonly spilledRows: number;
  readonly resultPitch: number;
  readonly sharedBytes: number;
  /** Shared memory beyond that, for the follower's input. */
  readonly keptBytes: number;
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

export function unitOf(engine: Engine, shape: ProductShape, device: DeviceProfile): Unit | undefined {
  if (engine === 'matrix') return matrixShapeFor(shape, device);
  if (engine === 'workgroup') {
    // In int8 it is no faster than `matrix`, as the driver is slow to transpose bytes.
    const isMatmul = shape.operand === 'f16' && shape.kernel.length === 1 && (shape.batched || shape.images === 1);
    const isPossible = isMatmul && device.features.workgroupMatrices && matrixShapeFor(shape, device);
    return isPossible ? { m: 32, n: 32, k: 32 } : undefined;
  }
  return { m: 1, n: 4, k: engine === 'cpu' ? 4 : 16 / ELEMENT_BYTES[shape.operand] };
}

/** An odd pitch spreads the same cell of neighbouring rows over all banks. */
export function oddPitch(cells: number): number {
  return cells | 1;
}

export function admitsPatch({ kernel, stride, dilation, batched }: ProductShape): boolean {
  const taps = elementCount(kernel);
  const isDense = kernel.every(
    (extent, axis) => stride[axis] <= Math.min(extent, MOST_PATCH_STEP) && dilation[axis] <= MOST_PATCH_STEP,
  );
  return kernel.length === 2 && !batched && taps > 1 && taps <= MOST_PATCH_TAPS && isDense;
}

/** How far a patch reaches beyond its rectangle, in pixels of one phase; undefined if there is none. */
function patchMargin(shape: ProductShape): Shape | undefined {
  const { kernel, dilation, stride, follower, channels } = shape;
  if (!admitsPatch(shape) || (follower && channels < FEWEST_PATCH_CHANNELS)) return undefined;
  return kernel.map((taps, axis) => Math.floor(((taps - 1) * dilation[axis]) / stride[axis]));
}

/** The tallest rectangle that `rows` hold. It is larger than that if they do not hold even one line of results. */
function rectangleOf(shape: ProductShape, across: number, margin: number, unit: Unit, rows: number): Rectangle {
  const { kernel, stride, output } = shape.follower ?? { kernel: [1, 1], stride: [1, 1], output: shape.output };
  const width = (across - 1) * stride[1] + kernel[1];
  // A fragment's rows are neighbouring pixels, so unless whole fragments fill a line they run on through its margin.
  const rowsPerLine = width % unit.m === 0 ? width : width + margin;
  const lines = Math.floor((rows + rowsPerLine - width) / rowsPerLine);
  const tilesDown = ceilDiv(output[0], Math.max(1, Math.floor((lines - kernel[0]) / stride[0]) + 1));
  const down = ceilDiv(output[0], tilesDown);
  const size = [(down - 1) * stride[0] + kernel[0], width];
  return { size, rowsPerLine, yield: [down, across], tiles: [tilesDown, ceilDiv(output[1], across)] };
}

/** Pixels from the start of a patch to the end of what its last row reads, dropped rows included. */
function patchSpan({ size, rowsPerLine }: Rectangle, { lines, pitch }: Patch, phases: number, rows: number): number {
  const lastRow = Math.floor((rows - 1) / rowsPerLine) * pitch + ((rows - 1) % rowsPerLine);
  const lastTap = (lines - size[0]) * pitch + pitch - size[1];
  return (phases - 1) * lines * pitch + Math.max(lines * pitch, lastRow + lastTap + 1);
}

/** It declares no shared memory. */
function layOutWorkgroup(shape: ProductShape, tiling: Tiling, unit: Unit, device: DeviceProfile): TileLayout {
  const single = layOut(shape, { ...tiling, engine: 'matrix', workersM: 1 }, unit, device);
  return { ...single, threads: tiling.workersM * device.subgroupSize, sharedBytes: 0 };
}

export function layOut(shape: ProductShape, tiling: Tiling, unit: Unit, device: DeviceProfile): TileLayout {
  const { engine, workersM, workersN, workersK, fragmentsM } = tiling;
  if (engine === 'workgroup') return layOutWorkgroup(shape, tiling, unit, device);
  const operandBytes = ELEMENT_BYTES[shape.operand];
  const rows = unit.m * workersM * fragmentsM;
  const columns = unit.n * workersN * tiling.fragmentsN;
  const slab = unit.k * workersK * tiling.steps;
  const margin = tiling.patchWidth ? patchMargin(shape) : undefined;
  const rectangle = tiling.patchWidth ? rectangleOf(shape, tiling.patchWidth, margin?.[1] ?? 0, unit, rows) : undefined;
  const patch = margin && { lines: rectangle!.size[0] + margin[0], pitch: rectangle!.size[1] + margin[1] };
  const keptBytes =
    shape.follower && rectangle ? elementCount(rectangle.size) * columns * ELEMENT_BYTES[shape.follower.element] : 0;
  const room = device.maxSharedBytes - roundUp(keptBytes, 16);
  const taps = patch ? elementCount(shape.kernel) : 1;
  const slabs = ceilDiv((shape.channels * elementCount(shape.kernel)) / taps, slab);
  const pixels = elementCount(shape.output);
  const gatheredTiles = shape.batched ? shape.images * ceilDiv(pixels, rows) : ceilDiv(shape.images * pixels, rows);

  const cellBytes = (unit.k * operandBytes) % 16 === 0 ? 16 : 8;
  const slabCells = (slab * operandBytes) / cellBytes;
  const phases = elementCount(shape.stride);
  const inputPitch = oddPitch(slabCells);
  const inputCells = inputPitch * (patch ? patchSpan(rectangle!, patch, phases, rows) : rows);
  const weightPitch = engine === 'matrix' ? oddPitch(taps * slabCells) : taps * slabCells;
  const weightCells = tiling.stageWeights ? columns * weightPitch : 0;
  const stagedBytes = (inputCells + weightCells) * cellBytes;
  const buffers = slabs > 1 && 2 * stagedBytes <= room ? 2 : 1;

  const resultBytes = columns * ELEMENT_BYTES[shape.accumulator];
  const resultPitch = (roundUp(resultBytes, 32) + 16) / cellBytes;
  const spillBytes = (fragments: number): number => workersK * workersM * fragments * unit.m * resultPitch * cellBytes;
  let spilledFragments = fragmentsM;
  const spillRoom = Math.max(buffers * stagedBytes, Math.min(24576, room));
  while (spilledFragments > 1 && (fragmentsM % spilledFragments || spillBytes(spilledFragments) > spillRoom)) {
    spilledFragments--;
  }

  return {
    unit,
    threads: workersM * workersN * workersK * (engine === 'matrix' ? device.subgroupSize : 1),
    rows,
    columns,
    slab,
    slabs,
    taps,
    rectangle,
    patch,
    rowTiles: rectangle ? shape.images * elementCount(rectangle.tiles) : gatheredTiles,
    columnTiles: ceilDiv(shape.columns, columns),
    cellBytes,
    inputRows: patch ? phases * patch.lines * patch.pitch : rows,
    inputPitch,
    inputCells,
    weightPitch,
    weightCells,
    buffers,
    spilledRows: spilledFragments * workersM * unit.m,
    resultPitch,
    sharedBytes: engine === 'cpu' ? 0 : Math.max(buffers * stagedBytes, spillBytes(spilledFragments)),
    keptBytes: roundUp(keptBytes, 16),
  };
}

/** Unstaged weights are loaded a slab ahead, where a worker's share of them fits its registers. */
export function prefetchesWeights(tiling: Tiling, layout: TileLayout): boolean {
  const fragments = layout.taps * tiling.steps * tiling.fragmentsN;
  return !tiling.stageWeights && fragments <= (tiling.engine === 'matrix' ? 18 : 4) * (layout.slabs === 1 ? 2 : 1);
}

export function accumulatorFor(operand: ElementType): ProductShape['accumulator'] {
  return operand === 'i8' ? 'i32' : operand === 'i16' ? 'i48' : 'f32';
}
