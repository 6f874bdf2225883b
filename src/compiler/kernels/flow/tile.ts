/**
 * Every flow kernel works the same way: a workgroup owns a block of pixels, and computes each intermediate image over
 * that block and a margin, in shared memory. Such a piece is a tile. Later stages read only tiles.
 */
import { ceilDiv, range } from '../../../base/math.js';
import type { DeviceProfile } from '../../plan/device.js';
import type { SpirvExpr, ExprOrNumber } from '../../../spirv/shader/expr.js';
import type { SharedArray, Storable } from '../../../spirv/shader/memory.js';
import { ShaderWriter } from '../../../spirv/shader/shader.js';
import type { FrameSize } from './configuration.js';
import { Rounding } from './rounding.js';

type Int = SpirvExpr<'i32'>;

export interface FlowPoint {
  readonly x: Int;
  readonly y: Int;
}

export interface Offset {
  readonly x: number;
  readonly y: number;
}

export interface FlowExtent {
  readonly width: ExprOrNumber<'i32'>;
  readonly height: ExprOrNumber<'i32'>;
}

export interface FlowBlock extends FrameSize {
  readonly origin: FlowPoint;
}

/** Reads the neighbours of one position. */
export type Neighbourhood<T extends Storable> = (dx: number, dy: number) => SpirvExpr<T>;

/** The most that every device allows. */
const WORKGROUP_SIZE = 128;

/** The offsets of a square window, row by row. */
export function squareWindow(radius: number): Offset[] {
  const side = 2 * radius + 1;
  return range(side * side).map((i) => ({ x: (i % side) - radius, y: Math.floor(i / side) - radius }));
}

/** Reads each neighbour at its first use only. All uses must be in one block of code. */
export function loadedOnce<T extends Storable>(near: Neighbourhood<T>): Neighbourhood<T> {
  const loaded: Record<string, SpirvExpr<T>> = {};
  return (dx, dy) => (loaded[`${dx} ${dy}`] ??= near(dx, dy));
}

export function moved(point: FlowPoint, dx: ExprOrNumber<'i32'>, dy: ExprOrNumber<'i32'>): FlowPoint {
  return { x: point.x.add(dx), y: point.y.add(dy) };
}

export function isInside({ x, y }: FlowPoint, { width, height }: FlowExtent): SpirvExpr<'bool'> {
  const within = (position: Int, side: ExprOrNumber<'i32'>): SpirvExpr<'bool'> =>
    position.as('u32').lt(position.emitter.lift('i32', side).as('u32'));
  return within(x, width).and(within(y, height));
}

/** The nearest position inside. */
export function clamped({ x, y }: FlowPoint, { width, height }: FlowExtent): FlowPoint {
  const limit = (position: Int, side: ExprOrNumber<'i32'>): Int =>
    position.clamp(0, position.emitter.lift('i32', side).sub(1));
  return { x: limit(x, width), y: limit(y, height) };
}

/** The workgroups that cover an image with blocks. */
export function blockCount(image: FrameSize, block: FrameSize, depth: number = 1): [number, number, number] {
  return [ceilDiv(image.width, block.width), ceilDiv(image.height, block.height), depth];
}

export class FlowShader extends ShaderWriter {
  readonly rounding: Rounding;

  constructor(device: DeviceProfile) {
    super({ workgroupSize: WORKGROUP_SIZE });
    this.rounding = new Rounding(this.emitter, device);
  }

  /** This workgroup's block. */
  block({ width, height }: FrameSize): FlowBlock {
    return { width, height, origin: { x: this.workgroupId(0).mul(width), y: this.workgroupId(1).mul(height) } };
  }

  /** True in one invocation of the dispatch. */
  isFirst(): SpirvExpr<'bool'> {
    return this.globalId(0).or(this.globalId(1)).or(this.globalId(2)).eq(0);
  }

  /**
   * Shares the positions of a block among the invocations. Those left over repeat the last position with `owned`
   * false, so that `body` can load without a branch, and a GPU can overlap the loads of all rounds.
   */
  cover(block: FlowBlock, body: (point: FlowPoint, owned: SpirvExpr<'bool'>) => void): void {
    const { width, height, origin } = block;
    const count = width * height;
    const round = (number: Int): void => {
      const turn = number.mul(WORKGROUP_SIZE).add(this.localId());
      const index = turn.min(count - 1).as('u32');
      const owned = count % WORKGROUP_SIZE === 0 ? this.constant('bool', 1) : turn.lt(count);
      body(moved(origin, index.rem(width).as('i32'), index.div(width).as('i32')), owned);
    };
    this.loop(ceilDiv(count, WORKGROUP_SIZE), round, this.rounding.software ? 'keep' : 'unroll');
  }

  /** Computes a tile. It may be read after the next barrier. */
  tile<T extends Storable>(
    type: T,
    block: FlowBlock,
    margin: number,
    value: (point: FlowPoint) => SpirvExpr<T>,
  ): FlowTile<T> {
    const area: FlowBlock = {
      origin: moved(block.origin, -margin, -margin),
      width: block.width + 2 * margin,
      height: block.height + 2 * margin,
    };
    const tile = new FlowTile(this.shared(type, area.width * area.height), area);
    this.cover(area, (point, owned) => {
      const result = value(point);
      this.if(owned, () => tile.store(point, result));
    });
    return tile;
  }
}

/** Positions are those of the whole image. */
export class FlowTile<T extends Storable> {
  constructor(
    private readonly memory: SharedArray<T>,
    private readonly area: FlowBlock,
  ) {}

  store(point: FlowPoint, value: SpirvExpr<T>): void {
    this.memory.store(this.indexOf(point), value);
  }

  at(point: FlowPoint): SpirvExpr<T> {
    return this.memory.load(this.indexOf(point));
  }

  around(point: FlowPoint): Neighbourhood<T> {
    const centre = this.indexOf(point);
    return (dx, dy) => this.memory.load(centre.add(dy * this.area.width + dx));
  }

  private indexOf({ x, y }: FlowPoint): Int {
    const { origin, width } = this.area;
    return y.sub(origin.y).mul(width).add(x.sub(origin.x));
  }
}
