/** Rules of the operators that have no window: elementwise ones, reductions, products and data movement. */
import { INTEGER_BITS, isInteger, type ElementType } from '../base/element.js';
import { DYNAMIC, elementCount, type Shape } from '../base/shape.js';
import type { Attributes, Rescale } from './attributes.js';
import { common, differ, errorIf, LEVEL, levelCheck, type Use } from './rules.js';

type AlongAxis = Use<{ readonly axis: number }>;

export function unchanged({ shapes }: Use<unknown>): Shape[] {
  return [shapes[0]];
}

function broadcastPair(a: Shape, b: Shape): Shape {
  errorIf(a.length !== b.length, 'inputs must have the same rank');
  return a.map((extent, axis) => {
    if (extent === 1) return b[axis];
    return b[axis] === 1 ? extent : common(extent, b[axis], 'the extents of each axis must be equal, or 1');
  });
}

export function broadcast({ shapes }: Use<unknown>): Shape[] {
  return [shapes.reduce(broadcastPair)];
}

export function multiply(use: Use<Attributes['MUL']>): Shape[] {
  const { shift } = use.attributes;
  errorIf(shift < 0 || shift > 63, 'shift must lie in 0 to 63');
  errorIf(shift !== 0 && use.elements[0] !== 'i32', 'shift must be 0 unless the inputs are i32');
  return broadcast(use);
}

export function clamp(use: Use<Attributes['CLAMP']>): Shape[] {
  const { min, max } = use.attributes;
  errorIf(Number.isNaN(min) || Number.isNaN(max), 'the bounds must not be NaN');
  errorIf(max < min, 'max must not be less than min');
  return unchanged(use);
}

export function table({ shapes: [input, entries], elements }: Use<unknown>): Shape[] {
  errorIf(differ(entries[0], elements[0] === 'i8' ? 256 : 513), 'the table must have 256 entries for i8, 513 for i16');
  return [input];
}

function checkRescaleSide(element: ElementType, unsigned: boolean, zeroPoint: number): void {
  if (unsigned && element === 'i16') {
    errorIf(zeroPoint !== 0 && zeroPoint !== 32768, 'an unsigned 16-bit zero point must be 0 or 32768');
  } else if (element === 'i8') {
    const lowest = unsigned ? 0 : -128;
    errorIf(zeroPoint < lowest || zeroPoint > lowest + 255, 'a zero point must lie in the range of its type');
  } else {
    errorIf(zeroPoint !== 0, 'a zero point must be 0 unless its side is 8-bit, or unsigned 16-bit');
  }
}

export function rescale({ attributes, shapes: [input, multiplier, shift], elements, result }: Use<Rescale>): Shape[] {
  const { scale32, perChannel, inputUnsigned, outputUnsigned } = attributes;
  const isWide = (element: ElementType): boolean => isInteger(element) && INTEGER_BITS[element] > 16;
  errorIf(scale32 !== (elements[1] === 'i32'), 'the multiplier must be i32 with scale32, and i16 without');
  errorIf(!scale32 && attributes.rounding === 'double', 'double rounding needs scale32');
  errorIf(inputUnsigned && outputUnsigned, 'input and output must not both be unsigned');
  errorIf(
    (inputUnsigned || outputUnsigned) && (isWide(elements[0]) || isWide(result)),
    'if a side is unsigned, both must have 8 or 16 bits',
  );
  checkRescaleSide(elements[0], inputUnsigned, attributes.inputZp);
  checkRescaleSide(result, outputUnsigned, attributes.outputZp);
  errorIf(perChannel && input.length === 0, 'per_channel needs an input of rank 1 or more');
  const channels = perChannel ? input[input.length - 1] : 1;
  errorIf(
    differ(multiplier[0], channels) || differ(shift[0], channels),
    'multiplier and shift must hold one value per channel with per_channel, and one value without',
  );
  return [input];
}

function axisOf({ attributes: { axis }, shapes }: AlongAxis): number {
  errorIf(axis < 0 || axis >= shapes[0].length, 'axis must be an axis of the input');
  return axis;
}

export function argmax(use: AlongAxis): Shape[] {
  const removed = axisOf(use);
  return [use.shapes[0].filter((_, axis) => axis !== removed)];
}

export function reduce(use: AlongAxis): Shape[] {
  const reduced = axisOf(use);
  return [use.shapes[0].map((extent, axis) => (axis === reduced ? 1 : extent))];
}

export function reverse(use: AlongAxis): Shape[] {
  axisOf(use);
  return unchanged(use);
}

export function concat(use: AlongAxis): Shape[] {
  const joined = axisOf(use);
  levelCheck(use.shapes.length, LEVEL.list, 'the count of inputs');
  const join = (a: Shape, b: Shape): Shape => {
    errorIf(a.length !== b.length, 'inputs must have the same rank');
    return a.map((extent, axis) =>
      axis === joined ? extent + b[axis] : common(extent, b[axis], 'inputs must agree on every other axis'),
    );
  };
  return [use.shapes.reduce(join)];
}

export function matmul({ shapes: [a, b] }: Use<unknown>): Shape[] {
  errorIf(differ(a[2], b[1]), "A's last extent must equal B's middle one");
  return [[common(a[0], b[0], 'A and B must have the same batch extent'), a[1], b[2]]];
}

function checkFourierSides(input: Shape): void {
  for (const side of input.slice(1)) {
    errorIf((side & (side - 1)) !== 0, 'height and width must be powers of two');
    levelCheck(side, LEVEL.kernel, 'a side');
  }
}

export function fft({ shapes: [real, imaginary] }: Use<unknown>): Shape[] {
  const shape = real.map((extent, axis) => common(extent, imaginary[axis], 'both inputs must have the same shape'));
  checkFourierSides(shape);
  return [shape, shape];
}

export function realFft({ shapes: [input] }: Use<unknown>): Shape[] {
  checkFourierSides(input);
  const shape = [input[0], input[1], Math.floor(input[2] / 2) + 1];
  return [shape, shape];
}

export function pad({ attributes: { padding }, shapes: [input] }: Use<Attributes['PAD']>): Shape[] {
  errorIf(padding.length !== 2 * input.length, 'padding must hold two values for each axis');
  errorIf(Math.min(...padding) < 0, 'padding must not be negative');
  return [input.map((extent, axis) => padding[2 * axis] + extent + padding[2 * axis + 1])];
}

/** As in unshaped models, one extent may be `DYNAMIC`: it takes what the others leave. */
export function reshape({ attributes: { shape }, shapes: [input] }: Use<Attributes['RESHAPE']>): Shape[] {
  const given = shape.filter((extent) => extent !== DYNAMIC);
  errorIf(Math.min(...given) < 1 || given.length < shape.length - 1, 'extents must be positive, but for a single -1');
  const rest = elementCount(input) / elementCount(given);
  errorIf(given.length < shape.length ? rest % 1 > 0 : differ(rest, 1), 'the count of elements must not change');
  return [shape.map((extent) => (extent === DYNAMIC ? rest : extent))];
}

/** As in unshaped models, a size may be `DYNAMIC`: the slice then runs to the end of that axis. */
export function slice({ attributes: { start, size }, shapes: [input] }: Use<Attributes['SLICE']>): Shape[] {
  errorIf(start.length !== input.length || size.length !== input.length, 'start and size need one value per axis');
  return [
    input.map((extent, axis) => {
      const length = size[axis] === DYNAMIC ? extent - start[axis] : size[axis];
      errorIf(start[axis] < 0, 'start must not be negative');
      errorIf(length <= 0, 'size must be positive');
      errorIf(start[axis] + length > extent, 'the slice must lie inside the input');
      return length;
    }),
  ];
}

export function tile({ attributes: { multiples }, shapes: [input] }: Use<Attributes['TILE']>): Shape[] {
  errorIf(multiples.length !== input.length, 'multiples needs one value per axis');
  errorIf(Math.min(...multiples) < 1, 'multiples must be positive');
  return [input.map((extent, axis) => extent * multiples[axis])];
}

export function transpose({ attributes: { perms }, shapes: [input] }: Use<Attributes['TRANSPOSE']>): Shape[] {
  errorIf(
    perms.length !== input.length || input.some((_, axis) => !perms.includes(axis)),
    'perms must name each axis once',
  );
  return [perms.map((axis) => input[axis])];
}

export function gather({ shapes: [values, indices] }: Use<unknown>): Shape[] {
  return [[common(values[0], indices[0], 'values and indices must have the same batch extent'), indices[1], values[2]]];
}

export function scatter(use: Use<unknown>): Shape[] {
  const [values, , updates] = use.shapes;
  errorIf(
    gather(use)[0].some((extent, axis) => differ(extent, updates[axis])),
    'with values [N,K,C] and indices [N,W], the updates must be [N,W,C]',
  );
  return [values];
}
