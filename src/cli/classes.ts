/** A classifier's best classes. */
import { isFloat } from '../base/element.js';
import { ScoriaError } from '../base/errors.js';
import { range } from '../base/math.js';
import { formatShape } from '../base/shape.js';
import type { HostTensor } from '../base/tensor.js';
import { numbersOf } from '../host/numbers.js';
import { tabulate } from './report.js';

export interface RankedClass {
  readonly index: number;
  readonly label: string;
  /** The output's own value. */
  readonly score: number;
  /** Absent for integers, whose scale the model does not tell. */
  readonly probability?: number;
}

export interface Labels {
  readonly names: readonly string[];
  /** The class of the first name, where the user has given it. */
  readonly offset?: number;
}

const IMAGENET_CLASSES = 1000;
const BACKGROUND = /^(_*background_*|dummy|\?\?\?)$/i;

/** The class of the first name, where that is certain for a model of `count` classes. */
function offsetFor({ names, offset }: Labels, count: number): number | undefined {
  if (offset !== undefined) return Math.abs(count - names.length) <= Math.max(Math.abs(offset), 1) ? offset : undefined;
  if (count === names.length) return 0;
  const startsWithBackground = BACKGROUND.test(names[0]);
  if (count === names.length - 1 && startsWithBackground) return -1;
  // Every ImageNet model of 1001 classes comes from TensorFlow, and has its background first.
  return count === IMAGENET_CLASSES + 1 && names.length === IMAGENET_CLASSES && !startsWithBackground ? 1 : undefined;
}

/** The best `count` for each row of the first output that has a value for each label. */
export function topClasses(outputs: readonly HostTensor[], labels: Labels, count: number): RankedClass[][] {
  const classesOf = ({ shape }: HostTensor): number => shape.findLast((extent) => extent > 1) ?? 1;
  const output =
    outputs.find((each) => classesOf(each) === labels.names.length) ??
    outputs.find((each) => offsetFor(labels, classesOf(each)) !== undefined);
  if (!output) {
    const shapes = outputs.map(({ shape }) => formatShape(shape)).join(', ');
    const spare = outputs.map((each) => classesOf(each) - labels.names.length).find((each) => Math.abs(each) === 1);
    const remedy = spare ? `: give --label-offset ${spare} if the odd one is the first, or 0 if it is the last` : '';
    throw new ScoriaError(`there are ${labels.names.length} labels, but the model's outputs are ${shapes}${remedy}`);
  }
  const [scores, classes] = [numbersOf(output), classesOf(output)];
  const offset = offsetFor(labels, classes) ?? 0;
  return range(scores.length / classes).map((row) => {
    const own = scores.subarray(row * classes, (row + 1) * classes);
    const shares = isFloat(output.element) ? probabilities(own) : undefined;
    const best = range(classes).sort((a, b) => own[b] - own[a]);
    return best.slice(0, count).map((index) => {
      const label = labels.names[index - offset] ?? (index < offset ? 'background' : 'unnamed');
      return { index, label, score: own[index], probability: shares?.[index] };
    });
  });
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

export function classCells({ index, label, score, probability }: RankedClass): [string, string] {
  return [probability === undefined ? String(score) : `${(100 * probability).toFixed(1)}%`, `${label} (${index})`];
}

export function describeClasses(classes: readonly RankedClass[]): string[] {
  return tabulate(classes.map(classCells), [0]).map((line) => `  ${line}`);
}
