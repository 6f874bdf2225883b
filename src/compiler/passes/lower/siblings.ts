/** Convolutions of one input through one window, such as attention's three projections, become one wider product. */
import { sum } from '../../../base/math.js';
import { elementCount } from '../../../base/shape.js';
import { type FixedValues, readersOf, useCounts } from '../../../graph/dataflow.js';
import { sourcesOf } from '../../../graph/idioms/index.js';
import type { Node, Value } from '../../../graph/ir.js';
import { formatAttributes } from '../../../graph/print.js';
import { type Rule, rule } from '../../../graph/rewrite.js';
import type { LoweredGraph, Operation } from '../../schedule/operation.js';
import type { Lowerer, PassContext } from '../context.js';
import { joinRescales, spreadVector, stackRows } from '../joining.js';
import { lowerConvolution, plainShapeOf } from './convolution.js';

/** Each sibling's share of the result must start at a whole word, or its readers would load it byte by byte. */
const COLUMN_ALIGNMENT = 4;

/** A narrow sibling would slow the stores of one that fills its fragments, so the two kinds stay apart. */
const WHOLE_FRAGMENT = 16;

/** The joined result lives as long as any part, so on a large image a thin part must not keep a thick one. */
const [MOST_UNEVEN_ELEMENTS, MOST_UNEVENNESS] = [2 ** 19, 3];

function isEven(members: readonly Node<'CONV2D'>[]): boolean {
  const sizes = members.map(({ outputs }) => elementCount(outputs[0].type.shape));
  const isImage = members[0].outputs[0].type.shape.slice(1, 3).every((extent) => extent > 1);
  return (
    members.length > 2 ||
    !isImage ||
    sum(sizes) <= MOST_UNEVEN_ELEMENTS ||
    Math.max(...sizes) <= MOST_UNEVENNESS * Math.min(...sizes)
  );
}

interface Family {
  readonly members: readonly Node<'CONV2D'>[];
  /** The RESCALE that alone reads each member, if all have one. */
  readonly rescales?: readonly Node<'RESCALE'>[];
  /** The joined results, once the first member has been reached. */
  joined?: { readonly sums: Value; readonly rescaled?: Value };
}

function findFamilies(graph: LoweredGraph, fixed: FixedValues, { tiles }: PassContext): Family[] {
  const [readers, uses] = [readersOf(graph.nodes), useCounts(graph)];
  const isJoinable = (node: Operation): node is Node<'CONV2D'> => {
    if (node.op !== 'CONV2D') return false;
    const [x, weights, bias] = node.inputs;
    const isPlain =
      !fixed.has(x) && fixed.has(weights) && fixed.has(bias) && weights.type.shape[0] % COLUMN_ALIGNMENT === 0;
    return isPlain && !tiles.isTuned(plainShapeOf(node));
  };
  const rescaleOf = ({ outputs: [sums] }: Operation): Node<'RESCALE'>[] => {
    const [reader] = readers.get(sums) ?? [];
    const isSole =
      reader?.op === 'RESCALE' && uses.get(sums) === 1 && reader.inputs.slice(1).every(({ constant }) => constant);
    return isSole ? [reader] : [];
  };
  return [...readers.values()].flatMap((nodes) => {
    const kinds = new Map<string, Node<'CONV2D'>[]>();
    for (const node of nodes.length > 1 ? nodes.filter(isJoinable) : []) {
      const [x, { type }, bias] = node.inputs;
      const kind = `${formatAttributes(node.attributes)} ${type.element} ${bias.type.element} ${type.shape.slice(1)} ${type.shape[0] % WHOLE_FRAGMENT === 0}`;
      if (readers.get(x) === nodes) kinds.set(kind, [...(kinds.get(kind) ?? []), node]);
    }
    return [...kinds.values()]
      .filter((members) => members.length > 1 && isEven(members))
      .map((members) => {
        const rescales = members.flatMap(rescaleOf);
        return { members, rescales: rescales.length === members.length ? rescales : undefined };
      });
  });
}

function join(
  b: Lowerer,
  x: Value,
  { members, rescales }: Family,
  context: PassContext,
): NonNullable<Family['joined']> {
  const [
    {
      outputs: [{ type }],
    },
  ] = members;
  const counts = members.map(({ outputs }) => outputs[0].type.shape[3]);
  const weights = stackRows(
    b,
    members.map(({ inputs }) => b.current(inputs[1])),
  );
  const bias = stackRows(
    b,
    members.map(({ inputs }, i) => spreadVector(b, b.current(inputs[2]), counts[i])),
  );
  const outputs = [{ type: { ...type, shape: type.shape.with(3, sum(counts)) } }];
  const sums = lowerConvolution(
    b,
    { ...members[0], inputs: [x, weights, bias], outputs, sources: sourcesOf(members) },
    context,
  );
  return { sums, rescaled: rescales && joinRescales(b, rescales, sums) };
}

export function siblingRules(graph: LoweredGraph, fixed: FixedValues, context: PassContext): Rule<Operation>[] {
  // A node keeps its results while the driver replaces its inputs, so they identify it.
  const places = new Map<Value, { readonly family: Family; readonly start: number }>();
  for (const family of findFamilies(graph, fixed, context)) {
    let start = 0;
    family.members.forEach(({ outputs: [result] }, i) => {
      places.set(result, { family, start });
      if (family.rescales) places.set(family.rescales[i].outputs[0], { family, start });
      start += result.type.shape[3];
    });
  }
  const joinSiblings = rule<Operation, 'CONV2D' | 'RESCALE'>('join siblings', ['CONV2D', 'RESCALE'], (node, b) => {
    const { family, start } = places.get(node.outputs[0]) ?? {};
    if (!family) return undefined;
    const { sums, rescaled } = (family.joined ??= join(b, node.inputs[0], family, context));
    const whole = node.op === 'CONV2D' ? sums : rescaled;
    return whole && b.sliceAxis(whole, 3, start!, node.outputs[0].type.shape[3]);
  });
  return [joinSiblings];
}
