/** What the spellings of arithmetic share: TOSA's float operators as plain functions. */
import type { Value } from '../ir.js';
import type { NodeBuilder } from '../node-builder.js';

type UnaryName = 'ABS' | 'FLOOR' | 'RECIPROCAL' | 'RSQRT';

export type NoAttributes = Record<string, never>;

export class FloatSpeller {
  constructor(private readonly b: NodeBuilder) {}

  unary(op: UnaryName, x: Value): Value {
    return this.b.elementwise(op, {}, [x]);
  }

  add(x: Value, y: Value): Value {
    return this.b.elementwise('ADD', {}, [x, y]);
  }

  sub(x: Value, y: Value): Value {
    return this.b.elementwise('SUB', {}, [x, y]);
  }

  mul(x: Value, y: Value | number): Value {
    return this.b.elementwise('MUL', { shift: 0 }, [x, typeof y === 'number' ? this.number(x, y) : y]);
  }

  number({ type }: Value, value: number): Value {
    return this.b.literal(type.element, type.shape.length, value);
  }

  ifGreater(x: Value, y: Value, then: Value, otherwise: Value): Value {
    return this.b.elementwise('SELECT', {}, [this.b.elementwise('GREATER', {}, [x, y], 'bool'), then, otherwise]);
  }

  /** A step of Newton's method. It is left out at zeros and infinities, where the correction is NaN or no smaller. */
  corrected(estimate: Value, residual: Value, slope: Value): Value {
    const correction = this.mul(residual, slope);
    const better = this.add(estimate, correction);
    return this.ifGreater(this.unary('ABS', estimate), this.unary('ABS', correction), better, estimate);
  }
}

/** The number that a `corrected` estimate was meant to reproduce, and the slope. */
export function correctionOf(b: NodeBuilder, better: Value): { target: Value; slope: Value } | undefined {
  const correction = b.made('MUL', b.made('ADD', better)?.inputs[1]);
  const residual = b.made('SUB', correction?.inputs[0]);
  return residual && { target: residual.inputs[0], slope: correction!.inputs[1] };
}
