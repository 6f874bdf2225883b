/** Lowers a verified graph to the operations that kernels exist for, and merges neighbouring views on the way. */
import type { Graph, Node, Value } from '../../../graph/ir.js';
import type { Machine } from '../../schedule/machine.js';
import { type LoweredGraph, type Operation, type ReductionNode, roleOf } from '../../schedule/operation.js';
import type { Follower } from '../../schedule/tiling.js';
import { findFollowers } from '../followers.js';
import { AttentionFinder } from './attention.js';
import { lowerConvolution, lowerDepthwise, lowerMatmul, lowerTransposedConvolution } from './convolution.js';
import type { TileChooser } from './product.js';
import { isTooLong, splitReduction } from './reduction.js';
import { Rewriter } from './rewriter.js';

/** The value that replaces the node's result, or undefined if the node stays as it is. */
function replacement(
  r: Rewriter,
  node: Node,
  machine: Machine,
  choose: TileChooser,
  follower?: Follower,
): Value | undefined {
  const [x] = node.inputs;
  const { shape } = node.outputs[0].type;
  switch (node.op) {
    case 'CONV2D':
    case 'CONV3D':
      return lowerConvolution(r, node, choose, machine.style === 'gpu', follower);
    case 'DEPTHWISE_CONV2D':
      return lowerDepthwise(r, node);
    case 'TRANSPOSE_CONV2D':
      return lowerTransposedConvolution(r, node, choose);
    case 'MATMUL':
      return lowerMatmul(r, node, choose);
    case 'RESHAPE':
      return r.reshape(x, shape);
    case 'TRANSPOSE':
      return r.transpose(x, node.attributes.perms);
    case 'SLICE':
      return r.slice(x, node.attributes.start, shape);
    case 'TILE':
      return r.tileTo(x, shape);
    case 'CONCAT':
      return node.inputs.length === 1 ? x : undefined;
    default: {
      const reduction = roleOf(node) === 'reduction' ? (node as ReductionNode) : undefined;
      return reduction && isTooLong(reduction, machine) ? splitReduction(r, reduction, machine) : undefined;
    }
  }
}

function liveNodes(nodes: readonly Operation[], outputs: readonly Value[]): Operation[] {
  const needed = new Set(outputs);
  const isLive = (node: Operation): boolean => {
    if (!node.outputs.some((output) => needed.has(output))) return false;
    for (const input of node.inputs) needed.add(input);
    return true;
  };
  return [...nodes].reverse().filter(isLive).reverse();
}

/** With `chains`, it prepares for kernels that compute one large operator from another through shared memory. */
export function lower(graph: Graph, machine: Machine, choose: TileChooser, chains: boolean): LoweredGraph {
  const [attention, followers] = chains ? [new AttentionFinder(graph), findFollowers(graph)] : [];
  const r = new Rewriter();
  const replaced = new Map<Value, Value>();
  const current = (value: Value): Value => replaced.get(value) ?? value;
  for (const original of graph.nodes) {
    const node = { ...original, inputs: original.inputs.map(current) };
    r.location = node.location;
    const attended = original.op === 'MATMUL' ? attention?.lower(r, original, machine.device, current) : undefined;
    const value = attended ?? replacement(r, node, machine, choose, followers?.get(original));
    if (value) replaced.set(node.outputs[0], value);
    else r.add(node);
  }

  // A copy gives every output a value of its own, which depends on no other use; fusion then removes it again.
  r.location = undefined;
  const outputs = graph.outputs.map((output) => r.copy(current(output)));
  return { inputs: graph.inputs, outputs, nodes: liveNodes(r.nodes, outputs) };
}
