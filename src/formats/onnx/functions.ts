/** Float functions that TOSA lacks, written so that they neither overflow early nor cancel near zero. */
import {
  abs,
  add,
  and,
  asTensor,
  div,
  equal,
  exp,
  floor,
  greater,
  less,
  log,
  max,
  mul,
  neg,
  not,
  or,
  reciprocal,
  select,
  sqrt,
  square,
  sub,
} from './arithmetic.js';
import type { ImportedTensor } from './tensor.js';

/** Below this, four terms of a series are exact to a 32-bit float, while the closed form has begun to lose digits. */
const SERIES_BOUND = 1 / 32;

/** x·(c₀ + c₁·u + c₂·u² + …). */
function series(x: ImportedTensor, u: ImportedTensor, coefficients: readonly number[]): ImportedTensor {
  const terms = coefficients.map((coefficient) => asTensor(coefficient, x));
  const factor = terms.reduceRight((higher, term) => add(mul(higher, u), term));
  return mul(x, factor);
}

export function expm1(x: ImportedTensor): ImportedTensor {
  return select(less(abs(x), SERIES_BOUND), series(x, x, [1, 1 / 2, 1 / 6, 1 / 24]), sub(exp(x), 1));
}

export function log1p(x: ImportedTensor): ImportedTensor {
  return select(less(abs(x), SERIES_BOUND), series(x, x, [1, -1 / 2, 1 / 3, -1 / 4]), log(add(x, 1)));
}

export function softplus(x: ImportedTensor): ImportedTensor {
  return add(max(x, 0), log1p(exp(neg(abs(x)))));
}

export function oneMinus(x: ImportedTensor): ImportedTensor {
  return sub(asTensor(1, x), x);
}

export function isNotANumber(x: ImportedTensor): ImportedTensor {
  return not(equal(x, x));
}

export function isOdd(whole: ImportedTensor): ImportedTensor {
  return equal(sub(whole, mul(floor(mul(whole, 0.5)), 2)), 1);
}

export function roundToEven(x: ImportedTensor): ImportedTensor {
  const below = floor(x);
  const fraction = sub(x, below);
  return select(or(greater(fraction, 0.5), and(equal(fraction, 0.5), isOdd(below))), add(below, 1), below);
}

/** Extends a function of non-negative numbers to an odd one. */
function odd(x: ImportedTensor, ofMagnitude: (magnitude: ImportedTensor) => ImportedTensor): ImportedTensor {
  const y = ofMagnitude(abs(x));
  return select(less(x, 0), neg(y), y);
}

export function atan(x: ImportedTensor): ImportedTensor {
  return odd(x, (magnitude) => {
    const isSteep = greater(magnitude, 1);
    // The tangent of half the angle, twice over, is small enough for a short series.
    const halve = (t: ImportedTensor): ImportedTensor => div(t, add(sqrt(add(square(t), 1)), 1));
    const t = halve(halve(select(isSteep, reciprocal(magnitude), magnitude)));
    const angle = series(t, square(t), [4, -4 / 3, 4 / 5, -4 / 7, 4 / 9]);
    return select(isSteep, add(neg(angle), Math.PI / 2), angle);
  });
}

export function asin(x: ImportedTensor): ImportedTensor {
  return atan(div(x, sqrt(mul(oneMinus(x), add(x, 1)))));
}

export function acos(x: ImportedTensor): ImportedTensor {
  return mul(atan(sqrt(div(oneMinus(x), add(x, 1)))), 2);
}

/** Half of `exp(x)`, which is finite a little beyond where the whole is. */
function halfExp(x: ImportedTensor): ImportedTensor {
  const root = exp(mul(x, 0.5));
  return mul(mul(root, 0.5), root);
}

export function sinh(x: ImportedTensor): ImportedTensor {
  const near = series(x, square(x), [1, 1 / 6, 1 / 120, 1 / 5040]);
  return select(less(abs(x), 0.5), near, sub(halfExp(x), halfExp(neg(x))));
}

export function cosh(x: ImportedTensor): ImportedTensor {
  return add(halfExp(x), halfExp(neg(x)));
}

/** Past this, x² ± 1 is x², and the inverse hyperbolic functions are log 2x. */
const LARGE = 4096;

export function asinh(x: ImportedTensor): ImportedTensor {
  return odd(x, (t) => {
    const moderate = log1p(add(t, div(square(t), add(sqrt(add(square(t), 1)), 1))));
    return select(greater(t, LARGE), add(log(t), Math.LN2), moderate);
  });
}

export function acosh(x: ImportedTensor): ImportedTensor {
  const above = sub(x, 1);
  const moderate = log1p(add(above, mul(sqrt(above), sqrt(add(x, 1)))));
  return select(greater(x, LARGE), add(log(x), Math.LN2), moderate);
}

export function atanh(x: ImportedTensor): ImportedTensor {
  return mul(sub(log1p(x), log1p(neg(x))), 0.5);
}
