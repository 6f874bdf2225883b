/**
 * How a matrix product is divided. Every convolution and MATMUL is the product of a `rows × depth` matrix of input
 * windows, which is never built, with a `depth × columns` matrix of weights.
 *
 * A workgroup computes one tile of the result and walks the depth in *slabs*. Its *workers* (subgroups on matrix
 * units, else single threads) share the tile's rows and columns, and may share each slab too. A worker holds a grid
 * of *fragments*, each as large as its engine multiplies in one step.
 */
import { ELEMENT_BYTES, type ElementType } from '../base/element.js';
import { ceilDiv, roundUp } from '../base/math.js';
import { elementCount, type Shape } from '../base/shape.js';
import type { DeviceProfile, MatrixShape } from '../plan/device.js';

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
}

/** `matrix` and `register` work from shared memory; `cpu` uses none, and gives each thread whole rows. */
export type Engine = 'matrix' | 'register' | 'cpu';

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
   * If not 0, the tile is a rectangle of the output this wide, and shared memory holds the patch of the input under
   * it, which all the kernel's taps reuse. Otherwise it holds each row's window, gathered apart.
   */
  readonly patchWidth: number;
}

/** The rows, columns and depth of one fragment. */
export interface Unit {
  readonly m: number;
  readonly n: number;
  readonly k: number;
}

/**
 * The input under a rectangle of the output. A strided convolution's pixels are sorted into *phases*, by their
 * position modulo the stride, so that neighbouring outputs read neighbouring pixels of one phase.
 */
export interface Patch {
  /** The rectangle of the output. */
  readonly height: number;
  readonly width: number;
  /** Rows of the tile for each line of the rectangle. Those beyond `width` are computed and dropped. */
  readonly rowsPerLine: number;
  /** The pixels of one phase. */
  readonly lines: number;
  readonly pitch: number;
  readonly tilesDown: number;
  readonly tilesAcross: number;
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
  /** Fragment rows of each worker that leave through shared memory at a time, and the cells of one row there. */
  readonly spilledFragments: number;
  readonly resultPitch: number;
  readonly sharedBytes: number;
}

export function matrixShapeFor(
  shape: Pick<ProductShape, 'operand' | 'accumulator'>,
  device: DeviceProfile,
): MatrixShape | undefined {
  const { features } = device;
  const hasType = shape.operand === 'f16' ? features.float16 : shape.operand === 'i8' && features.int8;
  if (!hasType || !features.vulkanMemoryModel || !features.subgroupSizeControl) return undefined;
  const fitting = device.matrixShapes.filter(
    ({ n, k, operand, accumulator }) =>
      operand === shape.operand &&
      accumulator === shape.accumulator &&
      n % 4 === 0 &&
      (k * ELEMENT_BYTES[operand]) % 8 === 0,
  );
  return fitting.sort((a, b) => b.m * b.n * b.k - a.m * a.n * a.k)[0];
}

export function unitOf(engine: Engine, shape: ProductShape, device: DeviceProfile): Unit | undefined {
  if (engine === 'matrix') return matrixShapeFor(shape, device);
  return { m: 1, n: 4, k: engine === 'cpu' ? 4 : 16 / ELEMENT_BYTES[shape.operand] };
}

/** An odd pitch spreads the same cell of neighbouring rows over all banks. */
export function oddPitch(cells: number): number {
  return cells | 1;
}

function patchOf(shape: ProductShape, tiling: Tiling, unit: Unit, rows: number): Patch {
  const [reachY, reachX] = shape.kernel.map((taps, i) =>
    Math.floor(((taps - 1) * shape.dilation[i]) / shape.stride[i]),
  );
  const width = tiling.patchWidth;
  const pitch = width + reachX;
  // A fragment's rows are neighbouring pixels, so unless whole fragments fill a line they run on through its margin.
  const rowsPerLine = width % unit.m === 0 ? width : pitch;
  const height = Math.max(1, Math.min(shape.output[0], Math.floor((rows + rowsPerLine - width) / rowsPerLine)));
  const [tilesDown, tilesAcross] = [ceilDiv(shape.output[0], height), ceilDiv(shape.output[1], width)];
  return { height, width, rowsPerLine, lines: height + reachY, pitch, tilesDown, tilesAcross };
}

/** Pixels from the start of a patch to the end of what its last row reads, dropped rows included. */
function patchSpan(patch: Patch, phases: number, rows: number): number {
  const { lines, pitch, height, width, rowsPerLine } = patch;
  const lastRow = Math.floor((rows - 1) / rowsPerLine) * pitch + ((rows - 1) % rowsPerLine);
  const lastTap = (lines - height) * pitch + pitch - width;
  return (phases - 1) * lines * pitch + Math.max(lines * pitch, lastRow + lastTap + 1);
}

export function layOut(shape: ProductShape, tiling: Tiling, unit: Unit, device: DeviceProfile): TileLayout {
  const { engine, workersM, workersN, workersK, fragmentsM } = tiling;
  const operandBytes = ELEMENT_BYTES[shape.operand];
  const rows = unit.m * workersM * fragmentsM;
  const columns = unit.n * workersN * tiling.fragmentsN;
  const slab = unit.k * workersK * tiling.steps;
  const patch = tiling.patchWidth ? patchOf(shape, tiling, unit, rows) : undefined;
  const taps = patch ? elementCount(shape.kernel) : 1;
  const slabs = ceilDiv((shape.channels * elementCount(shape.kernel)) / taps, slab);
  const pixels = elementCount(shape.output);
  const gatheredTiles = shape.batched ? shape.images * ceilDiv(pixels, rows) : ceilDiv(shape.images * pixels, rows);

  const cellBytes = (unit.k * operandBytes) % 16 === 0 ? 16 : 8;
  const slabCells = (slab * operandBytes) / cellBytes;
  const phases = elementCount(shape.stride);
  const inputPitch = oddPitch(slabCells);
  const inputCells = inputPitch * (patch ? patchSpan(patch, phases, rows) : rows);
  const weightPitch = engine === 'matrix' ? oddPitch(taps * slabCells) : taps * slabCells;
  const weightCells = tiling.stageWeights ? columns * weightPitch : 0;
  const stagedBytes = (inputCells + weightCells) * cellBytes;
  const buffers = slabs > 1 && 2 * stagedBytes <= device.maxSharedBytes ? 2 : 1;

  const resultBytes = columns * ELEMENT_BYTES[shape.accumulator];
  const resultPitch = (roundUp(resultBytes, 32) + 16) / cellBytes;
  const spillBytes = (fragments: number): number => workersK * workersM * fragments * unit.m * resultPitch * cellBytes;
  let spilledFragments = fragmentsM;
  const spillRoom = Math.max(buffers * stagedBytes, Math.min(24576, device.maxSharedBytes));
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
    patch,
    rowTiles: patch ? shape.images * patch.tilesDown * patch.tilesAcross : gatheredTiles,
    columnTiles: ceilDiv(shape.columns, columns),
    cellBytes,
    inputRows: patch ? phases * patch.lines * patch.pitch : rows,
    inputPitch,
    inputCells,
    weightPitch,
    weightCells,
    buffers,
    spilledFragments,
    resultPitch,
    sharedBytes: engine === 'cpu' ? 0 : Math.max(buffers * stagedBytes, spillBytes(spilledFragments)),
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
