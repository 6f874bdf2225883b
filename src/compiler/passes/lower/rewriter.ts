/** Builds a lowered graph node by node. Its helpers leave out whatever would change nothing. */
import type { ElementType } from '../../../base/element.js';
import { tensorOf } from '../../../base/elements.js';
import { range } from '../../../base/math.js';
import { sameShape, type Shape, type TensorType } from '../../../base/shape.js';
import type { Attributes, OperatorName } from '../../../graph/attributes.js';
import { constantValue, type Node, type Value } from '../../../graph/ir.js';
import type { Operation } from '../../schedule/operation.js';

function lastTwoSwapped(rank: number): number[] {
  return [...range(Math.max(rank - 2, 0)), rank - 1, rank - 2];
}

export class Rewriter {
  readonly nodes: Operation[] = [];
  /** Given to the nodes that are added. */
  location?: string;
  private readonly producers = new Map<Value, Operation>();
  private readonly derived = new Set<Value>();

  add(node: Operation): void {
    this.nodes.push(node);
    for (const output of node.outputs) this.producers.set(output, node);
    if (node.inputs.every((input) => this.isFixed(input))) for (const output of node.outputs) this.derived.add(output);
  }

  /** Whether the value follows from constants alone. */
  isFixed(value: Value): boolean {
    return value.constant !== undefined || this.derived.has(value);
  }

  producerOf(value: Value): Operation | undefined {
    return this.producers.get(value);
  }

  apply<Op extends OperatorName>(op: Op, attributes: Attributes[Op], inputs: Value[], type: TensorType): Value {
    const output: Value = { type };
    this.add({ op, attributes, inputs, outputs: [output], location: this.location } as Node);
    return output;
  }

  private view<Op extends OperatorName>(op: Op, attributes: Attributes[Op], x: Value, shape: Shape): Value {
    return this.apply(op, attributes, [x], { element: x.type.element, shape });
  }

  literal(element: ElementType, rank: number, value: number): Value {
    const tensor = tensorOf(element, new Array<number>(rank).fill(1), [value]);
    return constantValue({ element, shape: tensor.shape }, tensor.bytes);
  }

  /** A new value equal to `x`. */
  copy(x: Value): Value {
    return this.view('RESHAPE', { shape: x.type.shape }, x, x.type.shape);
  }

  reshape(x: Value, shape: Shape): Value {
    if (sameShape(x.type.shape, shape)) return x;
    const producer = this.producerOf(x);
    return producer?.op === 'RESHAPE'
      ? this.reshape(producer.inputs[0], shape)
      : this.view('RESHAPE', { shape }, x, shape);
  }

  transpose(x: Value, perms: readonly number[]): Value {
    const producer = this.producerOf(x);
    if (producer?.op === 'TRANSPOSE') {
      const first = producer.attributes.perms;
      return this.transpose(
        producer.inputs[0],
        perms.map((axis) => first[axis]),
      );
    }
    const shape = perms.map((axis) => x.type.shape[axis]);
    const source = producer?.op === 'RESHAPE' ? this.producerOf(producer.inputs[0]) : undefined;
    if (source?.op === 'TRANSPOSE' && sameShape(perms, lastTwoSwapped(perms.length))) {
      // Matrices are often transposed, batched by a reshape, and transposed back.
      const [inner] = source.outputs;
      if (sameShape(inner.type.shape.slice(-2), x.type.shape.slice(-2))) {
        return this.reshape(this.transpose(inner, lastTwoSwapped(inner.type.shape.length)), shape);
      }
    }
    const moved = perms.filter((axis) => x.type.shape[axis] !== 1);
    const keepsOrder = moved.every((axis, i) => i === 0 || moved[i - 1] < axis);
    return keepsOrder ? this.reshape(x, shape) : this.view('TRANSPOSE', { perms }, x, shape);
  }

  reverse(x: Value, axis: number): Value {
    return x.type.shape[axis] === 1 ? x : this.view('REVERSE', { axis }, x, x.type.shape);
  }

  slice(x: Value, start: Shape, size: Shape): Value {
    return sameShape(x.type.shape, size) ? x : this.view('SLICE', { start, size }, x, size);
  }

  /** `x` grown or cut to `shape`, starting at `before` along each axis. */
  padTo(x: Value, shape: Shape, value: number, before: Shape = shape.map(() => 0)): Value {
    const padding = shape.flatMap((extent, axis) => [before[axis], extent - before[axis] - x.type.shape[axis]]);
    return padding.every((amount) => amount === 0) ? x : this.view('PAD', { padding, value }, x, shape);
  }

  tileTo(x: Value, shape: Shape): Value {
    const multiples = shape.map((extent, axis) => extent / x.type.shape[axis]);
    return sameShape(x.type.shape, shape) ? x : this.view('TILE', { multiples }, x, shape);
  }

  cast(x: Value, element: ElementType): Value {
    return x.type.element === element ? x : this.apply('CAST', {}, [x], { element, shape: x.type.shape });
  }

  /** The sums of an integer tensor along an axis, times a factor, as `i32`. */
  scaledSum(x: Value, axis: number, factor: number): Value {
    const shape = x.type.shape.map((extent, i) => (i === axis ? 1 : extent));
    const producer = this.producerOf(x);
    if (producer?.op === 'TRANSPOSE') {
      // Summing the tensor as it lies in memory lets neighbouring threads read neighbouring elements.
      const { perms } = producer.attributes;
      return this.transpose(this.scaledSum(producer.inputs[0], perms[axis], factor), perms);
    }
    return this.scale(this.apply('REDUCE_SUM', { axis }, [this.cast(x, 'i32')], { element: 'i32', shape }), factor);
  }

  scale(x: Value, factor: number): Value {
    return this.apply('MUL', { shift: 0 }, [x, this.literal('i32', x.type.shape.length, factor)], x.type);
  }
}
