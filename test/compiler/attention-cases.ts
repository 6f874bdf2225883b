/** Attention in the spellings that exporters write. */
import type { ElementType } from '../../src/base/element.js';
import type { Value } from '../../src/graph/ir.js';
import { Fixture } from './numerics/fixture.js';

export interface Spelling {
  element?: ElementType;
  heads?: number;
  /** The query heads that share one head of keys and values. */
  group?: number;
  /** Queries, keys, depth and width. */
  sizes: number[];
  hidden?: (query: number, key: number) => boolean;
  mask?: 'additive' | 'boolean';
  /** Zeros replace weights that are NaN, rows whose scores are all minus infinity, or each hidden weight. */
  guard?: 'nan' | 'rows' | 'weights';
  /** Scales queries and keys, not scores, as PyTorch's exporters do. */
  scalesOperands?: boolean;
  rotary?: boolean;
  /** These keys are far longer than the others, so that the maximum of a row leaps. */
  leaps?: number[];
  returnsWeights?: boolean;
}

function repeated(g: Fixture, x: Value, group: number): Value {
  const [heads, ...matrix] = x.type.shape;
  const copies = g.tile(g.reshape(x, [heads, 1, ...matrix]), [1, group, 1, 1]);
  return g.reshape(copies, [heads * group, ...matrix]);
}

export function floatAttention(spelling: Spelling) {
  const { element = 'f16', heads = 2, group = 1, hidden, mask = 'additive', guard } = spelling;
  const [queries, keys, depth, width] = spelling.sizes;
  const g = new Fixture();
  const given = (...shape: number[]) => g.given(element, shape, () => 4 * g.random.float() - 2);
  const narrowed = (x: Value) => (element === 'f32' ? x : g.cast(x, element));
  const equal = (a: Value, b: Value) => g.binary('EQUAL', a, b);
  const not = (x: Value) => g.unary('LOGICAL_NOT', x);
  const rotated = (x: Value) => {
    if (!spelling.rotary) return x;
    const [low, high] = [0, 1].map((half) => g.slice(x, [0, 0, (half * depth) / 2], x.type.shape.with(2, depth / 2)));
    const turned = g.concat([g.mul(high, g.scalar(-1, high)), low], 2);
    const [cos, sin] = [Math.cos, Math.sin].map((of) => g.given(element, [1, x.type.shape[1], depth], of));
    return g.add(g.mul(x, cos), g.mul(turned, sin));
  };
  const scaled = (x: Value) => (spelling.scalesOperands ? g.mul(x, g.scalar(depth ** -0.25, x)) : x);
  const keyAt = (i: number) =>
    (spelling.leaps?.includes(Math.floor(i / depth) % keys) ? 12 : 1) * (4 * g.random.float() - 2);
  const allKeys = g.transpose(repeated(g, rotated(g.given(element, [heads, keys, depth], keyAt)), group), [0, 2, 1]);
  let scores = g.matmul(scaled(rotated(given(heads * group, queries, depth))), scaled(allKeys));
  if (!spelling.scalesOperands) scores = g.mul(scores, g.scalar(depth ** -0.5, scores));

  const isHidden = (i: number) => hidden!(Math.floor(i / keys), i % keys);
  const hides = hidden && mask === 'boolean' && g.given('bool', [1, queries, keys], (i) => Number(isHidden(i)));
  if (hides) scores = g.select(hides, g.scalar(-Infinity, scores), scores);
  else if (hidden)
    scores = g.add(
      g.given('f32', [1, queries, keys], (i) => (isHidden(i) ? -Infinity : (i % 5) / 5)),
      scores,
    );

  const powers = g.unary('EXP', g.sub(scores, g.reduce('REDUCE_MAX', scores, 2)));
  let weights = narrowed(g.mul(powers, g.unary('RECIPROCAL', g.reduce('REDUCE_SUM', powers, 2))));
  const zero = g.scalar(0, weights);
  if (guard === 'nan') weights = g.select(not(equal(weights, weights)), zero, weights);
  if (guard === 'weights') weights = g.select(hides as Value, zero, weights);
  if (guard === 'rows') {
    const isVisible = not(equal(scores, g.scalar(-Infinity, scores)));
    weights = g.select(not(g.reduce('REDUCE_ANY', isVisible, 2)), zero, weights);
  }
  const result = narrowed(g.matmul(weights, repeated(g, given(heads, keys, width), group)));
  return g.returning(result, ...(spelling.returnsWeights ? [weights] : []));
}

/** With a softmax of tables and rescales, as ExecuTorch writes it. The zero points are those of q, k and v. */
export function integerAttention([queries, keys, depth, width]: number[], [qZp, kZp, vZp] = [3, -128, 5], heads = 2) {
  const g = new Fixture();
  const given = (...shape: number[]) => g.given('i8', [heads, ...shape], () => g.random.between(-128, 127));
  const rescale = (x: Value, element: ElementType, shift: number, inputZp: number, outputZp: number) =>
    g.rescale(x, element, 1.15 / 2 ** shift, { inputZp, outputZp });
  const table = (x: Value, entry: (position: number) => number) =>
    g.table(
      x,
      g.fixed('i8', [256], (i) => Math.min(255, Math.round(entry(i))) - 128),
    );
  const widened = (x: Value, zeroPoint: number) => rescale(x, 'i32', 0, zeroPoint, 0);

  const products = g.matmul(given(queries, depth), g.transpose(given(keys, depth), [0, 2, 1]), { aZp: qZp, bZp: kZp });
  const scores = rescale(products, 'i8', 11, 0, 1);
  const below = rescale(g.sub(widened(scores, 1), widened(g.reduce('REDUCE_MAX', scores, 2), 1)), 'i8', 0, 0, 127);
  const powers = widened(
    table(below, (i) => 255 * Math.exp((i - 255) / 12)),
    -128,
  );
  const total = rescale(g.reduce('REDUCE_SUM', powers, 2), 'i8', Math.floor(Math.log2(keys)), 0, -128);
  const weights = rescale(
    g.mul(
      powers,
      widened(
        table(total, (i) => 2000 / (i + 1)),
        -128,
      ),
    ),
    'i8',
    8,
    0,
    -128,
  );
  return g.returning(g.matmul(weights, given(keys, width), { aZp: -128, bZp: vZp }));
}
