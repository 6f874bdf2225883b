/**
 * Attention in one kernel. For each chunk of keys, the subgroups multiply out the scores; the threads turn them into
 * weights relative to the largest score so far; and the subgroups multiply those with the values. When a later chunk
 * raises that maximum, the sums so far shrink to match.
 */
import { ceilDiv, gcd, range } from '../../base/math.js';
import type { Value } from '../../graph/ir.js';
import { type AttentionLayout, FLOATS_IN_A_CELL, HALVES_IN_A_CELL, type Panel } from '../schedule/attention.js';
import type { AttentionNode } from '../schedule/operation.js';
import type { Expr } from '../../spirv/shader/expr.js';
import { Index } from '../../spirv/shader/indexing.js';
import { loadMatrix, type MatrixPlace, matrixType, multiplyAdd, storeMatrix } from '../../spirv/shader/matrix.js';
import type { SharedArray, Variable } from '../../spirv/shader/memory.js';
import type { Matrix } from '../../spirv/shader/types.js';
import { packLanes } from './arithmetic/formats.js';
import { Bundle } from './core/bundle.js';
import { Kernel } from './core/kernel.js';
import type { KernelSet } from './core/kernel-set.js';
import { joinWords } from './core/stored-tensor.js';

type Float = Expr<'f32'>;
type Cell = Expr<'u32x4'>;

class AttentionKernel {
  private readonly k: Kernel;
  private readonly layout: AttentionLayout;
  private readonly shared: SharedArray<'u32x4'>;
  private readonly batch: Index;
  private readonly firstQuery: Index;
  private readonly worker: Index;
  /** Neighbouring threads share a query: `row` is its number in the tile, and `member` this thread's among them. */
  private readonly row: Index;
  private readonly member: Index;
  private readonly members: number;
  private readonly largest: Variable<'f32'>;
  private readonly total: Variable<'f32'>;
  /** This thread's cells of the query's result. */
  private readonly sums: Variable<'f32'>[][];

  constructor(
    set: KernelSet,
    private readonly node: AttentionNode,
  ) {
    const { threads, rows, cells, width } = (this.layout = node.attributes.layout);
    const [batches, queries] = node.outputs[0].type.shape;
    const tiles = ceilDiv(queries, rows);
    this.k = new Kernel(set, { threads, workgroups: batches * tiles, subgroups: true, matrices: true });
    const { shader, thread, workgroup, machine } = this.k;
    this.shared = shader.shared('u32x4', cells);
    [this.batch, this.firstQuery] = [workgroup.div(tiles), workgroup.mod(tiles).mul(rows)];
    this.worker = thread.div(machine.device.subgroupSize);
    this.members = threads / rows;
    [this.row, this.member] = thread.unflatten([rows, this.members]);
    const variable = (initial: number): Variable<'f32'> => shader.variable(shader.constant('f32', initial));
    [this.largest, this.total] = [variable(-Infinity), variable(0)];
    this.sums = range(ceilDiv(width / FLOATS_IN_A_CELL, this.members)).map(() =>
      range(FLOATS_IN_A_CELL).map(() => variable(0)),
    );
  }

  write(): void {
    const { k, layout } = this;
    const { chunk, depth, width, rows, panels } = layout;
    const [queries, keys, values] = this.node.inputs;
    const chunks = ceilDiv(keys.type.shape[1], chunk);
    const fetchChunk = (number: Index): (() => void)[] => [
      this.fetch(keys, number.mul(chunk), chunk, depth, panels.keys),
      this.fetch(values, number.mul(chunk), chunk, width, panels.values),
    ];
    [this.fetch(queries, this.firstQuery, rows, depth, panels.queries), ...fetchChunk(Index.ZERO)].forEach((stage) =>
      stage(),
    );
    k.repeat(
      chunks - 1,
      (number) => {
        const next = fetchChunk(number.add(1));
        this.absorb(number);
        k.shader.barrier();
        next.forEach((stage) => stage());
      },
      'keep',
    );
    this.absorb(Index.from(chunks - 1));
    this.emit();
    k.finish();
  }

  private cellAt({ start, pitch }: Panel, row: Index, cell: Index): Index {
    return cell.add(row, pitch).add(start);
  }

  /** Starts loading rows of a tensor, padded with zeros, and returns the means to store them. */
  private fetch(tensor: Value, first: Index, rows: number, elements: number, panel: Panel): () => void {
    const { shader, thread, reader, grid } = this.k;
    const across = elements / HALVES_IN_A_CELL;
    const stores = range(ceilDiv(rows * across, grid.threads)).map((round) => {
      const number = thread.add(round * grid.threads);
      const [row, cell] = number.unflatten([rows, across]);
      const at = [this.batch, first.add(row), Index.lane(HALVES_IN_A_CELL).add(cell, HALVES_IN_A_CELL)];
      const loaded = joinWords(reader.readPadded(tensor, at, HALVES_IN_A_CELL, 0).words()) as Cell;
      return () =>
        shader.if(number.within(shader.emitter, rows * across), () =>
          this.shared.store(this.cellAt(panel, row, cell), loaded),
        );
    });
    return () => stores.forEach((store) => store());
  }

  private place(panel: Panel, row: Index, cell: Index, layout: MatrixPlace['layout'] = 'rowMajor'): MatrixPlace {
    return { array: this.shared, position: this.cellAt(panel, row, cell), stride: panel.pitch, layout };
  }

  /** One fragment of the product of rows of `left` with what `right` gives for each position along the depth. */
  private product(
    left: Panel,
    row: number,
    depths: readonly Index[],
    right: (depth: Index) => MatrixPlace,
  ): Expr<Matrix> {
    const { m, n, k } = this.layout.unit;
    return depths.reduce(
      (sum, depth) => {
        const a = loadMatrix(
          matrixType('f16', m, k, 'a'),
          this.place(left, Index.from(row), depth.div(HALVES_IN_A_CELL)),
        );
        return multiplyAdd(a, loadMatrix(matrixType('f16', k, n, 'b'), right(depth)), sum);
      },
      this.k.shader.constant(matrixType('f32', m, n, 'accumulator'), 0),
    );
  }

  private floatsAt(panel: Panel, row: Index, cell: Index): Float[] {
    return this.shared
      .load(this.cellAt(panel, row, cell))
      .as('f32x4')
      .components();
  }

  private acrossMembers(own: Float, combine: (a: Float, b: Float) => Float): Float {
    let value = own;
    for (let distance = 1; distance < this.members; distance *= 2)
      value = combine(value, this.k.shader.shuffleXor(value, distance));
    return value;
  }

  private absorb(number: Index): void {
    const { shader } = this.k;
    const { unit, rows, depth, width, chunk, workers, workersN, panels } = this.layout;
    const fragmentRows = range(rows / unit.m).map((i) => i * unit.m);

    shader.barrier();
    const key = this.worker.mul(unit.n);
    const depths = range(depth / unit.k).map((step) => Index.from(step * unit.k));
    const scores = fragmentRows.map((row) =>
      this.product(panels.queries, row, depths, (at) =>
        this.place(panels.keys, key, at.div(HALVES_IN_A_CELL), 'columnMajor'),
      ),
    );
    shader.barrier();
    scores.forEach((fragment, i) =>
      storeMatrix(fragment, this.place(panels.scores, Index.from(fragmentRows[i]), key.div(FLOATS_IN_A_CELL))),
    );
    shader.barrier();
    const shrink = this.weigh(number.mul(chunk));
    shader.barrier();

    const parts = workers / workersN;
    const [part, across] = this.worker.unflatten([parts, workersN]);
    const keys = range(chunk / unit.k / parts).map((step) => part.add(step * parts).mul(unit.k));
    for (const row of fragmentRows) {
      for (const fragment of range(width / unit.n / workersN)) {
        const column = across.add(fragment * workersN).mul(unit.n);
        const sum = this.product(panels.weights, row, keys, (at) =>
          this.place(panels.values, at, column.div(HALVES_IN_A_CELL)),
        );
        storeMatrix(sum, this.place(panels.sums, part.mul(rows).add(row), column.div(FLOATS_IN_A_CELL)));
      }
    }
    shader.barrier();
    this.sums.forEach((variables, round) => {
      const cell = this.member.add(round * this.members).clamp(0, width / FLOATS_IN_A_CELL - 1);
      const partials = range(parts).map((i) => this.floatsAt(panels.sums, this.row.add(i * rows), cell));
      variables.forEach((sum, lane) =>
        sum.set(partials.reduce((total, partial) => total.add(partial[lane]), sum.get().mul(shrink))),
      );
    });
  }

  /** Turns this thread's scores into weights, and returns the factor for all that was summed before. */
  private weigh(firstKey: Index): Float {
    const { k, node, row, member } = this;
    const { shader } = k;
    const { scale, biasScale, layout } = node.attributes;
    const [queries, keys, , bias] = node.inputs;
    const key = Index.lane(HALVES_IN_A_CELL).add(member, HALVES_IN_A_CELL).add(firstKey);
    const query = this.firstQuery.add(row).clamp(0, queries.type.shape[1] - 1);
    const biases =
      bias && (k.reader.readPadded(bias, [this.batch, query, key], HALVES_IN_A_CELL, 0).lanes() as Float[]);
    const scores = [0, 1]
      .flatMap((half) => this.floatsAt(layout.panels.scores, row, member.mul(2).add(half)))
      .map((product, lane) => {
        const score = biases ? product.mulAdd(scale, biases[lane].mul(biasScale)) : product.mul(scale);
        return key.atLane(lane).within(shader.emitter, keys.type.shape[1]).select(score, -Infinity);
      });

    const before = this.largest.get();
    const largest = this.acrossMembers(
      scores.reduce((a, b) => a.max(b), before),
      (a, b) => a.max(b),
    );
    // A mask may hide every key so far, and then the weights must be 0, not NaN.
    const base = largest.eq(-Infinity).select(shader.constant('f32', 0), largest);
    const [shrink, ...weights] = [before, ...scores].map((score) => score.sub(base).mul(Math.LOG2E).call('exp2'));
    this.largest.set(largest);
    this.total.set(weights.reduce((a, b) => a.add(b), this.total.get().mul(shrink)));
    this.shared.store(this.cellAt(layout.panels.weights, row, member), joinWords(packLanes(k, 'f16', weights)) as Cell);
    return shrink;
  }

  private emit(): void {
    const { k } = this;
    const { emitter } = k.shader;
    const [result] = this.node.outputs;
    const [, queries, columns] = result.type.shape;
    const total = this.acrossMembers(this.total.get(), (a, b) => a.add(b));
    const query = this.firstQuery.add(this.row);
    const width = gcd(columns, FLOATS_IN_A_CELL);
    this.sums.forEach((variables, round) => {
      for (let lane = 0; lane < FLOATS_IN_A_CELL; lane += width) {
        const bundle = this.member
          .add(round * this.members)
          .mul(FLOATS_IN_A_CELL)
          .add(lane)
          .div(width);
        const at = [
          this.batch,
          query.clamp(0, queries - 1),
          Index.lane(width).add(bundle.clamp(0, columns / width - 1), width),
        ];
        const lanes = variables.slice(lane, lane + width).map((sum) => sum.get().div(total));
        const active = query.within(emitter, queries).and(bundle.within(emitter, columns / width));
        k.emit(at, width, new Map([[result, Bundle.of(k, result.type.element, lanes)]]), active);
      }
    });
  }
}

export function writeAttention(set: KernelSet, node: AttentionNode): void {
  new AttentionKernel(set, node).write();
}
