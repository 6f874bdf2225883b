/**
 * A normalization sums its input, and then the squares of its distances from the mean. Where the sum is too long for
 * registers, that would read the input twice. Both follow from one pass: `Σ (x - m)² = Σ (x - x̄)² + n (x̄ - m)²`.
 */
import { aroundAxis, elementCount, type Shape } from '../../../base/shape.js';
import { producersOf } from '../../../graph/dataflow.js';
import { sourcesOf } from '../../../graph/idioms/index.js';
import type { Node, Value } from '../../../graph/ir.js';
import { literalValue } from '../../../graph/node-builder.js';
import { type Rule, rule } from '../../../graph/rewrite.js';
import type { LoweredGraph, Operation } from '../../schedule/operation.js';
import type { Lowerer } from '../context.js';

/** A team keeps a shorter row in its registers. It gets less far where the row's elements lie apart. */
const LONGEST_ROW = { contiguous: 8192, strided: 256 };

type ProducerOf = (value: Value) => Operation | undefined;

function beforeReshapes(producerOf: ProducerOf, value: Value): Value {
  const node = producerOf(value);
  return node?.op === 'RESHAPE' ? beforeReshapes(producerOf, node.inputs[0]) : value;
}

/** The input of a sum as `[outer, length, inner]`, if the sum is a long one of floats. */
function longSum({ inputs: [{ type }], attributes: { axis } }: Node<'REDUCE_SUM'>): Shape | undefined {
  const [outer, length, inner] = aroundAxis(type.shape, axis);
  const isLong = length > LONGEST_ROW[inner === 1 ? 'contiguous' : 'strided'];
  return isLong && type.element === 'f32' ? [outer, length, inner] : undefined;
}

interface Deviations {
  readonly x: Value;
  readonly centre: Value;
  /** The shape of `x` with the summed axes cut to one element. */
  readonly reduced: Shape;
  /** Keras also sums the differences themselves, to correct its mean. */
  readonly isSquared: boolean;
}

/** The operands of a sum of differences or of their squares, if the one that is subtracted is the same all along each sum. */
function deviationsIn(
  producerOf: ProducerOf,
  node: Node<'REDUCE_SUM'>,
  [outer, length]: Shape,
): Deviations | undefined {
  const square = producerOf(beforeReshapes(producerOf, node.inputs[0]));
  const isSquared =
    square?.op === 'MUL'
      ? square.inputs[0] === square.inputs[1]
      : square?.op === 'POW' && literalValue(square.inputs[1]) === 2;
  const difference = isSquared ? producerOf(square!.inputs[0]) : square;
  if (difference?.op !== 'SUB') return undefined;
  const [x, centre] = difference.inputs;
  let above = 1;
  const reduced = x.type.shape.map((extent) => {
    const isSummed = above >= outer && above * extent <= outer * length;
    above *= extent;
    return isSummed ? 1 : extent;
  });
  const isWhole = above === elementCount(node.inputs[0].type.shape) && elementCount(reduced) * length === above;
  return isWhole && centre.type.shape.every((extent, axis) => extent <= reduced[axis])
    ? { x, centre, reduced, isSquared }
    : undefined;
}

function momentsOf(b: Lowerer, node: Operation, x: Value, shape: Shape): readonly Value[] {
  const outputs = [0, 1].map(() => ({ type: { element: x.type.element, shape: shape.with(1, 1) } }));
  const inputs = [b.reshape(x, shape)];
  return b.add({ op: 'MOMENTS', attributes: {}, inputs, outputs, location: node.location, sources: sourcesOf([node]) });
}

export function momentRules(graph: LoweredGraph): Rule<Operation>[] {
  const producers = producersOf(graph.nodes);
  const originalOf: ProducerOf = (value) => producers.get(value);
  const sums = graph.nodes.flatMap((node) => {
    const shape = node.op === 'REDUCE_SUM' ? longSum(node) : undefined;
    return shape && node.op === 'REDUCE_SUM'
      ? [{ node, shape, deviations: deviationsIn(originalOf, node, shape) }]
      : [];
  });
  const centred = new Map(
    sums.flatMap(({ shape, deviations }) =>
      deviations?.isSquared ? [[beforeReshapes(originalOf, deviations.x), `${shape}`] as const] : [],
    ),
  );
  // A node keeps its results while the driver replaces its inputs, so they identify it.
  const chosen = new Map(
    sums
      .filter(
        ({ node, shape, deviations }) =>
          centred.get(beforeReshapes(originalOf, deviations?.x ?? node.inputs[0])) === `${shape}` ||
          deviations?.isSquared,
      )
      .map((each) => [each.node.outputs[0], each]),
  );
  const takeMoments = rule<Operation, 'REDUCE_SUM'>('take moments', ['REDUCE_SUM'], (node, b) => {
    const { shape, deviations } = chosen.get(node.outputs[0]) ?? {};
    if (!shape) return undefined;
    const [total, squares] = momentsOf(b, node, deviations ? b.current(deviations.x) : node.inputs[0], shape);
    if (!deviations) return b.reshape(total, node.outputs[0].type.shape);
    const times = (x: Value, factor: number): Value =>
      b.elementwise('MUL', { shift: 0 }, [x, b.literal('f32', 3, factor)]);
    const centre = b.reshape(b.tileTo(b.current(deviations.centre), deviations.reduced), total.type.shape);
    const offset = b.elementwise('SUB', {}, [times(total, 1 / shape[1]), centre]);
    if (!deviations.isSquared) return b.reshape(times(offset, shape[1]), node.outputs[0].type.shape);
    const excess = times(b.elementwise('MUL', { shift: 0 }, [offset, offset]), shape[1]);
    return b.reshape(b.elementwise('ADD', {}, [squares, excess]), node.outputs[0].type.shape);
  });
  return [takeMoments];
}
