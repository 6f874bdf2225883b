/** The padded forms of operators that only move elements. Where a position depends on the shape, they gather. */
import { range, sum } from '../../base/math.js';
import type { OperatorName } from '../../graph/attributes.js';
import { extentOf, isPadded, leading, merged, need, reshapedLayout, sameAxis, withoutFills } from './layout.js';
import type { Padded } from './padded-builder.js';
import type { PaddingStep } from './step.js';

function reshape(step: PaddingStep<'RESHAPE'>): Padded {
  const [shape, capacity] = [step.exact, step.large].map(({ outputs }) => outputs[0].type.shape);
  const source = step.operand(0);
  const x = reshapedLayout(source.layout, shape, capacity) ? source : step.b.compacted(source);
  const layout = reshapedLayout(x.layout, shape, capacity);
  need(layout, 'a reshape cuts through padding');
  return { value: step.emit([x.value], layout)[0].value, layout };
}

function transpose(step: PaddingStep<'TRANSPOSE'>): Padded {
  step.sameBut();
  const x = step.operand(0);
  const layout = step.exact.attributes.perms.map((axis) => x.layout[axis]);
  return { value: step.emit([x.value], layout)[0].value, layout };
}

function slice(step: PaddingStep<'SLICE'>): Padded {
  const { b, exact, large } = step;
  const { start, size } = large.attributes;
  const isWhole = (axis: number): boolean =>
    [exact, large].every(({ attributes, inputs }) => attributes.size[axis] === inputs[0].type.shape[axis]);
  const cut = range(size.length).filter((axis) => !isWhole(axis));
  const moving = cut.filter((axis) => exact.attributes.start[axis] !== start[axis]);
  const x = moving.reduce(
    (y, axis) => {
      const first = b.number(exact.attributes.start[axis], start[axis], axis);
      return b.taken(y, axis, b.index('ADD', b.positions(size[axis]), first), step.leadingAxis(axis));
    },
    b.compacted(step.operand(0), cut),
  );
  const value = b.slice(
    x.value,
    start.map((at, axis) => (moving.includes(axis) ? 0 : at)),
    size,
  );
  return { value, layout: x.layout.map((own, axis) => (cut.includes(axis) ? step.leadingAxis(axis) : own)) };
}

function pad(step: PaddingStep<'PAD'>): Padded {
  const { b, exact, large } = step;
  const [own, other] = [exact.attributes.padding, large.attributes.padding];
  step.sameBut('padding');
  need(
    own.every((amount, at) => at % 2 === 1 || amount === other[at]),
    'the padding in front changes',
  );
  const grown = range(own.length / 2).filter((axis) => own[2 * axis] + own[2 * axis + 1] + other[2 * axis + 1] > 0);
  const trailing = grown.filter((axis) => own[2 * axis + 1] > 0);
  const x = b.masked(b.compacted(step.operand(0), grown), trailing, exact.attributes.value);
  return step.emit(
    [x.value],
    x.layout.map((factors, axis) => (grown.includes(axis) ? step.leadingAxis(axis) : factors)),
  )[0];
}

function reverse(step: PaddingStep<'REVERSE'>): Padded {
  step.sameBut();
  const { b } = step;
  const { axis } = step.exact.attributes;
  const x = b.compacted(step.operand(0), [axis]);
  if (!x.layout[axis].some(isPadded)) return step.emit([x.value], x.layout)[0];
  const [{ extent, capacity }] = x.layout[axis];
  return b.taken(
    x,
    axis,
    b.index('SUB', b.number(extent - 1, capacity - 1, axis), b.positions(capacity)),
    step.leadingAxis(axis),
  );
}

function tile(step: PaddingStep<'TILE'>): Padded {
  const x = step.operand(0);
  const [own, other] = [step.exact.attributes.multiples, step.large.attributes.multiples];
  return step.emit(
    [x.value],
    x.layout.map((factors, axis) => merged([...leading(own[axis], other[axis]), ...factors])),
  )[0];
}

/** The real elements of each part follow those of the part before, with no padding between them. */
function concat(step: PaddingStep<'CONCAT'>): Padded {
  step.sameBut();
  const { b, large, operands } = step;
  const { axis } = large.attributes;
  const { shape } = large.outputs[0].type;
  const shared = range(shape.length).filter((each) => each !== axis);
  const parts = step
    .aligned(
      operands,
      shared.map((each) => operands.map(() => each)),
    )
    .map((x) => b.compacted(x, [axis]));
  need(
    shared.every((each) => parts.every((x) => sameAxis(x.layout[each], parts[0].layout[each]))),
    'the parts differ',
  );
  const layout = parts[0].layout.with(axis, step.leadingAxis(axis));
  const extents = parts.map((x) => extentOf(x.layout[axis]));
  const capacities = parts.map(({ value }) => value.type.shape[axis]);
  const gaps = operands.slice(0, -1).filter((at) => extents[at] < capacities[at]);
  const positions = b.positions(shape[axis]);
  const isBefore = (at: number): Padded['value'] => {
    const end = b.number(sum(extents.slice(0, at + 1)), sum(capacities.slice(0, at + 1)), axis);
    return b.elementwise('GREATER', {}, [end, positions], 'bool');
  };
  if (gaps.length > 0 && parts.length === 2 && capacities[1] === 1) {
    // One more entry in a cache needs no gather.
    const [old, added] = [b.padTo(parts[0].value, shape, 0), parts[1].value];
    const value = b.elementwise('SELECT', {}, [b.along(isBefore(0), axis, old), old, added]);
    return { value, layout: withoutFills(layout) };
  }
  const [joined] = step.emit(
    parts.map(({ value }) => value),
    layout,
  );
  if (gaps.length === 0) return joined;
  const source = gaps.reduce((so, at) => {
    const skipped = b.index('ADD', so, b.number(capacities[at] - extents[at], 0, axis));
    return b.elementwise('SELECT', {}, [isBefore(at), so, skipped]);
  }, positions);
  return b.taken(joined, axis, source, layout[axis]);
}

const VIEWS: Partial<Record<OperatorName, (step: never) => Padded>> = {
  RESHAPE: reshape,
  TRANSPOSE: transpose,
  SLICE: slice,
  PAD: pad,
  REVERSE: reverse,
  TILE: tile,
  CONCAT: concat,
};

export function padView(step: PaddingStep): Padded[] {
  const rule = VIEWS[step.exact.op];
  need(rule, `${step.exact.op} has no padded form`);
  return [rule(step as never)];
}
