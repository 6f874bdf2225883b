/** Builds the padded graph: its masks, its moves of elements, and the small inputs that tell them the true extents. */
import { Buffer } from 'node:buffer';
import { createHash } from 'node:crypto';
import { ELEMENT_BYTES, type ElementType } from '../../base/element.js';
import { encodeElements } from '../../base/elements.js';
import { range, sum } from '../../base/math.js';
import { byteSize, elementCount, sameShape, type Shape } from '../../base/shape.js';
import { constantValue, type Node, type Value } from '../../graph/ir.js';
import { NodeBuilder } from '../../graph/node-builder.js';
import { copyRuns, regionsOf } from '../box.js';
import {
  capacityOf,
  extentOf,
  isPadded,
  leading,
  need,
  withoutFills,
  type AxisLayout,
  type PaddedLayout,
} from './layout.js';

/** A value of the padded graph, and where the exact graph's elements lie in it. */
export interface Padded {
  readonly value: Value;
  readonly layout: PaddedLayout;
}

/** An input that the padded graph has beyond the model's own, with its contents for one set of shapes. */
export interface ExtraInput {
  readonly element: ElementType;
  readonly bytes: Uint8Array;
}

/** Past this, sending the constants that depend on the shape would cost more than padding saves. */
const MOST_EXTRA_BYTES = 16 << 20;

/** All the data of one element type travels in one input. Its length is known only at the end. */
interface Carrier {
  readonly value: { readonly name: string; type: { readonly element: ElementType; shape: Shape } };
  readonly pieces: Uint8Array[];
}

function sameBytes(a: Uint8Array, b: Uint8Array): boolean {
  const isOneView = a.buffer === b.buffer && a.byteOffset === b.byteOffset && a.length === b.length;
  return isOneView || Buffer.compare(a, b) === 0;
}

export class PaddedBuilder extends NodeBuilder<Node> {
  private readonly carriers = new Map<ElementType, Carrier>();
  private readonly known = new Map<string, Value>();

  /** The extra inputs and their contents. Call it once, at the end. */
  finishExtras(): { readonly values: Value[]; readonly extras: ExtraInput[] } {
    const carriers = [...this.carriers.values()];
    const extras = carriers.map(({ value, pieces }) => {
      const bytes = new Uint8Array(Buffer.concat(pieces));
      value.type.shape = [bytes.length / ELEMENT_BYTES[value.type.element]];
      return { element: value.type.element, bytes };
    });
    need(sum(extras.map(({ bytes }) => bytes.length)) <= MOST_EXTRA_BYTES, 'too much depends on the shape');
    return { values: carriers.map(({ value }) => value), extras };
  }

  /** A constant of the exact graph. It stays one where the capacity's own has the same real elements. */
  constant(exact: Value, capacity: Value, layout: PaddedLayout): Padded {
    const [plain, { place }] = [withoutFills(layout), exact.constant!];
    if (place !== undefined && place === capacity.constant!.place && sameShape(exact.type.shape, capacity.type.shape))
      return { value: capacity, layout: plain };
    const [own, large] = [exact.constant!.read(), capacity.constant!.read()];
    const [extents, capacities] = [layout.flat().map((f) => f.extent), layout.flat().map((f) => f.capacity)];
    const size = ELEMENT_BYTES[exact.type.element];
    const real = sameShape(extents, capacities)
      ? large
      : copyRuns(regionsOf(extents, capacities, extents, size), large, new Uint8Array(own.length));
    if (sameBytes(own, real)) return { value: capacity, layout: plain };
    need(large.length <= MOST_EXTRA_BYTES, 'a large constant depends on the shape');
    const bytes = copyRuns(regionsOf(extents, extents, capacities, size), own, new Uint8Array(large.length));
    return { value: this.given(capacity.type.element, capacity.type.shape, bytes, large), layout: plain };
  }

  /**
   * A number that is `exact` for these shapes and would be `atCapacity` for the largest, as an i32 of shape `[1]`. Those
   * of different axes are kept apart, so that a square image gets the same graph as any other.
   */
  number(exact: number, atCapacity: number, axis: number): Value {
    if (exact === atCapacity) return this.integer(exact);
    return this.given('i32', [1], encodeElements('i32', [exact]), encodeElements('i32', [atCapacity, axis]));
  }

  integer(value: number): Value {
    return this.literal('i32', 1, value);
  }

  /** `[0, 1, …]`, or one digit of each of those numbers. */
  positions(count: number, stride: number = 1, base: number = count): Value {
    return this.once(`positions ${count} ${stride} ${base}`, (name) => {
      const digits = range(count).map((at) => Math.floor(at / stride) % base);
      return constantValue({ element: 'i32', shape: [count] }, encodeElements('i32', digits), name);
    });
  }

  /** Arithmetic on positions and numbers. */
  index(op: 'ADD' | 'SUB' | 'MUL' | 'INTDIV' | 'MINIMUM' | 'MAXIMUM', a: Value, b: Value): Value {
    const attributes = op === 'MUL' ? { shift: 0 } : op.endsWith('IMUM') ? { nanMode: 'propagate' } : {};
    return this.elementwise(op, attributes as never, [a, b]);
  }

  /** A vector, shaped to broadcast along one axis of `like`. */
  along(vector: Value, axis: number, like: Value): Value {
    return this.reshape(vector, like.type.shape.map(() => 1).with(axis, vector.type.shape[0]));
  }

  /** `x` with `fill` in all the padding of these axes. */
  masked(x: Padded, axes: readonly number[], fill: number): Padded {
    const padded = axes.flatMap((axis) => x.layout[axis].filter(isPadded));
    if (padded.length === 0 || (padded.length === 1 && Object.is(padded[0].fill, fill))) return x;
    const masks = axes.flatMap((axis) =>
      this.masksOf(x.layout[axis], axis).map((mask) => this.along(mask, axis, x.value)),
    );
    const isReal = masks.reduce((a, b) => this.elementwise('LOGICAL_AND', {}, [a, b]));
    const { element, shape } = x.value.type;
    const value = this.elementwise('SELECT', {}, [isReal, x.value, this.literal(element, shape.length, fill)]);
    const layout = withoutFills(x.layout).map((factors, axis) =>
      axes.includes(axis) ? factors.map((factor) => ({ ...factor, fill })) : factors,
    );
    return { value, layout };
  }

  /** The elements of `x` at these positions of an axis, which then has the layout `result`. */
  taken(x: Padded, axis: number, positions: Value, result: AxisLayout): Padded {
    const { element, shape } = x.value.type;
    const [outer, inner, count] = [
      elementCount(shape.slice(0, axis)),
      elementCount(shape.slice(axis + 1)),
      capacityOf(result),
    ];
    const within = this.index(
      'MAXIMUM',
      this.index('MINIMUM', positions, this.integer(shape[axis] - 1)),
      this.integer(0),
    );
    const indices = this.tileTo(this.reshape(within, [1, count]), [outer, count]);
    // TOSA gathers no bools.
    const rows = this.reshape(this.cast(x.value, element === 'bool' ? 'i8' : element), [outer, shape[axis], inner]);
    const gathered = this.apply('GATHER', {}, [rows, indices], {
      element: rows.type.element,
      shape: [outer, count, inner],
    });
    const value = this.cast(this.reshape(gathered, shape.with(axis, count)), element);
    return { value, layout: withoutFills(x.layout).with(axis, result) };
  }

  /** `x` with the real elements of each of these axes moved to its start. */
  compacted(x: Padded, axes: readonly number[] = range(x.layout.length)): Padded {
    return axes.reduce((y, axis) => {
      const factors = y.layout[axis];
      if (factors.length <= 1) return y;
      let [rest, source, stride] = [this.positions(capacityOf(factors)), this.integer(0), 1];
      for (const { extent, capacity } of factors.toReversed()) {
        const base = this.number(extent, capacity, axis);
        const outer = this.index('INTDIV', rest, base);
        const digit = this.index('SUB', rest, this.index('MUL', outer, base));
        source = this.index('ADD', source, this.index('MUL', digit, this.integer(stride)));
        [rest, stride] = [outer, stride * capacity];
      }
      return this.taken(y, axis, source, leading(extentOf(factors), capacityOf(factors)));
    }, x);
  }

  private masksOf(factors: AxisLayout, axis: number): Value[] {
    return factors.flatMap((factor, at) => {
      if (!isPadded(factor)) return [];
      const digits = this.positions(capacityOf(factors), capacityOf(factors.slice(at + 1)), factor.capacity);
      return this.elementwise('GREATER', {}, [this.number(factor.extent, factor.capacity, axis), digits], 'bool');
    });
  }

  /** Data that each run supplies. Equal data is sent once, if it would be equal at the capacity too. */
  private given(element: ElementType, shape: Shape, bytes: Uint8Array, atCapacity: Uint8Array): Value {
    const hash = createHash('sha256').update(bytes).update(atCapacity).digest('base64');
    const flat = this.once(`${element} ${hash}`, () => {
      const carrier = this.carriers.get(element) ?? {
        value: { name: `scoria.extents.${element}`, type: { element, shape: [0] } },
        pieces: [],
      };
      this.carriers.set(element, carrier);
      const [start, size] = [sum(carrier.pieces.map(({ length }) => length)), byteSize({ element, shape })].map(
        (length) => [length / ELEMENT_BYTES[element]],
      );
      carrier.pieces.push(bytes);
      return this.apply('SLICE', { start, size }, [carrier.value], { element, shape: size });
    });
    return this.reshape(flat, shape);
  }

  private once(key: string, make: (key: string) => Value): Value {
    if (!this.known.has(key)) this.known.set(key, make(key));
    return this.known.get(key) as Value;
  }
}
