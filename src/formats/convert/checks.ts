/** What the runtime needs to tell a wrong result from a right one, as the converter prepares it. */
import { sum } from '../../base/math.js';
import { elementCount } from '../../base/shape.js';
import { isCostly } from '../../graph/fold.js';
import {
  type Guard,
  guardGraph,
  type Guards,
  indexGuards,
  type InputGuards,
  unprovenGuards,
} from '../../graph/guards.js';
import { type AnyNode, constantValue, type Dataflow, type Graph, type Node, type Value } from '../../graph/ir.js';
import { NodeBuilder } from '../../graph/node-builder.js';
import type { OutputNote } from '../onnx/interface.js';
import type { TosaModel } from '../tosa/model.js';
import type { VgfModule } from '../vgf/model.js';
import { storableGuards, writeGuardModule } from './guard-module.js';
import { quietMaskSums } from './mask-sums.js';
import type { WatchedGraph } from './overflow-probe.js';
import { rangesOf } from './range-outputs.js';

export interface RunChecks {
  /** The guards that follow from the inputs by little work. They see the inputs' types before any narrowing. */
  readonly onHost: readonly InputGuards[];
  /** The others. If there are any, the model has a `GUARD_OUTPUT` with the least and greatest element of each. */
  readonly onDevice: readonly Guard[];
  /** Present for an ONNX model. */
  readonly outputNotes?: readonly OutputNote[];
  /** Present where the model has f16 values, and so an `OVERFLOW_OUTPUT`. */
  readonly watched?: WatchedGraph;
}

/** The most elements that the host computes for a guard, where ranges alone do not settle it. */
const MOST_HOST_ELEMENTS = 1 << 20;

/** Follows the model's own outputs. */
export const GUARD_OUTPUT = 'scoria.guards';
/**
 * Comes last. As TOSA, it is two zeros. A runner sets the first word where a finite number has overflowed f16, and may set
 * the second where an infinity has passed.
 */
export const OVERFLOW_OUTPUT = 'scoria.overflow';

export function isReport(output: string): boolean {
  return output === GUARD_OUTPUT || output === OVERFLOW_OUTPUT;
}

/** The guards of a graph that came from a format which has none of its own. */
export function guardsOf({ nodes }: Graph): Guards {
  return unprovenGuards({ list: indexGuards(nodes), nodes });
}

/** Guards stay on the host unless a product or much data comes before them. */
export function splitGuards({ list, nodes }: Guards): { onHost: Guards; onDevice: Guards } {
  const work = new Map<Value, number>();
  for (const { op, inputs, outputs } of guardGraph([], { list, nodes }).nodes) {
    const own = isCostly(op) ? Infinity : sum([...inputs, ...outputs].map(({ type }) => elementCount(type.shape)));
    const before = Math.max(0, ...inputs.map((value) => work.get(value) ?? 0));
    for (const output of outputs) work.set(output, own + before);
  }
  const [onHost, onDevice] = [true, false].map((isLight) => {
    const own = list.filter(({ value }) => (work.get(value) ?? 0) <= MOST_HOST_ELEMENTS === isLight);
    return { list: own, nodes: guardGraph([], { list: own, nodes }).nodes };
  });
  return { onHost, onDevice };
}

/** Divides an imported model's guards among the host, the device and the file. */
export class CheckPlan {
  /** The values that narrowing gives an f16 form, for it to fill. */
  readonly rounded = new Set<Value>();
  private readonly onHost: Guards;
  private readonly onDevice: Guards;
  private readonly isWatched: boolean;

  constructor(
    private readonly model: TosaModel & Graph,
    isNarrowed: boolean,
  ) {
    const { list, nodes } = model.guards ?? guardsOf(model);
    // Whoever narrows a model has given up the digits of its doubles.
    const split = splitGuards({ nodes, list: list.filter(({ kind }) => !isNarrowed || kind !== 'double') });
    [this.onHost, this.onDevice] = [split.onHost, split.onDevice];
    // In TOSA's own f16 graphs an infinity is the stated result. ONNX Runtime computes most f16 operators in f32.
    const isHalfOnnx = !!model.guards && model.nodes.some(({ outputs }) => outputs[0].type.element === 'f16');
    this.isWatched = isNarrowed || isHalfOnnx;
  }

  /** The model with one more output, if the device must report on any guard. */
  withGuardOutput(): TosaModel {
    const { model, onDevice } = this;
    if (onDevice.list.length === 0) return model;
    const b = new NodeBuilder<Node>();
    const ranges = rangesOf(
      b,
      onDevice.list.map(({ value }) => value),
    );
    const nodes = [...new Set([...model.nodes, ...onDevice.nodes]), ...b.all];
    return { ...model, nodes, outputs: [...model.outputs, ranges], outputNames: [...model.outputNames!, GUARD_OUTPUT] };
  }

  /** The converted model with one more output, if it may overflow f16. */
  withOverflowOutput<M extends Dataflow<AnyNode> & Pick<TosaModel, 'outputNames'>>(converted: M): M {
    if (!this.isWatched) return converted;
    const outputs = [...converted.outputs, constantValue({ element: 'i32', shape: [2] }, new Uint8Array(8))];
    return { ...quietMaskSums(converted), outputs, outputNames: [...converted.outputNames!, OVERFLOW_OUTPUT] };
  }

  checks(): RunChecks {
    const { model, rounded } = this;
    const { inputs, outputs, nodes } = model;
    return {
      onHost: [{ ...this.onHost, inputs }],
      onDevice: this.onDevice.list,
      watched: this.isWatched ? { graph: { inputs, outputs, nodes }, rounded: [...rounded] } : undefined,
      outputNotes: model.outputNotes,
    };
  }

  /** What a VGF keeps. Guards on indices follow from its graph, and those that need the device have no place in it. */
  modules(warn?: (message: string) => void): VgfModule[] {
    const isOnTypes = ({ kind }: Guard): boolean => kind !== 'index';
    const stored = storableGuards({ ...this.onHost, list: this.onHost.list.filter(isOnTypes) });
    const kept = new Set(stored.list);
    const lost = [...this.onHost.list, ...this.onDevice.list].find((guard) => isOnTypes(guard) && !kept.has(guard));
    if (lost) warn?.(`${lost.subject}: only a run of the ONNX file can check that 32 bits are enough for its data`);
    return kept.size > 0 ? [writeGuardModule(this.model.inputs, stored)] : [];
  }
}
