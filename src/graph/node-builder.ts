/**
 * Collects the nodes of a graph, for users, importers and passes alike. It interns them: a node equal to an earlier one
 * gives that one's results. Its helpers merge neighbouring views, and leave out whatever would change nothing.
 */
import type { ElementType } from '../base/element.js';
import { decodeElements, tensorOf } from '../base/elements.js';
import { range } from '../base/math.js';
import { elementCount, sameShape, type Shape, type TensorType } from '../base/shape.js';
import type { Attributes, OperatorName } from './attributes.js';
import { type Application, resultTypes } from './check.js';
import { FixedValues, removeDeadNodes } from './dataflow.js';
import { type AnyNode, constantValue, type Dataflow, type Node, type Value } from './ir.js';
import { formatAttributes } from './print.js';

/** A constant of one element. Equal ones are interchangeable, and kernels hold them in their code. */
export function isLiteral(value: Value): boolean {
  return value.constant !== undefined && elementCount(value.type.shape) === 1;
}

export function literalValue(value: Value | undefined): number | undefined {
  return value && isLiteral(value) ? decodeElements(value.type.element, value.constant!.read())[0] : undefined;
}

function lastTwoSwapped(rank: number): number[] {
  return [...range(Math.max(rank - 2, 0)), rank - 1, rank - 2];
}

/** `N` must include TOSA's operators, which the helpers add. */
export class NodeBuilder<N extends AnyNode = AnyNode> {
  readonly all: N[] = [];
  /** Names the source of the nodes that the helpers add from now on. */
  location: string | undefined;
  protected readonly interned = new Map<string, readonly Value[]>();
  private readonly producers = new Map<Value, N>();
  private readonly names = new Map<Value, string>();
  private readonly fixed = new FixedValues();

  /** Returns the values that stand for the node's results. */
  add(node: N): readonly Value[] {
    // Custom operators have no attributes to compare, and may have effects.
    if (!node.attributes) return this.append(node);
    const key = this.keyOf(node);
    const known = this.interned.get(key);
    if (known) return known;
    this.interned.set(key, this.append(node));
    const results = this.simplify(node);
    if (results) this.interned.set(key, results);
    return results ?? node.outputs;
  }

  /** Adds a node even if there is an equal one. */
  append(node: N): readonly Value[] {
    this.all.push(node);
    this.fixed.note(node);
    for (const output of node.outputs) this.producers.set(output, node);
    return node.outputs;
  }

  /** Other values that equal the results of a node which was just added. */
  protected simplify(_node: N): readonly Value[] | undefined {
    return undefined;
  }

  protected keyOf({ op, inputs, outputs, attributes }: N): string {
    const [{ type, name = '' }] = outputs;
    const operands = inputs.map((input) => this.nameOf(input));
    return `${op} ${operands.join(' ')}${formatAttributes(attributes)} ${type.element} ${type.shape} ${name}`;
  }

  private nameOf(value: Value): string {
    let name = this.names.get(value);
    if (name === undefined) {
      const { type, constant } = value;
      name = isLiteral(value) ? `${type.element}:${type.shape.length}:${constant!.read()}` : `%${this.names.size}`;
      this.names.set(value, name);
    }
    return name;
  }

  /** The graph of the nodes that `outputs` need. */
  finish(inputs: readonly Value[], outputs: readonly Value[]): Dataflow<N> {
    return removeDeadNodes({ inputs, outputs, nodes: this.all });
  }

  /** Whether the value follows from constants alone. */
  isFixed(value: Value): boolean {
    return this.fixed.has(value);
  }

  producerOf(value: Value | undefined): N | undefined {
    return value && this.producers.get(value);
  }

  /** The producer of `value`, if that is an `op`. */
  made<Op extends OperatorName>(op: Op, value: Value | undefined): Node<Op> | undefined {
    const node: AnyNode | undefined = this.producerOf(value);
    return node?.op === op ? (node as Node<Op>) : undefined;
  }

  /**
   * Adds an operator of one result. Given the result's whole type, nothing is checked, so that lowering may use any rank
   * and any types that the kernels can compute. Otherwise the operator table gives it, and throws if TOSA is broken.
   */
  apply<Op extends OperatorName>(
    op: Op,
    attributes: Attributes[Op],
    inputs: readonly Value[],
    result?: TensorType | ElementType,
  ): Value {
    const application = { op, attributes, inputs, location: this.location } as Application;
    const type = typeof result === 'object' ? result : resultTypes(application, result ? [result] : [])[0];
    return this.add({ ...application, outputs: [{ type }] } as AnyNode as N)[0];
  }

  /** An elementwise operator, unchecked, whose operands have one rank and broadcast. */
  elementwise<Op extends OperatorName>(
    op: Op,
    attributes: Attributes[Op],
    inputs: readonly Value[],
    element: ElementType = inputs[inputs.length - 1].type.element,
  ): Value {
    const shape = inputs[0].type.shape.map((_, axis) => Math.max(...inputs.map(({ type }) => type.shape[axis])));
    return this.apply(op, attributes, inputs, { element, shape });
  }

  private view<Op extends OperatorName>(op: Op, attributes: Attributes[Op], x: Value, shape: Shape): Value {
    return this.apply(op, attributes, [x], { element: x.type.element, shape });
  }

  literal(element: ElementType, rank: number, value: number): Value {
    const tensor = tensorOf(element, new Array<number>(rank).fill(1), [value]);
    return constantValue({ element, shape: tensor.shape }, tensor.bytes);
  }

  /** A value equal to `x` that nothing else uses. */
  copy(x: Value): Value {
    const { element, shape } = x.type;
    const outputs = [{ type: { element, shape } }];
    const node: AnyNode = { op: 'RESHAPE', attributes: { shape }, inputs: [x], outputs, location: this.location };
    return this.append(node as N)[0];
  }

  reshape(x: Value, shape: Shape): Value {
    if (sameShape(x.type.shape, shape)) return x;
    const producer = this.made('RESHAPE', x);
    return producer ? this.reshape(producer.inputs[0], shape) : this.view('RESHAPE', { shape }, x, shape);
  }

  transpose(x: Value, perms: readonly number[]): Value {
    const first = this.made('TRANSPOSE', x);
    if (first)
      return this.transpose(
        first.inputs[0],
        perms.map((axis) => first.attributes.perms[axis]),
      );
    const shape = perms.map((axis) => x.type.shape[axis]);
    const inner = this.made('TRANSPOSE', this.made('RESHAPE', x)?.inputs[0])?.outputs[0];
    // Matrices are often transposed, batched by a reshape, and transposed back.
    if (inner && sameShape(perms, lastTwoSwapped(perms.length))) {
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

  sliceAxis(x: Value, axis: number, start: number, length: number): Value {
    const { shape } = x.type;
    return this.slice(
      x,
      shape.map((_, at) => (at === axis ? start : 0)),
      shape.with(axis, length),
    );
  }

  concat(parts: readonly Value[], axis: number): Value {
    const { element, shape } = parts[0].type;
    const length = parts.reduce((total, { type }) => total + type.shape[axis], 0);
    return parts.length === 1
      ? parts[0]
      : this.apply('CONCAT', { axis }, parts, { element, shape: shape.with(axis, length) });
  }

  /** `x` grown or cut to `shape`, starting at `before` along each axis. TOSA's own PAD cannot cut. */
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
}
