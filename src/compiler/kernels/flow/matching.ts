/** What the search and the judging of hints share: one level's images, warping, and the cost of a match. */
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { Cache, FRAME, type LumaPlane } from './cache.js';
import type { Parameters } from './parameters.js';
import { type Half, type HalfPair, SUBPIXEL_BITS, sumInOrder } from './rounding.js';
import {
  type FlowBlock,
  type FlowExtent,
  type FlowShader,
  isInside,
  moved,
  type FlowPoint,
  squareWindow,
  type FlowTile,
} from './tile.js';

/** Matches compare 5×5 pixels. */
export const MATCH_RADIUS = 2;
export const MATCH_WINDOW = squareWindow(MATCH_RADIUS);

/** Sizes are parameters, so that one kernel serves every level. */
export const LEVEL_SIGNATURE = {
  cache: 'address',
  /** A word for each pixel of the level: the vectors before filtering, and their costs. */
  matches: 'address',
  costs: 'address',
  /** The filtered vectors of the level that was last finished. */
  flow: 'address',
  slotWords: 'word',
  levelOffset: 'word',
  width: 'word',
  height: 'word',
} as const;

/** Keeps a wild vector from overflowing a fixed-point position. */
const FARTHEST = 1 << 20;

export class Level {
  readonly extent: FlowExtent;
  readonly cache: Cache;
  private readonly input: LumaPlane;
  private readonly reference: LumaPlane;

  constructor(
    private readonly s: FlowShader,
    private readonly parameters: Parameters<typeof LEVEL_SIGNATURE>,
  ) {
    const { width, height, levelOffset } = parameters;
    this.extent = { width, height };
    this.cache = new Cache(s, parameters.cache, parameters.slotWords);
    [this.input, this.reference] = [FRAME.input, FRAME.reference].map((frame) =>
      this.cache.plane(this.cache.slots(), frame, levelOffset, this.extent, 'read'),
    );
  }

  /** The position of a pixel in `matches`, `costs` and `flow`. */
  indexOf({ x, y }: FlowPoint): SpirvExpr<'i32'> {
    return y.mul(this.parameters.width).add(x);
  }

  /** The input, with its edges repeated outward. */
  inputTile(block: FlowBlock, margin: number): FlowTile<Half> {
    return this.s.tile(this.s.rounding.half, block, margin, (point) => this.brightness(this.input.grey(point)));
  }

  /** The input's window around a point. Matching takes both frames to be black outside. */
  window(input: FlowTile<Half>, point: FlowPoint): SpirvExpr<Half>[] {
    const near = input.around(point);
    return MATCH_WINDOW.map(({ x, y }) => isInside(moved(point, x, y), this.extent).select(near(x, y), 0));
  }

  /** The reference at `point + vector`, brought back to whole grey levels by `toGrey`. */
  warped(point: FlowPoint, vector: readonly SpirvExpr<'f32'>[], toGrey: 'storedGrey' | 'scaledGrey'): SpirvExpr<Half> {
    const { rounding } = this.s;
    const one = 1 << SUBPIXEL_BITS;
    const [x, y] = [point.x, point.y].map((start, axis) => {
      const position = start.to('f32').add(0.5).exact().add(vector[axis]).exact().clamp(-FARTHEST, FARTHEST);
      return rounding.subpixels(position).sub(one / 2);
    });
    const corner = { x: x.shr(SUBPIXEL_BITS), y: y.shr(SUBPIXEL_BITS) };
    const quad = [0, 1, 2, 3].map((i) => this.reference.grey(moved(corner, i & 1, i >> 1)));
    const [across, down] = [x, y].map((fixed) =>
      fixed
        .and(one - 1)
        .to('f32')
        .mul(1 / one),
    );
    const grey = rounding[toGrey](rounding.sampled(rounding.filterGreys(quad, across, down)));
    return isInside(point, this.extent).select(this.brightness(grey), 0);
  }

  private brightness(grey: SpirvExpr<'f32'>): SpirvExpr<Half> {
    return this.s.rounding.sampled(this.s.rounding.brightness(grey));
  }
}

/** The sum of absolute differences between a window and the pixels that `candidate` reads. */
export function matchCost<T extends Half | HalfPair>(
  window: readonly SpirvExpr<T>[],
  candidate: (dx: number, dy: number) => SpirvExpr<T>,
): SpirvExpr<T> {
  return sumInOrder(MATCH_WINDOW.map(({ x, y }, i) => candidate(x, y).sub(window[i]).exact().abs()));
}
