/** The moments of each column of a tile's results, taken as the threads finish them. Each thread keeps its columns. */
import { range } from '../../../base/math.js';
import type { Value } from '../../../graph/ir.js';
import { type SpirvExpr, vector } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import type { SharedArray, SpirvVariable } from '../../../spirv/shader/memory.js';
import type { Lane } from '../arithmetic/lane.js';
import { Bundle } from '../core/bundle.js';
import { type Fold, shuffled } from '../core/team.js';
import { momentsFold, RECORD_WORDS, recordOf } from '../moments.js';
import type { Cell } from './engine.js';
import { finishersOf, type ResultSink } from './epilogue.js';
import type { Tile } from './tile.js';

type Float = SpirvExpr<'f32'>;

export class TileMoments implements ResultSink {
  private readonly fold: Fold;
  private readonly state: readonly SpirvVariable<'f32'>[];

  constructor(
    private readonly tile: Tile,
    private readonly records: Value,
  ) {
    this.fold = momentsFold(tile.kernel, tile.width);
    this.state = this.fold.identity.map((lane) => tile.kernel.shader.variable(lane as Float));
  }

  /** Welford's update, where `real` holds. */
  take(_row: Index, _column: Index, results: Bundle, real: SpirvExpr<'bool'>): void {
    const { width } = this.tile;
    const [count, ...rest] = this.state;
    count.set(count.get().add(real.to('f32')));
    const share = this.tile.kernel.shader.constant('f32', 1).div(count.get().max(1));
    (results.lanes() as Float[]).forEach((lane, i) => {
      const [mean, deviations] = [rest[i], rest[width + i]];
      const before = mean.get();
      const x = real.select(lane, before);
      const after = x.sub(before).mulAdd(share, before);
      mean.set(after);
      deviations.set(x.sub(before).mulAdd(x.sub(after), deviations.get()));
    });
  }

  /** Merges the threads of each column, within subgroups and then through `cells`, and stores the tile's part. */
  finish(cells: SharedArray<Cell>): void {
    const { kernel: k, product, width, rowTile, columnTile } = this.tile;
    const { shader, thread } = k;
    const { threads, columns, rowTiles } = product.layout;
    const { subgroupSize } = k.machine.device;
    const finishers = finishersOf(this.tile);
    const across = finishers.columns / width;
    // The subgroups that share a column each have a line of cells.
    const lines = ((threads / subgroupSize) * finishers.columns) / columns;
    const line = finishers.down.add(finishers.thread.div(subgroupSize));
    const own = this.state.map((variable) => variable.get());
    const state = shuffled(k, own, this.fold.combine, across, subgroupSize);
    shader.barrier();
    shader.if(thread.mod(subgroupSize).within(shader.emitter, across), () => {
      const first = thread.mod(across).mul(width).add(finishers.across, finishers.columns).add(line, columns);
      for (const i of range(width))
        cells.store(first.add(i), vector('f32x4', recordOf(state, i) as Float[]).as('u32x4'));
    });
    shader.barrier();

    const { combine } = momentsFold(k, 1);
    const channels = this.records.type.shape[1];
    const [image, tile] = rowTile.unflatten([product.shape.images, rowTiles / product.shape.images]);
    for (let start = 0; start < columns; start += threads) {
      const inTile = thread.add(start);
      const column = inTile.add(columnTile, columns);
      shader.if(
        inTile.within(shader.emitter, columns).and(column.within(shader.emitter, product.shape.columns)),
        () => {
          const merged = range(lines)
            .map((subgroup): Lane[] =>
              cells
                .load(inTile.add(subgroup * columns))
                .as('f32x4')
                .components()
                .slice(0, 3),
            )
            .reduce((a, b) => combine(a, b));
          // Where a block of pixels makes the columns, each of its pixels is a part of its own.
          const part = column.div(channels).add(tile, product.shape.columns / channels);
          k.tensor(this.records).store(
            [image, column.mod(channels), part, Index.lane(RECORD_WORDS)],
            Bundle.of(k, 'f32', recordOf(merged, 0)),
          );
        },
      );
    }
  }
}
