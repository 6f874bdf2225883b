/** How a stage reads its values: where, how many elements in all, and at how many places in its code. */
import { sum } from '../../../base/math.js';
import { elementCount, sameShape } from '../../../base/shape.js';
import type { Value } from '../../../graph/ir.js';
import type { Stage } from '../../schedule/group.js';
import { roleOf, rowOf } from '../../schedule/operation-table.js';
import { isPlacingView, type PlacingView, type WindowNode, windowSize } from '../../schedule/operation.js';

export interface Read {
  /** The elements that the kernel evaluates. */
  readonly elements: number;
  /** The views that lead from here to the stage's first exit, where each element has one place there, or none. */
  readonly path?: readonly PlacingView[];
  /** The copies of the value's code that a kernel holds for this read. */
  readonly copies: number;
}

/** Windows are unrolled up to about this many taps. */
const MOST_COPIED_TAPS = 25;
/** More reads of one value than these are not told apart. */
const MOST_READS = 8;

/** Elementwise nodes pass a read on as it is, so values that one read reaches twice are computed once. */
export function readsIn({ nodes, exits }: Stage): Map<Value, Set<Read>> {
  const reads = new Map<Value, Set<Read>>();
  const add = (value: Value, read: Read): void => {
    const known = [...(reads.get(value) ?? [])];
    const merged = (): Read => ({
      elements: sum([...known, read].map(({ elements }) => elements)),
      copies: sum([...known, read].map(({ copies }) => copies)),
    });
    reads.set(value, new Set(known.length < MOST_READS ? [...known, read] : [merged()]));
  };
  const first: Read = { elements: elementCount(exits[0].value.type.shape), path: [], copies: 1 };
  exits.forEach(({ value }, i) =>
    add(value, i === 0 ? first : { elements: elementCount(value.type.shape), copies: 1 }),
  );
  for (const node of nodes.toReversed()) {
    const [row, role, [result]] = [rowOf(node), roleOf(node), node.outputs];
    node.inputs.forEach((input, position) => {
      const size = elementCount(input.type.shape);
      if (role !== 'view' && role !== 'pointwise') {
        const taps = role === 'window' ? Math.min(elementCount(windowSize(node as WindowNode)), MOST_COPIED_TAPS) : 1;
        return add(input, { elements: size * row.repeats(node, position), copies: taps });
      }
      const isInPlace = row.reads(node, position) === 'in place' && sameShape(input.type.shape, result.type.shape);
      for (const read of reads.get(result) ?? []) {
        const path = read.path && isPlacingView(node) ? [node, ...read.path] : undefined;
        const corners = node.op === 'RESIZE' && role === 'pointwise' ? 4 : 1;
        const share = node.op === 'CONCAT' ? size / elementCount(result.type.shape) : corners;
        add(input, isInPlace ? read : { elements: read.elements * share, path, copies: read.copies * corners });
      }
    });
  }
  return reads;
}

export function total(reads: Iterable<Read> | undefined, what: 'elements' | 'copies'): number {
  return sum([...(reads ?? [])].map((read) => read[what]));
}

export function onlyReshapes(path: readonly PlacingView[] | undefined): boolean {
  return path !== undefined && path.every(({ op }) => op === 'RESHAPE');
}

/** `value`, and the values behind it that hold the same elements in the same order, as far as the stage computes them. */
export function reshapesBehind({ nodes }: Stage, value: Value, alsoCasts: boolean = false): Value[] {
  const values = [value];
  for (const node of nodes.toReversed()) {
    const isPlain =
      node.op === 'RESHAPE' || (alsoCasts && node.op === 'CAST' && node.outputs[0].type.element === 'f32');
    if (isPlain && node.outputs[0] === values[values.length - 1]) values.push(node.inputs[0]);
  }
  return values;
}
