/** A classifier's best classes. */
import { isFloat } from '../base/element.js';
import { ScoriaError } from '../base/errors.js';
import { range } from '../base/math.js';
import { formatShape } from '../base/shape.js';
import type { HostTensor } from '../base/tensor.js';
import { numbersOf } from '../host/numbers.js';
import { tabulate, warn } from './report.js';

export interface RankedClass {
  readonly index: number;
  readonly label: string;
  /** The output's own value. */
  readonly score: number;
  /** Absent for integers, whose scale the model does not tell. */
  readonly probability?: number;
}

/** The best `count` for each row of the first output that has a value for each label. */
export function topClasses(outputs: readonly HostTensor[], labels: readonly string[], count: number): RankedClass[][] {
  const classesOf = ({ shape }: HostTensor): number => shape.findLast((extent) => extent > 1) ?? 1;
  // Models from TensorFlow put a class for "background" first, which most lists leave out.
  for (const names of [labels, ['background', ...labels]]) {
    const output = outputs.find((each) => classesOf(each) === names.length);
    if (!output) continue;
    if (names !== labels) warn('the model has one class more than the labels, so the first is taken as background');
    const scores = numbersOf(output);
    return range(scores.length / names.length).map((row) => {
      const own = scores.subarray(row * names.length, (row + 1) * names.length);
      const shares = isFloat(output.element) ? probabilities(own) : undefined;
      const best = range(names.length).sort((a, b) => own[b] - own[a]);
      return best
        .slice(0, count)
        .map((index) => ({ index, label: names[index], score: own[index], probability: shares?.[index] }));
    });
  }
  const shapes = outputs.map(({ shape }) => formatShape(shape)).join(', ');
  throw new ScoriaError(`there are ${labels.length} labels, but the model's outputs are ${shapes}`);
}

/** Scores that are no distribution yet are logits. */
function probabilities(scores: Float64Array): Float64Array {
  const total = (values: Float64Array): number => values.reduce((a, b) => a + b);
  if (scores.every((score) => score >= 0) && Math.abs(total(scores) - 1) < 0.01) return scores;
  const largest = scores.reduce((a, b) => Math.max(a, b));
  const weights = scores.map((score) => Math.exp(score - largest));
  const all = total(weights);
  return weights.map((weight) => weight / all);
}

export function describeClasses(classes: readonly RankedClass[]): string[] {
  const rows = classes.map(({ index, label, score, probability }) => [
    probability === undefined ? String(score) : `${(100 * probability).toFixed(1)}%`,
    `${label} (${index})`,
  ]);
  return tabulate(rows, [0]).map((line) => `  ${line}`);
}
