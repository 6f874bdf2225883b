/** Seeded test cases: one operator in one type combination, or a random graph of several. */
import { isFloat, type ElementType } from '../../../src/base/element.js';
import { range } from '../../../src/base/math.js';
import { elementCount, type Shape } from '../../../src/base/shape.js';
import type { Value } from '../../../src/graph/ir.js';
import { isTensorOperand } from '../../../src/graph/operands.js';
import { OPERATOR_NAMES, operatorRow, OPERATORS, type Category } from '../../../src/graph/operators.js';
import type { Signature } from '../../../src/graph/signatures.js';
import type { DenseOperator } from '../../../src/graph/reference/evaluate.js';
import { Random } from '../../support/random.js';
import { Draft, type TestCase } from './draft.js';
import { randomFactors, randomShape, randomValue, type DataStyle } from './random-data.js';
import { tryOperator } from './recipes.js';

export interface Combination {
  readonly op: DenseOperator;
  readonly signature: Signature;
  readonly name: string;
}

/** Every operator of TOSA in every type combination. */
export const COMBINATIONS: readonly Combination[] = OPERATOR_NAMES.filter(
  (op): op is DenseOperator => OPERATORS[op].category !== 'motion',
).flatMap((op) =>
  OPERATORS[op].signatures.map((signature) => {
    const sum = signature.accumulator ? `, summing in ${signature.accumulator}` : '';
    return { op, signature, name: `${op} ${signature.inputs.join(' ')} to ${signature.outputs[0]}${sum}` };
  }),
);

/** How often each kind of operator comes next. Those that fuse are the most likely to hide a fault. */
const NEXT_CATEGORY: readonly Category[] = Object.entries({
  elementwise: 14,
  view: 10,
  convolution: 5,
  reduction: 3,
  matmul: 2,
  pool: 2,
  resize: 1,
  indexed: 1,
  fft: 1,
}).flatMap(([category, weight]) => range(weight).map(() => category as Category));

const FIRST_ELEMENTS = 'i8 i8 i8 i8 f16 f16 f16 f32 f32 f32 i32 i16 bf16 bool fp8e4m3 fp8e5m2'.split(' ');

function ranksOf(op: DenseOperator): readonly [number, number] {
  const [lowest, highest] = operatorRow(op).operands.find(isTensorOperand)!.ranks;
  return [Math.max(lowest, op === 'ARGMAX' ? 2 : 1), Math.min(highest, 6)];
}

function firstOperand(draft: Draft, { op, signature }: Combination): Value {
  const { random, style } = draft;
  const [element] = signature.inputs;
  const fourierShape = (): Shape => [random.between(1, 3), 2 ** random.below(6), 2 ** random.below(7)];
  const shape = OPERATORS[op].category === 'fft' ? fourierShape() : randomShape(random, random.between(...ranksOf(op)));
  const any = () => randomValue(random, element, style);
  const values: Partial<Record<DenseOperator, () => number>> = {
    POW: () => 2 ** (random.float() * 8 - 4),
    REDUCE_PRODUCT: () => random.pick([-1, 1]) * (0.8 + random.float() / 2),
    REDUCE_ALL: () => Number(random.chance(0.9)),
    REDUCE_ANY: () => Number(random.chance(0.1)),
  };
  // TOSA leaves NaN open where it is cast to an integer.
  const number = () => any() || 0;
  const castsToInteger = op === 'CAST' && !isFloat(signature.outputs[0]);
  return draft.fresh(element, shape, { value: castsToInteger ? number : (values[op] ?? any) });
}

/** Float sums of extreme values overflow, and then TOSA demands nothing of them. */
export function stylesFor({ op, signature }: Combination): DataStyle[] {
  const { category } = OPERATORS[op];
  const sums = ['convolution', 'matmul', 'fft', 'resize'].includes(category) || /AVG_POOL2D|REDUCE_SUM/.test(op);
  return sums && isFloat(signature.inputs[0]) ? ['whole', 'plain'] : ['extreme', 'plain'];
}

export function operatorCase(combination: Combination, style: DataStyle, seed: number): TestCase {
  const random = new Random(seed);
  for (let attempt = 0; attempt < 200; attempt++) {
    const draft = new Draft(random, style);
    const x = firstOperand(draft, combination);
    const isBigEnough = elementCount(x.type.shape) >= 64;
    if (isBigEnough && tryOperator(draft, combination.op, combination.signature, x)) return draft.finish();
  }
  throw new Error(`found no legal case of ${combination.name}`);
}

function nextCombination(random: Random, element: ElementType): Combination | undefined {
  const fitting = COMBINATIONS.filter(({ signature }) => signature.inputs[0] === element);
  // Quantized models narrow their sums at once.
  const narrows = (element === 'i32' || element === 'i48') && random.chance(0.5);
  const category = random.pick(NEXT_CATEGORY);
  const choices = fitting.filter(({ op }) => (narrows ? op === 'RESCALE' : OPERATORS[op].category === category));
  const op = random.pick([...new Set(choices.map((choice) => choice.op))]);
  return random.pick(choices.filter((choice) => choice.op === op));
}

function withRankFor(draft: Draft, op: DenseOperator, x: Value): Value | undefined {
  const [lowest, highest] = ranksOf(op);
  const { shape } = x.type;
  if (shape.length >= lowest && shape.length <= highest) return x;
  const attributes = { shape: randomFactors(draft.random, elementCount(shape), lowest) };
  return draft.tryAdd({ op: 'RESHAPE', inputs: [x], attributes })?.[0];
}

/** A legal graph of a few operators with odd sizes, shared values, broadcasts and views. */
export function graphCase(seed: number): TestCase {
  const random = new Random(seed);
  const draft = new Draft(random, random.pick(['whole', 'plain', 'plain'] as const));
  const rank = random.pick([4, 4, 4, 4, 3, 3, 1, 2, 5, 6]);
  draft.values.push(draft.fresh(random.pick(FIRST_ELEMENTS) as ElementType, randomShape(random, rank)));
  const size = random.chance(0.02) ? 30 : random.between(2, 9);
  for (let attempt = 0; attempt < 20 * size && draft.nodes.length < size; attempt++) {
    const source = random.chance(0.8) ? draft.values.at(-1)! : random.pick(draft.values);
    const combination = nextCombination(random, source.type.element);
    const x = combination && withRankFor(draft, combination.op, source);
    if (x) tryOperator(draft, combination.op, combination.signature, x);
  }
  return draft.finish(draft.values.filter(() => random.chance(0.06)));
}
