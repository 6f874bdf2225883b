/**
 * Reductions along one axis, with the elementwise work around them, as in softmax and layer normalization; and ARGMAX.
 * A team takes each row. Bundles run along the row if it is the innermost axis, and across rows otherwise.
 */
import { isFloat } from '../../base/element.js';
import { range } from '../../base/math.js';
import type { Shape } from '../../base/shape.js';
import type { Node, Value } from '../../graph/ir.js';
import type { Stage } from '../schedule/group.js';
import { REDUCTION_KINDS } from '../schedule/reduction.js';
import type { SpirvExpr } from '../../spirv/shader/expr.js';
import { Index } from '../../spirv/shader/indexing.js';
import { isNan } from './arithmetic/float-controls.js';
import { narrowLane } from './arithmetic/formats.js';
import type { Lane, KernelScope } from './arithmetic/lane.js';
import { reducer } from './arithmetic/reduction.js';
import { Bundle } from './core/bundle.js';
import type { Coordinates } from './core/coordinates.js';
import type { Fold, Team } from './core/team.js';

type Int = SpirvExpr<'i32'>;

class RowWalk {
  readonly width: number;
  /** The rows in a task. */
  readonly rows: number;
  /** The place of the task's rows, without the axis. */
  readonly others: Coordinates;

  constructor(
    private readonly team: Team,
    shape: Shape,
    private readonly axis: number,
    task: Index,
  ) {
    this.width = team.teams.width;
    this.rows = team.teams.contiguous ? 1 : this.width;
    this.others = Index.lane(this.rows).add(task, this.rows).unflatten(shape.toSpliced(axis, 1));
  }

  /** The position along the row of a bundle's elements. */
  along(bundle: Index): Index {
    const width = this.width / this.rows;
    return Index.lane(width).add(bundle, width);
  }

  place(along: Index): Coordinates {
    return [...this.others.slice(0, this.axis), along, ...this.others.slice(this.axis)];
  }

  /** One state for each row. `states` gives one for each element of a bundle. */
  fold(rule: Fold, states: (along: Index) => Lane[][]): Lane[][] {
    const size = rule.identity.length;
    const split = (lanes: readonly Lane[]): Lane[][] =>
      range(this.rows).map((row) => lanes.slice(row * size, (row + 1) * size));
    const forAllRows: Fold = {
      identity: range(this.rows).flatMap(() => rule.identity),
      combine: (a, b) => split(a).flatMap((state, row) => rule.combine(state, split(b)[row])),
    };
    const read = (bundle: Index): Lane[] => {
      const each = states(this.along(bundle));
      return this.rows > 1 ? each.flat() : each.reduce((a, b) => rule.combine(a, b));
    };
    return split(this.team.fold(forAllRows, read));
  }
}

/** `task` is the team's own, unless its tasks are only some of the rows. */
export function writeRows(
  team: Team,
  { shape, axis, reductions, collapsed }: Stage<'rows'>,
  task: Index = team.task,
): void {
  const walk = new RowWalk(team, shape, axis, task);
  const { width } = walk;
  const k = team.kernel;
  const results = new Map<Value, Bundle>();
  for (const node of reductions) {
    const { element } = node.outputs[0].type;
    const { identity, combine } = reducer(
      k,
      REDUCTION_KINDS[node.op],
      element,
      'nanMode' in node.attributes ? node.attributes.nanMode : undefined,
    );
    const states = walk.fold({ identity: [identity], combine: ([a], [b]) => [combine(a, b)] }, (along) =>
      k.reader
        .read(node.inputs[0], walk.place(along), width)
        .lanes()
        .map((lane) => [lane]),
    );
    const result = Bundle.of(k, element, states.flat());
    results.set(node.outputs[0], result);
    k.reader.given.set(node.outputs[0], result);
  }
  if (collapsed) k.emit(walk.place(Index.ZERO), walk.rows, results, team.leads);
  else team.each((bundle, real) => k.emit(walk.place(walk.along(bundle)), width, results, team.active.and(real)));
}

/** An integer that is larger wherever ARGMAX prefers the element. */
function rankOf(scope: KernelScope, node: Node<'ARGMAX'>, lane: Lane): Int {
  const { element } = node.inputs[0].type;
  if (!isFloat(element)) return lane as Int;
  const x = narrowLane(scope, element, lane as SpirvExpr<'f32'>);
  const magnitude = x.as('i32').and(0x7fffffff);
  const ordered = x.as('i32').lt(0).select(magnitude.neg(), magnitude);
  const nanRank = scope.shader.constant('i32', node.attributes.nanMode === 'ignore' ? -(2 ** 31) : 2 ** 31 - 1);
  return isNan(scope, x).select(nanRank, ordered);
}

export function writeArgmax(team: Team, node: Node<'ARGMAX'>): void {
  const [x] = node.inputs;
  const walk = new RowWalk(team, x.type.shape, node.attributes.axis, team.task);
  const k = team.kernel;
  const firstOfLargest: Fold = {
    identity: [k.shader.constant('i32', -(2 ** 31)), k.shader.constant('i32', 2 ** 31 - 1)],
    combine: (mine, theirs) => {
      const [a, b] = [mine, theirs] as Int[][];
      const wins = b[0].gt(a[0]).or(b[0].eq(a[0]).and(b[1].lt(a[1])));
      return [wins.select(b[0], a[0]), wins.select(b[1], a[1])];
    },
  };
  const states = walk.fold(firstOfLargest, (along) =>
    k.reader
      .read(x, walk.place(along), walk.width)
      .lanes()
      .map((lane, i) => [rankOf(k, node, lane), along.atLane(i).value(k.shader.emitter)]),
  );
  const positions = Bundle.of(
    k,
    'i32',
    states.map(([, position]) => position),
  );
  k.emit(walk.others, walk.rows, new Map([[node.outputs[0], positions]]), team.leads);
}
