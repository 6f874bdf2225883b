/** Joins the operands of several products, or the work after them, so that one wider product can stand for all. */
import { sum } from '../../base/math.js';
import { byteSize } from '../../base/shape.js';
import { integerRange, type IntegerType } from '../../base/element.js';
import { tensorOf } from '../../base/elements.js';
import { joinRuns, runsInParts } from '../../graph/idioms/remap.js';
import { constantValue, type Node, type Value } from '../../graph/ir.js';
import { literalValue } from '../../graph/node-builder.js';
import { formatAttributes } from '../../graph/print.js';
import type { Operation } from '../schedule/operation.js';
import type { Lowerer } from './context.js';

/** Whether the node treats each position along the first axis alike, and leaves it there. */
function keepsFirstAxis(node: Operation | undefined): node is Node<'CAST' | 'CLAMP' | 'TRANSPOSE' | 'RESHAPE'> {
  if (node?.op === 'TRANSPOSE') return node.attributes.perms[0] === 0;
  if (node?.op === 'RESHAPE') return node.inputs[0].type.shape[0] === node.outputs[0].type.shape[0];
  return node?.op === 'CAST' || node?.op === 'CLAMP';
}

/** The parts, one after the other along the first axis. Constants are joined as they are uploaded, with no kernel. */
export function stackRows(b: Lowerer, parts: readonly Value[]): Value {
  const { element, shape } = parts[0].type;
  const type = { element, shape: shape.with(0, sum(parts.map((part) => part.type.shape[0]))) };
  if (parts.every(({ constant }) => constant)) {
    const read = (): Uint8Array => {
      const bytes = new Uint8Array(byteSize(type));
      parts.reduce((offset, part) => (bytes.set(part.constant!.read(), offset), offset + byteSize(part.type)), 0);
      return bytes;
    };
    return { type, constant: { parts, read } };
  }
  const cut = runsInParts(b, parts, 0);
  const [run, ...others] = cut ? joinRuns(cut.runs) : [];
  if (cut && others.length === 0 && run.step === 1) return b.sliceAxis(cut.whole, 0, run.start, run.length);
  const nodes = parts.map((part) => b.producerOf(part));
  const describe = ({ op, attributes, inputs: [x] }: Operation): string =>
    `${op} ${op === 'RESHAPE' ? '' : formatAttributes(attributes)} ${x.type.element} ${x.type.shape.slice(1)}`;
  if (!nodes.every(keepsFirstAxis) || nodes.some((node) => describe(node) !== describe(nodes[0])))
    return b.concat(parts, 0);
  const joined = stackRows(
    b,
    nodes.map(({ inputs }) => inputs[0]),
  );
  const [first] = nodes;
  return first.op === 'RESHAPE'
    ? b.reshape(joined, type.shape)
    : b.add({ ...first, inputs: [joined], outputs: [{ type }] })[0];
}

/** A vector of `count` elements from one that has as many, or one for all. A constant stays one. */
export function spreadVector(b: Lowerer, vector: Value, count: number): Value {
  if (vector.type.shape[0] === count) return vector;
  if (!vector.constant) return b.tileTo(vector, [count]);
  const { bytes, ...type } = tensorOf(
    vector.type.element,
    [count],
    new Float64Array(count).fill(literalValue(vector)!),
  );
  return constantValue(type, bytes);
}

/** One RESCALE of `x`, which holds the nodes' inputs side by side along the last axis. Undefined if they differ too much. */
export function joinRescales(b: Lowerer, nodes: readonly Node<'RESCALE'>[], x: Value): Value | undefined {
  const [{ attributes, outputs }] = nodes;
  const { element } = outputs[0].type;
  const describe = (node: Node<'RESCALE'>): string =>
    formatAttributes({ ...node.attributes, perChannel: true, outputZp: 0 }) + node.outputs[0].type.element;
  if (nodes.some((node) => describe(node) !== describe(nodes[0])) || attributes.outputUnsigned) return undefined;
  const counts = nodes.map(({ inputs }) => inputs[0].type.shape.at(-1)!);
  const scales = [1, 2].map((position) =>
    stackRows(
      b,
      nodes.map(({ inputs }, i) => spreadVector(b, inputs[position], counts[i])),
    ),
  );
  const { shape } = x.type;
  if (nodes.every((node) => node.attributes.outputZp === attributes.outputZp)) {
    return b.apply('RESCALE', { ...attributes, perChannel: true }, [x, ...scales], { element, shape });
  }
  // RESCALE has one zero point for all channels, so these are added and saturated afterwards.
  const scaled = b.apply('RESCALE', { ...attributes, perChannel: true, outputZp: 0 }, [x, ...scales], {
    element: 'i32',
    shape,
  });
  const points = nodes.flatMap((node, i) => new Array<number>(counts[i]).fill(node.attributes.outputZp));
  const { bytes, ...type } = tensorOf(
    'i8',
    shape.map((extent, axis) => (axis === shape.length - 1 ? extent : 1)),
    points,
  );
  const shifted = b.elementwise('ADD', {}, [scaled, constantValue(type, bytes)], 'i32');
  const [min, max] = integerRange(element as IntegerType);
  return b.apply('CLAMP', { min, max, nanMode: 'propagate' }, [shifted], { element, shape });
}
