/** A kernel whose stages are folds by teams. Each workgroup computes all but the last whole, and keeps their results. */
import { elementCount } from '../../base/shape.js';
import { Index } from '../../spirv/shader/indexing.js';
import type { TeamsForm } from '../schedule/form.js';
import type { Stage } from '../schedule/group.js';
import { KeptTensor } from './core/kept-tensor.js';
import { Kernel } from './core/kernel.js';
import type { KernelSet } from './core/kernel-set.js';
import { gridFor, Team } from './core/team.js';
import { prefetchVectorProduct, writeVectorProduct } from './gemm/vector.js';
import { writeArgmax, writeRows } from './rows.js';
import { writeWindows } from './windows.js';

function writeTask(team: Team, stage: Stage): void {
  if (stage.kind === 'rows') return writeRows(team, stage);
  if (stage.kind === 'argmax') return writeArgmax(team, stage.anchor);
  if (stage.kind === 'window') return writeWindows(team, stage.anchor);
  if (stage.kind === 'product') return writeVectorProduct(team, stage.anchor);
  const { width } = team.teams;
  team.kernel.emit(
    Index.lane(width)
      .add(team.task, width)
      .unflatten((stage as Stage<'map'>).shape),
    width,
    new Map(),
    team.leads,
  );
}

export function writeTeams(set: KernelSet, form: TeamsForm): void {
  const { stages } = set.group;
  const last = stages.length - 1;
  const k = new Kernel(set, gridFor(form, form.teams[last]));
  for (const { value } of stages.slice(0, last).flatMap(({ exits }) => exits)) {
    k.keep(value, new KeptTensor(k, value.type, elementCount(value.type.shape)));
  }
  const teams = form.teams.map((each, i) => new Team(k, each, i < last));
  // The weights are on their way while the stages before them run.
  k.stage = stages[last];
  if (k.stage.kind === 'product') prefetchVectorProduct(teams[last], k.stage.anchor);
  stages.forEach((stage, i) => {
    if (i > 0) k.shader.barrier();
    k.stage = stage;
    teams[i].forTasks(() => writeTask(teams[i], stage));
  });
  k.finish();
}
