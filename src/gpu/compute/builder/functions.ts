/** The functions of floats, and conversions between types. */
import { Glsl, Op } from '../../../spirv/generated/grammar.js';
import type { Raw } from './draft.js';
import { componentBits, isFloat, isInteger, isSigned, type ValueType, withComponent } from './types.js';

/** One instruction of GLSL.std.450. It computes in f32, since lavapipe crashes on some of them in f16. */
export function inF32(instruction: number, ...operands: Raw[]): Raw {
  const [{ emitter, type }] = operands;
  const wide = withComponent(type, 'f32');
  return emitter.glsl(instruction, wide, ...operands.map((operand) => operand.to(wide).id)).to(type);
}

const glsl =
  (instruction: number) =>
  (x: Raw): Raw =>
    inF32(instruction, x);

/** Past this, tanh is 1 in f32. Some drivers divide two infinities further out. */
const TANH_SATURATES = 10;

export type FunctionName =
  | 'sqrt'
  | 'rsqrt'
  | `exp${'' | 2}`
  | `log${'' | 2 | 10}`
  | `${'' | 'a'}${'sin' | 'cos' | 'tan'}${'' | 'h'}`
  | 'floor'
  | 'ceil'
  | 'trunc'
  | 'roundEven'
  | 'fract';

export const FUNCTIONS: Readonly<Record<FunctionName, (x: Raw) => Raw>> = {
  sqrt: glsl(Glsl.Sqrt),
  rsqrt: glsl(Glsl.InverseSqrt),
  exp: glsl(Glsl.Exp),
  exp2: glsl(Glsl.Exp2),
  log: glsl(Glsl.Log),
  log2: glsl(Glsl.Log2),
  log10: (x: Raw): Raw => inF32(Glsl.Log2, x).mul(Math.LN2 / Math.LN10),
  sin: glsl(Glsl.Sin),
  cos: glsl(Glsl.Cos),
  tan: glsl(Glsl.Tan),
  asin: glsl(Glsl.Asin),
  acos: glsl(Glsl.Acos),
  atan: glsl(Glsl.Atan),
  sinh: glsl(Glsl.Sinh),
  cosh: glsl(Glsl.Cosh),
  tanh: (x: Raw): Raw => inF32(Glsl.Tanh, saturated(x)),
  asinh: (x: Raw): Raw => inF32(Glsl.Asinh, x.abs()).mul(inF32(Glsl.FSign, x)),
  acosh: glsl(Glsl.Acosh),
  atanh: glsl(Glsl.Atanh),
  floor: glsl(Glsl.Floor),
  ceil: glsl(Glsl.Ceil),
  trunc: glsl(Glsl.Trunc),
  roundEven: glsl(Glsl.RoundEven),
  fract: glsl(Glsl.Fract),
};

/** Comparisons keep a NaN, which `min` and `max` may drop. */
function saturated(x: Raw): Raw {
  return mapComponents([x], (each) =>
    each.abs().gt(TANH_SATURATES).select(each.clamp(-TANH_SATURATES, TANH_SATURATES), each),
  );
}

/** Raises to a power as C does. The instruction alone is undefined unless the base is positive. */
export function power(base: Raw, exponent: Raw): Raw {
  return mapComponents([base, exponent], (x, y) => {
    const constant = (value: number): Raw => x.emitter.constant(x.type, value);
    const isWhole = (value: Raw): ReturnType<Raw['eq']> => FUNCTIONS.floor(value).eq(value);
    const ofZero = y.lt(0).select(constant(Infinity), 0);
    const size = x.eq(0).select(ofZero, inF32(Glsl.Pow, x.abs(), y));
    const ofNegative = isWhole(y).select(isWhole(y.mul(0.5)).select(size, size.neg()), NaN);
    return y.eq(0).or(x.eq(1)).select(constant(1), x.lt(0).select(ofNegative, size));
  });
}

/** The instruction alone is undefined at the origin. */
export function angle(rise: Raw, run: Raw): Raw {
  return mapComponents([rise, run], (y, x) =>
    y
      .eq(0)
      .and(x.eq(0))
      .select(y, inF32(Glsl.Atan2, y, x)),
  );
}

function mapComponents(operands: Raw[], compute: (...scalars: Raw[]) => Raw): Raw {
  const [{ emitter, type }] = operands;
  const lists = operands.map((operand) => operand.components() as Raw[]);
  const results = lists[0].map((_, component) => compute(...lists.map((list) => list[component])));
  return results.length === 1 ? results[0] : emitter.pure(Op.CompositeConstruct, type, ...results.map(({ id }) => id));
}

/** Goes by way of 32 bits, because SPIR-V cannot change both the width and the sign of an integer in one step. */
export function convertValue(value: Raw, type: ValueType): Raw {
  if (value.type === type) return value;
  const wordLike = (like: ValueType): ValueType => withComponent(type, isSigned(like) ? 'i32' : 'u32');
  const wide = isFloat(value.type) ? value : value.to(wordLike(value.type));
  return isInteger(type) && componentBits(type) < 32 ? wide.to(wordLike(type)).to(type) : wide.to(type);
}
