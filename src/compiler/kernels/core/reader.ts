/**
 * Computes any value of a stage at any place, on demand. Reading a result reads its operands, down to the stored
 * tensors, and that is all there is to fusion inside a kernel. What was computed once is reused while it is in scope.
 */
import { invariant } from '../../../base/errors.js';
import { range } from '../../../base/math.js';
import { producersOf } from '../../../graph/dataflow.js';
import type { Node, Value } from '../../../graph/ir.js';
import { isLiteral, literalValue } from '../../../graph/node-builder.js';
import { roleOf } from '../../schedule/operation-table.js';
import { isPlacingView, type Operation } from '../../schedule/operation.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import { type ElementwiseNode, elementwiseRule, isElementwise } from '../arithmetic/elementwise.js';
import type { Lane, KernelScope } from '../arithmetic/lane.js';
import { blendBilinear } from '../arithmetic/resize.js';
import { Bundle, chooseBundle } from './bundle.js';
import {
  type Bound,
  boundsOf,
  broadcastTo,
  type Coordinates,
  halfOf,
  halfOfBounds,
  hasLane,
  meets,
  nearestPixel,
  nearestWithin,
  remapped,
  sourceOf,
  unpadded,
} from './coordinates.js';
import type { TensorStore } from './stored-tensor.js';

/** Where an elementwise node reads each operand. TABLE's table is looked up apart. */
function operandPlaces(node: ElementwiseNode, at: Coordinates): Coordinates[] {
  if (node.op === 'TABLE') return [at];
  const channel = at.slice(-1);
  return node.inputs.map(({ type }, i) => broadcastTo(node.op === 'RESCALE' && i > 0 ? channel : at, type.shape));
}

export class Reader {
  /** Results that the kernel's own loop has computed, for the place that is being written. */
  readonly given = new Map<Value, Bundle>();
  /** For the views between those results and the output: the place in their input, which need not be worked out. */
  readonly pinned = new Map<Operation, Coordinates>();
  private readonly producers: Map<Value, Operation>;
  private readonly numbers = new Map<Value, number>();

  constructor(
    private readonly target: KernelScope,
    nodes: readonly Operation[],
    private readonly tensorOf: (value: Value) => Omit<TensorStore, 'store'>,
    /** Tells what this reader remembers from what others in the same shader do. */
    private readonly name: string,
  ) {
    this.producers = producersOf(nodes);
  }

  /** `width` elements, where `at` holds `Index.lane(width)`. All of them must be in bounds. */
  read(value: Value, at: Coordinates, width: number = 1): Bundle {
    const given = this.given.get(value);
    if (given) return given.spread(width);
    if (width > 1 && !hasLane(at)) return this.read(value, at, 1).spread(width);
    return this.target.shader.emitter.remember(this.keyOf(value, at, width), () => this.compute(value, at, width));
  }

  private keyOf(value: Value, at: Coordinates, width: number): string {
    if (!this.numbers.has(value)) this.numbers.set(value, this.numbers.size);
    return `${this.name} ${this.numbers.get(value)} ${width} ${at.map((index) => index.key).join()}`;
  }

  /** As `read`, with `fill` for the elements that lie outside the tensor or fail one of `more`. */
  readPadded(value: Value, at: Coordinates, width: number, fill: number, more: readonly Bound[] = []): Bundle {
    const { target } = this;
    const inside = meets(target.shader.emitter, [...more, ...boundsOf(at, value.type.shape)], width);
    if (!inside) {
      const half = (which: number): Bundle =>
        this.readPadded(value, halfOf(at, width, which), width / 2, fill, halfOfBounds(more, width, which));
      return Bundle.join([half(0), half(1)]);
    }
    const key = `${this.keyOf(value, at, width)} if ${inside.id} else ${fill}`;
    const padding = (): Bundle => Bundle.filled(target, value.type.element, fill, width);
    return target.shader.emitter.remember(key, () =>
      chooseBundle(target, inside, () => this.read(value, at, width), padding),
    );
  }

  /**
   * Starts the loads that a later `read` needs, so that their latency is hidden. It leaves out the values in `skipped`,
   * which are not there yet, and adds to it those that it visits.
   */
  prefetch(value: Value, at: Coordinates, width: number, skipped: Set<Value> = new Set()): void {
    if (skipped.has(value) || isLiteral(value)) return;
    const node = this.producers.get(value);
    if (!node) return void (this.tensorOf(value).isKept || this.read(value, at, width));
    skipped.add(value);
    const source = this.viewedPlace(node, at);
    if (source) this.prefetch(node.inputs[0], source, width, skipped);
    else if (isElementwise(node))
      operandPlaces(node, at).forEach((place, i) => this.prefetch(node.inputs[i], place, width, skipped));
    else if (node.op === 'PAD')
      this.readLater(node.inputs[0], unpadded(node, at), width, node.attributes.value, [], skipped);
  }

  /** Whether reading the value takes arithmetic, and not only loads. */
  computes(value: Value): boolean {
    const node = this.producers.get(value);
    return node !== undefined && (roleOf(node) !== 'view' || node.inputs.some((input) => this.computes(input)));
  }

  /**
   * As `readPadded`, in two steps: the loads start now, and the returned function computes with them. Padding reads the
   * nearest element instead of branching, so that no load waits inside a branch for its use.
   */
  readLater(
    value: Value,
    at: Coordinates,
    width: number,
    fill: number,
    more: readonly Bound[] = [],
    skipped?: Set<Value>,
  ): () => Bundle {
    const { target } = this;
    const { element, shape } = value.type;
    const inside = meets(target.shader.emitter, [...more, ...boundsOf(at, shape)], width);
    if (!inside) {
      const halves = [0, 1].map((which) =>
        this.readLater(
          value,
          halfOf(at, width, which),
          width / 2,
          fill,
          halfOfBounds(more, width, which),
          skipped && new Set(skipped),
        ),
      );
      return () => Bundle.join(halves.map((half) => half()));
    }
    const padding = Bundle.filled(target, element, fill, width);
    if (inside.constant === 0) return () => padding;
    const nearest = nearestWithin(at, shape, width);
    this.prefetch(value, nearest, width, skipped);
    return () => {
      const bundle = this.read(value, nearest, width);
      if (inside.constant) return bundle;
      const fills = padding.words();
      return Bundle.packed(
        target,
        element,
        bundle.words().map((word, i) => inside.select(word, fills[i])),
        width,
      );
    };
  }

  /** The place in its input that a view reads, unless it also pads or chooses among inputs. */
  private viewedPlace(node: Operation, at: Coordinates): Coordinates | undefined {
    if (isPlacingView(node)) return this.pinned.get(node) ?? sourceOf(node, at);
    const { shape } = node.inputs[0].type;
    if (node.op === 'TILE') return at.map((index, axis) => index.mod(shape[axis]));
    if (node.op === 'REMAP') return remapped(this.target.shader.emitter, node.attributes, shape, at);
    return node.op === 'RESIZE' && node.attributes.mode === 'nearest' ? nearestPixel(node, at) : undefined;
  }

  private compute(value: Value, at: Coordinates, width: number): Bundle {
    const { element } = value.type;
    if (isLiteral(value)) return Bundle.filled(this.target, element, literalValue(value)!, width);
    const node = this.producers.get(value);
    if (!node) return this.tensorOf(value).load(at, width);
    const halves = (): Bundle =>
      Bundle.join([0, 1].map((which) => this.read(value, halfOf(at, width, which), width / 2)));
    return this.evaluate(node, at, width) ?? halves();
  }

  /** Undefined where the lanes would take different branches or indices. */
  private evaluate(node: Operation, at: Coordinates, width: number): Bundle | undefined {
    const [x] = node.inputs;
    const source = this.viewedPlace(node, at);
    if (source) return this.read(x, source, width);
    switch (node.op) {
      case 'REMAP':
        return undefined;
      case 'PAD': {
        const [inner, { value }] = [unpadded(node, at), node.attributes];
        return this.computes(x) ? this.readLater(x, inner, width, value)() : this.readPadded(x, inner, width, value);
      }
      case 'CONCAT':
        return this.concat(node.inputs, node.attributes.axis, at, width);
      case 'RESIZE':
        return this.bilinear(node, at, width);
      case 'GATHER': {
        const [batch, row, channel] = at;
        if (hasLane([batch, row])) return undefined;
        const rows = x.type.shape[1];
        const [index] = this.read(node.inputs[1], [batch, row]).lanes() as SpirvExpr<'i32'>[];
        return this.read(x, [batch, Index.of(index.clamp(0, rows - 1), rows), channel], width);
      }
      default:
        invariant(isElementwise(node), `${node.op} cannot be computed on demand`);
        return this.elementwise(node, at, width);
    }
  }

  /** What the node makes of one element of each operand. */
  ruleOf(node: ElementwiseNode): ReturnType<typeof elementwiseRule> {
    const lookUp = (table: Value, position: SpirvExpr<'i32'>): Lane =>
      this.read(table, [Index.of(position, table.type.shape[0])]).lanes()[0];
    const { shader, features, overflows } = this.target;
    return elementwiseRule({ shader, features, overflows, lookUp }, node);
  }

  private elementwise(node: ElementwiseNode, at: Coordinates, width: number): Bundle {
    const rule = this.ruleOf(node);
    const operands = operandPlaces(node, at).map((place, i) => this.read(node.inputs[i], place, width).lanes());
    const lanes = range(width).map((lane) => rule(operands.map((operand) => operand[lane])));
    return Bundle.of(this.target, node.outputs[0].type.element, lanes);
  }

  private concat(parts: readonly Value[], axis: number, at: Coordinates, width: number): Bundle | undefined {
    let start = 0;
    const places = parts.map(({ type }) => {
      const place = at.map((index, i) => (i === axis ? index.add(-start) : index));
      start += type.shape[axis];
      return place;
    });
    const { emitter } = this.target.shader;
    const tests = parts.slice(0, -1).map(({ type }, i) => meets(emitter, [[places[i][axis], type.shape[axis]]], width));
    if (tests.includes(undefined)) return undefined;
    const from = (i: number): Bundle => {
      const part = (): Bundle => this.read(parts[i], places[i], width);
      return i === tests.length ? part() : chooseBundle(this.target, tests[i]!, part, () => from(i + 1));
    };
    return from(0);
  }

  private bilinear(node: Node<'RESIZE'>, [batch, y, x, channel]: Coordinates, width: number): Bundle | undefined {
    const [image] = node.inputs;
    const { scale, offset } = node.attributes;
    const numerators = [scale[0], scale[2]];
    const scaled = [y, x].map((index, axis) => index.mul(scale[2 * axis + 1]).add(offset[axis]));
    const pixel = (position: Coordinates): Bundle =>
      this.read(
        image,
        [batch, ...position.map((index, axis) => index.clamp(0, image.type.shape[axis + 1] - 1)), channel],
        width,
      );
    if (hasLane([y, x])) return undefined;
    const [top, left] = scaled.map((index, axis) => index.div(numerators[axis]));
    const [dy, dx] = scaled.map((index, axis) => index.mod(numerators[axis]).value(this.target.shader.emitter));
    const corners = range(4).map((corner) => pixel([top.add(corner >> 1), left.add(corner & 1)]).lanes());
    const lanes = range(width).map((lane) =>
      blendBilinear(
        this.target,
        node,
        corners.map((corner) => corner[lane]),
        dy,
        dx,
      ),
    );
    return Bundle.of(this.target, node.outputs[0].type.element, lanes);
  }
}
