/**
 * A converter spells some things differently for different shapes. These passes undo that, so that two graphs can be
 * walked side by side. Their results may hold a DIVIDE, or a window with negative padding, which TOSA does not have.
 */
import { createHash } from 'node:crypto';
import { tensorOf } from '../../base/elements.js';
import { elementCount } from '../../base/shape.js';
import { FixedValues, producersOf, removeDeadNodes } from '../../graph/dataflow.js';
import { evaluateBytes, isCostly } from '../../graph/fold.js';
import { joinArithmetic } from '../../graph/idioms/arithmetic.js';
import { constantValue, type Graph, type Node, type Value } from '../../graph/ir.js';
import { literalValue } from '../../graph/node-builder.js';

const MOST_FOLDED_ELEMENTS = 1 << 22;
/** A larger constant is known by where it lies, which for a model's weights is the same in every conversion. */
const MOST_HASHED_BYTES = 1 << 16;

function haveSameOperators(a: Graph, b: Graph): boolean {
  return a.nodes.length === b.nodes.length && a.nodes.every(({ op }, at) => op === b.nodes[at].op);
}

export function reconciled(exact: Graph, large: Graph): readonly [Graph, Graph] {
  if (haveSameOperators(exact, large)) return [exact, large];
  const graphs = [exact, large].map((graph) => withoutCrops(removeDeadNodes(joinArithmetic(graph)) as Graph));
  const buffers = new Map<ArrayBufferLike, number>();
  const recipes = graphs.map((graph) => recipesOf(graph, buffers));
  const [a, b] = graphs.map((graph, at) =>
    withOwnConstantsFolded(graph, recipes[at], new Set(recipes[1 - at].values())),
  );
  return [withDivisionsOf(a, b), withDivisionsOf(b, a)];
}

/** TOSA's last window must end where its input does, so an input of the wrong parity is cut first. */
function withoutCrops(graph: Graph): Graph {
  const producers = producersOf(graph.nodes);
  const nodes = graph.nodes.map((node) => {
    const crop = producers.get(node.inputs[0]);
    if (!('pad' in node.attributes) || crop?.op !== 'SLICE' || crop.attributes.start.some(Boolean)) return node;
    const { pad } = node.attributes as { pad: readonly number[] };
    const cuts = crop.inputs[0].type.shape.map((extent, axis) => extent - crop.attributes.size[axis]);
    if (cuts.some((cut, axis) => cut > 0 && pad[2 * axis - 1] !== 0)) return node;
    const attributes = { ...node.attributes, pad: pad.map((amount, at) => amount - (at % 2) * cuts[(at >> 1) + 1]) };
    return { ...node, attributes, inputs: node.inputs.with(0, crop.inputs[0]) } as Node;
  });
  return removeDeadNodes({ ...graph, nodes });
}

/** For each node that follows from constants alone, a name for how. */
function recipesOf({ nodes }: Graph, buffers: Map<ArrayBufferLike, number>): Map<Node, string> {
  const fixed = new FixedValues(nodes);
  const [recipes, names] = [new Map<Node, string>(), new Map<Value, string>()];
  for (const node of nodes.filter(({ outputs }) => fixed.has(outputs[0]))) {
    const hash = createHash('sha256').update(`${node.op} ${JSON.stringify([node.attributes, node.outputs[0].type])}`);
    for (const value of node.inputs) {
      const place = value.constant?.place;
      if (place !== undefined) {
        hash.update(`${value.type.shape} at ${place}`);
        continue;
      }
      const bytes = value.constant?.read();
      if (bytes && !buffers.has(bytes.buffer)) buffers.set(bytes.buffer, buffers.size);
      const isLarge = bytes && bytes.length > MOST_HASHED_BYTES;
      hash
        .update(`${value.type.shape} `)
        .update(isLarge ? `${buffers.get(bytes.buffer)} ${bytes.byteOffset}` : (bytes ?? names.get(value)!));
    }
    recipes.set(node, hash.digest('base64'));
    node.outputs.forEach((value, at) => names.set(value, `${recipes.get(node)} ${at}`));
  }
  return recipes;
}

/** A mask is folded only while it is small. Work on the weights, which the other graph has too, stays for the device. */
function withOwnConstantsFolded(graph: Graph, recipes: ReadonlyMap<Node, string>, shared: ReadonlySet<string>): Graph {
  const contents = new Map<Value, () => Uint8Array>();
  const folded = new Map<Value, Value>();
  for (const [node, recipe] of recipes) {
    const isKnown = node.inputs.every((value) => value.constant ?? contents.has(value));
    const isSmall = [...node.inputs, ...node.outputs].every(
      ({ type }) => elementCount(type.shape) <= MOST_FOLDED_ELEMENTS,
    );
    if (!isKnown || !isSmall || isCostly(node.op)) continue;
    let results: Uint8Array[] | undefined;
    const operands = (): Parameters<typeof evaluateBytes>[1] =>
      node.inputs.map((value) => ({ ...value.type, bytes: value.constant?.read() ?? contents.get(value)!() }));
    node.outputs.forEach((value, at) => {
      const read = (): Uint8Array => (results ??= evaluateBytes(node, operands()))[at];
      contents.set(value, read);
      if (!shared.has(recipe)) folded.set(value, { type: value.type, constant: { read } });
    });
  }
  const current = (value: Value): Value => folded.get(value) ?? value;
  const nodes = graph.nodes.map((node) => ({ ...node, inputs: node.inputs.map(current) }));
  return removeDeadNodes({ inputs: graph.inputs, outputs: graph.outputs.map(current), nodes });
}

/** A division by a power of two, as in a mean of 32, is spelled as a product, which is exactly the same. */
function withDivisionsOf(graph: Graph, other: Graph): Graph {
  const nodes = graph.nodes.map((node, at) => {
    const factor =
      node.op === 'MUL' && (other.nodes[at]?.op as string) === 'DIVIDE' ? literalValue(node.inputs[1]) : undefined;
    if (factor === undefined || !Number.isInteger(Math.log2(factor))) return node;
    const { type } = node.inputs[1];
    const divisor = constantValue(type, tensorOf(type.element, type.shape, [1 / factor]).bytes);
    if (literalValue(divisor) !== 1 / factor) return node;
    return { ...node, op: 'DIVIDE', attributes: {}, inputs: [node.inputs[0], divisor] } as unknown as Node;
  });
  return { ...graph, nodes };
}
