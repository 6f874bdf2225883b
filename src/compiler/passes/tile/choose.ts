/** Chooses a product's tiling: the user's tuned one if there is one, else the best that the cost model can find. */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { ceilDiv, gcd, roundUp } from '../../../base/math.js';
import { elementCount } from '../../../base/shape.js';
import type { Machine } from '../../schedule/machine.js';
import { hasFewRows, type ProductShape, rowsOf } from '../../schedule/product-shape.js';
import { formatTiling, parseTiling, productKey } from '../../schedule/spelling.js';
import {
  CPU_STEP,
  type CpuTiling,
  FOLLOWER_LANES,
  isStaged,
  type StagedTiling,
  type TiledProduct,
  type VectorTiling,
} from '../../schedule/tiling.js';
import { estimateCycles } from './cost.js';
import { type Candidate, laddersFor, movesOn, tryStaged, tryTiling, unitOf } from './space.js';

/** What the rest of a kernel asks of its product's tiling. */
export interface Needs {
  /** The operands are stored tensors, the weights arrive at run time, and only a cast follows. */
  readonly bare?: boolean;
  /** The weights are computed as they are loaded. */
  readonly decodes?: boolean;
  /** The bytes of shared memory that an earlier stage keeps for each row of a tile. */
  readonly rowBytes?: number;
  /** The registers that go to computing the input as it is loaded. */
  readonly registers?: number;
}

interface Costed {
  readonly candidate: Candidate;
  readonly cycles: number;
}

const MOST_CPU_COLUMN_STEPS = 8;
const DIRECT_THREADS = 64;
const LARGE_TILINGS = { workgroup: 'workgroup w8x1x1 f4x8 s2 direct p0', matrix: 'matrix w4x2x1 f3x4 s4 staged p0' };
const LARGE_ROUNDS = 3;
/** The least fraction of the multiprocessors that are busy, over all rounds. */
const LARGE_FILL = 0.85;
const LARGE_DEPTH = 2048;
/** A kernel that keeps statistics has no more rows in a tile than this. */
export const MOST_KEPT_ROWS = 256;
/** A smaller team would read less than a cache line of each column at a time. */
const SMALLEST_TEAM = 8;

function cpuTiling(shape: ProductShape, { device }: Machine): CpuTiling {
  const [rows, lanes, steps] = [rowsOf(shape), device.subgroupSize, ceilDiv(shape.columns, CPU_STEP)];
  const threads = Math.min(roundUp(rows, lanes), lanes * (rows > 1024 ? 4 : 1));
  const columnSteps = ceilDiv(steps, ceilDiv(steps, MOST_CPU_COLUMN_STEPS));
  return { engine: 'cpu', threads, rowsPerThread: 1, columnSteps, depthSteps: 1 };
}

/**
 * For a GPU that stages no products. A thread loads 16 bytes of each row at a time, and takes as many rows and columns
 * as its registers hold, unless that would leave the device idle.
 */
function directTiling(shape: ProductShape, { device, threadsToFill }: Machine): CpuTiling {
  const [rows, bytes] = [rowsOf(shape), ELEMENT_BYTES[shape.operand]];
  const results = rows * shape.columns * shape.groups * (shape.batched ? shape.images : 1);
  const depthSteps = Math.max(1, gcd(shape.channels, 16 / bytes) / CPU_STEP);
  const isRoomy = (sums: number): boolean => shape.accumulator !== 'i48' && results >= sums * threadsToFill;
  const columnSteps = shape.columns % (2 * CPU_STEP) === 0 && isRoomy(2 * CPU_STEP) ? 2 : 1;
  // Scattered elements each take a register for their address.
  const isWhole = shape.channels % CPU_STEP === 0;
  const rowsPerThread = isWhole && rows >= 4 * device.subgroupSize && isRoomy(2 * columnSteps * CPU_STEP) ? 2 : 1;
  const threads = Math.min(roundUp(ceilDiv(rows, rowsPerThread), device.subgroupSize), DIRECT_THREADS);
  return { engine: 'cpu', threads, rowsPerThread, columnSteps, depthSteps };
}

/** Teams grow until the device is full, and then take more columns, which share the input that they load. */
function vectorTiling(shape: ProductShape, { style, threadsToFill }: Machine): VectorTiling {
  if (style === 'cpu') return { engine: 'vector', team: 1, columns: shape.columns >= 64 ? 4 : 1 };
  const columns = shape.columns * (shape.batched ? shape.images : 1);
  const vectors = ceilDiv(shape.channels * ELEMENT_BYTES[shape.operand], 16);
  const wantsMore = (team: number): boolean =>
    team < SMALLEST_TEAM ||
    (team < 32
      ? columns * team < threadsToFill || vectors > 16 * team
      : team < 128 && columns * team < threadsToFill / 4 && vectors > 2 * team);
  let team = 1;
  while (team < vectors && wantsMore(team)) team *= 2;
  const rounds = (columns * team) / threadsToFill;
  return { engine: 'vector', team, columns: rounds >= 4 ? 4 : rounds >= 2 ? 2 : 1 };
}

/** Tilings from all over the space. The first of each engine fits any device. */
const SEEDS: Readonly<Record<StagedTiling['engine'], readonly StagedTiling[]>> = {
  matrix: seeds(
    'matrix',
    'w1x1x1 f1x1 s1, w4x1x1 f2x1 s1, w4x2x1 f1x1 s2, w1x2x4 f1x1 s4, w8x1x1 f4x1 s1, w4x4x1 f2x2 s4, w2x1x4 f1x1 s1, w1x1x8 f1x1 s4, w4x2x1 f3x4 s4',
  ),
  register: seeds(
    'register',
    'w8x2x2 f1x1 s1, w32x4x1 f1x1 s4, w2x8x8 f4x1 s2, w32x8x1 f2x1 s4, w64x4x1 f4x1 s2, w4x2x8 f1x1 s2, w16x4x8 f2x1 s1, w16x8x1 f8x2 s1',
  ),
};
const CLIMBS = 2;

function seeds(engine: StagedTiling['engine'], list: string): StagedTiling[] {
  return list.split(', ').map((counts) => parseTiling(`${engine} ${counts} staged p0`) as StagedTiling);
}

function serves(product: TiledProduct | undefined, { bare, decodes, rowBytes }: Needs): product is TiledProduct {
  if (!product || !isStaged(product)) return product !== undefined && (product.engine !== 'workgroup' || bare === true);
  return (!decodes || product.tiling.stageWeights) && (!rowBytes || product.layout.rows <= MOST_KEPT_ROWS);
}

/** A follower's weights wait in registers during the product, and then take one each, as do the elements under them. */
function followerRegisters({ follower }: ProductShape, { target }: Machine): number {
  if (!follower) return 0;
  return 2 * FOLLOWER_LANES * elementCount(follower.kernel) > target.threadRegisters ? Infinity : target.stageRegisters;
}

/** Drivers start a thread's loads of unstaged weights early, a whole line of taps at a time. */
function hoistedRegisters({ engine, tiling, layout }: Candidate, { target }: Machine): number {
  return engine === 'register' && !tiling.stageWeights && layout.taps > 1
    ? Math.sqrt(layout.taps) * target.stageRegisters
    : 0;
}

/** The whole space has thousands of tilings, too many to cost inside an application, so this climbs from the best seeds. */
function search(
  engine: StagedTiling['engine'],
  shape: ProductShape,
  needs: Needs,
  machine: Machine,
): Candidate | undefined {
  const unit = unitOf(engine, shape, machine);
  if (!unit) return undefined;
  const ladders = laddersFor(engine, shape);
  const moves = movesOn<StagedTiling>(ladders);
  const seen = new Set<string>();
  const budget = machine.target.threadRegisters - Math.max(needs.registers ?? 0, followerRegisters(shape, machine));

  const costed = (tiling: StagedTiling | undefined): Costed | undefined => {
    const name = tiling && formatTiling(tiling);
    if (!name || seen.has(name)) return undefined;
    seen.add(name);
    const candidate = tryStaged(shape, tiling, machine, (needs.rowBytes ?? 0) * MOST_KEPT_ROWS, unit);
    const fits = serves(candidate, needs) && candidate.registers + hoistedRegisters(candidate, machine) <= budget;
    return fits ? { candidate, cycles: estimateCycles(candidate, machine) } : undefined;
  };
  const climb = (start: Costed): Costed => {
    const end = moves.reduce((here, move) => {
      const next = costed(move(here.candidate.tiling));
      return next && next.cycles < here.cycles ? next : here;
    }, start);
    return end === start ? start : climb(end);
  };
  const byCost = (a: Costed, b: Costed): number => a.cycles - b.cycles;
  const starts = (stageWeights: boolean): Costed[] =>
    SEEDS[engine].flatMap((seed) =>
      (ladders.patchWidth as number[]).flatMap((patchWidth) => costed({ ...seed, stageWeights, patchWidth }) ?? []),
    );
  const bestOf = (stageWeights: boolean): Costed[] => starts(stageWeights).sort(byCost).slice(0, CLIMBS);
  return [...bestOf(true), ...bestOf(false)].map(climb).sort(byCost)[0]?.candidate;
}

/**
 * Products that fill the device many times over, with long sums, lie outside what the cost model was fitted to. These
 * tilings were measured best for them. Workgroup matrices multiply no faster than the others, and fuse only a cast:
 * they win by needing no packed weights.
 */
function largeTiles(shape: ProductShape, needs: Needs, machine: Machine): TiledProduct | undefined {
  if (shape.channels < LARGE_DEPTH || elementCount(shape.kernel) > 1 || needs.rowBytes) return undefined;
  const fillsDevice = ({ layout }: TiledProduct): boolean => {
    const tiles = layout!.rowTiles * layout!.columnTiles;
    return tiles >= LARGE_ROUNDS * machine.units && tiles >= LARGE_FILL * roundUp(tiles, machine.units);
  };
  return Object.values(LARGE_TILINGS)
    .map((name) => tryTiling(shape, parseTiling(name)!, machine))
    .find((product) => serves(product, needs) && fillsDevice(product));
}

export class TileChooser {
  private readonly chosen = new Map<string, TiledProduct | undefined>();
  private tunedProducts?: ReadonlySet<string>;

  /** `tuned` maps product keys to tilings. One that the device cannot run is passed over. */
  constructor(
    readonly machine: Machine,
    private readonly tuned: ReadonlyMap<string, string> = new Map(),
  ) {}

  /** Undefined where no tiling fits, as may happen with a follower. */
  choose(shape: ProductShape, needs: Needs = {}): TiledProduct | undefined {
    const name = `${productKey(shape)} ${needs.bare ?? false} ${needs.decodes ?? false} ${needs.rowBytes ?? 0} ${needs.registers ?? 0}`;
    if (!this.chosen.has(name)) this.chosen.set(name, this.best(shape, needs));
    return this.chosen.get(name);
  }

  /** Whether the user has tuned this product, with a follower or without. It then keeps the shape that they tuned. */
  isTuned(shape: ProductShape): boolean {
    this.tunedProducts ??= new Set([...this.tuned.keys()].map((key) => key.split(' then ')[0]));
    return this.tunedProducts.has(productKey(shape));
  }

  private best(shape: ProductShape, needs: Needs): TiledProduct | undefined {
    const { machine } = this;
    const stored = parseTiling(this.tuned.get(productKey(shape)) ?? '');
    const tuned = stored && tryTiling(shape, stored, machine, (needs.rowBytes ?? 0) * MOST_KEPT_ROWS);
    if (serves(tuned, needs)) return tuned;
    if (tuned === undefined && stored && needs.rowBytes) return undefined;
    if (hasFewRows(shape) && !shape.follower && !needs.rowBytes)
      return tryTiling(shape, vectorTiling(shape, machine), machine);
    if (machine.style === 'cpu') return tryTiling(shape, cpuTiling(shape, machine), machine);
    // A follower that leaves too few registers for matrices is not worth giving them up.
    if (followerRegisters(shape, machine) > 0 && unitOf('matrix', shape, machine))
      return search('matrix', shape, needs, machine);
    const staged = machine.target.stagesProducts
      ? (largeTiles(shape, needs, machine) ??
        search('matrix', shape, needs, machine) ??
        search('register', shape, needs, machine))
      : undefined;
    // Threads that work alone need no shared memory and few registers, so they serve wherever nothing else fits.
    const reserved = (needs.rowBytes ?? 0) * MOST_KEPT_ROWS;
    return staged ?? tryTiling(shape, directTiling(shape, machine), machine, reserved);
  }
}
