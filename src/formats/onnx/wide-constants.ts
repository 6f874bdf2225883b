/** Computes on int64 and double constants in their own width, so that only what a device reads must fit 32 bits. */
import { range } from '../../base/math.js';
import { elementCount, type Shape } from '../../base/shape.js';
import { power } from '../../graph/reference/scalar.js';
import { broadcastShapes } from './arithmetic.js';
import { type Call, check, type OnnxRule } from './call.js';
import { expand } from './movement.js';
import type { ImportedTensor } from './tensor.js';
import { type Exact, MOST_EXACT_ELEMENTS, nearest32 } from './tensor-data.js';
import { BOOL, type DataType, dataTypeOf, DOUBLE, INT32, INT64, isFloatType } from './types.js';

type Table<T> = Readonly<Partial<Record<string, (a: T, b: T, call: Call) => Exact | boolean>>>;

/** JavaScript's operators serve both kinds of number, though its types cannot say so. */
const SHARED: Table<number> = {
  Abs: (a) => (a < 0 ? -a : a),
  Add: (a, b) => a + b,
  Equal: (a, b) => a === b,
  Greater: (a, b) => a > b,
  GreaterOrEqual: (a, b) => a >= b,
  Less: (a, b) => a < b,
  LessOrEqual: (a, b) => a <= b,
  Mul: (a, b) => a * b,
  Neg: (a) => -a,
  Sub: (a, b) => a - b,
};

function divisor(b: bigint): bigint {
  check(b !== 0n, 'it divides an integer by zero');
  return b;
}

function integerPower(base: bigint, exponent: bigint): bigint {
  if (exponent < 0n) return base * base === 1n ? base ** (exponent & 1n) : 0n;
  // Past 64, only the bases -1, 0 and 1 have a power that fits, and only the parity matters.
  check(exponent <= 64n || base * base <= 1n, `${base} to the power ${exponent} overflows int64`);
  return base ** (exponent > 64n ? 2n + (exponent & 1n) : exponent);
}

const INTEGERS: Table<bigint> = {
  ...(SHARED as unknown as Table<bigint>),
  BitwiseAnd: (a, b) => a & b,
  BitwiseOr: (a, b) => a | b,
  BitwiseXor: (a, b) => a ^ b,
  Div: (a, b) => a / divisor(b),
  Max: (a, b) => (a > b ? a : b),
  Min: (a, b) => (a < b ? a : b),
  Mod: (a, b, call) => (call.flag('fmod') ? a % divisor(b) : ((a % divisor(b)) + b) % b),
  Pow: integerPower,
};

const DOUBLES: Table<number> = {
  ...SHARED,
  Ceil: Math.ceil,
  Cos: Math.cos,
  Div: (a, b) => a / b,
  Exp: Math.exp,
  Floor: Math.floor,
  Log: Math.log,
  Max: (a, b) => Math.max(a, b),
  Min: (a, b) => Math.min(a, b),
  Mod: (a, b) => a % b,
  Pow: power,
  Reciprocal: (a) => 1 / a,
  Sin: Math.sin,
  Sqrt: Math.sqrt,
};

const FIRST = (index: number): boolean => index === 0;

/** Operators that only pick among the elements of some of their inputs, and which inputs those are. */
export const PICKERS: Readonly<Partial<Record<string, (index: number) => boolean>>> = {
  ...Object.fromEntries(
    'Expand Flatten Gather GatherElements GatherND Identity Reshape Slice Split Squeeze Tile Transpose Unsqueeze'
      .split(' ')
      .map((op) => [op, FIRST]),
  ),
  Concat: () => true,
  Where: (index) => index > 0,
};

function exactValues(x: ImportedTensor): readonly Exact[] | undefined {
  if (x.exact || x.type === DOUBLE || x.size > MOST_EXACT_ELEMENTS) return x.exact;
  const values = x.values();
  return values && (isFloatType(x.type) ? [...values] : Array.from(values, BigInt));
}

function constantOf(
  like: ImportedTensor,
  type: DataType,
  shape: Shape,
  results: readonly (Exact | boolean)[],
): ImportedTensor {
  like.emitter.reserve(results.length);
  if (type.bits < 64) return like.like(shape, results.map(Number), type);
  const values = results.map((value) => (type === INT64 ? BigInt.asIntN(64, BigInt(value)) : Number(value)));
  const { numbers, exact } = nearest32(values, type);
  return Object.assign(like.like(shape, numbers, type), { exact });
}

function positionsIn(x: ImportedTensor, first: number = 0): ImportedTensor {
  return x.like(
    x.shape,
    range(x.size).map((at) => first + at),
    INT32,
  );
}

function arithmetic(call: Call): ImportedTensor | undefined {
  const [x, y = x] = call.allInputs();
  const compute = ((x.type === INT64 ? INTEGERS : DOUBLES) as Table<Exact>)[call.op];
  const isMixed = isFloatType(x.type) !== isFloatType(y.type) && x.type === INT64;
  if (!compute || x.type.bits < 64 || isMixed || call.inputs.length > 2 || call.flag('broadcast')) return undefined;
  const shape = broadcastShapes(x.shape, y.shape);
  if (elementCount(shape) > MOST_EXACT_ELEMENTS || shape.includes(0)) return undefined;
  const [a, b] = [x, y].map((operand) => {
    const values = exactValues(operand);
    const spread = values && Array.from(expand(positionsIn(operand), shape).values() ?? [], (at) => values[at]);
    return x.type === DOUBLE ? spread?.map(Number) : spread;
  });
  if (!a?.length || !b?.length) return undefined;
  const results = a.map((value, at) => compute(value, b[at], call));
  return constantOf(x, typeof results[0] === 'boolean' ? BOOL : x.type, shape, results);
}

function reduction(call: Call): ImportedTensor | undefined {
  const x = call.input(0);
  const compute = ((x.type === INT64 ? INTEGERS : DOUBLES) as Table<Exact>)[call.op === 'ReduceSum' ? 'Add' : 'Mul']!;
  const values = x.type.bits === 64 && x.rank === 1 && !call.flag('noop_with_empty_axes') && exactValues(x);
  if (!values || values.length === 0) return undefined;
  const wrap = (value: Exact): Exact => (typeof value === 'bigint' ? BigInt.asIntN(64, value) : value);
  const total = values.reduce((a, b) => wrap(compute(a, b, call) as Exact));
  return constantOf(x, x.type, call.flag('keepdims', true) ? [1] : [], [total]);
}

function cast(call: Call): ImportedTensor | undefined {
  const x = call.input(0);
  const to = call.op === 'Cast' ? dataTypeOf(call.number('to')) : call.input(1).type;
  const values = (x.exact || to.bits === 64) && !to.element.startsWith('fp8') && exactValues(x);
  if (!values) return undefined;
  if (isFloatType(to)) return constantOf(x, to, x.shape, values);
  if (to === BOOL)
    return constantOf(
      x,
      to,
      x.shape,
      values.map(Number).map((value) => value !== 0),
    );
  if (!values.every((value) => Math.abs(Number(value)) <= 2 ** 63)) return undefined;
  const whole = values.map((value) => (typeof value === 'bigint' ? value : BigInt(Math.trunc(value))));
  return constantOf(x, to, x.shape, to === INT64 ? whole : whole.map((value) => BigInt.asIntN(32, value)));
}

/** Runs the rule on the positions of the elements, and looks those up. */
function picked(call: Call, rule: OnnxRule, isData: (index: number) => boolean): ImportedTensor[] | undefined {
  const data = call.inputs.filter((x, index): x is ImportedTensor => x !== undefined && isData(index));
  const isAlike = data.every(({ type }) => type === data[0].type);
  const pools = isAlike && data.some(({ exact }) => exact) ? data.map(exactValues) : [undefined];
  if (!pools.every((pool) => pool !== undefined)) return undefined;
  if (call.op !== 'Slice' && call.inputs.some((x, index) => x?.exact && !isData(index))) return undefined;
  let next = 0;
  const inputs = call.inputs.map((x, index) => (x && isData(index) ? positionsIn(x, (next += x.size) - x.size) : x));
  const results = [rule(call.on(inputs))].flat();
  if (results.some((y) => !y.isConstant || y.size > MOST_EXACT_ELEMENTS)) return undefined;
  const pool = pools.flat();
  return results.map((y) =>
    constantOf(
      y,
      data[0].type,
      y.shape,
      Array.from(y.values()!, (at) => pool[at]),
    ),
  );
}

/** The node's results, if its inputs are 64-bit constants on which 32 bits might not do. */
export function foldExactly(call: Call, rule: OnnxRule): ImportedTensor | ImportedTensor[] | undefined {
  const { op, inputs } = call;
  if (op === 'Cast' || op === 'CastLike') return cast(call);
  if (!inputs.some((x) => x?.type.bits === 64) || !inputs.every((x) => !x || x.isConstant)) return undefined;
  if (Object.hasOwn(PICKERS, op)) return picked(call, rule, PICKERS[op]!);
  if (op === 'ReduceSum' || op === 'ReduceProd') return reduction(call);
  return Object.hasOwn(INTEGERS, op) || Object.hasOwn(DOUBLES, op) ? arithmetic(call) : undefined;
}
