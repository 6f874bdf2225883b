/**
 * Chooses the operators that stay in f32 among f16 ones. Sums, counts and tiny or huge constants give _fragile_ values,
 * which f16 could overflow or flush. Whatever reads one computes in f32, until the result is an ordinary activation
 * again. So a normalization or a softmax is cast up, computed and cast down, and what lies between them stays f16.
 */
import { decodeElements } from '../../base/elements.js';
import { largestFinite, smallestNormal } from '../../base/float.js';
import { elementCount } from '../../base/shape.js';
import { FixedValues, producersOf, readersOf } from '../../graph/dataflow.js';
import { absorbedValues } from '../../graph/downstream.js';
import { isArithmetic } from '../../graph/idioms/arithmetic.js';
import type { AnyNode, Dataflow, Value } from '../../graph/ir.js';
import { isOperator, OPERATORS } from '../../graph/operators.js';

export interface Precision {
  /** The operators that compute in f32. A cast among them changes nothing. */
  readonly wide: ReadonlySet<AnyNode>;
  /** Their results that other wide operators take as they are. The rest are rounded to f16 first. */
  readonly unrounded: ReadonlySet<Value>;
  /** The products of queries and keys, which take f16 and give f32. */
  readonly scorings: ReadonlySet<AnyNode>;
  /** Values that feed only exponentials, for which any very negative number is as good as another. */
  readonly masks: ReadonlySet<Value>;
}

const LARGEST_HALF = largestFinite('f16');
/** A smaller constant before an exponential may be a scale, not a mask. */
const LEAST_MASK = 1e9;
const MOST_READ_ELEMENTS = 1 << 16;
const MOST_SCORING_STEPS = 12;

const MASK_CARRIERS = new Set('ADD SUB MUL SELECT MAXIMUM MINIMUM CLAMP CAST REDUCE_MAX'.split(' '));
const SUMMANDS = new Set(['MUL', 'POW', 'ABS', 'EXP']);
const REARRANGEMENTS = new Set(['RESHAPE', 'TRANSPOSE', 'TILE', 'SLICE']);
/** Their results are of ordinary size, whatever their operands are. */
const BOUNDED = new Set(['TANH', 'SIGMOID', 'ERF', 'SIN', 'COS', 'LOG']);

const sizeOf = ({ type }: Value): number => Math.abs(elementCount(type.shape));

export function isHalfOrSingle({ type }: Value): boolean {
  return type.element === 'f16' || type.element === 'f32';
}

export function categoryOf(node: AnyNode): string {
  return isOperator(node) ? OPERATORS[node.op].category : isArithmetic(node) ? 'elementwise' : 'other';
}

export function isFloatCast({ op, inputs, outputs }: AnyNode): boolean {
  return op === 'CAST' && isHalfOrSingle(inputs[0]) && isHalfOrSingle(outputs[0]);
}

/** The values that feed only exponentials. */
export function findMasks(graph: Dataflow<AnyNode>): Set<Value> {
  return absorbedValues(
    graph,
    ({ op }) => op === 'EXP' || op === 'EQUAL',
    (node) => MASK_CARRIERS.has(node.op) || categoryOf(node) === 'view',
  );
}

/** `mustRound` tells the casts to f16 that the model itself asks for. */
export function choosePrecision(graph: Dataflow<AnyNode>, mustRound: (cast: AnyNode) => boolean): Precision {
  const masks = findMasks(graph);
  const passes = (node: AnyNode): boolean => REARRANGEMENTS.has(node.op) || (isFloatCast(node) && !mustRound(node));
  const summands = findSummands(graph, passes);
  const fixed = new FixedValues(graph.nodes);
  const scoring = findScoring(graph, summands, fixed);
  const wide = new Set([...summands, ...scoring]);
  /** For each fragile value, the size of the activation that it describes. */
  const fragile = new Map<Value, number>();

  for (const node of graph.nodes) {
    const [result] = node.outputs;
    if (fixed.has(result) || ![...node.inputs, result].some(isHalfOrSingle)) continue;
    if (node.op === 'CAST' && mustRound(node)) continue;
    const category = categoryOf(node);
    const operands = node.inputs.filter((value) => isHalfOrSingle(value) && !fixed.has(value));
    const described = Math.max(0, ...operands.map((value) => fragile.get(value) ?? 0));
    const hasOrdinary = operands.some((value) => !fragile.has(value));
    const carries =
      category === 'elementwise' || category === 'reduction' || passes(node) || (!hasOrdinary && carriesCounts(node));
    const isSum = node.op === 'REDUCE_SUM' || node.op === 'REDUCE_PRODUCT';
    const isOrigin = isSum || (isCount(node) && !masks.has(result)) || hasExtremeConstant(node, masks);
    if (!isOrigin && !(carries && described > 0)) continue;
    wide.add(node);
    // A difference from a mean is about to be squared, and a square to be summed.
    const isScaled = (node.op === 'MUL' || node.op === 'DIVIDE') && new Set(operands).size > 1;
    const settles =
      BOUNDED.has(node.op) || (sizeOf(result) >= described && (isScaled || (hasOrdinary && node.op !== 'SUB')));
    if (isOrigin) fragile.set(result, Math.max(described, sizeOf(isSum ? node.inputs[0] : result)));
    else if (!settles || summands.has(node)) fragile.set(result, described);
  }
  const unrounded = [...summands, ...scoring].map(({ outputs }) => outputs[0]);
  const scorings = new Set([...scoring].filter(({ op }) => op === 'MATMUL'));
  return { wide, unrounded: new Set([...fragile.keys(), ...unrounded]), scorings, masks };
}

/** The squares and exponentials that are made to be summed, with the views after them and a softmax's shift. */
function findSummands(graph: Dataflow<AnyNode>, passes: (node: AnyNode) => boolean): Set<AnyNode> {
  const [producers, readers] = [producersOf(graph.nodes), readersOf(graph.nodes)];
  /** The producer of a value, behind any views, and then those views. */
  const trace = (value: Value): AnyNode[] => {
    const path: AnyNode[] = [];
    for (let node = producers.get(value); node; node = passes(node) ? producers.get(node.inputs[0]) : undefined) {
      path.unshift(node);
    }
    return path;
  };
  const found = graph.nodes.flatMap(({ op, inputs }) => {
    const path = op === 'REDUCE_SUM' && isHalfOrSingle(inputs[0]) ? trace(inputs[0]) : [];
    if (!SUMMANDS.has(path[0]?.op)) return [];
    if (path[0].op !== 'EXP') return path.every(({ outputs }) => readers.get(outputs[0])?.length === 1) ? path : [];
    const shift = trace(path[0].inputs[0]);
    const largest = shift[0]?.op === 'SUB' ? trace(shift[0].inputs[1]) : [];
    return largest[0]?.op === 'REDUCE_MAX' ? [...largest, ...shift, ...path] : path;
  });
  return new Set(found);
}

/**
 * The products of queries and keys, and the operators from there to their softmax. Fused attention has its scores in f32
 * anyway, and stored in f16 they would overflow as soon as a mask is added.
 */
function findScoring(graph: Dataflow<AnyNode>, summands: ReadonlySet<AnyNode>, fixed: FixedValues): Set<AnyNode> {
  const producers = producersOf(graph.nodes);
  /** The operators from a product of two activations to the value, if there are few. */
  const pathTo = (value: Value, steps: number): AnyNode[] | undefined => {
    const node = producers.get(value);
    if (!node || steps === 0 || !isHalfOrSingle(value) || fixed.has(value)) return undefined;
    if (node.op === 'MATMUL') return node.inputs.some((x) => fixed.has(x)) ? undefined : [node];
    if (node.op !== 'RESHAPE' && categoryOf(node) !== 'elementwise') return undefined;
    const operands = node.inputs.filter((x) => sizeOf(x) === sizeOf(value));
    const before = operands.reduce<AnyNode[] | undefined>((found, x) => found ?? pathTo(x, steps - 1), undefined);
    return before && [...before, node];
  };
  const shifts = [...summands].filter(({ op }) => op === 'SUB');
  return new Set(shifts.flatMap(({ inputs }) => pathTo(inputs[0], MOST_SCORING_STEPS) ?? []));
}

function isCount({ op, inputs }: AnyNode): boolean {
  return op === 'CAST' && (inputs[0].type.element === 'i32' || inputs[0].type.element === 'i16');
}

/** Rotary embeddings multiply positions by frequencies in an outer product, and join two copies of the angles. */
function carriesCounts({ op, inputs }: AnyNode): boolean {
  return (
    op === 'CONCAT' ||
    ((op === 'MATMUL' || op === 'CONV2D') &&
      inputs[0].type.shape.at(-1) === 1 &&
      (op === 'MATMUL' || sizeOf(inputs[1]) === inputs[1].type.shape[0]))
  );
}

function hasExtremeConstant(node: AnyNode, masks: ReadonlySet<Value>): boolean {
  if (categoryOf(node) !== 'elementwise') return false;
  const isTiny = (magnitude: number): boolean => magnitude > 0 && magnitude < smallestNormal('f16');
  if (isOperator(node) && node.op === 'CLAMP') return isTiny(Math.abs(node.attributes.min));
  return node.inputs.some((value) => {
    if (!value.constant || !isHalfOrSingle(value) || sizeOf(value) > MOST_READ_ELEMENTS) return false;
    const largest = decodeElements(value.type.element, value.constant.read()).reduce(
      (most, each) => (Number.isFinite(each) ? Math.max(most, Math.abs(each)) : most),
      0,
    );
    return isTiny(largest) || (largest > LARGEST_HALF && !(largest >= LEAST_MASK && masks.has(value)));
  });
}
