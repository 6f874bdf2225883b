/** A group is the part of a lowered graph that one kernel computes. Only its inputs and outputs are in memory. */
import type { ElementType } from '../../base/element.js';
import type { Shape } from '../../base/shape.js';
import type { Value } from '../../graph/ir.js';
import type { Operation, PlacingView, ReductionNode } from './operation.js';

/** Push constants hold 16 addresses; the output and a dispatch's offset need two of the places. */
export const MOST_INPUTS = 14;

/** Reductions along one axis of one shape, each of which may use the results of those before it. */
export interface Rows {
  readonly shape: Shape;
  readonly axis: number;
  readonly reductions: readonly ReductionNode[];
  /** The group gives one element for each row, not one for each element of `shape`. */
  readonly collapsed: boolean;
}

export interface Group {
  /** In the graph's order. A view may be in several groups. */
  readonly nodes: readonly Operation[];
  /** What it loads. Literals are not among them. */
  readonly inputs: readonly Value[];
  /** One value, unless the anchor is special. */
  readonly outputs: readonly Value[];
  readonly anchor?: Operation;
  readonly rows?: Rows;
  /** The views that lead from the anchor's or the rows' coordinates to the output's. */
  readonly path: readonly PlacingView[];
  /** A product's group and its follower's, where this group joins the two. */
  readonly stages?: readonly [Group, Group];
  /** Depends on constants alone, so it runs once for the pipeline. */
  readonly constant: boolean;
}

/** Where a value lies: in a tensor of its own, or at `origin` within a larger one that a CONCAT assembles. */
export interface Placement {
  readonly tensor: Value;
  readonly origin: Shape;
}

/** How a kernel reaches a tensor: through an address among its arguments, or the application's descriptor. */
export interface Memory {
  readonly element: ElementType;
  readonly shape: Shape;
  /** Where the value starts, if it is only a part of the tensor. */
  readonly origin?: Shape;
  readonly descriptor?: {
    readonly set: number;
    readonly binding: number;
    readonly arrayElement: number;
    /** Divides every stride but the innermost, which are known only when the kernel runs. */
    readonly alignment: number;
  };
}
