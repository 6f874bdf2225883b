import type { OutputNote } from '../onnx/interface.js';
import type { Guards } from '../../graph/guards.js';
import type { Graph, Node, Value } from '../../graph/ir.js';

/** TOSA's CUSTOM operator, whose meaning its domain gives. */
export interface CustomNode {
  readonly op: 'CUSTOM';
  readonly domain: string;
  readonly name: string;
  readonly payload: Uint8Array;
  readonly inputs: readonly Value[];
  readonly outputs: readonly Value[];
  readonly location?: string;
}

export type ModelNode = Node | CustomNode;

/** A `Graph` that may also hold custom operators, and whose interface may be named apart from its values. */
export interface TosaModel extends Omit<Graph, 'nodes'> {
  readonly nodes: readonly ModelNode[];
  /** The source's constants, in its order, which a VGF keeps. Passes may leave some unused, and add others. */
  readonly constants?: readonly Value[];
  readonly guards?: Guards;
  readonly outputNotes?: readonly OutputNote[];
  readonly inputNames?: readonly string[];
  readonly outputNames?: readonly string[];
}

export function describeCustom({ name, domain, location }: CustomNode): string {
  return `custom operator "${name}" of domain "${domain}"${location === undefined ? '' : ` at ${location}`}`;
}
