/** Shapes that differ by whole steps, as a text's lengths do, and for which all that a padded graph is told changes evenly. */
import type { Shape } from '../../base/shape.js';
import type { CheckedModel } from '../../formats/convert/convert.js';
import type { ExtraInput } from './padded-builder.js';

/** How one set of shapes runs on a padded graph. */
export interface PaddedFit {
  /** The exact inputs and outputs and their checks, with no graph. */
  readonly exact: CheckedModel;
  readonly extras: readonly ExtraInput[];
}

export interface Stride {
  readonly shapes: readonly Shape[];
  readonly step: readonly Shape[];
  /** The most steps that it covers. */
  readonly count: number;
  /** The fits after no step and after one. */
  readonly first: PaddedFit;
  readonly second: PaddedFit;
}

export function shapesAt(shapes: readonly Shape[], step: readonly Shape[], steps: number): Shape[] {
  return shapes.map((shape, input) => shape.map((extent, axis) => extent + steps * step[input][axis]));
}

/** The step from one run's shapes to the next's, if none of them shrinks. */
export function stepBetween(before: readonly Shape[], after: readonly Shape[]): Shape[] | undefined {
  if (before.some((shape, input) => shape.length !== after[input].length)) return undefined;
  const step = after.map((shape, input) => shape.map((extent, axis) => extent - before[input][axis]));
  return step.flat().every((growth) => growth >= 0) ? step : undefined;
}

/** The number of steps after which a stride has these shapes, if it ever does. */
export function stepsTo({ shapes: first, step, count }: Stride, shapes: readonly Shape[]): number | undefined {
  const input = step.findIndex((shape) => shape.some((growth) => growth > 0));
  const axis = step[input].findIndex((growth) => growth > 0);
  const steps = (shapes[input][axis] - first[input][axis]) / step[input][axis];
  const isOn = Number.isInteger(steps) && steps >= 0 && steps <= count;
  return isOn && JSON.stringify(shapesAt(first, step, steps)) === JSON.stringify(shapes) ? steps : undefined;
}

/** Extents and integers are carried on along their line. Anything else is taken to stay as it is. */
export function fitAt({ first, second }: Stride, steps: number): PaddedFit {
  const made = new Map<object, unknown>();
  const along = (from: unknown, to: unknown): unknown => {
    if (typeof from === 'number') return from === to ? from : from + steps * ((to as number) - from);
    if (typeof from !== 'object' || from === null || ArrayBuffer.isView(from)) return from;
    if (!made.has(from)) {
      const next = (key: string | number): unknown => (to as Record<string, unknown> | undefined)?.[key];
      const members = (): unknown[][] => Object.entries(from).map(([key, each]) => [key, along(each, next(key))]);
      made.set(
        from,
        Array.isArray(from) ? from.map((each, at) => along(each, next(at))) : Object.fromEntries(members()),
      );
    }
    return made.get(from);
  };
  const extras = first.extras.map(({ element, bytes }, at) => {
    if (element !== 'i32') return { element, bytes };
    const [from, to] = [bytes, second.extras[at].bytes].map((each) => new Int32Array(each.slice().buffer));
    return { element, bytes: new Uint8Array(from.map((value, i) => value + steps * (to[i] - value)).buffer) };
  });
  return { exact: along(first.exact, second.exact) as CheckedModel, extras };
}
