/** What the other nodes and stages of a kernel mean for the tiling of its product. */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { ceilDiv } from '../../../base/math.js';
import { sameShape } from '../../../base/shape.js';
import { nodesBetween, producersOf } from '../../../graph/dataflow.js';
import type { Stage } from '../../schedule/group.js';
import type { Machine } from '../../schedule/machine.js';
import { type Operation, type WindowNode, windowSize } from '../../schedule/operation.js';
import type { Follower } from '../../schedule/product-shape.js';
import { FOLLOWER_LANES, type StagedProduct } from '../../schedule/tiling.js';
import type { Hoisting } from '../fuse/hoisting.js';
import type { Needs } from './choose.js';

const LARGEST_WINDOW = 5;
const LARGEST_STRIDE = 2;
/** The instructions for each element of a normalized input: for its statistics, and to apply them. */
const NORMALIZING_INSTRUCTIONS = 9;
/** The cycles from the start of a kernel until a team has the statistics of a short row. */
const STATISTICS_LATENCY = 700;

/** Undefined where the window cannot follow a product. */
export function followerOf(node: WindowNode): Follower | undefined {
  const { element, shape } = node.inputs[0].type;
  const [kernel, { stride, pad }] = [windowSize(node), node.attributes];
  const [, height, width, channels] = node.outputs[0].type.shape;
  const isDense =
    node.op === 'DEPTHWISE_CONV2D' ? node.attributes.dilation.every((step) => step === 1) : node.op !== 'NARROW_GROUPS';
  const isSmall = kernel.every(
    (taps, axis) => taps <= LARGEST_WINDOW && stride[axis] <= Math.min(taps, LARGEST_STRIDE),
  );
  if (!isDense || !isSmall || channels !== shape[3] || channels % FOLLOWER_LANES !== 0 || ELEMENT_BYTES[element] > 4)
    return undefined;
  return { element, kernel, stride, padBefore: [pad[0], pad[2]], output: [height, width] };
}

/** The nodes of the stage that compute one operand of its product. */
export function nodesOfOperand({ nodes, anchor }: Stage<'product'>, position: number): Operation[] {
  const producers = producersOf(nodes);
  return nodesBetween((value) => producers.get(value), [], [anchor.inputs[position]]);
}

/** Whether the stage is a MATMUL of two tensors as they lie in memory, with at most a cast to f16 after it. */
function isBare(stage: Stage<'product'>, { hoisted }: Hoisting): boolean {
  const { anchor, nodes, exits } = stage;
  const isPlain = ({ op, inputs: [x], outputs: [y] }: Operation): boolean =>
    (op === 'CAST' && y.type.element === 'f16') || (op === 'RESHAPE' && sameShape(x.type.shape, y.type.shape));
  const weights = nodesOfOperand(stage, 1);
  const [source] = weights[0]?.inputs ?? [anchor.inputs[1]];
  const isReshaped = weights.every(({ op }) => op === 'RESHAPE') && !source.constant && !hoisted.has(source);
  const hasPlainEnds =
    exits.length === 1 && nodes.every((node) => node === anchor || weights.includes(node) || isPlain(node));
  return anchor.inputs.length === 2 && isReshaped && hasPlainEnds && nodesOfOperand(stage, 0).length === 0;
}

export function needsOf(
  stage: Stage<'product'>,
  hoisting: Hoisting,
  { device, target }: Machine,
  statistics?: Stage<'rows'>,
): Needs {
  return {
    bare: device.features.workgroupMatrices && !statistics && isBare(stage, hoisting),
    decodes: hoisting.decoded.has(stage.anchor.inputs[1]),
    registers: nodesOfOperand(stage, 0).some(({ op }) => op !== 'RESHAPE') ? target.stageRegisters : 0,
    rowBytes: 4 * (statistics?.exits.length ?? 0),
  };
}

/** The cycles that the statistics of each tile's rows, and applying them, add to a product. */
export function statisticsCycles({ shape, layout }: StagedProduct, { target, units }: Machine): number {
  const tilesInTurn = ceilDiv(layout.rowTiles * layout.columnTiles, units);
  const elements = tilesInTurn * layout.rows * shape.channels;
  return STATISTICS_LATENCY + (elements * NORMALIZING_INSTRUCTIONS) / (2 * target.operationsPerCycle);
}
