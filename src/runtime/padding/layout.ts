/**
 * Where the elements of an exact tensor lie in its padded form. Along an axis they usually come first, and the padding
 * last. An axis that a reshape made of several has padding within it, so an axis is a number of several digits:
 *
 *     [2 of 2, 3 of 4]      x x x . x x x .      6 of 8
 */
import { elementCount, type Shape } from '../../base/shape.js';

/** One digit of an axis. Its values below `extent` are real, and the rest are padding. */
export interface Factor {
  readonly extent: number;
  readonly capacity: number;
  /** What the padding is known to hold wherever all other digits of the tensor are real. */
  readonly fill?: number;
}

/** Outermost first. It is empty for an extent of 1. */
export type AxisLayout = readonly Factor[];
export type PaddedLayout = readonly AxisLayout[];

/** The two graphs differ in a way that padding cannot be shown to hide. */
export class Unpaddable extends Error {}

export function need(condition: unknown, why: string): asserts condition {
  if (!condition) throw new Unpaddable(why);
}

export function isPadded({ extent, capacity }: Factor): boolean {
  return extent !== capacity;
}

export function extentOf(axis: AxisLayout): number {
  return elementCount(axis.map(({ extent }) => extent));
}

export function capacityOf(axis: AxisLayout): number {
  return elementCount(axis.map(({ capacity }) => capacity));
}

/** The one form of these digits: a digit with no padding is part of the one before it. */
export function merged(factors: readonly Factor[]): Factor[] {
  const result: Factor[] = [];
  for (const factor of factors.filter(({ capacity }) => capacity > 1)) {
    const outer = isPadded(factor) ? undefined : result.pop();
    const { extent, capacity } = factor;
    result.push(outer ? { ...outer, extent: outer.extent * extent, capacity: outer.capacity * capacity } : factor);
  }
  return result;
}

/** The axis whose real elements come first. */
export function leading(extent: number, capacity: number): AxisLayout {
  need(extent >= 1 && extent <= capacity, 'an extent shrinks as the inputs grow');
  return merged([{ extent, capacity }]);
}

export function leadingLayout(shape: Shape, capacity: Shape): PaddedLayout {
  need(shape.length === capacity.length, 'a rank changes');
  return shape.map((extent, axis) => leading(extent, capacity[axis]));
}

export function sameAxis(a: AxisLayout, b: AxisLayout): boolean {
  return a.length === b.length && a.every((f, at) => f.extent === b[at].extent && f.capacity === b[at].capacity);
}

export function withoutFills(layout: PaddedLayout): PaddedLayout {
  return layout.map((axis) => axis.map(({ extent, capacity }) => ({ extent, capacity })));
}

/** The layout after a reshape, or undefined if a new axis would cut through a padded digit. */
export function reshapedLayout(layout: PaddedLayout, shape: Shape, capacity: Shape): PaddedLayout | undefined {
  const digits = merged(layout.flat());
  const axes: Factor[][] = shape.map(() => []);
  for (let axis = shape.length - 1; axis >= 0; axis--) {
    let wanted: Factor = { extent: shape[axis], capacity: capacity[axis] };
    while (wanted.capacity > 1) {
      const digit = digits.pop();
      if (!digit) return undefined;
      const isSplit = !isPadded(wanted) && (isPadded(digit) || digit.capacity > wanted.capacity);
      const [whole, part] = isSplit ? [digit, wanted] : [wanted, digit];
      const rest = { ...whole, extent: whole.extent / part.extent, capacity: whole.capacity / part.capacity };
      if (!Number.isInteger(rest.extent) || !Number.isInteger(rest.capacity) || rest.extent > rest.capacity) {
        return undefined;
      }
      axes[axis].unshift(part);
      if (isSplit) digits.push(rest);
      wanted = isSplit ? { extent: 1, capacity: 1 } : rest;
    }
  }
  return merged(digits).length === 0 ? axes.map(merged) : undefined;
}
