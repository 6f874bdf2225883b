/**
 * A few elements of one tensor, which a thread handles together. Elements that were only moved stay packed, as they
 * were in memory, so that a copy is exact and costs no arithmetic; computing with them unpacks them into lanes.
 */
import { bytesOf } from '../../../base/byte-source.js';
import { ELEMENT_BYTES, type ElementType } from '../../../base/element.js';
import { encodeElements } from '../../../base/elements.js';
import { ceilDiv, range } from '../../../base/math.js';
import { type SpirvExpr, vector } from '../../../spirv/shader/expr.js';
import { constantLane, packLanes, unpackLanes } from '../arithmetic/formats.js';
import type { Lane, KernelScope } from '../arithmetic/lane.js';

export type Word = SpirvExpr<'u32'>;

type Run =
  | { readonly count: number; readonly words: readonly Word[] }
  | { readonly count: number; readonly lanes: readonly Lane[] }
  | { readonly count: number; readonly constant: number };

/** The number of elements is a power of two, and so is that of each run in it. */
export class Bundle {
  readonly count: number;

  private constructor(
    private readonly scope: KernelScope,
    readonly element: ElementType,
    private readonly runs: readonly Run[],
  ) {
    this.count = runs.reduce((total, run) => total + run.count, 0);
  }

  /** Bits beyond the last element may hold anything. */
  static packed(scope: KernelScope, element: ElementType, words: readonly Word[], count: number): Bundle {
    return new Bundle(scope, element, [{ count, words }]);
  }

  static of(scope: KernelScope, element: ElementType, lanes: readonly Lane[]): Bundle {
    return new Bundle(scope, element, [{ count: lanes.length, lanes }]);
  }

  static filled(scope: KernelScope, element: ElementType, constant: number, count: number): Bundle {
    return new Bundle(scope, element, [{ count, constant }]);
  }

  static join(parts: readonly Bundle[]): Bundle {
    const runs = parts.flatMap((part) => part.runs);
    return new Bundle(parts[0].scope, parts[0].element, runs);
  }

  get isPacked(): boolean {
    return !this.runs.some((run) => 'lanes' in run);
  }

  /** This bundle, or its one element `count` times. */
  spread(count: number): Bundle {
    if (count === this.count) return this;
    const [run] = this.runs;
    if ('constant' in run) return Bundle.filled(this.scope, this.element, run.constant, count);
    return new Bundle(this.scope, this.element, new Array<Run>(count).fill(run));
  }

  half(which: number): Bundle {
    const { scope, element } = this;
    const count = this.count / 2;
    if (!this.isPacked) return Bundle.of(scope, element, this.lanes().slice(which * count, (which + 1) * count));
    let seen = 0;
    const runs = this.runs.filter((run) => Math.floor(((seen += run.count) - 1) / count) === which);
    if (this.runs.length > 1) return new Bundle(scope, element, runs);
    const [words, bytes] = [this.words(), count * ELEMENT_BYTES[element]];
    const mine =
      bytes < 4 ? [words[0].shr(8 * bytes * which)] : words.slice((which * bytes) / 4, ((which + 1) * bytes) / 4);
    return Bundle.packed(scope, element, mine, count);
  }

  lanes(): Lane[] {
    const { scope, element } = this;
    let [previous, lanes]: [Run | undefined, readonly Lane[]] = [undefined, []];
    return this.runs.flatMap((run) => {
      if (run === previous) return lanes;
      previous = run;
      if ('constant' in run)
        return (lanes = new Array<Lane>(run.count).fill(constantLane(scope, element, run.constant)));
      return (lanes = 'lanes' in run ? run.lanes : unpackLanes(scope, element, run.words, run.count));
    });
  }

  words(): Word[] {
    if (!this.isPacked) return packLanes(this.scope, this.element, this.lanes());
    const words: Word[] = [];
    let bit = 0;
    for (const run of this.runs) {
      const own = 'words' in run ? run.words : this.constantWords('constant' in run ? run.constant : 0, run.count);
      const bits = 8 * run.count * ELEMENT_BYTES[this.element];
      if (bit % 32 === 0) words.push(...own);
      else words.push(words.pop()!.withBits(own[0], bit % 32, bits));
      bit += bits;
    }
    return words;
  }

  /** The same numbers, packed as a type that holds them all. */
  wordsAs(element: ElementType): Word[] {
    return element === this.element ? this.words() : packLanes(this.scope, element, this.lanes());
  }

  private constantWords(constant: number, count: number): Word[] {
    const bytes = encodeElements(this.element, new Array<number>(count).fill(constant));
    const words = new Uint32Array(ceilDiv(bytes.length, 4));
    bytesOf(words).set(bytes);
    return range(words.length).map((i) => this.scope.shader.constant('u32', words[i]));
  }
}

/** A lane's bits, as they pass between threads. */
export function wordsOfLane(lane: Lane): Word[] {
  if (lane.type === 'u32x2') return lane.components();
  return [lane.type === 'bool' ? lane.to('u32') : lane.as('u32')];
}

/** The inverse of `wordsOfLane`, for lanes of the same types as `like`. */
export function lanesFromWords(words: readonly Word[], like: readonly Lane[]): Lane[] {
  let next = 0;
  return like.map(({ type }) => {
    if (type === 'u32x2') return vector(type, [words[next++], words[next++]]);
    return type === 'bool' ? words[next++].ne(0) : (words[next++].as(type) as Lane);
  });
}

/** One bundle or the other. Only the chosen side runs, so it may load. */
export function chooseBundle(
  scope: KernelScope,
  condition: SpirvExpr<'bool'>,
  then: () => Bundle,
  otherwise: () => Bundle,
): Bundle {
  if (condition.constant !== undefined) return condition.constant ? then() : otherwise();
  let first: Bundle | undefined;
  const flatten = (make: () => Bundle) => (): readonly (Word | Lane)[] => {
    const bundle = make();
    return (first ??= bundle).isPacked ? bundle.words() : bundle.lanes();
  };
  const values = scope.shader.choose(condition, flatten(then), flatten(otherwise));
  const { element, count, isPacked } = first!;
  return isPacked
    ? Bundle.packed(scope, element, values as Word[], count)
    : Bundle.of(scope, element, values as Lane[]);
}
