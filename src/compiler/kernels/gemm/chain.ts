/** Several products in one kernel. Each leaves its results in shared memory, as the patch that the next one reads. */
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import type { ChainForm } from '../../schedule/form.js';
import type { Stage } from '../../schedule/group.js';
import { Bundle } from '../core/bundle.js';
import { Kernel } from '../core/kernel.js';
import type { KernelSet } from '../core/kernel-set.js';
import { joinWords } from '../core/stored-tensor.js';
import type { Cell } from './engine.js';
import type { ResultSink } from './epilogue.js';
import { StagedTile } from './staged.js';
import { Tile } from './tile.js';

export function writeChain(set: KernelSet, { products, widths }: ChainForm): void {
  const stages = set.group.stages as readonly Stage<'product'>[];
  const { threads, rowTiles, sharedBytes, cellBytes } = products[0].layout;
  const k = new Kernel(set, { threads, workgroups: rowTiles, subgroups: true, matrices: true });
  const shared = k.shader.shared<Cell>('u32x4', sharedBytes / cellBytes);
  stages.forEach((stage, i) => {
    k.stage = stage;
    const tile = new Tile(k, stage, products[i], widths[i]);
    const next = products[i + 1]?.layout;
    const sink: ResultSink | undefined = next && {
      take(row, column, results, real) {
        // Beyond the image, the next product must find its padding.
        const padding = Bundle.filled(
          k,
          results.element,
          stages[i + 1].anchor.attributes.padValue,
          results.count,
        ).words();
        const cell = joinWords(results.words().map((word, at) => real.select(word, padding[at]))) as SpirvExpr<Cell>;
        const [line, along] = tile.placeInRectangle(row);
        const pixel = along.add(1).add(line.add(1), next.patch!.pitch);
        const hasRoom = column.within(k.shader.emitter, products[i].shape.columns);
        k.shader.if(hasRoom, () => shared.store(column.div(results.count).add(pixel, next.inputPitch), cell));
      },
    };
    if (next) k.withhold(stage.exits[0].value);
    new StagedTile(tile, { sink, shared, isStaged: i > 0 }).write();
  });
  k.finish();
}
