/**
 * Fits the cost model to the times that `sweep.ts` took, and prints the constants for `targets/rates.ts`:
 *
 *     tsx tools/cost-model/fit.ts samples.jsonl …
 *
 * Only the order of one product's tilings matters, so each product may be off by a factor of its own.
 */
import { readFileSync } from 'node:fs';
import { median, sum } from '../../src/base/math.js';
import { estimateCycles } from '../../src/compiler/passes/tile/cost.js';
import { RATES, type Rates } from '../../src/compiler/targets/rates.js';
import { type Candidate, tryStaged } from '../../src/compiler/passes/tile/space.js';
import type { DeviceProfile } from '../../src/compiler/plan/device.js';
import { describeMachine, type Machine } from '../../src/compiler/schedule/machine.js';
import { parseProductKey, parseTiling } from '../../src/compiler/schedule/spelling.js';
import type { ProductShape } from '../../src/compiler/schedule/product-shape.js';
import type { StagedTiling } from '../../src/compiler/schedule/tiling.js';

interface Line {
  readonly device?: DeviceProfile;
  readonly seed: number;
  readonly key: string;
  readonly choice: string;
  readonly microseconds: number;
  readonly slowdown: number;
}

interface Product {
  readonly seed: number;
  readonly shape: ProductShape;
  readonly samples: { readonly tiled: Candidate; readonly microseconds: number }[];
}

const CYCLES_PER_MICROSECOND = 1980;
const DISPATCH_MICROSECONDS = 2.3;
const FEWEST_SAMPLES = 8;
/** One network in this many is kept out of the fit, to measure its error. */
const HELD_OUT = 4;
const MOST_SLOWDOWN = 1.06;
/** Pulls the constants that the data says little about toward their present values. */
const INERTIA = 2e-5;
/** Of the error in a product's own factor. */
const ABSOLUTE_WEIGHT = 0.1;
const STEPS = [0.7, 0.7, 0.5, 0.5, 0.3, 0.3, 0.3, 0.3, 0.15, 0.15, 0.15, 0.15, 0.07, 0.07];

function productsOf(lines: readonly Line[], engine: string, machine: Machine): Product[] {
  const products = new Map<string, Product>();
  for (const { seed, key, choice, microseconds, slowdown } of lines) {
    if (!choice?.startsWith(engine) || slowdown > MOST_SLOWDOWN) continue;
    const product = products.get(seed + key) ?? { seed, shape: parseProductKey(key), samples: [] };
    const tiled = tryStaged(product.shape, parseTiling(choice) as StagedTiling, machine);
    if (tiled) product.samples.push({ tiled, microseconds });
    products.set(seed + key, product);
  }
  for (const { samples } of products.values()) samples.sort((a, b) => a.microseconds - b.microseconds);
  return [...products.values()].filter(({ samples }) => samples.length >= FEWEST_SAMPLES);
}

function predict({ samples }: Product, machine: Machine, rates: Rates): number[] {
  return samples.map(
    ({ tiled }) => DISPATCH_MICROSECONDS + estimateCycles(tiled, machine, rates) / CYCLES_PER_MICROSECOND,
  );
}

/** Fast tilings count most, and so do the slow ones that the model takes for fast. */
function errorOf(product: Product, predicted: readonly number[]): number {
  const { samples } = product;
  const errors = samples.map(({ microseconds }, i) => Math.log(predicted[i] / microseconds));
  const least = Math.min(...predicted);
  const weights = samples.map(
    ({ microseconds }, i) => Math.max(samples[0].microseconds / microseconds, least / predicted[i]) ** 3,
  );
  const mean = (values: readonly number[]): number => sum(values.map((value, i) => value * weights[i])) / sum(weights);
  const factor = mean(errors);
  return mean(errors.map((error) => (error - factor) ** 2)) + ABSOLUTE_WEIGHT * factor ** 2;
}

/** How much slower than the best sample the model's choice among them is, as a geometric mean. */
function regret(products: readonly Product[], machine: Machine, rates: Rates): string {
  const logs = products.map((product) => {
    const predicted = predict(product, machine, rates);
    return Math.log(
      product.samples[predicted.indexOf(Math.min(...predicted))].microseconds / product.samples[0].microseconds,
    );
  });
  return `${(100 * Math.expm1(sum(logs) / logs.length)).toFixed(1)}%`;
}

/** The median of how far a predicted time is from the measured one. */
function timeError(products: readonly Product[], machine: Machine, rates: Rates): string {
  const errors = products.flatMap((product) =>
    predict(product, machine, rates).map((predicted, i) => Math.abs(predicted / product.samples[i].microseconds - 1)),
  );
  return `${(100 * median(errors)).toFixed(1)}%`;
}

function fit(products: readonly Product[], machine: Machine, start: Rates): Rates {
  const names = Object.keys(start) as (keyof Rates)[];
  const loss = (rates: Rates): number =>
    sum(products.map((product) => errorOf(product, predict(product, machine, rates)))) / products.length +
    INERTIA * sum(names.map((name) => Math.log(rates[name] / start[name]) ** 2));
  let [best, least] = [start, loss(start)];
  for (const step of STEPS) {
    for (const name of names) {
      for (const factor of [Math.exp(step), Math.exp(-step)]) {
        const rates = { ...best, [name]: Number((best[name] * factor).toPrecision(3)) };
        const value = loss(rates);
        if (value >= least) continue;
        [best, least] = [rates, value];
        break;
      }
    }
  }
  return best;
}

const lines = process.argv.slice(2).flatMap((file) =>
  readFileSync(file, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line) as Line),
);
const machine = describeMachine(lines.find((line) => line.device)!.device!);
for (const [engine, start] of Object.entries(RATES)) {
  const products = productsOf(lines, engine, machine);
  const [fitted, heldOut] = [false, true].map((isOut) =>
    products.filter(({ seed }) => (seed % HELD_OUT === 0) === isOut),
  );
  const rates = fit(fitted, machine, start);
  for (const [name, part] of Object.entries({ fitted, 'held out': heldOut })) {
    const samples = sum(part.map((product) => product.samples.length));
    const [regrets, errors] = [regret, timeError].map((measure) =>
      [start, rates].map((each) => measure(part, machine, each)).join(' → '),
    );
    console.error(
      `${engine}, ${name}: ${samples} samples of ${part.length} products; regret ${regrets}; error in time ${errors}`,
    );
  }
  console.log(`const ${engine.toUpperCase()} = ${JSON.stringify(rates)};`);
}
