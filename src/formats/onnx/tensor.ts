/**
 * An ONNX tensor, held as a TOSA value whose axes may be in another order. Transposing only relabels the axes, and
 * most operators work in whatever order they find, so the NCHW of a convolutional network stays NHWC from its first
 * convolution to its last. A TRANSPOSE is emitted only where an operator needs an order that it does not find.
 */
import { decodeElements } from '../../base/elements.js';
import { GraphError } from '../../base/errors.js';
import { range } from '../../base/math.js';
import { elementCount, formatShape, sameShape, type Shape } from '../../base/shape.js';
import { constantValue, type Value } from '../../graph/ir.js';
import type { Call } from './call.js';
import type { GraphEmitter } from './emitter.js';
import { type Exact, fromNumbers } from './tensor-data.js';
import type { DataType } from './types.js';

/** The tensor's axis at each axis of the value. NHWC is `[0, 2, 3, 1]`. */
export type Order = readonly number[];

/** SPIR-V has no rank 0, so a scalar is held as `[1]`. */
export function storedShape(shape: Shape): Shape {
  return shape.length > 0 ? shape : [1];
}

export function channelsLast(rank: number): Order {
  return [0, ...range(rank).slice(2), 1];
}

export class ImportedTensor {
  readonly shape: Shape;
  /** The node that made it, through which a rule can fuse with its producer. */
  source: Call | undefined;
  /** In row-major order, the elements of a double constant, or of an int64 one that the value cannot hold. */
  exact: readonly Exact[] | undefined;
  /** For a constant of an unsigned type, its elements as the file has them, without the type's offset. */
  raw: Value | undefined;
  /** The tensor of which it is a reshaped copy. Reshaping it back moves nothing. */
  private original: ImportedTensor | undefined;

  constructor(
    readonly emitter: GraphEmitter,
    readonly type: DataType,
    readonly value: Value,
    readonly order: Order,
  ) {
    this.shape = order.map((_, axis) => value.type.shape[order.indexOf(axis)]);
  }

  static constant(emitter: GraphEmitter, type: DataType, shape: Shape, values: ArrayLike<number>): ImportedTensor {
    const value = constantValue({ element: type.element, shape: storedShape(shape) }, fromNumbers(values, type));
    return new ImportedTensor(emitter, type, value, range(shape.length));
  }

  get rank(): number {
    return this.shape.length;
  }

  get size(): number {
    return elementCount(this.shape);
  }

  get isConstant(): boolean {
    return this.value.constant !== undefined;
  }

  /** A constant's elements in row-major order. */
  values(): Float64Array | undefined {
    if (!this.isConstant) return undefined;
    if (this.size === 0) return new Float64Array();
    const bytes = this.packed().constant?.read();
    return bytes && decodeElements(this.type.element, bytes).map((stored) => stored + this.type.offset);
  }

  /** The element of a constant that has only one. */
  scalar(): number | undefined {
    return this.size === 1 ? this.values()?.[0] : undefined;
  }

  /** A constant of this tensor's type, by default. */
  like(shape: Shape, values: ArrayLike<number>, type: DataType = this.type): ImportedTensor {
    return ImportedTensor.constant(this.emitter, type, shape, values);
  }

  /** A tensor for a value that was computed from this one's. */
  with(value: Value, type: DataType = this.type, order: Order = this.order): ImportedTensor {
    return new ImportedTensor(this.emitter, type, value, order);
  }

  /** Where an axis is in the value. */
  position(axis: number): number {
    return this.order.indexOf(axis);
  }

  /** Reorders a list with an entry for each axis to suit the value. */
  stored<T>(perAxis: readonly T[]): T[] {
    return this.order.map((axis) => perAxis[axis]);
  }

  /** The value with its axes in `order`. */
  arranged(order: Order): Value {
    if (order.length !== this.rank) throw new GraphError(`${this} must have rank ${order.length}`);
    if (this.size === 0)
      return this.like(
        order.map((axis) => this.shape[axis]),
        [],
      ).value;
    const significant = (axes: Order): Order => axes.filter((axis) => this.shape[axis] !== 1);
    if (sameShape(significant(order), significant(this.order))) {
      return this.emitter.reshape(this.value, storedShape(order.map((axis) => this.shape[axis])));
    }
    const perms = order.map((axis) => this.position(axis));
    return this.emitter.transpose(this.value, perms);
  }

  /** The value in row-major order. */
  packed(): Value {
    return this.arranged(range(this.rank));
  }

  transpose(perm: readonly number[]): ImportedTensor {
    if (perm.length !== this.rank || this.order.some((axis) => !perm.includes(axis))) {
      throw new GraphError(`[${perm}] is no permutation of the axes of ${this}`);
    }
    const order = this.order.map((axis) => perm.indexOf(axis));
    return this.with(this.value, this.type, order);
  }

  reshape(shape: Shape): ImportedTensor {
    if (elementCount(shape) !== this.size || !shape.every((extent) => Number.isInteger(extent) && extent >= 0)) {
      throw new GraphError(`${this} cannot take the shape [${shape}]`);
    }
    if (this.size === 0) return this.like(shape, []);
    if (sameShape(shape, this.shape)) return this;
    if (this.original && sameShape(shape, this.original.shape)) return this.original.with(this.original.value);
    const kept = this.orderAfterReshape(shape);
    const order = kept ?? range(shape.length);
    const stored = storedShape(order.map((axis) => shape[axis]));
    const result = this.with(this.emitter.reshape(kept ? this.value : this.packed(), stored), this.type, order);
    result.original = this;
    return result;
  }

  /** Adds leading axes, as broadcasting does. */
  withRank(rank: number): ImportedTensor {
    if (rank < this.rank) throw new GraphError(`${this} must have at most ${rank} axes`);
    return this.reshape([...range(rank - this.rank).fill(1), ...this.shape]);
  }

  /** Shapes a vector, or a scalar, to broadcast along one axis of a tensor of `rank`. */
  along(axis: number, rank: number): ImportedTensor {
    return this.reshape(range(rank).map((at) => (at === axis ? this.size : 1)));
  }

  toString(): string {
    return this.type.name + formatShape(this.shape);
  }

  /**
   * A reshape splits and merges runs of axes. Where each run is also a run in the value, no element has to move, and
   * the new axes take their run's place. Axes of extent 1 can go anywhere, so they keep their own index.
   */
  private orderAfterReshape(shape: Shape): Order | undefined {
    const places = this.order.filter((axis) => this.shape[axis] !== 1);
    const from = range(this.rank).filter((axis) => this.shape[axis] !== 1);
    const to = range(shape.length).filter((axis) => shape[axis] !== 1);
    const runs: number[][] = places.map(() => []);
    for (let i = 0, j = 0; i < from.length; i++) {
      const start = places.indexOf(from[i]);
      for (let taken = this.shape[from[i]], made = 1, place = start; made !== taken;) {
        if (made < taken) {
          runs[start].push(to[j]);
          made *= shape[to[j++]];
        } else if (places[++place] === from[++i]) {
          taken *= this.shape[from[i]];
        } else {
          return undefined;
        }
      }
    }
    const moved = runs.flat();
    return shape.map((extent, axis) => (extent === 1 ? axis : moved.shift()!));
  }
}
