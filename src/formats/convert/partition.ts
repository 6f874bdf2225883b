/**
 * Cuts a model into the segments of a VGF. Each shader is a segment of its own. Any other operator joins the latest
 * segment among its producers or, if a shader feeds it, the graph that follows the shaders so far. Segments are
 * numbered as by Arm's converter, since scenarios name them to substitute shaders.
 */
import type { CustomNode, TosaModel, ModelNode } from '../tosa/model.js';
import type { Value } from '../../graph/ir.js';
import { isShader } from './shader.js';

/** `inputs` and `outputs` are the values that cross the segment's edge, each of which needs memory. */
export type Segment = { readonly inputs: readonly Value[]; readonly outputs: readonly Value[] } & (
  | { readonly kind: 'shader'; readonly node: CustomNode }
  /** `results` holds what the graph writes to each output. It differs from that output where the graph only copies. */
  | { readonly kind: 'graph'; readonly nodes: readonly ModelNode[]; readonly results: readonly Value[] }
);

export interface Partitioning {
  readonly segments: readonly Segment[];
  /** The model's outputs: all different, and each written by a segment. */
  readonly outputs: readonly Value[];
  /** For each value that is a copy, its original. */
  readonly originals: ReadonlyMap<Value, Value>;
}

interface Part {
  readonly position: number;
  readonly isShader: boolean;
  readonly nodes: ModelNode[];
  readonly copies: Value[];
}

export function partition(model: TosaModel): Partitioning {
  const parts: Part[] = [];
  const producers = new Map<Value, Part>();
  const firstUsers = new Map<Value, Part>();
  const originals = new Map<Value, Value>();
  const constantCopies = new Map<Value, Value>();

  function addPart(isShader: boolean): Part {
    parts.push({ position: parts.length, isShader, nodes: [], copies: [] });
    return parts[parts.length - 1];
  }

  function trailingGraph(): Part {
    const last = parts.at(-1);
    return last && !last.isShader ? last : addPart(false);
  }

  function graphFor({ inputs }: ModelNode): Part {
    const feeding = inputs.flatMap((value) => producers.get(value) ?? []);
    if (feeding.length === 0 || feeding.some((part) => part.isShader)) return trailingGraph();
    return feeding.reduce((latest, part) => (part.position > latest.position ? part : latest));
  }

  function copyOf(value: Value, part: Part): Value {
    const copy = { type: value.type };
    originals.set(copy, value);
    producers.set(copy, part);
    part.copies.push(copy);
    return copy;
  }

  /** Only graphs hold constants, so one must write out each that a shader reads. */
  function inMemory(value: Value): Value {
    if (!value.constant) return value;
    if (!constantCopies.has(value)) constantCopies.set(value, copyOf(value, firstUsers.get(value) ?? trailingGraph()));
    return constantCopies.get(value)!;
  }

  for (const original of model.nodes) {
    const node = isShader(original) ? { ...original, inputs: original.inputs.map(inMemory) } : original;
    const part = isShader(node) ? addPart(true) : graphFor(node);
    part.nodes.push(node);
    for (const value of node.inputs) if (value.constant && !firstUsers.has(value)) firstUsers.set(value, part);
    for (const value of node.outputs) producers.set(value, part);
  }
  const returned = new Set<Value>();
  for (const value of model.outputs) {
    returned.add(producers.has(value) && !returned.has(value) ? value : copyOf(value, trailingGraph()));
  }

  const reads = parts.map((part) => {
    const used = [...part.nodes.flatMap(({ inputs }) => inputs), ...part.copies.map((copy) => originals.get(copy)!)];
    return [...new Set(used)].filter((value) => !value.constant && producers.get(value) !== part);
  });
  const shared = new Set([...reads.flat(), ...returned]);
  const segments = parts.map(({ position, isShader, nodes, copies }): Segment => {
    if (isShader)
      return { kind: 'shader', node: nodes[0] as CustomNode, inputs: nodes[0].inputs, outputs: nodes[0].outputs };
    const outputs = [...nodes.flatMap((node) => node.outputs), ...copies].filter((value) => shared.has(value));
    // A lone graph keeps its unused inputs, so that the model's interface is the graph's.
    const inputs = parts.length === 1 ? model.inputs : reads[position];
    return { kind: 'graph', nodes, inputs, outputs, results: outputs.map((value) => originals.get(value) ?? value) };
  });
  return { segments, outputs: [...returned], originals };
}
