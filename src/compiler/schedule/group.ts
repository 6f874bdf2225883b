/**
 * A group is the part of a lowered graph that one kernel computes. It is a list of stages, each a loop with the
 * elementwise work and views around it. Only the group's inputs and outputs are in device memory.
 */
import type { ElementType } from '../../base/element.js';
import type { Shape } from '../../base/shape.js';
import { nodesBetween, producersOf } from '../../graph/dataflow.js';
import type { Node, Value } from '../../graph/ir.js';
import { isLiteral } from '../../graph/node-builder.js';
import type {
  AttentionNode,
  MomentsNode,
  Operation,
  PlacingView,
  ProductNode,
  ReductionNode,
  WindowNode,
} from './operation.js';

/** Push constants hold 16 addresses, and a dispatch's offset takes one of the places. */
export const MOST_ADDRESSES = 15;
/** Kernels are written by recursion over their nodes. */
export const MOST_NODES = 160;

/** A value that a stage gives, with the views that lead to it from the coordinates of the stage's loop. */
export interface Exit {
  readonly value: Value;
  readonly path: readonly PlacingView[];
}

/** What sets the loop of a stage. */
export type Loop =
  | { readonly kind: 'map'; readonly shape: Shape }
  | {
      /** Reductions along one axis of one shape, each of which may use the results of those before it. */
      readonly kind: 'rows';
      readonly shape: Shape;
      readonly axis: number;
      readonly reductions: readonly ReductionNode[];
      /** The stage gives one element for each row, not one for each element of `shape`. */
      readonly collapsed: boolean;
    }
  | { readonly kind: 'argmax'; readonly anchor: Node<'ARGMAX'> }
  | { readonly kind: 'window'; readonly anchor: WindowNode }
  | {
      readonly kind: 'product';
      readonly anchor: ProductNode;
      /** The product's input, where others need it too: the tiles store it as they stage it. */
      readonly staged?: Value;
    }
  | { readonly kind: 'attention'; readonly anchor: AttentionNode }
  | { readonly kind: 'moments'; readonly anchor: MomentsNode }
  | { readonly kind: 'special'; readonly anchor: Operation };

interface Body {
  /** Each comes after those that it reads. A node may be in several stages. */
  readonly nodes: readonly Operation[];
  /** What the stage reads and does not compute. Literals are not among them. */
  readonly inputs: readonly Value[];
  readonly exits: readonly Exit[];
}

export type Stage<Kind extends Loop['kind'] = Loop['kind']> = Extract<Loop, { readonly kind: Kind }> & Body;

export interface Group {
  /** A later stage may read what an earlier one gives. */
  readonly stages: readonly Stage[];
  readonly inputs: readonly Value[];
  readonly outputs: readonly Value[];
  /** Depends on constants alone, so it runs once for the pipeline. */
  readonly constant: boolean;
}

/** The stage that computes `exits` from those of `nodes` that they need. */
export function stageOf<L extends Loop>(
  loop: L,
  nodes: readonly Operation[] | ((value: Value) => Operation | undefined),
  exits: readonly Exit[],
): L & Body {
  const producers = typeof nodes === 'function' ? undefined : producersOf(nodes);
  const producerOf =
    typeof nodes === 'function' ? nodes : (value: Value): Operation | undefined => producers!.get(value);
  const live = nodesBetween(
    producerOf,
    [],
    exits.map(({ value }) => value),
  );
  const inputs = new Set(
    live.flatMap((node) => node.inputs.filter((input) => !producerOf(input) && !isLiteral(input))),
  );
  return { ...loop, nodes: live, inputs: [...inputs], exits };
}

/** All that a stage can store. */
export function resultsOf(stage: Stage): Value[] {
  const values = stage.exits.map(({ value }) => value);
  return stage.kind === 'product' && stage.staged ? [...values, stage.staged] : values;
}

/** `isStored` tells which of the stages' results are needed beyond the group. */
export function groupOf(
  stages: readonly Stage[],
  constant: boolean,
  isStored: (value: Value) => boolean = () => true,
): Group {
  const results = stages.flatMap(resultsOf);
  const inputs = [...new Set(stages.flatMap((stage) => stage.inputs))].filter((input) => !results.includes(input));
  return { stages, inputs, outputs: results.filter(isStored), constant };
}

export function nodesOf({ stages }: Group): Operation[] {
  return [...new Set(stages.flatMap(({ nodes }) => nodes))];
}

/** Where a value lies: in a tensor of its own, or at `origin` within a larger one that a CONCAT assembles. */
export interface PartPlacement {
  readonly tensor: Value;
  readonly origin: Shape;
}

/** How a kernel reaches a tensor: through an address among its arguments, or the application's descriptor. */
export interface TensorRoute {
  readonly element: ElementType;
  readonly shape: Shape;
  /** Where the value starts, if it is a part of the tensor and its address does not point to that part. */
  readonly origin?: Shape;
  readonly descriptor?: {
    readonly set: number;
    readonly binding: number;
    readonly arrayElement: number;
    /** Divides every stride but the innermost, which are known only when the kernel runs. */
    readonly alignment: number;
  };
}
