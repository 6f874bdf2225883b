/** The result of one of attention's products, as the workers hold it. */
import { ceilDiv, range } from '../../../base/math.js';
import { Index } from '../../../spirv/shader/indexing.js';
import type { SharedArray, SpirvVariable } from '../../../spirv/shader/memory.js';
import type { ShaderType } from '../../../spirv/shader/types.js';
import type { ChunkProduct, Panel } from '../../schedule/attention.js';
import { type PanelFactors, type Fragment, type PanelMultiplier, panelMultiplierFor } from './multipliers.js';
import type { Panels } from './panels.js';

/** The steps along the depth in each iteration of a thread's loop. */
const UNROLLED_STEPS = 2;

export class Sums {
  private readonly block: ChunkProduct;
  private readonly multiplier: PanelMultiplier;
  /** Where each of this worker's fragments starts. Its last column may lie beyond the block. */
  readonly rows: Index[];
  private readonly columns: Index[];
  private readonly grid: SpirvVariable<ShaderType>[][][];

  constructor(
    private readonly panels: Panels,
    factors: PanelFactors,
  ) {
    const { thread, shader, machine } = panels.kernel;
    const { engine, unit, rows } = panels.form;
    const { workersM, workersN, columns } = (this.block = factors.block);
    this.multiplier = panelMultiplierFor(panels, factors);
    const worker = engine === 'matrix' ? thread.div(machine.device.subgroupSize) : thread;
    const [across, down] = worker.unflatten([workersN, workersM]);
    const count = rows / unit.m / workersM;
    // A subgroup takes the rows that its threads weigh. Single threads take turns, to read different banks.
    this.rows = range(count).map((i) =>
      (engine === 'matrix' ? down.mul(count).add(i) : down.add(i * workersM)).mul(unit.m),
    );
    this.columns = range(ceilDiv(columns / unit.n, workersN)).map((j) => across.add(j * workersN).mul(unit.n));
    this.grid = this.rows.map(() => this.columns.map(() => this.multiplier.zero.map((zero) => shader.variable(zero))));
  }

  private ifWithin(column: Index, body: () => void): void {
    const { shader } = this.panels.kernel;
    shader.if(column.within(shader.emitter, this.block.columns), body);
  }

  /** This worker's fragments, row by row. */
  fragments(): Fragment[][] {
    return this.grid.map((row) => row.map((variables) => variables.map((variable) => variable.get())));
  }

  private update(change: (sum: Fragment, i: number, j: number) => Fragment): void {
    this.fragments().forEach((row, i) =>
      row.forEach((sum, j) => change(sum, i, j).forEach((value, part) => this.grid[i][j][part].set(value))),
    );
  }

  /** Adds the product of what the panels hold now. */
  add(): void {
    const { multiplier, block } = this;
    const { kernel, form } = this.panels;
    const [{ n }, { step: k }] = [form.unit, block];
    const columns = this.columns.map((column) =>
      column
        .div(n)
        .clamp(0, block.columns / n - 1)
        .mul(n),
    );
    const step = (number: Index): void => {
      const lefts = this.rows.map((row) => multiplier.left(row, number.mul(k)));
      const rights = columns.map((column) => multiplier.right(number.mul(k), column));
      this.update((sum, i, j) => multiplier.multiplyAdd(lefts[i], rights[j], sum));
    };
    const steps = block.depth / k;
    const looped = form.engine === 'matrix' ? 0 : steps - (steps % UNROLLED_STEPS);
    this.ifWithin(this.columns[0], () => {
      kernel.repeat(
        looped / UNROLLED_STEPS,
        (round) => range(UNROLLED_STEPS).forEach((i) => step(round.mul(UNROLLED_STEPS).add(i))),
        'keep',
      );
      range(steps - looped).forEach((i) => step(Index.from(looped + i)));
    });
  }

  /** Multiplies each row by its entry in `factors`. */
  scale(factors: SharedArray<'f32'>): void {
    const own = this.rows.map((row) => this.multiplier.rowFactors(factors, row));
    this.update((sum, i) => sum.map((part) => part.mul(own[i])));
  }

  store(panel: Panel): void {
    const fragments = this.fragments();
    this.columns.forEach((column, j) =>
      this.ifWithin(column, () =>
        this.rows.forEach((row, i) => this.multiplier.store(fragments[i][j], panel, row, column)),
      ),
    );
  }
}
