/** Every convolution and MATMUL, as an implicit matrix product. */
import type { ProductNode } from '../../schedule/operation.js';
import { Kernel } from '../core/kernel.js';
import type { Program } from '../core/program.js';
import { writeCpuProduct } from './cpu.js';
import { writeWithFollower } from './follower.js';
import { Tile } from './tile.js';
import { TiledProduct } from './tiled.js';
import { writeWorkgroupProduct } from './workgroup.js';

export function writeProduct(program: Program, node: ProductNode): void {
  const { tiling, layout } = node.attributes;
  const matrices = tiling.engine === 'matrix' || tiling.engine === 'workgroup';
  const workgroups = layout.rowTiles * layout.columnTiles;
  const kernel = new Kernel(program, { threads: layout.threads, workgroups, subgroups: matrices, matrices });
  const tile = new Tile(kernel, node, kernel.workgroup);
  if (tiling.engine === 'cpu') writeCpuProduct(tile);
  else if (tiling.engine === 'workgroup') writeWorkgroupProduct(tile);
  else if (program.group.stages) writeWithFollower(tile, program.group.stages);
  else new TiledProduct(tile).write();
  kernel.finish();
}
