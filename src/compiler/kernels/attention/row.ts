/** One query's row program, evaluated wherever a thread needs it. */
import { ceilDiv, range } from '../../../base/math.js';
import type { Value } from '../../../graph/ir.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import type { AttentionNode } from '../../schedule/operation.js';
import { isReduction, type RowProgram } from '../../schedule/row-program.js';
import { isNan } from '../arithmetic/float-controls.js';
import type { Lane } from '../arithmetic/lane.js';
import { Bundle } from '../core/bundle.js';
import type { Coordinates } from '../core/coordinates.js';
import { KeptTensor } from '../core/kept-tensor.js';
import type { Kernel } from '../core/kernel.js';
import { Reader } from '../core/reader.js';
import type { TensorStore } from '../core/stored-tensor.js';

export type Float = SpirvExpr<'f32'>;

/** The scores of neighbouring keys, which may lie beyond the last key. */
export interface Scores {
  readonly firstKey: Index;
  readonly lanes: readonly Lane[];
}

export class ScoreRow {
  readonly program: RowProgram;
  private readonly reader: Reader;
  private readonly tables = new Map<Value, KeptTensor>();

  /** `place` is the batch and the query. */
  constructor(
    private readonly k: Kernel,
    private readonly node: AttentionNode,
    private readonly place: Coordinates,
  ) {
    this.program = node.attributes.program;
    const storeOf = (input: Value): Pick<TensorStore, 'load'> =>
      this.tables.get(input) ?? { load: (at, width) => this.fetch(input, at, width)() };
    this.reader = new Reader(
      k,
      this.program.nodes.filter((each) => !isReduction(each)),
      storeOf,
      'row program',
    );
  }

  private fetch(input: Value, at: Coordinates, width: number): () => Bundle {
    // The program's first input is the scores, and the node's first three are queries, keys and values.
    return this.k.reader.readLater(this.node.inputs[this.program.inputs.indexOf(input) + 2], at, width, 0);
  }

  /** Starts loading the tables, and returns the means to store them in shared memory. */
  fetchTables(): () => void {
    const { thread, grid, shader } = this.k;
    const stores = this.program.tables.flatMap((table) => {
      const [length] = table.type.shape;
      const kept = new KeptTensor(this.k, table.type, length);
      this.tables.set(table, kept);
      return range(ceilDiv(length, grid.threads)).map((round) => {
        const entry = thread.add(round * grid.threads);
        const finish = this.fetch(table, [entry], 1);
        return () => shader.if(entry.within(shader.emitter, length), () => kept.store([entry], finish()));
      });
    });
    return () => stores.forEach((store) => store());
  }

  /** Starts loading the masks for `width` keys. */
  prefetch(firstKey: Index, width: number): void {
    for (const mask of this.program.masks) this.fetch(mask, [...this.place, Index.lane(width).add(firstKey)], width);
  }

  read(value: Value, { firstKey, lanes }: Scores): Lane[] {
    const [scores] = this.program.inputs;
    this.reader.given.set(scores, Bundle.of(this.k, scores.type.element, lanes));
    return this.reader.read(value, [...this.place, Index.lane(lanes.length).add(firstKey)], lanes.length).lanes();
  }

  /** Gives a reduction its result. */
  settle(value: Value, result: Lane): void {
    this.reader.given.set(value, Bundle.of(this.k, value.type.element, [result]));
  }

  /** Turns sums that were weighted by powers into those of the softmax. `total` is the sum of the powers. */
  normalized(sums: readonly Float[], total: Float): Float[] {
    const { shader } = this.k;
    const { hidesNan, guards } = this.program.softmax!;
    const isEmpty = total.eq(0);
    const isHidden = guards.reduce(
      (hidden, { condition, hidesIf }) => {
        const [holds] = this.reader.read(condition, [...this.place, Index.ZERO]).lanes() as SpirvExpr<'bool'>[];
        return hidden.or(hidesIf ? holds : holds.not());
      },
      hidesNan ? isEmpty.or(isNan(this.k, total)) : shader.constant('bool', 0),
    );
    // A row without a visible key has weights of zero already, which pass on a NaN among the values.
    const factor = isEmpty.select(
      isHidden.select(shader.constant('f32', 1), NaN),
      shader.constant('f32', 1).div(total),
    );
    const isZero = isHidden.and(isEmpty.not());
    return sums.map((sum) => isZero.select(shader.constant('f32', 0), sum.mul(factor)));
  }
}

/** `exp(logit - largest)`. The difference is never fused with the logit's own arithmetic, so the largest gives 1. */
export function softmaxTerm(logit: Float, largest: Float): Float {
  return logit.sub(largest).exact().mul(Math.LOG2E).call('exp2');
}
