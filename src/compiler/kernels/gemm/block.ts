/** A product, its follower and a last product, for which the follower leaves its results staged. */
import { ELEMENT_BYTES } from '../../../base/element.js';
import type { BlockForm } from '../../schedule/form.js';
import type { Stage } from '../../schedule/group.js';
import { Kernel } from '../core/kernel.js';
import type { KernelSet } from '../core/kernel-set.js';
import type { Cell } from './engine.js';
import { writeWithFollower } from './follower.js';
import { StagedTile } from './staged.js';
import { Tile } from './tile.js';

export function writeBlock(set: KernelSet, { products, widths }: BlockForm): void {
  const [first, window, last] = set.group.stages as readonly [Stage<'product'>, Stage<'window'>, Stage<'product'>];
  const { threads, rowTiles, cellBytes } = products[0].layout;
  const k = new Kernel(set, { threads, workgroups: rowTiles, subgroups: true, matrices: true });
  // The first product's slabs are spent by the time that the follower stores anything.
  const cells = Math.max(...products.map(({ layout }) => layout.sharedBytes)) / cellBytes;
  const shared = k.shader.shared<Cell>(cellBytes === 16 ? 'u32x4' : 'u32x2', cells);

  const { shape, layout } = products[1];
  const [perWord, cellWords] = [4 / ELEMENT_BYTES[shape.operand], cellBytes / 4];
  k.withhold(window.exits[0].value);
  writeWithFollower(new Tile(k, first, products[0], widths[0]), window, {
    shared,
    take: (pixel, channel, results) =>
      results.words().forEach((word, i) => {
        const number = channel.div(perWord).add(i);
        shared.storeComponent(number.div(cellWords).add(pixel, layout.inputPitch), number.mod(cellWords), word);
      }),
  });
  k.stage = last;
  new StagedTile(new Tile(k, last, products[1], widths[1]), { shared, isStaged: true }).write();
  k.finish();
}
