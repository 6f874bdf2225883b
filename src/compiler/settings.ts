/** The variables that steer the compiler. None of them changes what a graph means. */
import { FormatError, ScoriaError } from '../base/errors.js';
import type { ArenaPlanner } from './passes/arena.js';
import { type Optimization, OPTIMIZATIONS } from './passes/context.js';
import type { DeviceProfile } from './plan/device.js';
import type { GraphRequest } from './plan/request.js';
import { describeMachine, type Machine } from './schedule/machine.js';
import { parseChoices, parseTuningTable } from './schedule/tuning-table.js';

type Request = Pick<GraphRequest, 'device' | 'settings' | 'tuning'>;

export interface Options {
  readonly machine: Machine;
  readonly disabled: ReadonlySet<Optimization>;
  readonly planner: ArenaPlanner;
  readonly tuned: ReadonlyMap<string, string>;
}

function listed<Name extends string>(request: Request, variable: string, known: readonly Name[]): Name[] {
  const words = (request.settings[variable] ?? '').split(/[\s,]+/).filter(Boolean);
  return words.map((word) => {
    const name = known.find((candidate) => candidate.toLowerCase() === word.toLowerCase());
    if (!name) throw new ScoriaError(`${variable} names "${word}"; choose from ${known.join(', ')}`);
    return name;
  });
}

/** The device without the features that `SCORIA_MASK` names. */
export function maskedDevice(request: Request): DeviceProfile {
  const { device } = request;
  const masked = listed(request, 'SCORIA_MASK', ['all', 'matrices', ...Object.keys(device.features)]);
  const keeps = (name: string): boolean => !masked.includes(name) && !masked.includes('all');
  const features = { ...device.features };
  for (const name of Object.keys(features) as (keyof typeof features)[]) features[name] &&= keeps(name);
  features.workgroupMatrices &&= keeps('matrices');
  return { ...device, features, matrixShapes: keeps('matrices') ? device.matrixShapes : [] };
}

/** The kind of kernels that `SCORIA_SCHEDULE` asks for, in place of the target's own. */
export function forcedStyle(request: Request): Machine['style'] | undefined {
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

export function readOptions(request: Request): Options {
  const { SCORIA_TUNING_CHOICES, VMEL_MEMORY_PLANNER } = request.settings;
  const forced = SCORIA_TUNING_CHOICES ? parseChoices(SCORIA_TUNING_CHOICES, 'SCORIA_TUNING_CHOICES') : {};
  const planner = VMEL_MEMORY_PLANNER?.toLowerCase();
  return {
    machine: describeMachine(maskedDevice(request), forcedStyle(request)),
    disabled: new Set(listed(request, 'SCORIA_DISABLE', OPTIMIZATIONS)),
    planner: planner === 'linear' ? 'linear' : planner === 'bestfit' ? 'best-fit' : 'smallest',
    tuned: new Map(Object.entries({ ...storedChoices(request.tuning).choices, ...forced })),
  };
}
