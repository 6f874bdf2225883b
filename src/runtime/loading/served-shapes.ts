/** Remembers how each set of input shapes runs on the graphs that are compiled. */
import { sum } from '../../base/math.js';
import type { Shape } from '../../base/shape.js';
import { fitAt, shapesAt, stepsTo, type PaddedFit, type Stride } from '../padding/stride.js';
import type { Conversion } from './converter.js';
import type { ShapedRunner, ShapeRequest } from './specializer.js';

/** `key` names the graph beneath the runner. */
type Served = ShapedRunner & { readonly key: string };
type Specialize = (shapes: readonly Shape[], fit?: PaddedFit) => ShapedRunner;

/** The shapes along a stride. Their runners are soon made, so only the latest are kept, and a long text takes no memory. */
interface Line {
  readonly key: string;
  readonly stride: Stride;
  readonly carried: string;
  readonly specialize: Specialize;
  /** By the number of steps. */
  readonly recent: Map<number, Served>;
}

/** The records of converted shapes may take this much together, and about this much for a port. */
const MOST_BYTES = 64 << 20;
const PORT_BYTES = 1024;
/** A line keeps the runners of this many ports. */
const MOST_RECENT_PORTS = 1024;

const carriedNames = new WeakMap<object, string>();

/** Moves an entry to the end, where the most recently used are. */
export function touch<Key, T>(map: Map<Key, T>, key: Key): T | undefined {
  const value = map.get(key);
  if (value !== undefined && map.delete(key)) map.set(key, value);
  return value;
}

function nameOfCarried({ carried }: ShapeRequest): string {
  if (!carried) return '';
  if (!carriedNames.has(carried)) carriedNames.set(carried, carried.join());
  return carriedNames.get(carried) as string;
}

export class ServedShapes {
  /** An exact graph's shapes are named by its key, and those of a padded one also by what their state carries. */
  private readonly converted = new Map<string, { readonly served: Served; readonly bytes: number }>();
  private bytes = 0;
  private lines: Line[] = [];

  find(request: ShapeRequest): Served | undefined {
    const { shapes, isExact } = request;
    const [name, carried] = [JSON.stringify(shapes), nameOfCarried(request)];
    const exact = touch(this.converted, name)?.served;
    if (exact || isExact) return exact;
    for (const line of this.lines) {
      const steps = line.carried === carried ? stepsTo(line.stride, shapes) : undefined;
      if (steps !== undefined) return along(line, steps);
    }
    return touch(this.converted, `${name} ${carried}`)?.served;
  }

  add(request: ShapeRequest, { key, fit, stride }: Conversion, specialize: Specialize): Served {
    const carried = nameOfCarried(request);
    if (stride) this.lines.push({ key, stride, carried, specialize, recent: new Map() });
    const served = { ...specialize(request.shapes, fit), key };
    const name = fit ? `${JSON.stringify(request.shapes)} ${carried}` : key;
    const bytes = PORT_BYTES * portCount(served) + sum(fit?.extras.map((extra) => extra.bytes.length) ?? []);
    this.forget(name);
    this.converted.set(name, { served, bytes });
    this.bytes += bytes;
    for (const old of this.converted.keys()) {
      if (old === name || this.bytes <= MOST_BYTES) break;
      this.forget(old);
    }
    return served;
  }

  /** Forgets the shapes of all other graphs. */
  keepOnly(keys: { has(key: string): boolean }): void {
    this.lines = this.lines.filter(({ key }) => keys.has(key));
    for (const [name, { served }] of this.converted) if (!keys.has(served.key)) this.forget(name);
  }

  private forget(name: string): void {
    this.bytes -= this.converted.get(name)?.bytes ?? 0;
    this.converted.delete(name);
  }
}

function portCount({ runner }: ShapedRunner): number {
  return runner.workload.resources.length;
}

function along(line: Line, steps: number): Served {
  const { key, stride, recent } = line;
  const known = touch(recent, steps);
  if (known) return known;
  const { runner, base, used, outputs } = line.specialize(
    shapesAt(stride.shapes, stride.step, steps),
    fitAt(stride, steps),
  );
  const anticipate = line.carried && steps < stride.count ? (): void => void along(line, steps + 1) : undefined;
  const served = { runner, base, used, outputs, key, anticipate };
  if (recent.size * portCount(served) > MOST_RECENT_PORTS) recent.delete(recent.keys().next().value as number);
  recent.set(steps, served);
  return served;
}
