/**
 * Builds the luma pyramids of both frames, several levels in one dispatch. Level 1 averages 2×2 pixels of the frame;
 * each later level filters the one below with (1, 3, 3, 1) along both axes.
 */
import { range } from '../../../base/math.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { SpirvImage } from '../../../spirv/shader/image.js';
import { Cache, type CacheLayout, FRAME, type LumaPlane, PIXELS_PER_WORD } from './cache.js';
import type { FlowConfiguration, FrameSize } from './configuration.js';
import { declareParameters } from './parameters.js';
import { sumInOrder } from './rounding.js';
import { type FlowBlock, clamped, FlowShader, isInside, moved, type FlowPoint, type FlowTile } from './tile.js';

type Grey = SpirvExpr<'f32'>;
type GreyImage = (point: FlowPoint) => Grey;

export const PYRAMID_SIGNATURE = { cache: 'address', flags: 'word', session: 'word' } as const;

/** The levels that one dispatch computes, and the block of the last that a workgroup owns. */
export interface PyramidPass {
  readonly first: number;
  readonly last: number;
  readonly block: FrameSize;
}

export const PYRAMID_PASSES: readonly PyramidPass[] = [
  { first: 0, last: 0, block: { width: 32, height: 16 } },
  { first: 1, last: 3, block: { width: 8, height: 4 } },
  { first: 4, last: 5, block: { width: 4, height: 4 } },
];

const QUAD = [
  [0, 0],
  [1, 0],
  [0, 1],
  [1, 1],
];

/** Level 0 or 1 of the frame that this workgroup works on. */
function frameLuma(s: FlowShader, { levels, finest, format, images }: FlowConfiguration, level: number): GreyImage {
  const { rounding } = s;
  const [input, reference] = [images.input, images.reference].map(
    (binding) => new SpirvImage(s.emitter, 'f32', binding),
  );
  const read = (points: readonly FlowPoint[]): SpirvExpr<'f32x4'>[] => {
    const inside = points.map((point) => clamped(point, levels[0]));
    const from = (image: SpirvImage<'f32'>) => (): SpirvExpr<'f32x4'>[] => inside.map(({ x, y }) => image.read(x, y));
    return s.choose(s.workgroupId(2).eq(FRAME.input), from(input), from(reference));
  };
  const average = (quad: readonly SpirvExpr<'f32'>[]): SpirvExpr<'f32'> => {
    if (!format.bytes) return rounding.filterFloats(quad, 0.5, 0.5);
    const greys = quad.map((brightness) => brightness.mul(255).call('roundEven'));
    return rounding.filterGreys(greys, 0.5, 0.5);
  };
  return (point) => {
    const corner = { x: point.x.shl(level), y: point.y.shl(level) };
    const texels = read(level === 0 ? [point] : QUAD.map(([dx, dy]) => moved(corner, dx, dy)));
    const colour = range(format.channels).map((channel) => {
      const values = texels.map((texel) => texel.at(channel));
      return rounding.sampled(level === 0 ? values[0] : average(values));
    });
    const luma = format.channels === 1 ? colour[0] : rounding.luma(colour);
    return finest === 0 ? rounding.scaledGrey(luma.clamp(0, 1)) : rounding.storedGrey(luma);
  };
}

/** The next level up. Where that was padded to an even size, its last row or column repeats the one before. */
function halved(s: FlowShader, source: GreyImage, below: FrameSize): GreyImage {
  const { rounding } = s;
  const unpadded = { width: below.width / 2, height: below.height / 2 };
  return (point) => {
    const { x, y } = clamped(point, unpadded);
    const corner = { x: x.shl(1).sub(1), y: y.shl(1).sub(1) };
    // Four bilinear samples make up the filter: each lies a quarter of a pixel from one of the inner four.
    const samples = QUAD.map(([right, lower]) => {
      const quad = QUAD.map(([dx, dy]) => source(moved(corner, 2 * right + dx, 2 * lower + dy)));
      return rounding.sampledLoosely(rounding.filterGreys(quad, right ? 0.25 : 0.75, lower ? 0.25 : 0.75));
    });
    return rounding.storedGrey(rounding.narrowed(sumInOrder(samples).mul(0.25)));
  };
}

function storeBlock(s: FlowShader, tile: FlowTile<'f32'>, block: FlowBlock, plane: LumaPlane): void {
  const { origin } = block;
  s.cover({ ...block, width: block.width / PIXELS_PER_WORD }, (word, owned) => {
    const point = { x: origin.x.add(word.x.sub(origin.x).mul(PIXELS_PER_WORD)), y: word.y };
    const row = tile.around(point);
    const greys = range(PIXELS_PER_WORD).map((dx) => row(dx, 0));
    s.if(owned.and(isInside(point, plane.extent)), () => plane.store(point, greys));
  });
}

/** The third axis of the dispatch chooses the frame. */
export function pyramidKernel(configuration: FlowConfiguration, layout: CacheLayout, pass: PyramidPass): Uint32Array {
  const { device, levels, finest } = configuration;
  const { first, last } = pass;
  const s = new FlowShader(device);
  const parameters = declareParameters(s, PYRAMID_SIGNATURE);
  const cache = new Cache(s, parameters.cache, layout.slotWords);
  const assignment = cache.assign(parameters.flags, parameters.session);
  const frame = s.workgroupId(2);
  const plane = (level: number, access: 'read' | 'write'): LumaPlane =>
    cache.plane(assignment.slots, frame, layout.levelOffsets[level], levels[level], access);

  if (last === levels.length - 1) s.if(s.isFirst(), () => cache.announce(assignment));
  s.if(assignment.fresh.shr(frame).and(1).ne(0), () => {
    let below: GreyImage = (point) => plane(first - 1, 'read').grey(point);
    for (let level = first; level <= last; level++) {
      const luma = level <= 1 ? frameLuma(s, configuration, level) : halved(s, below, levels[level - 1]);
      const scale = 1 << (last - level);
      const block = s.block({ width: pass.block.width * scale, height: pass.block.height * scale });
      const tile = s.tile('f32', block, scale - 1, (point) => luma(clamped(point, levels[level])));
      s.barrier();
      if (level >= finest) storeBlock(s, tile, block, plane(level, 'write'));
      below = (point) => tile.at(point);
    }
  });
  return s.finish();
}
