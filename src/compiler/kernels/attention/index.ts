/**
 * Attention in one kernel. For each chunk of keys, the workers multiply out the scores, the threads turn them into
 * weights, and the workers multiply those with the values. A softmax takes one walk over the keys: when a later chunk
 * raises the maximum, the sums so far shrink to match. Any other row program takes a walk for each of its reductions,
 * and computes the scores again in each, unless one chunk holds them all.
 */
import { ceilDiv, gcd, range } from '../../../base/math.js';
import type { Value } from '../../../graph/ir.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import { type AttentionForm, attentionShape } from '../../schedule/attention.js';
import type { AttentionNode } from '../../schedule/operation.js';
import type { Softmax } from '../../schedule/row-program.js';
import type { Lane } from '../arithmetic/lane.js';
import { Bundle } from '../core/bundle.js';
import { Kernel } from '../core/kernel.js';
import type { KernelSet } from '../core/kernel-set.js';
import { Team } from '../core/team.js';
import { LazySoftmax } from './lazy-softmax.js';
import { PARTIAL_HEAD, partialsType, writeMerging } from './merge.js';
import { accumulatorOf } from './multipliers.js';
import { Panels, type PanelTransfer } from './panels.js';
import { type Float, ScoreRow } from './row.js';
import { Sums } from './sums.js';
import { Weigher } from './weights.js';

/** The results that a thread reads from shared memory at once. */
const RESULTS_AT_ONCE = 4;

class AttentionKernel {
  private readonly k: Kernel;
  private readonly panels: Panels;
  private readonly team: Team;
  private readonly row: ScoreRow;
  private readonly weigher: Weigher;
  private readonly keys: PanelTransfer;
  private readonly values: PanelTransfer;
  private readonly result: Sums;
  /** The batch and query of this thread's team, which are in bounds even where `isReal` is false. */
  private readonly place: Index[];
  private readonly isReal: SpirvExpr<'bool'>;
  private readonly part: Index;
  /** Stores whose loads are under way. They wait until the first keys are on their way too. */
  private readonly pending: (() => void)[];

  constructor(
    set: KernelSet,
    private readonly node: AttentionNode,
    private readonly form: AttentionForm,
    private readonly partials: Value | undefined,
  ) {
    const { threads, subgroups, rows, chunk, chunks, parts, scoring, mixing, panels } = form;
    const { batches, queries } = attentionShape(node);
    const { zeroPoints } = node.attributes;
    const tiles = ceilDiv(queries, rows);
    const k = new Kernel(set, {
      threads,
      subgroups,
      workgroups: batches * parts * tiles,
      matrices: form.engine === 'matrix',
    });
    const [batch, part, tile] = k.workgroup.unflatten([batches, parts, tiles]);
    const size = threads / rows;
    const teams = { tasks: rows, length: size, size, contiguous: true, unrolled: 1, width: 1, results: 1, stride: 1 };
    [this.k, this.part, this.panels, this.team] = [k, part, new Panels(k, form), new Team(k, teams, true)];
    const query = this.team.task.add(tile, rows);
    [this.place, this.isReal] = [[batch, query.clamp(0, queries - 1)], query.within(k.shader.emitter, queries)];
    this.row = new ScoreRow(k, node, this.place);
    this.weigher = new Weigher(this.panels, this.team, this.row, zeroPoints.weights);

    const transfer = (name: 'queries' | 'keys' | 'values', position: number, lines: number): PanelTransfer => {
      const source = { value: node.inputs[position], batch, zeroPoint: zeroPoints[name] };
      const [operand, length] = name === 'values' ? [mixing.operand, mixing.columns] : [scoring.operand, scoring.depth];
      return this.panels.transfer(source, panels[name], operand, lines, length);
    };
    const own = transfer('queries', 0, rows);
    const loaded = own.load(tile.mul(rows));
    this.pending = [() => own.store(loaded()), this.row.fetchTables()];
    [this.keys, this.values] = [transfer('keys', 1, chunk), transfer('values', 2, chunk)];
    this.result = new Sums(this.panels, {
      block: mixing,
      left: panels.scores,
      right: panels.values,
      isTransposed: false,
      zeroPoints: [zeroPoints.weights, zeroPoints.values],
      wholeDepth: chunks * chunk,
    });
  }

  write(): void {
    const { softmax } = this.row.program;
    if (softmax) this.writeSoftmax(softmax);
    else this.writePasses();
    this.k.finish();
  }

  private walkLazily({ logits }: Softmax): { largest: Float; total: Float } {
    const softmax = new LazySoftmax(this.panels, this.team, this.row, this.weigher, this.result, logits);
    this.walk(
      (firstKey, scores) => softmax.add(firstKey, scores),
      () => this.result.add(),
    );
    return softmax.finish();
  }

  private walkEagerly({ logits, reductions }: Softmax): { largest: Float; total: Float } {
    const { team, weigher, result } = this;
    const { shader } = this.k;
    const running = weigher.softmax(logits);
    const tallies = reductions.map((reduction) => weigher.tally(reduction));
    const factors = this.form.chunks > 1 ? shader.shared('f32', this.form.rows) : undefined;
    const weigh = (firstKey: Index): void => {
      const scores = weigher.load(firstKey);
      for (const tally of tallies) tally.add(scores);
      const shrink = running.add(scores);
      if (factors) shader.if(team.leads, () => factors.store(team.task, shrink));
    };
    this.walk(weigh, () => {
      if (factors) result.scale(factors);
      result.add();
    });
    for (const tally of tallies) tally.settle();
    return { largest: running.largest(), total: running.total() };
  }

  private writeSoftmax(softmax: Softmax): void {
    const { k, team, row, partials } = this;
    const { shader } = k;
    const { largest, total } = this.form.isLazy ? this.walkLazily(softmax) : this.walkEagerly(softmax);
    if (!partials) return this.emit((sums) => row.normalized(sums as Float[], total));

    const store = (first: Index, lanes: readonly Lane[], active: SpirvExpr<'bool'>): void => {
      const at = [...this.place, this.part, Index.lane(lanes.length).add(first)];
      shader.if(active, () => k.tensor(partials).store(at, Bundle.of(k, 'f32', lanes)));
    };
    store(Index.ZERO, [largest, total], this.isReal.and(team.leads));
    this.forResults(RESULTS_AT_ONCE, (column, sums, active) => store(column.add(PARTIAL_HEAD), sums, active));
  }

  private writePasses(): void {
    const { weigher } = this;
    const isWhole = this.form.chunks === 1;
    const tallies = this.row.program.reductions.map((reduction) => weigher.tally(reduction));
    for (const tally of isWhole ? [] : tallies) {
      this.walk((firstKey) => tally.add(weigher.load(firstKey)));
      tally.settle();
    }
    const weigh = (firstKey: Index): void => {
      const scores = weigher.load(firstKey);
      for (const tally of isWhole ? tallies : []) {
        tally.add(scores);
        tally.settle();
      }
      weigher.weigh(scores);
    };
    this.walk(weigh, () => this.result.add());
    this.emit((sums) => sums);
  }

  /** Calls `visit` when each chunk's scores are there, and then `mix` with the chunk's values in their panel. */
  private walk(visit: (firstKey: Index, scores: Sums) => void, mix?: () => void): void {
    const { k, keys, values, weigher } = this;
    const { shader } = k;
    const { chunk, chunks, panels, isLazy } = this.form;
    const firstKeyOf = (number: Index): Index => number.add(this.part, chunks).mul(chunk);
    const start = firstKeyOf(Index.ZERO);
    const [firstKeys, firstValues] = [keys.load(start), mix && values.load(start)];
    if (chunks === 1) weigher.prefetch(start);
    for (const store of this.pending.splice(0)) store();
    keys.store(firstKeys());
    // The values wait in registers until the keys have left their panel.
    const waiting = chunks > 1 ? firstValues?.().map((cell) => shader.variable(cell)) : undefined;
    k.repeat(
      chunks,
      (number) => {
        weigher.prefetch(firstKeyOf(number));
        shader.barrier();
        const scores = this.score();
        if (!isLazy) scores.store(panels.scores);
        shader.barrier();
        if (firstValues) values.store(waiting?.map((cell) => cell.get()) ?? firstValues());
        const next = chunks > 1 ? firstKeyOf(number.add(1).clamp(0, chunks - 1)) : undefined;
        const [nextKeys, nextValues] = next ? [keys.load(next), mix && values.load(next)] : [];
        visit(firstKeyOf(number), scores);
        if (mix) {
          shader.barrier();
          mix();
          shader.barrier();
        }
        if (nextKeys) keys.store(nextKeys());
        nextValues?.().forEach((cell, i) => waiting![i].set(cell));
      },
      'keep',
    );
  }

  private score(): Sums {
    const { scoring, panels } = this.form;
    const { zeroPoints } = this.node.attributes;
    const scores = new Sums(this.panels, {
      block: scoring,
      left: panels.queries,
      right: panels.keys,
      isTransposed: true,
      zeroPoints: [zeroPoints.queries, zeroPoints.keys],
      wholeDepth: scoring.depth,
    });
    scores.add();
    return scores;
  }

  /** Visits this thread's share of its query's sums, `width` at a time, with columns that are in bounds. */
  private forResults(width: number, visit: (column: Index, sums: Lane[], active: SpirvExpr<'bool'>) => void): void {
    const { team, form } = this;
    const columns = attentionShape(this.node).width;
    // The last keys that were stored for a next chunk may lie where the sums go.
    if (form.chunks > 1) this.k.shader.barrier();
    this.result.store(form.panels.sums);
    this.k.shader.barrier();
    const [vectors, bundles] = [ceilDiv(columns, RESULTS_AT_ONCE), ceilDiv(columns, width)];
    for (const round of range(ceilDiv(vectors, team.teams.size))) {
      const vector = team.member.add(round * team.teams.size);
      const first = vector.clamp(0, vectors - 1).mul(RESULTS_AT_ONCE);
      const sums = this.panels.load(form.panels.sums, accumulatorOf(form.mixing), team.task, first, RESULTS_AT_ONCE);
      for (let lane = 0; lane < RESULTS_AT_ONCE; lane += width) {
        const bundle = vector.mul(RESULTS_AT_ONCE).add(lane).div(width);
        const active = this.isReal.and(bundle.within(this.k.shader.emitter, bundles));
        visit(bundle.clamp(0, bundles - 1).mul(width), sums.slice(lane, lane + width), active);
      }
    }
  }

  private emit(finish: (sums: Lane[]) => Lane[]): void {
    const { k } = this;
    const [result] = this.node.outputs;
    const width = gcd(result.type.shape[2], RESULTS_AT_ONCE);
    this.forResults(width, (column, sums, active) => {
      const bundle = Bundle.of(k, result.type.element, finish(sums));
      k.emit([...this.place, Index.lane(width).add(column)], width, new Map([[result, bundle]]), active);
    });
  }
}

export function writeAttention(set: KernelSet, node: AttentionNode, form: AttentionForm): void {
  const partials = form.merging && set.temporary(partialsType(node, form.parts));
  new AttentionKernel(set, node, form, partials).write();
  if (partials) writeMerging(set, node, partials, form.merging!);
}
