/** Every convolution and MATMUL of more than a few rows, as an implicit matrix product in tiles. */
import { elementCount } from '../../../base/shape.js';
import type { Teams, TilesForm } from '../../schedule/form.js';
import type { Stage } from '../../schedule/group.js';
import type { StagedProduct } from '../../schedule/tiling.js';
import { KeptTensor } from '../core/kept-tensor.js';
import { Kernel } from '../core/kernel.js';
import type { KernelSet } from '../core/kernel-set.js';
import { Team } from '../core/team.js';
import { partialMoments, writeMoments } from '../moments.js';
import { writeRows } from '../rows.js';
import { writeCpuProduct } from './cpu.js';
import { writeDirectProduct } from './direct.js';
import { writeWithFollower } from './follower.js';
import { StagedTile } from './staged.js';
import { Tile } from './tile.js';
import { TileMoments } from './tile-moments.js';
import { writeWorkgroupProduct } from './workgroup.js';

/** The statistics of the tile's rows are taken while its first slab is on its way. */
function writeWithStatistics(tile: Tile<StagedProduct>, rows: Stage<'rows'>, teams: Teams): void {
  const { kernel: k, stage, corner } = tile;
  for (const { value } of rows.exits) k.keep(value, new KeptTensor(k, value.type, teams.tasks, corner[0]));
  new StagedTile(tile).write(() => {
    k.stage = rows;
    const team = new Team(k, teams, true);
    const last = elementCount(rows.exits[0].value.type.shape) - 1;
    team.forTasks(() => writeRows(team, rows, team.task.add(corner[0]).clamp(0, last)));
    k.stage = stage;
    k.shader.barrier();
  });
}

export function writeTiles(set: KernelSet, { product, width, subgroups, statistics, moments }: TilesForm): void {
  const { stages } = set.group;
  const [first, last] = [stages[0], stages[stages.length - 1]];
  const stage = stages.find((each) => each.kind === 'product')!;
  const { threads, rowTiles, columnTiles } = product.layout;
  const matrices = product.engine === 'matrix' || product.engine === 'workgroup';
  const k = new Kernel(
    set,
    { threads, workgroups: rowTiles * product.shape.groups * columnTiles, subgroups, matrices },
    stage,
  );
  const records = moments && !moments.partial ? partialMoments(set, last as Stage<'moments'>, moments) : undefined;

  if (product.engine === 'cpu')
    (product.layout.isPacked ? writeDirectProduct : writeCpuProduct)(new Tile(k, stage, product, width));
  else if (product.engine === 'workgroup') writeWorkgroupProduct(new Tile(k, stage, product, width));
  else {
    const tile = new Tile(k, stage, product, width);
    if (first.kind === 'rows') writeWithStatistics(tile, first, statistics!);
    else if (last.kind === 'window') writeWithFollower(tile, last);
    else new StagedTile(tile, { sink: records && new TileMoments(tile, records) }).write();
  }
  k.finish();
  if (last.kind === 'moments') writeMoments(set, last, moments!, records);
}
