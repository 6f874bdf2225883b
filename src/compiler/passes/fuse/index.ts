/** Decides which values are stored. Everything else is computed inside the kernel that reads it. */
import type { Group } from '../../schedule/group.js';
import type { LoweredGraph } from '../../schedule/operation.js';
import { allows, type PassContext } from '../context.js';
import { type AssembledGraph, assembleConcats } from './concat.js';
import { absorbMaps } from './epilogues.js';
import { joinChains, joinFollowers, joinMoments } from './followers.js';
import { GroupList } from './group-list.js';
import { keepSmallStages, keepStatistics } from './leaders.js';
import { inlineMaps } from './prologues.js';
import { formStages } from './stages.js';

export interface FusedGraph {
  readonly graph: AssembledGraph;
  /** Each comes after those that it reads from. */
  readonly groups: readonly Group[];
}

export function fuse(lowered: LoweredGraph, context: PassContext): FusedGraph {
  const enabled = !context.disabled.has('fusion');
  const graph = assembleConcats(lowered, enabled);
  const list = new GroupList(formStages(graph, enabled), graph);
  if (enabled) {
    inlineMaps(list, context, 'decoded');
    absorbMaps(list);
  }
  if (allows(context, 'chains')) {
    keepSmallStages(list, context);
    keepStatistics(list, context);
  }
  if (allows(context, 'prologues')) inlineMaps(list, context, 'cheap');
  if (allows(context, 'chains')) {
    joinFollowers(list, context);
    joinMoments(list);
    joinChains(list, context);
  }
  return { graph, groups: list.all() };
}
