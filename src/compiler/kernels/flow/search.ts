/**
 * Finds one level's vectors. The reference is warped by the coarser level's flow, so only a small motion remains.
 * Block matching finds its whole pixels, and one Lucas-Kanade step its fraction.
 */
import type { DeviceProfile } from '../../plan/device.js';
import { type SpirvExpr, vector } from '../../../spirv/shader/expr.js';
import type { FrameSize } from './configuration.js';
import { Level, LEVEL_SIGNATURE, MATCH_RADIUS, MATCH_WINDOW, matchCost } from './matching.js';
import { declareParameters, type Parameters } from './parameters.js';
import type { Half, HalfPair } from './rounding.js';
import { walkSpiral } from './spiral.js';
import { clamped, FlowShader, isInside, loadedOnce, moved, type FlowPoint, type FlowTile } from './tile.js';

export const SEARCH_BLOCK: FrameSize = { width: 32, height: 8 };

export const SEARCH_SIGNATURE = {
  ...LEVEL_SIGNATURE,
  /** Zero at the coarsest level. */
  coarserWidth: 'word',
  coarserHeight: 'word',
  meanFlow: 'word',
} as const;

const WIDEST_RADIUS = 3;
/** The mean flow, in pixels of the frame, that each ring of the search is there for. */
const FLOW_PER_RING = 16;
/** A later candidate wins only by more than half a grey level, which is above the error of the sums. */
const TIE = 0.5 / 255;
/** Below this determinant, a window has too little texture to place it within a pixel. */
const FLAT = 1e-7;

/** The gradient step looks only at the rim of the window. */
const RIM = MATCH_WINDOW.filter(({ x, y }) => Math.max(Math.abs(x), Math.abs(y)) === MATCH_RADIUS);

interface Match {
  readonly offset: FlowPoint;
  readonly cost: SpirvExpr<Half>;
}

function searchRadius(meanFlow: SpirvExpr<'i32'>): SpirvExpr<'i32'> {
  // A hint of zero, which means none, wraps round to the largest.
  return meanFlow.as('u32').sub(1).div(FLOW_PER_RING).add(1).min(WIDEST_RADIUS).as('i32');
}

/** The coarser level's flow at a pixel of this one, in pixels of this one. */
function predictedFlow(
  s: FlowShader,
  parameters: Parameters<typeof SEARCH_SIGNATURE>,
  point: FlowPoint,
): SpirvExpr<'f32'>[] {
  const { coarserWidth: width, coarserHeight: height } = parameters;
  const flow = s.arrayAt(parameters.flow, 'u32', 'read');
  const corner = { x: point.x.sub(1).shr(1), y: point.y.sub(1).shr(1) };
  const quad = [0, 1, 2, 3].map((i) => {
    const { x, y } = clamped(moved(corner, i & 1, i >> 1), { width: width.max(1), height: height.max(1) });
    return s.rounding.unpack(width.eq(0).select(s.constant('u32', 0), flow.load(y.mul(width).add(x))));
  });
  const [across, down] = [point.x, point.y].map((at) => at.and(1).eq(0).select(s.constant('f32', 0.75), 0.25));
  return [0, 1].map((axis) => {
    const components = quad.map((pair) => pair.at(axis));
    return s.rounding.filterFloats(components, across, down).mul(2);
  });
}

/** Searches for two pixels at once, one in each half of a pair. */
function bestMatches(
  s: FlowShader,
  windows: readonly SpirvExpr<HalfPair>[],
  pairs: FlowTile<HalfPair>,
  point: FlowPoint,
  radius: SpirvExpr<'i32'>,
): Match[] {
  const zero = s.constant('i32', 0);
  const best = [0, 1].map(() => ({
    x: s.variable(zero),
    y: s.variable(zero),
    cost: s.variable(s.rounding.constant(2 * MATCH_WINDOW.length)),
  }));
  walkSpiral(s, radius, (dx, dy) => {
    const costs = matchCost(windows, pairs.around(moved(point, dx, dy)));
    best.forEach(({ x, y, cost }, half) => {
      const wins = cost.get().sub(costs.at(half)).exact().gt(TIE);
      x.set(wins.select(dx, x.get()));
      y.set(wins.select(dy, y.get()));
      cost.set(wins.select(costs.at(half), cost.get()));
    });
  });
  return best.map(({ x, y, cost }) => ({ offset: { x: x.get(), y: y.get() }, cost: cost.get() }));
}

/** How far a match overshoots, by least squares on the input's gradients. A step of a pixel or more is dropped. */
function overshoot(
  s: FlowShader,
  level: Level,
  input: FlowTile<Half>,
  warped: FlowTile<Half>,
  point: FlowPoint,
  offset: FlowPoint,
): SpirvExpr<'f32'>[] {
  const { rounding } = s;
  const [own, matched] = [loadedOnce(input.around(point)), warped.around(moved(point, offset.x, offset.y))];
  const taps = RIM.map(({ x, y }) => {
    const inside = isInside(moved(point, x, y), level.extent);
    const slope = (after: SpirvExpr<Half>, before: SpirvExpr<Half>): SpirvExpr<Half> =>
      inside.select(after.sub(before).exact().mul(0.5).exact(), 0);
    const [gx, gy] = [slope(own(x + 1, y), own(x - 1, y)), slope(own(x, y + 1), own(x, y - 1))];
    return { gx, gy, error: matched(x, y).sub(own(x, y)).exact() };
  });
  type Term = keyof (typeof taps)[number];
  const dot = (a: Term, b: Term): SpirvExpr<'f32'> =>
    rounding
      .dot(taps.map((tap) => [tap[a], tap[b]] as const))
      .to('f32')
      .exact();
  const [xx, xy, yy, ex, ey] = [
    dot('gx', 'gx'),
    dot('gx', 'gy'),
    dot('gy', 'gy'),
    dot('error', 'gx'),
    dot('error', 'gy'),
  ];
  const determinant = xx.mul(yy).sub(xy.mul(xy));
  return [yy.mul(ex).sub(xy.mul(ey)), xx.mul(ey).sub(xy.mul(ex))].map((numerator) => {
    const step = numerator.div(determinant);
    return determinant.gt(FLAT).and(step.abs().lt(1)).select(step, 0);
  });
}

export function searchKernel(device: DeviceProfile, keepsCosts: boolean): Uint32Array {
  const s = new FlowShader(device);
  const { rounding } = s;
  const parameters = declareParameters(s, SEARCH_SIGNATURE);
  const level = new Level(s, parameters);
  s.if(s.isFirst(), () => level.cache.commit());

  const block = s.block(SEARCH_BLOCK);
  const reach = MATCH_RADIUS + WIDEST_RADIUS;
  const input = level.inputTile(block, MATCH_RADIUS + 1);
  const warped = s.tile(rounding.half, block, reach, (point) =>
    level.warped(point, predictedFlow(s, parameters, point), 'scaledGrey'),
  );
  s.barrier();

  // Each pixel of the block's upper half is paired with one of the lower.
  const upper = { ...block, height: block.height / 2 };
  const partner = (point: FlowPoint): FlowPoint => moved(point, 0, upper.height);
  const pairs = s.tile(rounding.pair, upper, reach, (at) => rounding.pairOf(warped.at(at), warped.at(partner(at))));
  s.barrier();

  s.cover(upper, (first) => {
    const points = [first, partner(first)];
    const [above, below] = points.map((point) => level.window(input, point));
    const windows = above.map((pixel, i) => rounding.pairOf(pixel, below[i]));
    const matches = bestMatches(s, windows, pairs, first, searchRadius(parameters.meanFlow));
    points.forEach((point, half) => {
      const { offset, cost } = matches[half];
      const asPair = (components: SpirvExpr<'f32'>[]): SpirvExpr<HalfPair> =>
        vector('f32x2', components).to(rounding.pair).exact();
      const whole = asPair([offset.x.to('f32'), offset.y.to('f32')]);
      const remaining = whole.sub(asPair(overshoot(s, level, input, warped, point, offset))).exact();
      const flow = remaining.add(asPair(predictedFlow(s, parameters, point))).exact();
      s.if(isInside(point, level.extent), () => {
        const index = level.indexOf(point);
        s.arrayAt(parameters.matches, 'u32', 'write').store(index, rounding.pack(flow));
        if (keepsCosts) s.arrayAt(parameters.costs, 'u32', 'write').store(index, rounding.scaledGrey(cost).to('u32'));
      });
    });
  });
  return s.finish();
}
