/** Turns a chunk of scores into weights. A team of neighbouring threads shares each query. */
import { largestFinite } from '../../../base/float.js';
import { ceilDiv, range } from '../../../base/math.js';
import type { Value } from '../../../graph/ir.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import type { Index } from '../../../spirv/shader/indexing.js';
import type { SpirvVariable } from '../../../spirv/shader/memory.js';
import type { ReductionNode } from '../../schedule/operation.js';
import { REDUCTION_KINDS } from '../../schedule/reduction.js';
import { constantLane } from '../arithmetic/formats.js';
import type { Lane } from '../arithmetic/lane.js';
import { reducer, type Reducer } from '../arithmetic/reduction.js';
import { Bundle } from '../core/bundle.js';
import type { Team } from '../core/team.js';
import { accumulatorOf } from './multipliers.js';
import type { Panels } from './panels.js';
import { type Float, softmaxTerm, type ScoreRow, type Scores } from './row.js';

/** A reduction under way, of which each member has a part. */
export interface Tally {
  add(chunk: readonly Scores[]): void;
  /** Gives the row the result. */
  settle(): void;
}

/** A softmax under way, whose powers are relative to the largest logit so far. */
export interface RunningSoftmax {
  /** Stores the chunk's powers as its weights, and returns the factor for all that was summed before. */
  add(chunk: readonly Scores[]): Float;
  largest(): Float;
  /** The sum of all the members' powers. */
  total(): Float;
}

/** Pairwise, so that the operations need not wait for each other. */
export function combineAll<T>(items: readonly T[], combine: (a: T, b: T) => T): T {
  const half = items.length >> 1;
  return half === 0
    ? items[0]
    : combine(combineAll(items.slice(0, half), combine), combineAll(items.slice(half), combine));
}

export class Weigher {
  /** The weights in a cell, and the first column of each cell that this thread fills. The last may be beyond the chunk. */
  private readonly width: number;
  private readonly columns: Index[];

  constructor(
    private readonly panels: Panels,
    private readonly team: Team,
    private readonly row: ScoreRow,
    private readonly zeroPoint: number,
  ) {
    const { mixing, chunk } = panels.form;
    const { size } = team.teams;
    this.width = panels.widthOf(mixing.operand);
    this.columns = range(ceilDiv(chunk / this.width, size)).map((round) =>
      team.member.add(round * size).mul(this.width),
    );
  }

  prefetch(firstKey: Index): void {
    for (const column of this.columns) this.row.prefetch(firstKey.add(column), this.width);
  }

  /** This thread's share of the scores that the panel holds. */
  load(firstKey: Index): Scores[] {
    const { panels, width } = this;
    const { scoring, chunk } = panels.form;
    return this.columns.map((column) => {
      const within = column
        .div(width)
        .clamp(0, chunk / width - 1)
        .mul(width);
      const lanes = panels.load(panels.form.panels.scores, accumulatorOf(scoring), this.team.task, within, width);
      return { firstKey: firstKey.add(column), lanes };
    });
  }

  /** A value of the program for each score, with `fill` beyond the chunk and beyond the last key. */
  private read(value: Value, chunk: readonly Scores[], fill: Lane): Lane[] {
    const { shader } = this.panels.kernel;
    const keys = this.row.program.inputs[0].type.shape[2];
    const lanes = chunk.flatMap((scores) => this.row.read(value, scores));
    const isReal = (position: number): SpirvExpr<'bool'> => {
      const round = Math.floor(position / this.width);
      const isInChunk = this.columns[round].within(shader.emitter, this.panels.form.chunk);
      return isInChunk.and(chunk[round].firstKey.add(position % this.width).within(shader.emitter, keys));
    };
    const masked = (): Lane[] => lanes.map((lane, i) => isReal(i).select<Lane['type']>(lane, fill) as Lane);
    // Of many chunks, only the last pays for the tests.
    return this.panels.form.chunks > 2 ? shader.choose(isReal(lanes.length - 1), () => lanes, masked) : masked();
  }

  private shared(own: Lane, { identity, combine }: Reducer): Lane {
    return this.team.fold({ identity: [identity], combine: ([a], [b]) => [combine(a, b)] }, () => [own])[0];
  }

  private store(weights: readonly Lane[]): void {
    const { panels, width, team } = this;
    const { kernel, form } = panels;
    const { shader } = kernel;
    const { element } = this.row.program.outputs[0].type;
    // Narrow weights overwrite the scores of other members.
    if (form.engine === 'matrix')
      shader.barrier(team.teams.size <= kernel.machine.device.subgroupSize ? 'Subgroup' : 'Workgroup');
    this.columns.forEach((column, round) => {
      const bundle = Bundle.of(kernel, element, weights.slice(round * width, (round + 1) * width));
      const cell = panels.cellOf(bundle, form.mixing.operand, this.zeroPoint);
      shader.if(column.within(shader.emitter, form.chunk), () =>
        panels.array.store(panels.position(form.panels.scores, form.mixing.operand, team.task, column), cell),
      );
    });
  }

  /** Stores the program's own result, for which all its reductions must be settled. */
  weigh(chunk: readonly Scores[]): void {
    const [weights] = this.row.program.outputs;
    this.store(this.read(weights, chunk, constantLane(this.panels.kernel, weights.type.element, this.zeroPoint)));
  }

  tally({ op, inputs, outputs: [result], attributes }: ReductionNode): Tally {
    const { kernel } = this.panels;
    const nanMode = 'nanMode' in attributes ? attributes.nanMode : undefined;
    const rule = reducer(kernel, REDUCTION_KINDS[op], result.type.element, nanMode);
    const state: SpirvVariable<Lane['type']> = kernel.shader.variable<Lane['type']>(rule.identity);
    return {
      add: (chunk) =>
        state.set(combineAll([state.get() as Lane, ...this.read(inputs[0], chunk, rule.identity)], rule.combine)),
      settle: () => this.row.settle(result, this.shared(state.get() as Lane, rule)),
    };
  }

  softmax(logits: Value): RunningSoftmax {
    const { kernel } = this.panels;
    const { shader } = kernel;
    // Starting from a finite number keeps the powers at 0, not NaN, while a mask has hidden every key so far.
    const [largest, total] = [-largestFinite('f32'), 0].map((start) => shader.variable(shader.constant('f32', start)));
    const hidden = shader.constant('f32', -Infinity);
    // A NaN reaches the total through its own power, so the maximum may ignore it.
    const larger: Reducer = { identity: hidden, combine: (a, b) => (a as Float).max(b as Float) };
    return {
      add: (chunk) => {
        const before = largest.get();
        const lanes = this.read(logits, chunk, hidden) as Float[];
        const now = this.shared(combineAll<Lane>([before, ...lanes], larger.combine), larger) as Float;
        const [shrink, ...powers] = [before, ...lanes].map((logit) => softmaxTerm(logit, now));
        largest.set(now);
        total.set(
          total.get().mulAdd(
            shrink,
            combineAll(powers, (a, b) => a.add(b)),
          ),
        );
        this.store(powers);
        return shrink;
      },
      largest: () => largest.get(),
      total: () => this.shared(total.get(), reducer(kernel, 'sum', 'f32')) as Float,
    };
  }
}
