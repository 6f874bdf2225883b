/** Works out what follows from a tiling: the tile's sides, its patch, and its use of shared memory. */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { ceilDiv, roundUp } from '../../../base/math.js';
import { elementCount, type Shape } from '../../../base/shape.js';
import type { DeviceProfile } from '../../plan/device.js';
import { admitsPatch, depthOf, type ProductShape, rowsOf } from '../../schedule/product-shape.js';
import {
  oddPitch,
  type Patch,
  type Rectangle,
  type StagedLayout,
  type StagedTiling,
  type TileLayout,
  type Unit,
} from '../../schedule/tiling.js';
import { targetOf } from '../../targets/index.js';

/** A patch pads each tap's channels to a whole step. */
const FEWEST_PATCH_CHANNELS = 8;
/** The fragments of weights that a worker may hold for the next slab. */
const MOST_PREFETCHED = { matrix: 18, register: 4 };
/** Beyond this many multiplications of fragments in a slab, the taps become a loop. */
const MOST_UNROLLED = { matrix: 160, register: 48 };

/** How far a patch reaches beyond its rectangle, in pixels of one phase; undefined if there is none. */
function patchMargin(shape: ProductShape): Shape | undefined {
  const { kernel, dilation, stride, follower, channels } = shape;
  if (!admitsPatch(shape) || (follower && channels < FEWEST_PATCH_CHANNELS)) return undefined;
  return kernel.map((taps, axis) => Math.floor(((taps - 1) * dilation[axis]) / stride[axis]));
}

/** The tallest rectangle that `rows` hold. It is larger than that if they do not hold even one line of results. */
function rectangleOf(shape: ProductShape, tiling: StagedTiling, margin: number, unit: Unit, rows: number): Rectangle {
  const { kernel, stride, output } = shape.follower ?? { kernel: [1, 1], stride: [1, 1], output: shape.output };
  const across = tiling.patchWidth;
  const width = (across - 1) * stride[1] + kernel[1];
  // A fragment's rows are neighbouring pixels, so unless whole fragments fill a line they run on through its margin.
  const rowsPerLine = width % unit.m === 0 ? width : width + margin;
  const lines = Math.floor((rows + rowsPerLine - width) / rowsPerLine);
  const tilesDown = ceilDiv(output[0], Math.max(1, Math.floor((lines - kernel[0]) / stride[0]) + 1));
  const down = ceilDiv(output[0], tilesDown);
  const size = [(down - 1) * stride[0] + kernel[0], width];
  const stacked = tiling.engine === 'matrix' && width % unit.m === 0 && tiling.workersM % (width / unit.m) === 0;
  return { size, rowsPerLine, yield: [down, across], tiles: [tilesDown, ceilDiv(output[1], across)], stacked };
}

/** Pixels from the start of a patch to the end of what its last row reads, dropped rows included. */
function patchSpan({ size, rowsPerLine }: Rectangle, { lines, pitch }: Patch, phases: number, rows: number): number {
  const lastRow = Math.floor((rows - 1) / rowsPerLine) * pitch + ((rows - 1) % rowsPerLine);
  const lastTap = (lines - size[0]) * pitch + pitch - size[1];
  return (phases - 1) * lines * pitch + Math.max(lines * pitch, lastRow + lastTap + 1);
}

function rowTilesOf(shape: ProductShape, rows: number): number {
  return (shape.batched ? shape.images : 1) * ceilDiv(rowsOf(shape), rows);
}

/** A tile that uses no shared memory of its own. */
export function layOutPlain(
  shape: ProductShape,
  threads: number,
  rows: number,
  columns: number,
  slab: number,
): TileLayout {
  const [rowTiles, columnTiles] = [rowTilesOf(shape, rows), ceilDiv(shape.columns, columns)];
  return { threads, rows, columns, slab, slabs: ceilDiv(depthOf(shape), slab), taps: 1, rowTiles, columnTiles };
}

/** `reserved` bytes of shared memory are left to the kernel's other stages. */
export function layOutStaged(
  shape: ProductShape,
  tiling: StagedTiling,
  unit: Unit,
  device: DeviceProfile,
  reserved: number,
): StagedLayout {
  const { engine, workersM, workersN, workersK, fragmentsM } = tiling;
  const operandBytes = ELEMENT_BYTES[shape.operand];
  const rows = unit.m * workersM * fragmentsM;
  const columns = unit.n * workersN * tiling.fragmentsN;
  const slab = unit.k * workersK * tiling.steps;
  const margin = tiling.patchWidth ? patchMargin(shape) : undefined;
  const rectangle = tiling.patchWidth ? rectangleOf(shape, tiling, margin?.[1] ?? 0, unit, rows) : undefined;
  const patch = margin && { lines: rectangle!.size[0] + margin[0], pitch: rectangle!.size[1] + margin[1] };
  const keptBytes =
    shape.follower && rectangle ? elementCount(rectangle.size) * columns * ELEMENT_BYTES[shape.follower.element] : 0;
  const room = device.maxSharedBytes - reserved - roundUp(keptBytes, 16);
  const taps = patch ? elementCount(shape.kernel) : 1;
  const slabs = ceilDiv(depthOf(shape) / taps, slab);

  const cellBytes = (unit.k * operandBytes) % 16 === 0 ? 16 : 8;
  const slabCells = (slab * operandBytes) / cellBytes;
  const phases = elementCount(shape.stride);
  const inputPitch = oddPitch(slabCells);
  const inputCells = inputPitch * (patch ? patchSpan(rectangle!, patch, phases, rows) : rows);
  const weightPitch = engine === 'matrix' ? oddPitch(taps * slabCells) : taps * slabCells;
  const weightCells = tiling.stageWeights ? columns * weightPitch : 0;
  const stagedBytes = (inputCells + weightCells) * cellBytes;
  const buffers = slabs > 1 && 2 * stagedBytes <= room ? 2 : 1;

  const weightFragments = taps * tiling.steps * tiling.fragmentsN;
  const prefetchesWeights = !tiling.stageWeights && weightFragments <= MOST_PREFETCHED[engine] * (slabs === 1 ? 2 : 1);

  const dealsCells =
    targetOf(device).dealsFragments && unit.k * unit.n * operandBytes === cellBytes * device.subgroupSize;

  const resultBytes = columns * ELEMENT_BYTES[shape.accumulator];
  const resultPitch = (roundUp(resultBytes, 32) + 16) / cellBytes;
  const spillBytes = (fragments: number): number => workersK * workersM * fragments * unit.m * resultPitch * cellBytes;
  const spillsApart = engine === 'matrix' && workersK === 1;
  let spilledFragments = spillsApart ? 1 : fragmentsM;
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
    rowTiles: rectangle ? shape.images * elementCount(rectangle.tiles) : rowTilesOf(shape, rows),
    columnTiles: ceilDiv(shape.columns, columns),
    cellBytes,
    inputRows: patch ? phases * patch.lines * patch.pitch : rows,
    inputPitch,
    inputCells,
    weightPitch,
    weightCells,
    buffers,
    prefetchesWeights,
    inLaneOrder: engine === 'matrix' && !tiling.stageWeights && dealsCells,
    unrollsTaps: prefetchesWeights || weightFragments * fragmentsM <= MOST_UNROLLED[engine],
    spilledRows: spilledFragments * workersM * unit.m,
    resultPitch,
    spillStart: 0,
    spillsApart,
    sharedBytes: Math.max(buffers * stagedBytes, spillBytes(spilledFragments)),
    keptBytes: roundUp(keptBytes, 16),
  };
}
