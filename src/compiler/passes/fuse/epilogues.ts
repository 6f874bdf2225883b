/** A map of a value that others need too, or of a slice of it, becomes a further exit of the stage that gives the value. */
import { elementCount } from '../../../base/shape.js';
import { type Exit, type Group, MOST_NODES, type Stage, stageOf } from '../../schedule/group.js';
import { movesInnermostAxis } from '../../schedule/operation.js';
import type { GroupList } from './group-list.js';
import { onlyReshapes, readsIn } from './reads.js';

/** A larger transposition has a kernel of its own, which scatters neither its loads nor its stores. */
const MOST_SCATTERED_ELEMENTS = 2 ** 18;

/** The stage with the map's result as one more exit, if the map reads the stage's results only where they are made. */
function withExit(stage: Stage, map: Stage<'map'>): Stage | undefined {
  const reads = readsIn(map);
  const paths = stage.exits.flatMap(({ value, path }) =>
    [...(reads.get(value) ?? [])].map((read) => read.path && [...path, ...read.path]),
  );
  const [path] = paths;
  if (!path || (paths.length > 1 && !paths.every(onlyReshapes))) return undefined;
  if (path.some(movesInnermostAxis) && elementCount(map.shape) > MOST_SCATTERED_ELEMENTS) return undefined;
  const exit: Exit = { value: map.exits[0].value, path };
  const nodes = [...stage.nodes, ...map.nodes];
  return nodes.length <= MOST_NODES ? stageOf(stage, nodes, [...stage.exits, exit]) : undefined;
}

function absorb(list: GroupList, group: Group, position: number): void {
  const [map] = group.stages;
  if (map.kind !== 'map' || map.exits.length > 1) return;
  // The map can join only the last of the groups that it waits for.
  const last = Math.max(-1, ...group.inputs.map((input) => list.completedAt(input)));
  const host = last >= 0 ? list.at(last) : undefined;
  if (!host || host.constant !== group.constant || host.stages[0].kind === 'special') return;
  if (group.inputs.some((input) => list.completedAt(input) === last && list.writerOf(input) !== last)) return;
  const stage = withExit(host.stages[0], map);
  const positions = [last, position];
  const exits = stage?.exits.filter(({ value }) => list.isNeededBeyond(value, positions));
  const joined = stage && list.joined(positions, [{ ...stage, exits: exits! }]);
  if (joined) list.replace(positions, joined);
}

export function absorbMaps(list: GroupList): void {
  list.each('forwards', (group, position) => absorb(list, group, position));
}
