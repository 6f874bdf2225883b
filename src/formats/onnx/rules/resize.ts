/**
 * Resize is worked out one axis at a time, as the taps of each output position. Where TOSA's RESIZE would read the
 * same taps it is used; anything else (cubic, antialiased, cropped, other axes) is a gather and a weighted sum.
 */
import { gcd, range, sum } from '../../../base/math.js';
import { LEVEL } from '../../../graph/rules.js';
import * as m from '../arithmetic.js';
import { type Call, check, resolveAxes, type OnnxRules } from '../call.js';
import { resample, constantVector, type AxisTap } from '../movement.js';
import { channelsLast, type ImportedTensor } from '../tensor.js';
import { BOOL, FLOAT, isFloatType } from '../types.js';
import { roundToEven } from '../functions.js';

interface AxisPlan {
  readonly input: number;
  readonly output: number;
  readonly scale: number;
  /** The region of interest, as fractions of the axis. */
  readonly crop: readonly [number, number];
}

type Mode = 'nearest' | 'linear' | 'cubic';

const f32 = Math.fround;

function centreOf(at: number, scale: number): number {
  return f32(f32((at + 0.5) / scale) - 0.5);
}

/**
 * Where in the input each output position lies. Each step rounds to f32 as ONNX Runtime's does, since that decides which
 * pixel is the nearest: 1 over the f32 that is nearest to 1/3 is exactly 3 only then.
 */
const COORDINATES = {
  half_pixel: (at, { scale }) => centreOf(at, scale),
  half_pixel_symmetric: (at, { input, output, scale }) =>
    f32(f32((input / 2) * f32(1 - f32(output / f32(scale * input)))) + (at + 0.5) / scale - 0.5),
  pytorch_half_pixel: (at, { output, scale }) => (output > 1 ? centreOf(at, scale) : 0),
  align_corners: (at, { input, output }) => (output > 1 ? f32(f32(at * (input - 1)) / (output - 1)) : 0),
  asymmetric: (at, { scale }) => f32(at / scale),
  tf_half_pixel_for_nn: (at, { scale }) => f32((at + 0.5) / scale),
  tf_crop_and_resize(at, { input, output, crop: [start, end] }) {
    if (output === 1) return f32(0.5 * f32(start + end) * (input - 1));
    return f32(f32(start * (input - 1)) + f32(f32(f32(at * f32(end - start)) * (input - 1)) / (output - 1)));
  },
} satisfies Record<string, (at: number, plan: AxisPlan) => number>;

/** ONNX Runtime takes a coordinate this near to halfway for a tie. */
const TIE_WIDTH = 1e-6;

const ROUNDINGS = {
  round_prefer_floor: (at: number): number => Math.ceil(at - 0.5 - TIE_WIDTH),
  round_prefer_ceil: (at: number): number => Math.round(at + TIE_WIDTH),
  floor: Math.floor,
  ceil: Math.ceil,
};

function keysOf<Table extends object>(table: Table): (keyof Table & string)[] {
  return Object.keys(table) as (keyof Table & string)[];
}

/** Upsample, and Resize before operator set 11, take only scales, and have one way to place samples. */
function isEarly(call: Call): boolean {
  return call.op === 'Upsample' || call.context.opset < 11;
}

export function resizeMode(call: Call): Mode {
  const mode = call.choice('mode', ['nearest', 'linear', 'bilinear', 'cubic']);
  return mode === 'bilinear' ? 'linear' : mode;
}

export function coordinateMode(call: Call): keyof typeof COORDINATES {
  return isEarly(call) ? 'asymmetric' : call.choice('coordinate_transformation_mode', keysOf(COORDINATES));
}

function planAxes(call: Call, x: ImportedTensor): AxisPlan[] {
  const axes = resolveAxes(call.numbers('axes') ?? range(x.rank), x.rank);
  const sizes = call.inputs[3]?.size ? call.constant(3) : undefined;
  let scales =
    sizes?.map((size, i) => f32(size / x.shape[axes[i]])) ?? call.requiredList('scales', isEarly(call) ? 1 : 2);
  check(
    scales.length === axes.length && scales.every((scale) => scale > 0),
    'each axis needs a positive scale or size',
  );
  const policy = call.choice('keep_aspect_ratio_policy', ['stretch', 'not_larger', 'not_smaller']);
  if (sizes && policy !== 'stretch')
    scales = axes.map(() => (policy === 'not_larger' ? Math.min : Math.max)(...scales));
  const region = coordinateMode(call) === 'tf_crop_and_resize' ? call.constant(1) : [];

  return x.shape.map((input, axis) => {
    const i = axes.indexOf(axis);
    if (i < 0) return { input, output: input, scale: 1, crop: [0, 1] };
    const output = (sizes ? Math.round : Math.floor)(f32(scales[i] * input));
    check(output >= 1, `axis ${axis} would be empty`);
    x.emitter.reserve(32 * (output + input));
    return { input, output, scale: scales[i], crop: [region[i] ?? 0, region[i + axes.length] ?? 1] };
  });
}

function cubic(distance: number, a: number): number {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance ** 2 + 1;
  return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

function coordinates(call: Call, plan: AxisPlan): number[] {
  const place = COORDINATES[coordinateMode(call)];
  const all = range(plan.output).map((at) =>
    plan.scale === 1 && coordinateMode(call) !== 'tf_crop_and_resize' ? at : place(at, plan),
  );
  check(all.every(Number.isFinite), 'the region of interest is not finite');
  return all;
}

function tapsOf(call: Call, plan: AxisPlan): AxisTap[][] {
  const inside = (index: number): number => Math.min(Math.max(index, 0), plan.input - 1);
  const mode = resizeMode(call);
  if (mode === 'nearest') {
    const round =
      ROUNDINGS[isEarly(call) ? (plan.scale < 1 ? 'ceil' : 'floor') : call.choice('nearest_mode', keysOf(ROUNDINGS))];
    return coordinates(call, plan).map((at) => [{ index: inside(round(at)), weight: 1 }]);
  }
  const stretch = call.flag('antialias') ? Math.max(1 / plan.scale, 1) : 1;
  const reach = Math.ceil((mode === 'cubic' ? 2 : 1) * stretch);
  const [a, excludesOutside] = [call.number('cubic_coeff_a', -0.75), call.flag('exclude_outside')];
  return coordinates(call, plan).map((at) => {
    const taps = range(2 * reach).flatMap((i) => {
      const index = Math.floor(at) - reach + 1 + i;
      const distance = Math.abs(index - at) / stretch;
      const weight = mode === 'cubic' ? cubic(distance, a) : Math.max(1 - distance, 0);
      return weight === 0 || (excludesOutside && index !== inside(index)) ? [] : [{ index: inside(index), weight }];
    });
    const total = sum(taps.map(({ weight }) => weight));
    return taps.map(({ index, weight }) => ({ index, weight: weight / total }));
  });
}

/** RESIZE reads output position `i` at `(i · denominator + offset) / numerator`. */
interface NativeAxis {
  readonly numerator: number;
  readonly denominator: number;
  readonly offset: number;
  readonly border: number;
}

function findNativeAxis({ input, output }: AxisPlan, taps: readonly AxisTap[][], mode: Mode): NativeAxis | undefined {
  const centres = taps.map((own) => sum(own.map(({ index, weight }) => index * weight)));
  const agrees = ({ numerator, denominator, offset }: NativeAxis): boolean =>
    centres.every((centre, i) => {
      const at = Math.min(Math.max((i * denominator + offset) / numerator, 0), input - 1);
      return Math.abs((mode === 'nearest' ? Math.round(at) : at) - centre) < 1e-5 + at * 2 ** -22;
    });
  const isLegal = ({ numerator: n, denominator: d, offset, border }: NativeAxis): boolean =>
    d > 0 && n <= 2048 && d < 16 * n && n <= LEVEL.scale * d && offset >= -n && border >= -16 * n && border < n;

  const candidates = [0, 1].flatMap((corners) => {
    const common = gcd(output - corners, input - corners) || 1;
    const [numerator, denominator] = [output, input].map((extent) => (2 * (extent - corners)) / common);
    // Pixel centres first, then corners, with each of the biases that turn RESIZE's rounding into another.
    const starts = [(denominator - numerator) / 2, 0];
    const offsets = starts.flatMap((start) => [0, -1, -numerator / 2, numerator / 2 - 1].map((bias) => start + bias));
    return offsets.map((offset) => {
      const border = (output - 1) * denominator - (input - 1) * numerator + offset;
      return { numerator, denominator, offset, border };
    });
  });
  return Math.max(input, output) < 16384 ? candidates.find((axis) => isLegal(axis) && agrees(axis)) : undefined;
}

function nativeResize(
  call: Call,
  x: ImportedTensor,
  plans: readonly AxisPlan[],
  taps: readonly AxisTap[][][],
): ImportedTensor | undefined {
  const mode = resizeMode(call);
  const suitsType = x.type !== BOOL && x.type.element !== 'i32';
  if (x.rank !== 4 || !suitsType || mode === 'cubic' || call.flag('antialias')) return undefined;
  // Models converted from TensorFlow resize axes 1 and 2.
  const changes = (axis: number): boolean => plans[axis].output !== plans[axis].input || plans[axis].scale !== 1;
  const order = changes(1) ? range(4) : channelsLast(4);
  if (changes(order[0]) || changes(order[3])) return undefined;
  const [rows, columns] = [order[1], order[2]].map((axis) => findNativeAxis(plans[axis], taps[axis], mode));
  if (!rows || !columns) return undefined;
  const attributes = {
    mode: mode === 'linear' ? 'bilinear' : mode,
    scale: [rows.numerator, rows.denominator, columns.numerator, columns.denominator],
    offset: [rows.offset, columns.offset],
    border: [rows.border, columns.border],
  } as const;
  return x.with(x.emitter.emit('RESIZE', attributes, [x.arranged(order)]), x.type, order);
}

function resize(call: Call): ImportedTensor {
  const original = call.input(0);
  const rounds = !isFloatType(original.type) && resizeMode(call) !== 'nearest';
  const x = rounds ? m.cast(original, FLOAT) : original;
  const plans = planAxes(call, x);
  const isCropped = coordinateMode(call) === 'tf_crop_and_resize';
  // ONNX Runtime copies a tensor whose shape stays, whatever the scales are.
  if (!isCropped && plans.every(({ input, output }) => input === output)) return original;
  const taps = plans.map((plan) => tapsOf(call, plan));
  let y =
    (isCropped ? undefined : nativeResize(call, x, plans, taps)) ??
    taps.reduce((z, own, axis) => resample(z, axis, own), x);
  for (const [axis, plan] of isCropped ? plans.entries() : []) {
    const places = coordinates(call, plan);
    const isInside = constantVector(x, BOOL, plan.output, (at) =>
      Number(places[at] >= 0 && places[at] <= plan.input - 1),
    );
    y = m.select(isInside.along(axis, x.rank), y, call.number('extrapolation_value', 0));
  }
  return rounds ? m.cast(roundToEven(y), original.type) : y;
}

export const RESIZE_RULES: OnnxRules = { Resize: resize, Upsample: resize };
