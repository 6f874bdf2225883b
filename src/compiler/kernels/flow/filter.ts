/**
 * Cleans one level's vectors: a 3×3 median removes outliers, and a 5×5 bilateral filter averages over pixels of like
 * brightness. At the finest level the same kernel goes on to judge the hint and to write the application's images.
 */
import { type SpirvExpr, vector } from '../../../spirv/shader/expr.js';
import { SpirvImage, type ImageBinding } from '../../../spirv/shader/image.js';
import type { FlowConfiguration, FrameSize } from './configuration.js';
import { Level, LEVEL_SIGNATURE, MATCH_RADIUS, matchCost } from './matching.js';
import { declareParameters, type Parameters } from './parameters.js';
import type { Half, HalfPair, Rounding } from './rounding.js';
import {
  type FlowBlock,
  clamped,
  FlowShader,
  isInside,
  type Neighbourhood,
  type FlowPoint,
  squareWindow,
  type FlowTile,
} from './tile.js';

type Vector = SpirvExpr<HalfPair>;

export const FILTER_BLOCK: FrameSize = { width: 16, height: 8 };

const SMOOTHING_RADIUS = 2;

function middle(a: Vector, b: Vector, c: Vector): Vector {
  return a.min(b).max(a.max(b).min(c));
}

/** Of each component. With the rows sorted, only one value of each rank can be the median. */
function median(near: Neighbourhood<HalfPair>): Vector {
  const rows = [-1, 0, 1].map((dy) => [near(-1, dy), near(0, dy), near(1, dy)] as const);
  const lows = rows.map(([a, b, c]) => a.min(b).min(c));
  const highs = rows.map(([a, b, c]) => a.max(b).max(c));
  const middles = rows.map((row) => middle(...row));
  return middle(
    lows.reduce((a, b) => a.max(b)),
    middle(middles[0], middles[1], middles[2]),
    highs.reduce((a, b) => a.min(b)),
  );
}

function bilateral(rounding: Rounding, guide: Neighbourhood<Half>, vectors: Neighbourhood<HalfPair>): Vector {
  const taps = squareWindow(SMOOTHING_RADIUS);
  const centre = guide(0, 0);
  const weights = taps.map(({ x, y }) => rounding.similarity(centre.sub(guide(x, y)).exact()));
  const sum = rounding.dot(
    taps.map(({ x, y }, i) => [rounding.pairOf(weights[i], weights[i]), vectors(x, y)] as const),
  );
  return rounding.quotient(sum, rounding.totalWeight(weights));
}

interface Stage {
  readonly s: FlowShader;
  readonly configuration: FlowConfiguration;
  readonly parameters: Parameters<typeof LEVEL_SIGNATURE>;
  readonly level: Level;
  readonly block: FlowBlock;
  /** Computed only if a stage asks for it. */
  readonly input: () => FlowTile<Half>;
}

/** Computes the tiles that the filtered vectors need. The result may be called after the next barrier. */
function prepareFilters({ s, configuration, parameters, level, block, input }: Stage): (point: FlowPoint) => Vector {
  const { rounding } = s;
  const margin = configuration.smooth ? SMOOTHING_RADIUS : 0;
  const stored = s.arrayAt(parameters.matches, 'u32', 'read');
  const matches = s.tile(rounding.pair, block, margin + 1, (point) =>
    rounding.unpack(stored.load(level.indexOf(clamped(point, level.extent)))).to(rounding.pair),
  );
  const medianAt = (point: FlowPoint): Vector => median(matches.around(clamped(point, level.extent)));
  if (!configuration.smooth) return medianAt;
  const guide = input();
  s.barrier();
  const medians = s.tile(rounding.pair, block, margin, medianAt);
  return (point) => bilateral(rounding, guide.around(point), medians.around(point));
}

interface Candidate {
  /** The motion, in pixels of the frame. */
  readonly vector: SpirvExpr<'f32x2'>;
  readonly cost: SpirvExpr<'u32'>;
}

/** As `prepareFilters`, for the application's hint and its cost. */
function prepareHint(
  { s, configuration, level, block, input }: Stage,
  binding: ImageBinding,
): (point: FlowPoint) => Candidate {
  const { output, finest } = configuration;
  const image = new SpirvImage(s.emitter, 'f32', binding);
  const hintAt = (point: FlowPoint): SpirvExpr<'f32'>[] => {
    const { x, y } = clamped(point, output);
    return [0, 1].map((axis) => isInside(point, output).select(image.read(x, y).at(axis), 0));
  };
  const guide = input();
  const warped = s.tile(s.rounding.half, block, MATCH_RADIUS, (point) => {
    const inCells = hintAt(point).map((component) => component.mul(2 ** -finest));
    return level.warped(point, inCells, 'storedGrey');
  });
  return (point) => ({
    vector: vector('f32x2', hintAt(point)),
    cost: s.rounding.scaledGrey(matchCost(level.window(guide, point), warped.around(point))).to('u32'),
  });
}

/** As `prepareFilters`, for writing a cell's results. */
function prepareOutput(stage: Stage): (point: FlowPoint, filtered: Vector) => void {
  const { s, parameters, level } = stage;
  const { images, finest } = stage.configuration;
  const hintAt = images.hint && prepareHint(stage, images.hint);
  return (point, filtered) => {
    let flow = filtered.mul(2 ** finest).to('f32x2');
    if (hintAt || images.cost) {
      let cost = s.arrayAt(parameters.costs, 'u32', 'read').load(level.indexOf(point));
      if (hintAt) {
        const hint = hintAt(point);
        flow = hint.cost.lt(cost).select(hint.vector, flow);
        cost = cost.min(hint.cost);
      }
      if (images.cost) new SpirvImage(s.emitter, 'u32', images.cost).write(point.x, point.y, [cost]);
    }
    new SpirvImage(s.emitter, 'f32', images.vectors).write(point.x, point.y, flow.components());
  };
}

export function filterKernel(configuration: FlowConfiguration, isFinest: boolean): Uint32Array {
  const s = new FlowShader(configuration.device);
  const parameters = declareParameters(s, LEVEL_SIGNATURE);
  const level = new Level(s, parameters);
  const block = s.block(FILTER_BLOCK);
  let inputTile: FlowTile<Half> | undefined;
  const input = (): FlowTile<Half> => (inputTile ??= level.inputTile(block, Math.max(SMOOTHING_RADIUS, MATCH_RADIUS)));
  const stage: Stage = { s, configuration, parameters, level, block, input };

  const keep = (point: FlowPoint, flow: Vector): void =>
    s.arrayAt(parameters.flow, 'u32', 'write').store(level.indexOf(point), s.rounding.pack(flow));
  const deliver = isFinest ? prepareOutput(stage) : keep;
  const filtered = prepareFilters(stage);
  s.barrier();
  s.cover(block, (point) => {
    s.if(isInside(point, isFinest ? configuration.output : level.extent), () => deliver(point, filtered(point)));
  });
  return s.finish();
}
