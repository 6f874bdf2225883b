/**
 * One kernel expression for each elementwise operator. Float results stay unrounded in f32 until they are stored, which
 * TOSA allows. Where it leaves a result open, no data can cause undefined behaviour on the device: shifts use the
 * count's low five bits, and division by zero gives zero.
 */
import { INTEGER_BITS, integerRange, isFloat, type ElementType, type IntegerType } from '../../../base/element.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import type { Operation, OperationOf } from '../../schedule/operation.js';
import { cast } from './cast.js';
import { quotient, remainder, root } from './exact.js';
import { extremum } from './extrema.js';
import { applyScale, SHIFT_LIMITS, shiftRounded } from './fixed-point.js';
import { constantLane, narrowLane } from './formats.js';
import type { ElementwiseTarget, Lane, KernelScope } from './lane.js';
import { rescaleRule } from './rescale.js';
import { saturate } from './saturate.js';
import * as functions from './transcendental.js';
import { fromLane, scaleWide, toLane, wideProduct } from './wide.js';

type Int = SpirvExpr<'i32'>;
type Float = SpirvExpr<'f32'>;
type OperationName = Operation['op'];
type LaneRule = (operands: readonly Lane[]) => Lane;

interface Context<Op extends OperationName> extends ElementwiseTarget {
  readonly node: Operation & { readonly op: Op };
  /** The type of the first input. */
  readonly element: ElementType;
}

/** The verifier has checked the operands' types, so a rule names those that it expects. */
function rule<T extends Lane['type'], Op extends OperationName = OperationName>(
  apply: (context: Context<Op>, a: SpirvExpr<T>, b: SpirvExpr<T>) => Lane,
): (context: Context<Op>) => LaneRule {
  return (context) => (operands) => apply(context, operands[0] as SpirvExpr<T>, operands[1] as SpirvExpr<T>);
}

/** A rule whose one expression serves integers and floats, or integers and booleans. */
function generic(apply: (a: Int, b: Int) => Lane): () => LaneRule {
  return () => (operands) => apply(operands[0] as Int, operands[1] as Int);
}

/** Comparisons see rounded values, so that a value that was fused equals a copy that went through memory. */
function comparison(method: 'eq' | 'gt' | 'ge'): (context: Context<OperationName>) => LaneRule {
  return rule<'f32'>((context, a, b) =>
    narrowLane(context, context.element, a)[method](narrowLane(context, context.element, b)),
  );
}

function clamp(context: Context<'CLAMP'>, x: Int | Float): Lane {
  const { min, max, nanMode } = context.node.attributes;
  if (x.type === 'i32') return saturate(x, min, max);
  const [low, high] = [min, max].map((bound) => constantLane(context, context.element, bound) as Float);
  // After the first step a NaN remains only if it is to propagate.
  return extremum(context, 'min', extremum(context, 'max', x, low, nanMode), high, 'propagate');
}

function shiftRightArithmetic({ node }: Context<'ARITHMETIC_RIGHT_SHIFT'>, x: Int, count: Int): Int {
  const bits = count.and(31);
  return node.attributes.round ? x.shr(bits).add(x.shl(1).shr(bits).and(1)) : x.shr(bits);
}

function shiftRightLogical(context: Context<OperationName>, x: Int, count: Int): Int {
  const unsigned = x.as('u32').and(2 ** INTEGER_BITS[context.element as IntegerType] - 1);
  return narrowLane(context, context.element, unsigned.shr(count.and(31)).as('i32'));
}

/** Zero and -1 never reach the divider: on CPU drivers both can trap. */
function divide(_target: KernelScope, a: Int, b: Int): Int {
  const isSafe = b.add(1).as('u32').gt(1);
  return isSafe.select(a.div(isSafe.select(b, 1)), a.mul(b));
}

function multiply({ node, element, shader }: Context<'MUL'>, a: Int | SpirvExpr<'u32x2'>, b: Int): Lane {
  // Lowering scales i48 sums by a weight zero point.
  if (a.type === 'u32x2') return toLane(scaleWide(fromLane(a), b));
  const { shift } = node.attributes;
  if (element !== 'i32' || shift === 0) return a.mul(b);
  const count = shader.constant('i32', shift);
  if (shift > SHIFT_LIMITS[1]) return shiftRounded(wideProduct(a, b), count);
  return applyScale(a, 32, { multiplier: b, shift: count, shiftRange: [shift, shift] });
}

function negate({ node, element }: Context<'NEGATE'>, x: Int): Lane {
  if (isFloat(element) || element === 'i32') return x.neg();
  const shifted = x.neg().add(node.attributes.inputZp + node.attributes.outputZp);
  return saturate(shifted, ...integerRange(element as IntegerType));
}

function table(context: Context<'TABLE'>, x: Int): Lane {
  const entry = (position: Int): Int => context.lookUp(context.node.inputs[1], position) as Int;
  if (context.element === 'i8') return entry(x.add(128).and(255));
  const position = x.shr(7).add(256).and(511);
  const base = entry(position);
  return entry(position.add(1)).sub(base).mulAdd(x.and(127), base.shl(7));
}

function select([condition, then, otherwise]: readonly Lane[]): Lane {
  return (condition as SpirvExpr<'bool'>).select(then as Int, otherwise as Int);
}

type LaneRules<Ops extends OperationName> = { readonly [Op in Ops]: (context: Context<Op>) => LaneRule };

const RULES = {
  CLAMP: rule<'f32', 'CLAMP'>(clamp),
  ERF: rule(functions.erf),
  SIGMOID: rule(functions.sigmoid),
  TANH: rule(functions.tanh),
  ADD: generic((a, b) => a.add(b)),
  ARITHMETIC_RIGHT_SHIFT: rule(shiftRightArithmetic),
  BITWISE_AND: generic((a, b) => a.and(b)),
  BITWISE_OR: generic((a, b) => a.or(b)),
  BITWISE_XOR: generic((a, b) => a.xor(b)),
  INTDIV: rule(divide),
  LOGICAL_AND: generic((a, b) => a.and(b)),
  LOGICAL_LEFT_SHIFT: rule<'i32'>((context, x, count) => narrowLane(context, context.element, x.shl(count.and(31)))),
  LOGICAL_RIGHT_SHIFT: rule(shiftRightLogical),
  LOGICAL_OR: generic((a, b) => a.or(b)),
  LOGICAL_XOR: generic((a, b) => a.xor(b)),
  MAXIMUM: rule<'f32', 'MAXIMUM'>((context, a, b) => extremum(context, 'max', a, b, context.node.attributes.nanMode)),
  MINIMUM: rule<'f32', 'MINIMUM'>((context, a, b) => extremum(context, 'min', a, b, context.node.attributes.nanMode)),
  MUL: rule<'i32', 'MUL'>(multiply),
  POW: rule(functions.pow),
  SUB: generic((a, b) => a.sub(b)),
  TABLE: rule(table),
  ABS: generic((x) => x.abs()),
  BITWISE_NOT: generic((x) => x.not()),
  CEIL: rule<'f32'>((context, x) => narrowLane(context, context.element, x).call('ceil')),
  CLZ: rule<'i32'>((_, x) => x.as('u32').highestBit().neg().add(31)),
  COS: rule(functions.cos),
  EXP: rule(functions.exp),
  FLOOR: rule<'f32'>((context, x) => narrowLane(context, context.element, x).call('floor')),
  LOG: rule(functions.log),
  LOGICAL_NOT: generic((x) => x.not()),
  NEGATE: rule(negate),
  RECIPROCAL: rule(functions.reciprocal),
  RSQRT: rule(functions.rsqrt),
  SIN: rule(functions.sin),
  SELECT: (): LaneRule => select,
  EQUAL: comparison('eq'),
  GREATER: comparison('gt'),
  GREATER_EQUAL: comparison('ge'),
  // Rounding to f16 makes the device's own division exact.
  DIVIDE: rule<'f32'>(({ element }, a, b) => (element === 'f16' ? a.div(b) : quotient(a, b))),
  SQRT: rule<'f32'>((_, x) => root(x)),
  REMAINDER: rule<'f32'>((_, a, b) => remainder(a, b)),
  CAST: rule<'i32'>((context, x) => cast(context, context.element, context.node.outputs[0].type.element, x)),
  RESCALE: ({ node }: Context<'RESCALE'>): LaneRule => rescaleRule(node),
} satisfies Partial<LaneRules<OperationName>>;

export type ElementwiseOperator = keyof typeof RULES;
export type ElementwiseNode = OperationOf<ElementwiseOperator>;

const NEVER_OVERFLOWING: readonly ElementwiseOperator[] = ['ABS', 'CLAMP', 'MAXIMUM', 'MINIMUM', 'NEGATE', 'SELECT'];

export function isElementwise(node: Operation): node is ElementwiseNode {
  return node.op in RULES;
}

/** The expression for one lane. Its operands follow the node's inputs, except that TABLE looks its table up. */
export function elementwiseRule(scope: ElementwiseTarget, node: ElementwiseNode): LaneRule {
  const ruleOf = RULES[node.op] as (context: Context<ElementwiseOperator>) => LaneRule;
  const { shader, features, overflows } = scope;
  const lookUp: ElementwiseTarget['lookUp'] = (values, position) => scope.lookUp(values, position);
  const apply = ruleOf({ shader, features, overflows, lookUp, node, element: node.inputs[0].type.element });
  const isBounded = overflows && node.outputs[0].type.element === 'f16' && NEVER_OVERFLOWING.includes(node.op);
  return isBounded ? (operands): Lane => overflows.bounded(apply(operands), operands) : apply;
}
