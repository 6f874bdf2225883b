/**
 * A map can be computed by each of its readers as they load, instead of being stored. They repeat its work, so this
 * weighs that against a dispatch and a trip through memory.
 */
import { isFloat } from '../../../base/element.js';
import { sum } from '../../../base/math.js';
import { byteSize, elementCount } from '../../../base/shape.js';
import type { Value } from '../../../graph/ir.js';
import { type Group, MOST_NODES, type Stage, stageOf } from '../../schedule/group.js';
import type { Machine } from '../../schedule/machine.js';
import { roleOf } from '../../schedule/operation-table.js';
import { movesInnermostAxis, type Operation } from '../../schedule/operation.js';
import type { PassContext } from '../context.js';
import type { GroupList } from './group-list.js';
import { readsIn, total } from './reads.js';

/** Bounds a kernel's code: the nodes of a map, times the places that read it. */
const MOST_COPIED_NODES = 96;
/** With fewer channels than this, loads are scattered wherever they come from. */
const FEW_CHANNELS = 8;
/** Further reads of an element are mostly by the same workgroup, and hit its cache. */
const MOST_MISSES = 3;
const CHEAP: ReadonlySet<Operation['op']> = new Set(['ADD', 'SUB', 'MUL', 'CAST', 'NEGATE', 'ABS', 'SELECT']);
const MIDDLING: ReadonlySet<Operation['op']> = new Set([
  'CLAMP',
  'MAXIMUM',
  'MINIMUM',
  'GREATER',
  'GREATER_EQUAL',
  'EQUAL',
]);

/** About how many instructions an elementwise node takes for each element. */
function instructionsOf(node: Operation): number {
  // A cast between floats takes the place of the one that loading the stored result would need.
  if (roleOf(node) === 'view' || (node.op === 'CAST' && isFloat(node.inputs[0].type.element))) return 0;
  return CHEAP.has(node.op) ? 1 : MIDDLING.has(node.op) ? 3 : 10;
}

/** The cycles by which the readers would take longer if they evaluated `elements` of the map's result themselves. */
function extraCycles(map: Stage<'map'>, elements: number, { target, units }: Machine): number {
  const [{ value }] = map.exits;
  const size = elementCount(value.type.shape);
  const isLarge = (each: Value): boolean => elementCount(each.type.shape) * 16 > size;
  const instructions = sum(map.nodes.filter(({ outputs }) => isLarge(outputs[0])).map(instructionsOf));
  const [loaded, stored] = [sum(map.inputs.filter(isLarge).map(({ type }) => byteSize(type))), byteSize(value.type)];
  const repeats = elements / size;
  const arithmetic =
    (Math.max(repeats - 1, 0) * size * (instructions + map.inputs.length - 1)) / target.operationsPerCycle;
  const memory = (Math.min(repeats, MOST_MISSES) * (loaded - stored) - loaded - stored) / target.bytesPerCycle;
  return (arithmetic + memory) / units - target.dispatchCycles;
}

/** The reader with the map inside each stage that reads it, and the elements that it then evaluates. */
function withMap(
  list: GroupList,
  position: number,
  map: Stage<'map'>,
  anySize: boolean,
): { group: Group; elements: number } | undefined {
  const [{ value }] = map.exits;
  let elements = 0;
  const stages = list.at(position).stages.map((stage) => {
    if (!stage.inputs.includes(value)) return stage;
    const reads = readsIn(stage).get(value);
    elements += total(reads, 'elements');
    const joined = stageOf(stage, [...map.nodes, ...stage.nodes], stage.exits);
    const own = readsIn(joined);
    const copied = sum(
      joined.nodes.map((node) => (roleOf(node) === 'pointwise' ? total(own.get(node.outputs[0]), 'copies') : 0)),
    );
    const fits =
      stage.kind !== 'special' && joined.nodes.length <= MOST_NODES && copied <= (anySize ? 4 : 1) * MOST_COPIED_NODES;
    return fits ? joined : undefined;
  });
  const group = stages.every((stage) => stage !== undefined) ? list.joined([position], stages) : undefined;
  return group && { group, elements };
}

function isSlowToGather({ nodes }: Stage): boolean {
  return nodes.some((node) => movesInnermostAxis(node) && node.outputs[0].type.shape.at(-1)! >= FEW_CHANNELS);
}

/** Inlines the maps that decode constants, whatever they cost, or else those that are cheaper so. */
export function inlineMaps(list: GroupList, { machine }: PassContext, which: 'decoded' | 'cheap'): void {
  if (which === 'decoded' && list.graph.decoded.size === 0) return;
  list.each('backwards', ({ stages, outputs: [value], constant }, position) => {
    const [map] = stages;
    if (map.kind !== 'map' || stages.length > 1 || map.exits.length > 1 || constant || list.isPinned(value)) return;
    if (which === 'decoded' ? !list.graph.decoded.has(value) : isSlowToGather(map)) return;
    const readers = list.readersOf(value);
    const results = readers.flatMap((reader) => withMap(list, reader, map, which === 'decoded') ?? []);
    if (results.length < readers.length) return;
    if (which === 'cheap' && extraCycles(map, sum(results.map(({ elements }) => elements)), machine) > 0) return;
    readers.forEach((reader, i) => list.replace([reader], results[i].group));
    list.replace([position], undefined);
  });
}
