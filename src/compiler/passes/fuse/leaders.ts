/**
 * A small stage before a product can be repeated by each of the product's workgroups, which keep its result in shared
 * memory. That saves a dispatch where the stage is shorter than one.
 */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { sum } from '../../../base/math.js';
import { byteSize, elementCount } from '../../../base/shape.js';
import { producersOf } from '../../../graph/dataflow.js';
import type { Value } from '../../../graph/ir.js';
import { type Group, MOST_NODES, type Stage, stageOf } from '../../schedule/group.js';
import { isPointwise } from '../../schedule/product-shape.js';
import { isStaged } from '../../schedule/tiling.js';
import type { PassContext } from '../context.js';
import { estimateCycles } from '../tile/cost.js';
import { needsOf, statisticsCycles } from '../tile/needs.js';
import type { Candidate } from '../tile/space.js';
import type { GroupList } from './group-list.js';
import { onlyReshapes, reshapesBehind } from './reads.js';

/** Kept elements take a word each, and leave this share of shared memory to the teams' exchanges. */
const KEPT_SHARE = 0.5;
const MOST_STAGES = 5;

function isVectorProduct(stage: Stage, { tiles, machine }: PassContext, list: GroupList): boolean {
  return (
    stage.kind === 'product' &&
    tiles.choose(stage.anchor.attributes.shape, needsOf(stage, list.graph, machine))?.engine === 'vector'
  );
}

/** The group that gives `value`, if the one at `position` can take its stages in without holding up another reader. */
function movableWriter(list: GroupList, value: Value, position: number): number | undefined {
  const writer = list.writerOf(value);
  if (writer === undefined || list.at(writer).constant !== list.at(position).constant) return undefined;
  const { outputs } = list.at(writer);
  const isFree = (output: Value): boolean =>
    !list.graph.placements.has(output) && list.readersOf(output).every((reader) => reader >= position);
  return outputs.every(isFree) ? writer : undefined;
}

/** Pools, normalizations and gates on a vector lead into a product of a few rows. */
export function keepSmallStages(list: GroupList, context: PassContext): void {
  const { target, device, units } = context.machine;
  const bytesRead = (stage: Stage): number => sum(stage.inputs.map(({ type }) => byteSize(type)));
  const keptBytes = (stages: readonly Stage[]): number =>
    4 * sum(stages.flatMap(({ exits }) => exits.map(({ value }) => elementCount(value.type.shape))));
  const canLead = (stage: Stage): boolean =>
    (['map', 'rows', 'window'].includes(stage.kind) || isVectorProduct(stage, context, list)) &&
    stage.exits.every(({ value }) => ELEMENT_BYTES[value.type.element] <= 4);

  const takeLeader = (position: number): boolean => {
    const { stages } = list.at(position);
    const last = stages[stages.length - 1] as Stage<'product'>;
    // What the first stage waits for, as opposed to an addend of its result.
    const [first] = stages;
    const wanted = 'anchor' in first ? reshapesBehind(first, first.anchor.inputs[0]).slice(-1) : first.inputs;
    return wanted.some((value) => {
      const writer = movableWriter(list, value, position);
      if (writer === undefined || !list.at(writer).stages.every(canLead)) return false;
      const leaders = [...list.at(writer).stages, ...stages.slice(0, -1)];
      // One multiprocessor reads it all, and does so once for each of the workgroups that it runs.
      const rounds = Math.max(1, last.anchor.attributes.shape.columns / 64 / units);
      const cycles = (rounds * sum(list.at(writer).stages.map(bytesRead))) / target.bytesPerCycle;
      const fits = leaders.length < MOST_STAGES && keptBytes(leaders) <= KEPT_SHARE * device.maxSharedBytes;
      const joined =
        fits && cycles < target.dispatchCycles ? list.joined([position, writer], [...leaders, last]) : undefined;
      if (joined) list.replace([position, writer], joined);
      return joined !== undefined;
    });
  };
  list.each('backwards', ({ stages, constant }, position) => {
    if (constant || !isVectorProduct(stages[stages.length - 1], context, list)) return;
    while (takeLeader(position));
  });
}

/** The stage of `rows` that gives only what is the same all along each row, and the nodes that spread it out again. */
function splitStatistics(rows: Stage<'rows'>): { statistics: Stage<'rows'>; rest: Stage['nodes'] } | undefined {
  const reduced = new Set(rows.reductions.map(({ outputs }) => outputs[0]));
  const shape = `${rows.shape.with(rows.axis, 1)}`;
  for (const node of rows.nodes) {
    if (`${node.outputs[0].type.shape}` === shape && node.inputs.some((input) => reduced.has(input)))
      reduced.add(node.outputs[0]);
  }
  const producers = producersOf(rows.nodes);
  const rest = stageOf(rows, (value) => (reduced.has(value) ? undefined : producers.get(value)), rows.exits);
  const kept = rest.inputs.filter((input) => reduced.has(input));
  if (kept.some(({ type }) => ELEMENT_BYTES[type.element] > 4)) return undefined;
  const statistics = stageOf(
    { ...rows, collapsed: true },
    rows.nodes,
    kept.map((value) => ({ value, path: [] })),
  );
  return { statistics, rest: rest.nodes };
}

function withStatistics(
  list: GroupList,
  position: number,
  product: Stage<'product'>,
  { tiles, machine }: PassContext,
): [number, Group] | undefined {
  const { shape, padBefore } = product.anchor.attributes;
  const [x] = product.anchor.inputs;
  const behind = reshapesBehind(product, x);
  const input = behind[behind.length - 1];
  const writer = movableWriter(list, input, position);
  const [rows, ...others] = writer === undefined ? [] : list.at(writer).stages;
  if (writer === undefined || rows.kind !== 'rows' || others.length > 0 || rows.collapsed || rows.exits.length > 1)
    return undefined;
  const hasSameRows =
    rows.axis === rows.shape.length - 1 && rows.shape[rows.axis] === shape.channels && onlyReshapes(rows.exits[0].path);
  const isPlain =
    isPointwise(shape) &&
    !shape.batched &&
    !padBefore.some(Boolean) &&
    `${x.type.shape.slice(1, -1)}` === `${shape.output}`;
  const isReadOnce = product.nodes.every(
    (node) =>
      behind.includes(node.outputs[0]) ||
      node.inputs.every((each, i) => !behind.includes(each) || (node === product.anchor && i === 0)),
  );
  const split = hasSameRows && isPlain && isReadOnce ? splitStatistics(rows) : undefined;
  if (!split || split.rest.length + product.nodes.length > MOST_NODES) return undefined;

  const staged = list.isNeededBeyond(input, [position]) ? input : undefined;
  const stages = [
    split.statistics,
    stageOf({ ...product, staged }, [...split.rest, ...product.nodes], product.exits),
  ] as const;
  const [apart, together] = [
    needsOf(product, list.graph, machine),
    needsOf(stages[1], list.graph, machine, split.statistics),
  ].map((needs) => tiles.choose(shape, needs));
  if (!apart || !together || !isStaged(apart) || !isStaged(together)) return undefined;
  const { target, units } = machine;
  const saved = target.dispatchCycles + (2 * byteSize(input.type)) / target.bytesPerCycle / units;
  const added =
    estimateCycles(together as Candidate, machine) -
    estimateCycles(apart as Candidate, machine) +
    statisticsCycles(together, machine);
  const joined = added < saved ? list.joined([position, writer], stages) : undefined;
  return joined && [writer, joined];
}

/** A tile takes the statistics of its own rows, as a layer norm needs them, and normalizes the input as it loads it. */
export function keepStatistics(list: GroupList, context: PassContext): void {
  list.each('forwards', ({ stages, constant }, position) => {
    const [stage] = stages;
    const found =
      !constant && stages.length === 1 && stage.kind === 'product'
        ? withStatistics(list, position, stage, context)
        : undefined;
    if (found) list.replace([position, found[0]], found[1]);
  });
}
