/** The variables that steer the compiler. Only `SCORIA_OVERFLOW_FLAGS`, which the runtime sets, changes what a graph means. */
import { FormatError, ScoriaError } from '../base/errors.js';
import type { ArenaPlanner } from './passes/arena.js';
import { type Optimization, OPTIMIZATIONS } from './passes/context.js';
import type { GraphRequest } from './plan/request.js';
import { describeMachine, type Machine } from './schedule/machine.js';
import { parseChoices, parseTuningTable } from './schedule/tuning-table.js';
import { keepFeatures } from './targets/adapt.js';
import { NAMED_DEVICES } from './targets/devices.js';

type Request = Pick<GraphRequest, 'device' | 'settings' | 'tuning'>;

export interface Options {
  readonly machine: Machine;
  readonly disabled: ReadonlySet<Optimization>;
  readonly planner: ArenaPlanner;
  readonly tuned: ReadonlyMap<string, string>;
  /** The graph's last output is two words that its owner clears, and in which kernels report an overflow of f16. */
  readonly watchesOverflow: boolean;
}

function listed<Name extends string>(request: Request, variable: string, known: readonly Name[]): Name[] {
  const words = (request.settings[variable] ?? '').split(/[\s,]+/).filter(Boolean);
  return words.map((word) => {
    const name = known.find((candidate) => candidate.toLowerCase() === word.toLowerCase());
    if (!name) throw new ScoriaError(`${variable} names "${word}"; choose from ${known.join(', ')}`);
    return name;
  });
}

/** The request's device, scheduled as `SCORIA_TARGET` names, and without the features that `SCORIA_MASK` names. */
export function machineFor(request: Request): Machine {
  const [name] = listed(request, 'SCORIA_TARGET', Object.keys(NAMED_DEVICES));
  const machine = describeMachine(request.device, forcedStyle(request), NAMED_DEVICES[name]);
  const { features: offered, matrixShapes } = machine.device;
  const masked = listed(request, 'SCORIA_MASK', ['all', 'matrices', ...Object.keys(offered)]);
  const keeps = (name: string): boolean => !masked.includes(name) && !masked.includes('all');
  const features = { ...keepFeatures(offered, keeps) };
  features.workgroupMatrices &&= keeps('matrices');
  features.packedHalves &&= features.float16;
  return { ...machine, device: { ...machine.device, features, matrixShapes: keeps('matrices') ? matrixShapes : [] } };
}

/** The kind of kernels that `SCORIA_SCHEDULE` asks for, in place of the target's own. */
function forcedStyle(request: Request): Machine['style'] | undefined {
  return listed(request, 'SCORIA_SCHEDULE', ['gpu', 'cpu'])[0];
}

/** A table that cannot be read costs only speed, so it must not stop an application. The layer reports the fault. */
export function storedChoices(table: string | undefined): {
  choices?: Readonly<Record<string, string>>;
  fault?: string;
} {
  try {
    return table === undefined ? {} : { choices: parseTuningTable(table, 'it').choices };
  } catch (error) {
    if (error instanceof FormatError) return { fault: error.message };
    throw error;
  }
}

/** The driver rounds such a matrix as a whole, where no thread sees its elements. */
function withoutWorkgroupMatrices(machine: Machine): Machine {
  const { device } = machine;
  return { ...machine, device: { ...device, features: { ...device.features, workgroupMatrices: false } } };
}

export function readOptions(request: Request): Options {
  const { SCORIA_TUNING_CHOICES, VMEL_MEMORY_PLANNER } = request.settings;
  const forced = SCORIA_TUNING_CHOICES ? parseChoices(SCORIA_TUNING_CHOICES, 'SCORIA_TUNING_CHOICES') : {};
  const [machine, watchesOverflow] = [machineFor(request), request.settings.SCORIA_OVERFLOW_FLAGS === '1'];
  const planner = VMEL_MEMORY_PLANNER?.toLowerCase();
  return {
    machine: watchesOverflow ? withoutWorkgroupMatrices(machine) : machine,
    watchesOverflow,
    disabled: new Set(listed(request, 'SCORIA_DISABLE', OPTIMIZATIONS)),
    planner: planner === 'linear' ? 'linear' : planner === 'bestfit' ? 'best-fit' : 'smallest',
    tuned: new Map(Object.entries({ ...storedChoices(request.tuning).choices, ...forced })),
  };
}
