/** Shapes that differ by whole steps, as a text's lengths do, and for which all that a padded graph is told changes evenly. */
import { sameShape, type Shape } from '../../base/shape.js';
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
  return isOn && shapesAt(first, step, steps).every((shape, at) => sameShape(shape, shapes[at])) ? steps : undefined;
}

type Members = Record<string | number, unknown>;

/** Gives a value after some steps. `made` has the objects so far, since a graph's values are known by their identity. */
type Course = (steps: number, made: Map<object, unknown>) => unknown;

const courses = new WeakMap<Stride, Course | undefined>();

/** Undefined for what stays as it is, which all fits then share. */
function courseOf(from: unknown, to: unknown, known: Map<object, Course | undefined>): Course | undefined {
  if (typeof from === 'number')
    return Object.is(from, to) ? undefined : (steps) => from + steps * ((to as number) - from);
  if (typeof from !== 'object' || from === null || ArrayBuffer.isView(from)) return undefined;
  if (known.has(from)) return known.get(from);
  const changes = Object.entries(from).flatMap(([name, each]) => {
    const key = Array.isArray(from) ? Number(name) : name;
    const course = courseOf(each, (to as Members | undefined)?.[key], known);
    return course ? { key, course } : [];
  });
  const course: Course = (steps, made) => {
    if (!made.has(from)) {
      const copy = (Array.isArray(from) ? from.slice() : { ...from }) as Members;
      for (const change of changes) copy[change.key] = change.course(steps, made);
      made.set(from, copy);
    }
    return made.get(from);
  };
  known.set(from, changes.length > 0 ? course : undefined);
  return known.get(from);
}

/** Extents and integers are carried on along their line. Anything else is taken to stay as it is. */
export function fitAt(stride: Stride, steps: number): PaddedFit {
  const { first, second } = stride;
  if (!courses.has(stride)) courses.set(stride, courseOf(first.exact, second.exact, new Map()));
  const extras = first.extras.map(({ element, bytes }, at) => {
    if (element !== 'i32') return { element, bytes };
    const [from, to] = [bytes, second.extras[at].bytes].map((each) => new Int32Array(each.slice().buffer));
    return { element, bytes: new Uint8Array(from.map((value, i) => value + steps * (to[i] - value)).buffer) };
  });
  return { exact: (courses.get(stride)?.(steps, new Map()) ?? first.exact) as CheckedModel, extras };
}
