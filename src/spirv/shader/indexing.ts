/**
 * Index arithmetic that simplifies itself. An `Index` is a sum of atoms with integer factors, plus a constant, and
 * every atom has a known range. Ranges make most divisions, remainders and bounds checks vanish, so that reshapes
 * and transposes cost little, and they prove alignment, so that neighbouring elements load as one vector.
 *
 * A *lane* is an atom that stands for all the positions of such a vector at once. It never reaches the shader:
 * an index either loses it by simplification or has it replaced by each position in turn.
 */
import { invariant } from '../../base/errors.js';
import { gcd } from '../../base/math.js';
import type { Emitter } from './emitter.js';
import type { SpirvExpr } from './expr.js';

type AtomSource =
  | { readonly kind: 'value'; readonly value: SpirvExpr<'i32'> }
  | { readonly kind: 'lane' }
  | { readonly kind: 'div' | 'mod'; readonly of: Index; readonly by: number }
  | { readonly kind: 'clamp'; readonly of: Index };

interface Atom {
  readonly source: AtomSource;
  /** Equal keys mean equal values. */
  readonly key: string;
  /** The id of the newest shader value inside. Sums add old atoms first, so their start is loop-invariant. */
  readonly age: number;
  readonly min: number;
  readonly max: number;
  readonly hasLane: boolean;
}

interface Term {
  readonly atom: Atom;
  readonly factor: number;
}

export type IndexLike = Index | number;

const LANE_AGE = 2 ** 31;

function order(a: Atom, b: Atom): number {
  return a.age - b.age || (a.key === b.key ? 0 : a.key < b.key ? -1 : 1);
}

function floorMod(value: number, divisor: number): number {
  return value - Math.floor(value / divisor) * divisor;
}

export class Index {
  static readonly ZERO: Index = new Index([], 0);

  readonly min: number;
  readonly max: number;
  readonly hasLane: boolean;
  private cachedKey?: string;

  private constructor(
    private readonly terms: readonly Term[],
    readonly offset: number,
  ) {
    let min = offset;
    let max = offset;
    let hasLane = false;
    for (let i = 0; i < terms.length; i++) {
      const { atom, factor } = terms[i];
      min += factor * (factor > 0 ? atom.min : atom.max);
      max += factor * (factor > 0 ? atom.max : atom.min);
      hasLane ||= atom.hasLane;
    }
    this.min = min;
    this.max = max;
    this.hasLane = hasLane;
  }

  static from(index: IndexLike): Index {
    return typeof index === 'number' ? Index.ZERO.add(index) : index;
  }

  /** A shader value that the caller promises lies in `[0, count)`. */
  static of(value: SpirvExpr<'i32'>, count: number): Index {
    if (value.constant !== undefined) return Index.from(value.constant);
    const key = `%${value.id}<${count}`;
    return Index.atom({ source: { kind: 'value', value }, key, age: value.id, min: 0, max: count - 1, hasLane: false });
  }

  /** The positions `0` to `width - 1` of a vector. */
  static lane(width: number): Index {
    const key = `lane<${width}`;
    return Index.atom({ source: { kind: 'lane' }, key, age: LANE_AGE, min: 0, max: width - 1, hasLane: true });
  }

  /** `Σ coordinates[i] * strides[i]`, with pieces of one divided index put back together. */
  static dot(coordinates: readonly Index[], strides: readonly number[]): Index {
    let total = Index.ZERO;
    for (let axis = 0; axis < coordinates.length; axis++) total = total.add(coordinates[axis], strides[axis]);
    return total.rejoin();
  }

  private static atom(atom: Atom): Index {
    return atom.min === atom.max ? Index.from(atom.min) : new Index([{ atom, factor: 1 }], 0);
  }

  get key(): string {
    return (this.cachedKey ??= this.terms.map(({ atom, factor }) => `${factor}${atom.key}+`).join('') + this.offset);
  }

  get isConstant(): boolean {
    return this.terms.length === 0;
  }

  /** The largest number known to divide every value; 0 if the index is always 0. */
  get alignment(): number {
    return this.terms.reduce((divisor, { factor }) => gcd(divisor, factor), Math.abs(this.offset));
  }

  /** `this + other * factor`. */
  add(other: IndexLike, factor: number = 1): Index {
    if (typeof other === 'number') return other === 0 ? this : new Index(this.terms, this.offset + other * factor);
    if (other.terms.length === 0) return this.add(other.offset, factor);
    if (factor === 0) return this;
    if (factor === 1 && this.terms.length === 0) return other.add(this.offset);
    const terms: Term[] = [];
    let mine = 0;
    for (let i = 0; i < other.terms.length; i++) {
      const { atom } = other.terms[i];
      while (mine < this.terms.length && order(this.terms[mine].atom, atom) < 0) terms.push(this.terms[mine++]);
      let sum = other.terms[i].factor * factor;
      if (mine < this.terms.length && this.terms[mine].atom.key === atom.key) sum += this.terms[mine++].factor;
      if (sum !== 0) terms.push({ atom, factor: sum });
    }
    while (mine < this.terms.length) terms.push(this.terms[mine++]);
    return new Index(terms, this.offset + other.offset * factor);
  }

  mul(factor: number): Index {
    return factor === 1 ? this : Index.ZERO.add(this, factor);
  }

  /** Parts such that `this = high * unit + low`, with all that `unit` divides in `high`. */
  private split(unit: number): { high: Index; low: Index } {
    const high: Term[] = [];
    const low: Term[] = [];
    let least = this.offset;
    for (let i = 0; i < this.terms.length; i++) {
      const term = this.terms[i];
      const { atom, factor } = term;
      if (factor % unit === 0) {
        high.push({ atom, factor: factor / unit });
      } else {
        low.push(term);
        least += factor * (factor > 0 ? atom.min : atom.max);
      }
    }
    const carry = Math.floor(least / unit);
    return { high: new Index(high, carry), low: new Index(low, this.offset - carry * unit) };
  }

  /** The largest factor of `divisor` below which this index holds only a digit that never carries. */
  private digitUnit(divisor: number): number {
    let best = 1;
    for (let i = 0; i < this.terms.length; i++) {
      const unit = gcd(this.terms[i].factor, divisor);
      if (unit > best && this.split(unit).low.max < unit) best = unit;
    }
    return best;
  }

  /** Floor division by a positive constant. */
  div(divisor: number): Index {
    if (divisor === 1) return this;
    if (this.min >= 0 && this.max < divisor) return Index.ZERO;
    const { high, low } = this.split(divisor);
    if (low.max < divisor) return high;
    const unit = low.digitUnit(divisor);
    if (unit > 1) return high.add(low.split(unit).high.div(divisor / unit));
    const inner = low.soleAtom()?.source;
    if (inner?.kind === 'div') return high.add(inner.of.div(inner.by * divisor));
    return high.add(low.derive({ kind: 'div', of: low, by: divisor }, 0, Math.floor(low.max / divisor)));
  }

  /** The remainder of `div`: never negative. */
  mod(divisor: number): Index {
    if (this.isConstant) return Index.from(floorMod(this.offset, divisor));
    if (this.min >= 0 && this.max < divisor) return this;
    const { low } = this.split(divisor);
    if (low.max < divisor) return low;
    const unit = low.digitUnit(divisor);
    if (unit > 1) {
      const { high: upper, low: digit } = low.split(unit);
      return digit.add(upper.mod(divisor / unit), unit);
    }
    const inner = low.soleAtom()?.source;
    if (inner?.kind === 'mod' && inner.by % divisor === 0) return inner.of.mod(divisor);
    return low.derive({ kind: 'mod', of: low, by: divisor }, 0, divisor - 1);
  }

  clamp(low: number, high: number): Index {
    if (this.min >= low && this.max <= high) return this;
    const limit = (value: number): number => Math.min(Math.max(value, low), high);
    return this.derive({ kind: 'clamp', of: this }, limit(this.min), limit(this.max));
  }

  /** Row-major coordinates of this position in `shape`. The first is not wrapped, so it shows any overhang. */
  unflatten(shape: readonly number[]): Index[] {
    const coordinates = new Array<Index>(shape.length);
    let stride = 1;
    for (let axis = shape.length - 1; axis >= 0; stride *= shape[axis--]) {
      const above = this.div(stride);
      coordinates[axis] = axis === 0 ? above : above.mod(shape[axis]);
    }
    return coordinates;
  }

  private soleAtom(): Atom | undefined {
    const first = this.terms[0];
    return this.terms.length === 1 && this.offset === 0 && first.factor === 1 ? first.atom : undefined;
  }

  private derive(source: AtomSource, min: number, max: number): Index {
    const key = `(${this.key} ${source.kind} ${'by' in source ? source.by : `${min} ${max}`})`;
    const age = this.terms.length === 0 ? 0 : this.terms[this.terms.length - 1].atom.age;
    return Index.atom({ source, key, age, min, max, hasLane: this.hasLane });
  }

  /** Replaces `(x div d) * d + x mod d` by `x` wherever that shortens the sum. */
  private rejoin(): Index {
    for (let i = 0; i < this.terms.length; i++) {
      const { atom, factor } = this.terms[i];
      const { source } = atom;
      if (source.kind !== 'mod' || this.terms.length < 2) continue;
      const quotient = source.of.div(source.by);
      const without = this.add(Index.atom(atom), -factor).add(quotient, -factor * source.by);
      if (without.terms.length < this.terms.length - quotient.terms.length) {
        return without.add(source.of, factor).rejoin();
      }
    }
    return this;
  }

  /** This index at one position of its lane, or over a narrower lane. */
  atLane(position: IndexLike): Index {
    if (!this.hasLane) return this;
    const fixed = new Index(
      this.terms.filter(({ atom }) => !atom.hasLane),
      this.offset,
    );
    return this.terms.reduce(
      (sum, { atom, factor }) => (atom.hasLane ? sum.add(atomAtLane(atom, position), factor) : sum),
      fixed,
    );
  }

  /** How far neighbouring lanes lie apart, or undefined where that varies. */
  get laneStride(): number | undefined {
    let stride = 0;
    for (const { atom, factor } of this.terms) {
      if (atom.source.kind === 'lane') stride = factor;
      else if (atom.hasLane) return undefined;
    }
    return stride;
  }

  value(emitter: Emitter): SpirvExpr<'i32'> {
    invariant(!this.hasLane, 'an index still has a lane');
    let total: SpirvExpr<'i32'> | undefined;
    for (let i = 0; i < this.terms.length; i++) {
      const { atom, factor } = this.terms[i];
      const term = factor === 1 ? atomValue(atom, emitter) : atomValue(atom, emitter).mul(factor);
      total = total ? total.add(term) : term;
    }
    if (!total) return emitter.constant('i32', this.offset);
    return this.offset === 0 ? total : total.add(this.offset);
  }

  /** Whether the index lies in `[0, count)`; a constant where the ranges decide it. */
  within(emitter: Emitter, count: number): SpirvExpr<'bool'> {
    if (this.min >= 0 && this.max < count) return emitter.constant('bool', 1);
    if (this.max < 0 || this.min >= count) return emitter.constant('bool', 0);
    return this.value(emitter).as('u32').lt(count);
  }
}

function atomAtLane(atom: Atom, position: IndexLike): Index {
  const { source } = atom;
  if (!('of' in source)) return Index.from(position);
  const inner = source.of.atLane(position);
  return source.kind === 'clamp' ? inner.clamp(atom.min, atom.max) : inner[source.kind](source.by);
}

function atomValue(atom: Atom, emitter: Emitter): SpirvExpr<'i32'> {
  const { source } = atom;
  if (source.kind === 'value') return source.value;
  invariant(source.kind !== 'lane', 'a lane has no value');
  return emitter.remember(atom.key, () => {
    const inner = source.of.value(emitter);
    if (source.kind === 'clamp') return inner.clamp(atom.min, atom.max);
    // `split` leaves the operand non-negative, and unsigned division by a constant is the cheaper one.
    const unsigned = inner.as('u32');
    return (source.kind === 'div' ? unsigned.div(source.by) : unsigned.rem(source.by)).as('i32');
  });
}
