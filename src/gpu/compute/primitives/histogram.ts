/** Counts elements into bins. A workgroup counts in shared memory first, where the bins fit there. */
import { ceilDiv, range } from '../../../base/math.js';
import { expectInteger, UsageError } from '../../vulkan/errors.js';
import type { Owned } from '../../vulkan/owned.js';
import type { DeviceArray } from '../array.js';
import type { Command } from '../batch.js';
import type { Expr } from '../builder/expr.js';
import { expectOptions, isSigned, rangeOf } from '../builder/types.js';
import {
  elementType,
  expectApart,
  Library,
  type TileKernel,
  WORD_TYPES,
  type WordArray,
  type WordType,
} from './tiles.js';

export interface HistogramOptions {
  /** The range that the bins divide equally; the last bin includes its end. Without it, integer `n` counts in bin `n`. */
  readonly range?: readonly [number, number];
}

const TYPES = {
  ...WORD_TYPES,
  Uint8Array: 'u8',
  Uint8ClampedArray: 'u8',
  Int8Array: 'i8',
  Uint16Array: 'u16',
} as const;
const WORD_ARRAYS = { f32: Float32Array, i32: Int32Array, u32: Uint32Array };

type Element = (typeof TYPES)[keyof typeof TYPES];

/** Up to here, an estimate in f32 misses the right bin by at most one. */
export const MOST_BINS = 2 ** 20;
/** The sizes of the shared array. The larger fills the least shared memory that Vulkan allows. */
const SHARED_BINS = [256, 4096];
/** Enough to fill a device. Each further one would only add its own bins to the counts once more. */
const MOST_WORKGROUPS = 2048;
const LEAST_NORMAL_FLOAT = 2 ** -126;

function wordTypeOf(element: Element): WordType {
  return element === 'f32' ? 'f32' : isSigned(element) ? 'i32' : 'u32';
}

/** Estimates the bin, and corrects it by the edges. A value outside the range gets the bin -1. */
function rangeBinner(k: TileKernel, type: WordType): (value: Expr<WordType>) => Expr<'i32'> {
  const { s } = k;
  const edges = k.buffer(type, 'read');
  const [low, high] = [s.parameter(type, 'low'), s.parameter(type, 'high')];
  const [scale, start, last] = [s.parameter('f32', 'scale'), s.parameter('f32', 'start'), s.parameter('i32', 'last')];
  return (value) => {
    const inside = value.ge(low).and(value.le(high));
    const distance = inside.select(value, low).sub(low);
    const estimate = (type === 'f32' ? distance : distance.as('u32'))
      .to('f32')
      .mulAdd(scale, start)
      .to('i32')
      .clamp(0, last);
    const [below, above] = [value.lt(edges.load(estimate)), value.ge(edges.load(estimate.add(1)))];
    return inside.select(estimate.sub(below.to('i32')).add(above.to('i32')).min(last), -1);
  };
}

function writeHistogram(k: TileKernel, element: Element, hasRange: boolean, sharedBins: number | undefined): void {
  const { s } = k;
  const [input, counts] = [k.buffer(element, 'read'), k.buffer('u32', 'readWrite')];
  const type = wordTypeOf(element);
  const binOf = hasRange ? rangeBinner(k, type) : (value: Expr<WordType>): Expr<'i32'> => value.as('i32');
  const bins = sharedBins ? s.shared('u32', sharedBins) : counts;
  if (sharedBins) {
    k.forEach(sharedBins, (bin) => bins.store(bin, 0));
    s.barrier();
  }
  const rounds = s.parameter('i32', 'rounds');
  s.loop(rounds, (round) => {
    const positions = k.positions(k.tile.mulAdd(rounds, round));
    const found = positions.map((at) => binOf(k.load(input, at).to(type)).as('u32'));
    found.forEach((bin, row) =>
      s.if(positions[row].lt(k.length).and(bin.lt(counts.length().as('u32'))), () => bins.atomic('add', bin, 1)),
    );
  });
  if (!sharedBins) return;
  s.barrier();
  k.forEach(sharedBins, (bin) => s.if(bins.load(bin).ne(0), () => counts.atomic('add', bin, bins.load(bin))));
}

/** The first value of each bin, as the device compares it, and the parameters of `rangeBinner`. */
function divide(
  bounds: readonly number[],
  bins: number,
  type: WordType,
): { edges: number[]; params: Record<string, number> } {
  if (!Array.isArray(bounds) || bounds.length !== 2 || !bounds.every(Number.isFinite) || bounds[0] >= bounds[1]) {
    throw new UsageError("a histogram's range must be two finite numbers, the lower one first");
  }
  const [from, to] = bounds;
  const exact = range(bins + 1).map((bin) => (bin === bins ? to : from + bin * ((to - from) / bins)));
  const scale = bins / (to - from);
  const isUsable = [scale, to - from].every((each) => each >= LEAST_NORMAL_FLOAT && Number.isFinite(Math.fround(each)));
  const [least, most] = type === 'f32' ? [-Infinity, Infinity] : rangeOf(type);
  const firsts = exact.map(type === 'f32' ? Math.fround : Math.ceil);
  if (
    !isUsable ||
    (type === 'f32' && !firsts.every((edge, bin) => Number.isFinite(edge) && !(edge <= firsts[bin - 1])))
  ) {
    throw new UsageError(`32-bit floats cannot divide the range from ${from} to ${to} into ${bins} bins`);
  }
  const [low, high] = [Math.max(firsts[0], least), type === 'f32' ? firsts[bins] : Math.min(Math.floor(to), most)];
  const last = Math.min(
    firsts.findLastIndex((edge) => edge <= high),
    bins - 1,
  );
  const edges = firsts.map((edge) => Math.min(Math.max(edge, least), most));
  const isEmpty = low > high;
  const params = isEmpty ? { low: 1, high: 0, start: 0, last: 0 } : { low, high, start: (low - from) * scale, last };
  return { edges, params: { ...params, scale } };
}

export function histogramCommands(
  input: DeviceArray,
  counts: DeviceArray<Uint32Array>,
  options: HistogramOptions,
  owner: Owned,
): Command[] {
  expectOptions(options, ['range'], 'histogram');
  const element = elementType(input, TYPES, 'the input of a histogram');
  elementType(counts, { Uint32Array: 'u32' }, 'the counts of a histogram');
  expectInteger(counts.length, 'the number of bins', 1, MOST_BINS);
  expectApart(input, counts, 'the input and the counts of a histogram');
  if (element === 'f32' && options.range === undefined) throw new UsageError('a histogram of floats needs a range');

  const library = Library.of(input.device);
  const type = wordTypeOf(element);
  const divided = options.range === undefined ? undefined : divide(options.range, counts.length, type);
  const edges = divided ? [owner.own(input.device.array<WordArray>(WORD_ARRAYS[type], divided.edges))] : [];
  const sharedBins = SHARED_BINS.find((size) => counts.length <= size);
  const name = `histogram ${element} ${divided ? 'in a range' : 'by value'} ${sharedBins ?? 'unshared'}`;
  const program = library.kernel(name, (k) => writeHistogram(k, element, divided !== undefined, sharedBins));
  const tiles = library.tilesOf(input.length);
  const rounds = ceilDiv(tiles, MOST_WORKGROUPS);
  const params = { ...divided?.params, rounds };
  return [
    counts.fillCommand(0),
    ...library.dispatch(program, [input, counts, ...edges], owner, params, ceilDiv(tiles, rounds)),
  ];
}
