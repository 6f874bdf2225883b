/** Shapes that grow by a fixed step, as a decoder's do, and for which all that a padded graph is told grows evenly too. */
import type { Shape } from '../../base/shape.js';
import type { CheckedModel } from '../../formats/convert/convert.js';
import type { Extra } from './padded-builder.js';

/** How one set of shapes runs on a padded graph. */
export interface Fit {
  /** The exact inputs and outputs and their checks, with no graph. */
  readonly exact: CheckedModel;
  readonly extras: readonly Extra[];
}

export interface Stride {
  readonly shapes: readonly Shape[];
  readonly step: readonly Shape[];
  /** The most steps that it covers. */
  readonly count: number;
  /** The fits after no step and after one. */
  readonly first: Fit;
  readonly second: Fit;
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

/** After how many steps a stride has these shapes, if ever. */
export function stepsTo({ shapes: first, step, count }: Stride, shapes: readonly Shape[]): number | undefined {
  const input = step.findIndex((shape) => shape.some((growth) => growth > 0));
  const axis = step[input].findIndex((growth) => growth > 0);
  const steps = (shapes[input][axis] - first[input][axis]) / step[input][axis];
  const isOn = Number.isInteger(steps) && steps >= 0 && steps <= count;
  return isOn && JSON.stringify(shapesAt(first, step, steps)) === JSON.stringify(shapes) ? steps : undefined;
}

/** Extents and integers are carried on along their line. Anything else is taken to stay as it is. */
export function fitAt({ first, second }: Stride, steps: number): Fit {
  const along = (from: number, to: number): number => from + steps * (to - from);
  const resources = first.exact.resources.map((resource, at) => {
    const next = second.exact.resources[at].shape;
    return { ...resource, shape: resource.shape.map((extent, axis) => along(extent, next[axis])) };
  });
  const extras = first.extras.map(({ element, bytes }, at) => {
    if (element !== 'i32') return { element, bytes };
    const [from, to] = [bytes, second.extras[at].bytes].map((each) => new Int32Array(each.slice().buffer));
    return { element, bytes: new Uint8Array(from.map((value, i) => along(value, to[i])).buffer) };
  });
  return { exact: { ...first.exact, resources }, extras };
}
