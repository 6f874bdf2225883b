/** The operations by which a reduction or a scan combines elements, and their form across a workgroup. */
import { ceilDiv } from '../../../base/math.js';
import { UsageError } from '../../vulkan/errors.js';
import type { Expr } from '../builder/expr.js';
import type { SubgroupOperation } from '../builder/subgroup.js';
import { expectName } from '../builder/types.js';
import { keyOf, keyRange, LAST_KEY, valueOfKey } from './order.js';
import type { TileKernel, WordType } from './tiles.js';

type Word = Expr<WordType>;

const OPERATIONS: readonly SubgroupOperation[] = ['add', 'mul', 'min', 'max', 'and', 'or', 'xor'];

export class Combiner {
  /** The type in which it computes. Minima and maxima are taken of keys, so a NaN wins on every device. */
  readonly type: WordType;
  private readonly usesKeys: boolean;
  private readonly identity: number;

  constructor(
    readonly operation: SubgroupOperation,
    readonly element: WordType,
  ) {
    expectName(operation, OPERATIONS, 'operation');
    if (element === 'f32' && ['and', 'or', 'xor'].includes(operation)) {
      throw new UsageError(`the operation '${operation}' applies to integers, not to a Float32Array`);
    }
    this.usesKeys = operation === 'min' || operation === 'max';
    this.type = this.usesKeys ? 'u32' : element;
    const [least, most] = keyRange(element);
    const ones = element === 'i32' ? -1 : LAST_KEY;
    this.identity = { add: 0, mul: 1, min: most, max: least, and: ones, or: 0, xor: 0 }[operation];
  }

  /** The value that changes nothing. */
  neutral({ s }: TileKernel): Word {
    return s.constant(this.type, this.identity);
  }

  /** Turns an element into the type of computation. */
  enter(value: Word): Word {
    return this.usesKeys ? keyOf(value, this.operation === 'min' ? 0 : LAST_KEY) : value;
  }

  leave(value: Word): Word {
    return this.usesKeys ? valueOfKey(value.as('u32'), this.element) : value;
  }

  apply(a: Word, b: Word): Word {
    return a[this.operation](b);
  }

  /** Combines the totals of the subgroups that come before this one, or of all. Every thread must call it. */
  acrossSubgroups(k: TileKernel, total: Word, which: 'before' | 'all'): Word {
    const { s, lane, library } = k;
    const { mostSubgroups, threads } = library;
    const totals = s.shared(this.type, mostSubgroups);
    s.if(lane.eq(0), () => totals.store(s.subgroupId(), total));
    s.barrier();
    const end = which === 'all' ? s.subgroupCount() : s.subgroupId();
    let mine = this.neutral(k);
    for (let row = 0; row < ceilDiv(mostSubgroups, threads / mostSubgroups); row++) {
      const at = s.subgroupSize().mulAdd(row, lane);
      mine = this.apply(mine, at.lt(end).select(totals.load(at.min(mostSubgroups - 1)), this.neutral(k)));
    }
    return s.subgroupReduce(this.operation, mine);
  }
}
