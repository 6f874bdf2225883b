/**
 * A product of a few rows, which is bound by reading its weights. Each is read once, as it lies, and decoded on the way.
 * A team takes a few columns: its members share the depth, and then add up their sums.
 */
import { range } from '../../../base/math.js';
import { Index } from '../../../spirv/shader/indexing.js';
import type { ProductNode } from '../../schedule/operation.js';
import { rowsOf } from '../../schedule/product-shape.js';
import { constantLane } from '../arithmetic/formats.js';
import type { Lane } from '../arithmetic/lane.js';
import { reducer } from '../arithmetic/reduction.js';
import { Bundle } from '../core/bundle.js';
import { broadcastTo, type Coordinates } from '../core/coordinates.js';
import type { Team } from '../core/team.js';
import { addProduct } from './multiplier.js';

interface Task {
  /** The place of each row's results. Its columns are a bundle. */
  readonly places: readonly Coordinates[];
  /** The depth that a step covers, and the places of the bundles of weights that it reads. */
  depthOf(step: Index): Index;
  weightsOf(step: Index): Coordinates[];
}

function taskOf({ task, teams }: Team, { attributes: { shape } }: ProductNode): Task {
  const { contiguous, width, results } = teams;
  const [batch, bundle] = task.unflatten([shape.batched ? shape.images : 1, shape.columns / results]);
  const columns = Index.lane(results).add(bundle, results);
  const pixelOf = (row: Index): Index[] =>
    shape.batched ? [batch, ...row.unflatten(shape.output)] : row.unflatten([shape.images, ...shape.output]);
  const depthOf = (step: Index): Index => (contiguous ? Index.lane(width).add(step, width) : step);
  const taps = shape.kernel.map(() => Index.ZERO);
  return {
    places: range(rowsOf(shape)).map((row) => [...pixelOf(Index.from(row)), columns]),
    depthOf,
    weightsOf: (step) =>
      (contiguous ? range(results).map((i) => columns.atLane(i)) : [columns]).map((column) => [
        batch,
        column,
        ...taps,
        depthOf(step),
      ]),
  };
}

/** Starts the loads that do not depend on the product's input. */
export function prefetchVectorProduct(team: Team, node: ProductNode): void {
  const { kernel: k, teams } = team;
  const { places, weightsOf } = taskOf(team, node);
  if (team.isUnrolled)
    team.each((step) => weightsOf(step).forEach((at) => k.reader.prefetch(node.inputs[1], at, teams.width)));
  for (const at of places) {
    for (const addend of node.inputs.slice(2))
      k.reader.prefetch(addend, broadcastTo(at, addend.type.shape), teams.results);
    k.prefetch(at, teams.results);
  }
}

export function writeVectorProduct(team: Team, node: ProductNode): void {
  const { kernel: k } = team;
  const { contiguous, width, results } = team.teams;
  const { shape, padBefore, padValue } = node.attributes;
  const [[x, weights, ...addends], [result]] = [node.inputs, node.outputs];
  const { places, depthOf, weightsOf } = taskOf(team, node);
  const { combine } = reducer(k, 'sum', shape.accumulator);
  const zero = constantLane(k, shape.accumulator, 0);
  const usesDot = shape.operand === 'i8' && k.features.dotProduct && contiguous && width >= 4;

  const dot = (a: Bundle, b: Bundle): Lane => {
    if (usesDot) {
      const [left, right] = [a, b].map((bundle) => bundle.wordsAs('i8'));
      return left.map((word, i) => word.dotBytes(right[i])).reduce((total, each) => total.add(each));
    }
    const factors = b.lanes();
    return a.lanes().reduce((total, lane, i) => addProduct(shape.accumulator, total, lane, factors[i]), zero);
  };
  const totals = team.fold(
    {
      identity: range(places.length * results).map(() => zero),
      combine: (a, b) => a.map((lane, i) => combine(lane, b[i])),
    },
    (step) => {
      const bundles = weightsOf(step).map((at) => k.reader.read(weights, at, width));
      return places.flatMap(([image, ...rest]) => {
        const under = padBefore.map((amount, axis) => rest[axis].add(-amount));
        const input = k.reader.readPadded(x, [image, ...under, depthOf(step)], contiguous ? width : 1, padValue);
        if (contiguous) return bundles.map((bundle) => dot(input, bundle));
        return bundles[0].lanes().map((factor) => addProduct(shape.accumulator, zero, input.lanes()[0], factor));
      });
    },
  );
  places.forEach((at, row) => {
    const lanes = addends.reduce(
      (total, addend) =>
        k.reader
          .read(addend, broadcastTo(at, addend.type.shape), results)
          .lanes()
          .map((lane, i) => combine(total[i], lane)),
      totals.slice(row * results, (row + 1) * results),
    );
    k.emit(at, results, new Map([[result, Bundle.of(k, result.type.element, lanes)]]), team.leads);
  });
}
