/**
 * A softmax that leaves most scores in the matrices that computed them. No thread knows which of their elements it
 * holds, so none can find a row's maximum there. But powers may be taken relative to any logit that is near enough to the
 * largest, and only a chunk that has a far larger one goes through shared memory for a new maximum.
 */
import { largestFinite } from '../../../base/float.js';
import { range } from '../../../base/math.js';
import type { Value } from '../../../graph/ir.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import { convertMatrix, heldCount, matrixType, storeMatrix, withElements } from '../../../spirv/shader/matrix.js';
import type { SharedArray, SpirvVariable } from '../../../spirv/shader/memory.js';
import type { Matrix, ShaderType } from '../../../spirv/shader/types.js';
import type { Team } from '../core/team.js';
import { accumulatorRows, matrixPlace } from './multipliers.js';
import type { Panels } from './panels.js';
import type { Float, ScoreRow } from './row.js';
import type { Sums } from './sums.js';
import { combineAll, type RunningSoftmax, type Weigher } from './weights.js';

/** A logit may exceed its row's reference by this much, and its power still fits f16. */
const MOST_EXCESS = 10;

export class LazySoftmax {
  private readonly type: Matrix;
  private readonly running: RunningSoftmax;
  /** For each query: its reference, and the factor by which its sums shrank when that last rose. */
  private readonly largest: SharedArray<'f32'>;
  private readonly factors: SharedArray<'f32'>;
  /** For each of the worker's fragments of rows: the references, and partial sums of the powers. */
  private readonly references: SpirvVariable<Matrix>[];
  private readonly totals: SpirvVariable<Matrix>[];

  constructor(
    private readonly panels: Panels,
    private readonly team: Team,
    private readonly row: ScoreRow,
    private readonly weigher: Weigher,
    private readonly result: Sums,
    private readonly logits: Value,
  ) {
    const { shader } = panels.kernel;
    const { unit, rows } = panels.form;
    this.type = matrixType('f32', unit.m, unit.n, 'accumulator');
    this.running = weigher.softmax(logits);
    [this.largest, this.factors] = [shader.shared('f32', rows), shader.shared('f32', rows)];
    [this.references, this.totals] = [-largestFinite('f32'), 0].map((start) =>
      result.rows.map(() => shader.variable(shader.constant(this.type, start))),
    );
  }

  /** Stores the weights for a chunk's scores, and shrinks the result so far if they need a new reference. */
  add(firstKey: Index, scores: Sums): void {
    const { kernel, form } = this.panels;
    const { shader, machine } = kernel;
    const held = (form.unit.m * form.unit.n) / machine.device.subgroupSize;
    const elementsOf = (matrix: SpirvExpr<Matrix>): Float[] =>
      range(held).map((i) => matrix.at(i) as SpirvExpr<ShaderType> as Float);
    const excesses = scores.fragments().map((fragments, i) => {
      const references = elementsOf(this.references[i].get());
      return fragments.map(([fragment], j) => {
        // These logits depend on no place, so any will do that tells the fragments apart.
        const own = {
          firstKey: Index.from(i * fragments.length + j),
          lanes: elementsOf(fragment as SpirvExpr<Matrix>),
        };
        return (this.row.read(this.logits, own) as Float[]).map((logit, e) => logit.sub(references[e]));
      });
    });
    const isNear = combineAll(excesses.flat(2), (a, b) => a.max(b)).le(MOST_EXCESS);
    const isWhole = firstKey.add(form.chunk - 1).within(shader.emitter, this.logits.type.shape[2]);
    shader.if(
      shader.holdsInSubgroup(isNear).and(isWhole).and(heldCount(shader.emitter, this.type).eq(held)),
      () => excesses.forEach((fragments, i) => fragments.forEach((excess, j) => this.storePowers(excess, i, j))),
      () => this.renew(firstKey, scores),
    );
  }

  private storePowers(excesses: readonly Float[], i: number, j: number): void {
    const { panels } = this;
    const { unit } = panels.form;
    const powers = withElements(
      this.references[i].get(),
      excesses.map((excess) => excess.mul(Math.LOG2E).call('exp2')),
    );
    this.totals[i].set(this.totals[i].get().add(powers));
    storeMatrix(
      convertMatrix(powers, matrixType('f16', unit.m, unit.n, 'accumulator')),
      matrixPlace(panels, panels.form.panels.scores, 'f16', this.result.rows[i], Index.from(j * unit.n)),
    );
  }

  private renew(firstKey: Index, scores: Sums): void {
    const { panels, team, largest, factors } = this;
    const { shader } = panels.kernel;
    scores.store(panels.form.panels.scores);
    shader.barrier('Subgroup');
    const shrink = this.running.add(this.weigher.load(firstKey));
    shader.if(team.leads, () => {
      largest.store(team.task, this.running.largest());
      factors.store(team.task, shrink);
    });
    shader.barrier('Subgroup');
    this.result.scale(factors);
    this.result.rows.forEach((first, i) => {
      this.references[i].set(accumulatorRows(this.type, largest, first));
      this.totals[i].set(this.totals[i].get().mul(accumulatorRows(this.type, factors, first)));
    });
  }

  finish(): { readonly largest: Float; readonly total: Float } {
    const { panels, running } = this;
    const {
      unit,
      panels: { scores },
    } = panels.form;
    this.result.rows.forEach((first, i) =>
      storeMatrix(this.totals[i].get(), matrixPlace(panels, scores, 'f32', first, Index.ZERO)),
    );
    panels.kernel.shader.barrier('Subgroup');
    const partial = panels.load(scores, 'f32', this.team.task, Index.ZERO, unit.n) as Float[];
    return { largest: running.largest(), total: combineAll([running.total(), ...partial], (a, b) => a.add(b)) };
  }
}
