/** The numbered trials that tests and long runs share. A trial is a few cases in one pipeline, under one variant. */
import { ceilDiv, range } from '../../../src/base/math.js';
import { Random } from '../../support/random.js';
import type { TestCase } from './draft.js';
import type { Variant } from './guarded-run.js';
import { COMBINATIONS, graphCase, operatorCase, stylesFor, type Combination } from './random-graphs.js';
import { networkCase } from './random-networks.js';

export interface Trial {
  readonly cases: ReadonlyMap<string, TestCase>;
  readonly variant: Variant;
}

export type Settings = NonNullable<Variant['settings']>;

/** Few enough tensors for the 32 storage buffers that older drivers allow a shader stage. */
const OPERATORS_IN_A_TRIAL = 6;
export const GRAPHS_IN_A_TRIAL = 2;

export const MASKS = 'matrices dotProduct int64 float16 storage8 storage16 int8,int16 subgroupArithmetic all'.split(
  ' ',
);

function randomVariant(seed: number, settings: Settings): Variant {
  const random = new Random(seed);
  const chosen = {
    SCORIA_SCHEDULE: random.pick(['gpu', 'gpu', 'cpu']),
    SCORIA_MASK: random.chance(0.3) ? random.pick(MASKS) : '',
  };
  const storage = { strided: random.chance(0.3), unsigned: random.chance(0.2) };
  const tilingSeed = random.chance(0.4) ? seed : undefined;
  const disabled = random.chance(0.1)
    ? random.pick(['fusion', 'chains', 'prologues', 'siblings', 'folding', 'waves'])
    : '';
  return { settings: { ...chosen, SCORIA_DISABLE: disabled, ...settings }, ...storage, tilingSeed };
}

/** Whatever `settings` leaves open is chosen at random. */
export function graphTrial(index: number, settings: Settings = {}, onlyNetworks = false): Trial {
  const seeds = range(GRAPHS_IN_A_TRIAL).map((i) => index * GRAPHS_IN_A_TRIAL + i);
  return {
    cases: new Map(
      seeds.map((seed) => [`graph ${seed}`, onlyNetworks || seed % 4 === 3 ? networkCase(seed) : graphCase(seed)]),
    ),
    variant: randomVariant(index, settings),
  };
}

export function trialsInARound(combinations: readonly Combination[] = COMBINATIONS): number {
  return ceilDiv(combinations.length, OPERATORS_IN_A_TRIAL);
}

/** Each round of trials covers every combination once, with new shapes and attributes and the next style of data. */
export function operatorTrial(index: number, settings: Settings = {}, combinations = COMBINATIONS): Trial {
  const round = Math.floor(index / trialsInARound(combinations));
  const first = (index % trialsInARound(combinations)) * OPERATORS_IN_A_TRIAL;
  const cases = combinations.slice(first, first + OPERATORS_IN_A_TRIAL).map((combination, i) => {
    const styles = stylesFor(combination);
    const seed = index * OPERATORS_IN_A_TRIAL + i;
    return [combination.name, operatorCase(combination, styles[round % styles.length], seed)] as const;
  });
  return { cases: new Map(cases), variant: randomVariant(index, settings) };
}
