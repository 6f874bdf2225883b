/** Complex numbers in registers, the roots of unity, and the Fourier transform of a few values. */
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { oddPolynomial, polynomial } from '../arithmetic/transcendental.js';

type Float = SpirvExpr<'f32'>;

export type Complex = readonly [real: Float, imaginary: Float];
/** The sign of the exponent: -1 for the forward transform. */
export type Direction = 1 | -1;

/** Taylor series in x², which up to π/4 are exact to f32's precision. Vulkan's own functions promise 11 bits. */
const SINE = [1, -1 / 6, 1 / 120, -1 / 5040, 1 / 362880];
const COSINE = [1, -1 / 2, 1 / 24, -1 / 720, 1 / 40320, -1 / 3628800];

export function multiply([a, b]: Complex, [c, d]: Complex): Complex {
  return [a.mulAdd(c, b.mul(d).neg()), a.mulAdd(d, b.mul(c))];
}

/** `exp(±2πi · step / steps)`, where `steps` is a power of two. Quarter turns are split off exactly. */
export function rootOfUnity(step: SpirvExpr<'i32'>, steps: number, direction: Direction): Complex {
  const quarters = step.mulAdd(4, steps / 2).shr(Math.log2(steps));
  const angle = quarters
    .mulAdd(-steps, step.mul(4))
    .to('f32')
    .mul(Math.PI / 2 / steps);
  const [cosine, sine] = [polynomial(angle.mul(angle), COSINE), oddPolynomial(angle, SINE)];
  const hasBit = (bit: number): SpirvExpr<'bool'> => quarters.and(bit).ne(0);
  const turned = [hasBit(1).select(sine.neg(), cosine), hasBit(1).select(cosine, sine)];
  const [real, imaginary] = turned.map((part) => hasBit(2).select(part.neg(), part));
  return [real, direction > 0 ? imaginary : imaginary.neg()];
}

/** `value` turned by a known part of a full turn. */
function rotate(value: Complex, turn: number): Complex {
  const [real, imaginary] = value;
  if (turn === 0) return value;
  if (Math.abs(turn) === 1 / 4) return turn > 0 ? [imaginary.neg(), real] : [imaginary, real.neg()];
  const constant = (part: (angle: number) => number): Float => real.emitter.constant('f32', part(2 * Math.PI * turn));
  return multiply(value, [constant(Math.cos), constant(Math.sin)]);
}

/** The transform of a power-of-two number of values, unrolled. */
export function fourierTransform(values: readonly Complex[], direction: Direction): Complex[] {
  if (values.length === 1) return [...values];
  const half = (parity: number): Complex[] =>
    fourierTransform(
      values.filter((_, i) => i % 2 === parity),
      direction,
    );
  const even = half(0);
  const odd = half(1).map((value, i) => rotate(value, (direction * i) / values.length));
  const combined = (method: 'add' | 'sub'): Complex[] =>
    even.map(([real, imaginary], i) => [real[method](odd[i][0]), imaginary[method](odd[i][1])]);
  return [...combined('add'), ...combined('sub')];
}
