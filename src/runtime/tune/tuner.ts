/**
 * Searches for a model's fastest tilings. Each round compiles the model with a new tiling for every product at once.
 * The winners count only if the whole model, timed without profiling, is then clearly faster.
 */
import { median, range } from '../../base/math.js';
import type { DeviceProfile } from '../../compiler/plan/device.js';
import type { Model } from '../model.js';
import type { ModelInput } from '../model-inputs.js';
import { describeMachine } from '../../compiler/schedule/machine.js';
import { parseProductKey } from '../../compiler/schedule/spelling.js';
import { Explorer } from './explorer.js';
import { type Choices, Pacer, type ProductTime, timeModel, timeProducts } from './trial.js';

/** About as long as one timing takes, within these counts of runs. */
const TIMING = { ms: 50, fewest: 3, most: 30 };
const FINAL_COMPARISONS = 5;
/** A gain below this is within the noise of a GPU's clock. */
const LEAST_GAIN = 0.01;

export interface TuningJob {
  readonly device: DeviceProfile;
  readonly inputs: readonly ModelInput[];
  readonly rounds: number;
  /** Loads the model with these choices on top of those that are stored. */
  load(choices: Choices, profile: boolean): Model;
  onRound(done: number): void;
}

export interface TuningResult {
  readonly products: number;
  readonly beforeMs: number;
  /** Equal to `beforeMs` if there are no winners. */
  readonly afterMs: number;
  /** Only the choices that differ from those in use. */
  readonly winners: Choices;
}

export function tune({ device, inputs, rounds, load, onRound }: TuningJob): TuningResult {
  using before = load({}, false);
  const pacer = new Pacer(before, inputs);
  const repeat = Math.min(Math.max(Math.round(TIMING.ms / pacer.bestMs), TIMING.fewest), TIMING.most);
  const trial = (choices: Choices): ProductTime[] => {
    using model = load(choices, true);
    pacer.warmUp();
    return timeProducts(model, inputs, repeat);
  };

  const initial = trial({});
  const machine = describeMachine(device);
  const explorers = new Map(initial.map(({ key }) => [key, new Explorer(parseProductKey(key), machine)]));
  const report = (times: readonly ProductTime[]): void =>
    times.forEach(({ key, choice, ms }) => explorers.get(key)?.report(choice, ms));
  report(initial);
  for (let round = 0; round < rounds && explorers.size > 0; round++) {
    report(trial(Object.fromEntries([...explorers].map(([key, explorer]) => [key, explorer.propose()]))));
    onRound(round + 1);
  }

  const fastest = initial.map(({ key }) => [key, explorers.get(key)!.ranking()[0]] as const);
  const winners = Object.fromEntries(fastest.filter(([, choice], i) => choice !== initial[i].choice));
  using after = load(winners, false);
  pacer.warmUp();
  // In turns, so that a drifting clock favours neither.
  const pairs = range(FINAL_COMPARISONS).map(() => [before, after].map((model) => timeModel(model, inputs, repeat)));
  const [beforeMs, afterMs] = [0, 1].map((side) => median(pairs.map((pair) => pair[side])));
  const wins =
    Object.keys(winners).length > 0 && pairs.every(([a, b]) => b < a) && afterMs < beforeMs * (1 - LEAST_GAIN);
  return { products: explorers.size, beforeMs, afterMs: wins ? afterMs : beforeMs, winners: wins ? winners : {} };
}
