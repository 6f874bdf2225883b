/**
 * A convolution whose result only a depthwise convolution or a pool reads can compute that too. It saves a dispatch,
 * and often the largest tensor of a network. Tilings depend on it, so followers are found before lowering; their
 * groups are joined after fusion. A pair that is not joined after all still works, through memory.
 */
import { ELEMENT_BYTES } from '../../base/element.js';
import { elementCount, sameShape } from '../../base/shape.js';
import type { Graph, Node, Value } from '../../graph/ir.js';
import { OPERATORS } from '../../graph/operators.js';
import { type Group, MOST_INPUTS } from '../schedule/group.js';
import {
  isWindow,
  type Operation,
  producersOf,
  useCounts,
  type WindowNode,
  windowSize,
} from '../schedule/operation.js';
import { type Follower, FOLLOWER_LANES } from '../schedule/tiling.js';

const LARGEST_WINDOW = 5;
const LARGEST_STRIDE = 2;
/** Where windows overlap, tiles compute their margins twice, which only short dot products can afford. */
const MOST_REPEATED_DEPTH = 256;

function followerOf(node: WindowNode): Follower | undefined {
  const { element, shape } = node.inputs[0].type;
  const [kernel, { stride, pad }] = [windowSize(node), node.attributes];
  const [, height, width, channels] = node.outputs[0].type.shape;
  const isDense = node.op !== 'DEPTHWISE_CONV2D' || node.attributes.dilation.every((step) => step === 1);
  const isSmall = kernel.every(
    (taps, axis) => taps <= LARGEST_WINDOW && stride[axis] <= Math.min(taps, LARGEST_STRIDE),
  );
  if (!isDense || !isSmall || channels !== shape[3] || channels % FOLLOWER_LANES !== 0 || ELEMENT_BYTES[element] > 4)
    return undefined;
  return { element, kernel, stride, padBefore: [pad[0], pad[2]], output: [height, width] };
}

/** For each convolution that can have one. */
export function findFollowers(graph: Graph): Map<Operation, Follower> {
  const [producers, uses] = [producersOf(graph.nodes), useCounts(graph)];
  const convolutionBehind = (start: Value): Node<'CONV2D'> | undefined => {
    for (let value = start; uses.get(value) === 1 && sameShape(value.type.shape, start.type.shape);) {
      const node = producers.get(value) as Node | undefined;
      if (!node || node.op === 'CONV2D') return node;
      const varying = node.inputs.filter((input) => !input.constant);
      if (OPERATORS[node.op].category !== 'elementwise' || varying.length !== 1) break;
      [value] = varying;
    }
    return undefined;
  };
  const followers = new Map<Operation, Follower>();
  for (const node of graph.nodes) {
    const follower = isWindow(node) ? followerOf(node) : undefined;
    const convolution = follower && convolutionBehind(node.inputs[0]);
    if (!convolution) continue;
    const depth = elementCount(convolution.inputs[1].type.shape.slice(1));
    if (depth <= MOST_REPEATED_DEPTH || sameShape(follower.kernel, follower.stride))
      followers.set(convolution, follower);
  }
  return followers;
}

export function joinFollowers(groups: readonly Group[]): Group[] {
  const leads = ({ anchor, path }: Group): boolean =>
    anchor?.op === 'PRODUCT' && anchor.attributes.shape.follower !== undefined && path.length === 0;
  const leaders = new Map(groups.filter(leads).map((group) => [group.outputs[0], group]));
  const absorbed = new Set<Group>();
  const joined = groups.map((group): Group => {
    const leader = isWindow(group.anchor) ? leaders.get(group.anchor.inputs[0]) : undefined;
    if (!leader || leader.constant !== group.constant) return group;
    const inputs = [...new Set([...leader.inputs, ...group.inputs])].filter((input) => input !== leader.outputs[0]);
    if (inputs.length > MOST_INPUTS) return group;
    absorbed.add(leader);
    return {
      ...group,
      nodes: [...leader.nodes, ...group.nodes],
      inputs,
      anchor: leader.anchor,
      stages: [leader, group],
    };
  });
  return joined.filter((group) => !absorbed.has(group));
}
