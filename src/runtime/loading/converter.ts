/** Converts a model of free extents for one set of shapes after another. It runs on the model's thread or on a helper. */
import { isDeepStrictEqual } from 'node:util';
import { toByteSource } from '../../base/byte-source.js';
import { ScoriaError } from '../../base/errors.js';
import type { Shape } from '../../base/shape.js';
import { assembleVgf } from '../../formats/convert/assemble.js';
import type { CheckedModel, ConvertOptions } from '../../formats/convert/convert.js';
import { isOnnxSource } from '../../formats/convert/import.js';
import { isVgf } from '../../formats/vgf/decode.js';
import type { VgfModel } from '../../formats/vgf/model.js';
import type { Graph } from '../../graph/ir.js';
import { checksOf } from '../checks/guards.js';
import type { AnyModel } from '../model-source.js';
import { need, Unpaddable } from '../padding/layout.js';
import { padGraph, verified } from '../padding/pad-graph.js';
import { isRegular } from '../padding/regularity.js';
import { fitAt, shapesAt, type PaddedFit, type Stride } from '../padding/stride.js';
import { readSegmentGraph } from '../reference-runner.js';
import { Workload } from '../workload.js';
import { decodeKept, externalKey, supplyFromShelf, usedTensors } from './onnx-weights.js';
import { packMessage, unpack } from './portable.js';
import { convert, type ConversionOptions, type ModelFace, type Origin } from './reading.js';

export interface ConversionRequest {
  readonly shapes: readonly Shape[];
  /** The larger shapes to try, in order. With none, the model is converted as it is. */
  readonly capacities: readonly (readonly Shape[])[];
  /** The outputs that become the next run's inputs, each with the position of that input. */
  readonly carried: readonly (readonly [string, number])[];
  /** The step by which other shapes are likely to differ, and how many steps back the same capacity serves. */
  readonly line?: { readonly step: readonly Shape[]; readonly back: number };
  /** The keys of the graphs that are compiled already. */
  readonly compiled: readonly string[];
}

export interface Conversion {
  /** Names the graph that serves these shapes. */
  readonly key: string;
  /** The graph that is to run, unless it is compiled already. */
  readonly model?: CheckedModel;
  /** Present where the graph is a padded one. */
  readonly fit?: PaddedFit;
  readonly stride?: Stride;
}

/** The graphs of this many capacities are kept. */
const MOST_CAPACITIES = 6;
/** A model that has never been padded is no longer tried after this many refusals. */
const MOST_REFUSALS = 4;
/** Fewer lengths than this are converted one by one. */
const LEAST_STRIDE = 8;

export class Converter {
  private readonly source: Exclude<AnyModel, string>;
  private readonly options: ConvertOptions;
  /** Undefined where the model does not convert for a capacity. The least recently made is first. */
  private readonly capacities = new Map<string, Graph | undefined>();
  private refusals = 0;
  private readonly isRegular: boolean;
  /** The latest fits, by their shapes. */
  private recent: (PaddedModel & { readonly name: string })[] = [];
  /** The keys of the padded graphs whose fits were found not to lie on a line. */
  private readonly uneven = new Set<string>();

  constructor(
    origin: Origin,
    private readonly face: ModelFace,
    conversion: ConversionOptions,
  ) {
    const { content, externals, part } = origin;
    this.source = content instanceof Uint8Array ? content : unpack(content);
    const isOnnx = content instanceof Uint8Array && !isVgf(content) && isOnnxSource(toByteSource(content));
    const readExternal: ConvertOptions['readExternal'] = (...range) => externals.get(externalKey(...range))!;
    const decoded = isOnnx ? (part ?? decodeKept({ ...origin, content })) : undefined;
    for (const { tensor } of decoded ? usedTensors(decoded) : []) supplyFromShelf(tensor, origin.shelf);
    this.options = { ...conversion, readExternal, decoded };
    // TOSA's own rules for shapes are all monotonic.
    this.isRegular = !this.options.decoded || isRegular(this.options.decoded);
  }

  /** The model for exactly these shapes, with all its checks. */
  exact(shapes: readonly Shape[]): CheckedModel {
    const { inputs, sourceNames } = this.face;
    const byName = new Set(inputs.map(({ name }) => name)).size === inputs.length && inputs.length < sourceNames.length;
    const inputShapes = new Map(shapes.map((shape, index) => [byName ? inputs[index].name : index, shape]));
    const model = convert(this.source, { ...this.options, inputShapes });
    return { ...model, checks: checksOf(Workload.fromVgf(model)) };
  }

  convert(request: ConversionRequest): Conversion {
    const { shapes, capacities, compiled } = request;
    const exact = this.plain(shapes);
    for (const capacity of this.refusals < MOST_REFUSALS ? capacities : []) {
      const padded = this.tryPadding(exact, capacity, request);
      if (!padded) continue;
      this.refusals = -Infinity;
      const stride = this.strideThrough(padded, capacity, request);
      return { ...padded, stride };
    }
    if (capacities.length > 0) this.refusals++;
    const key = JSON.stringify(shapes);
    return { key, model: compiled.includes(key) ? undefined : exact };
  }

  private tryPadding(
    exact: CheckedModel,
    capacity: readonly Shape[],
    request: Pick<ConversionRequest, 'carried' | 'compiled'>,
  ): PaddedModel | undefined {
    try {
      const large = this.graphAt(capacity);
      need(large, 'the model does not convert for the capacity');
      const workload = Workload.fromVgf(exact);
      const carriedTo = (name: string): Shape | undefined =>
        capacity[request.carried.find(([each]) => each === name)?.[1] ?? -1];
      const { graph, signature, extras } = padGraph(
        graphOf(workload),
        large,
        workload.results.map(({ name }) => carriedTo(name)),
      );
      const key = `${JSON.stringify(capacity)} ${signature}`;
      const fit = { exact: { ...portsOnly(exact), checks: exact.checks }, extras };
      if (request.compiled.includes(key)) return { key, fit };
      const inputNames = graph.inputs.map(({ name }, at) => workload.inputs[at]?.name ?? name);
      const model = assembleVgf({
        ...verified(graph),
        inputNames,
        outputNames: workload.results.map(({ name }) => name),
      });
      need(model.inputs.length === inputNames.length, 'an input is not used');
      return { key, fit, model };
    } catch (error) {
      if (error instanceof Unpaddable) return undefined;
      throw error;
    }
  }

  /**
   * Converting takes longer than a run does, and far longer than a decoder's step. So the lengths that a capacity serves
   * are converted only at both ends and once in between. If those lie on one line, a regular model's others do too.
   */
  private strideThrough(
    padded: PaddedModel,
    capacity: readonly Shape[],
    request: ConversionRequest,
  ): Stride | undefined {
    const { line, carried, compiled } = request;
    const { key } = padded;
    this.recent = [{ ...padded, model: undefined, name: JSON.stringify(request.shapes) }, ...this.recent.slice(0, 7)];
    if (!line || !this.isRegular || this.uneven.has(key) || (carried.length === 0 && !compiled.includes(key)))
      return undefined;
    const { step } = line;
    const known = (shapes: readonly Shape[]): PaddedFit | undefined =>
      this.recent.find((each) => each.key === key && each.name === JSON.stringify(shapes))?.fit;
    const back = known(shapesAt(request.shapes, step, -1)) ? 1 : line.back;
    const shapes = shapesAt(request.shapes, step, -back);
    const room = step.flatMap((shape, input) =>
      shape.flatMap((growth, axis) => (growth > 0 ? (capacity[input][axis] - 1 - shapes[input][axis]) / growth : [])),
    );
    const count = Math.floor(Math.min(...room));
    if (room.length === 0 || count < LEAST_STRIDE) return undefined;
    const sample = (steps: number): PaddedFit | undefined => {
      const there = shapesAt(shapes, step, steps);
      try {
        const found = known(there)
          ? undefined
          : this.tryPadding(this.plain(there), capacity, { carried, compiled: [key] });
        return found?.key === key ? found.fit : known(there);
      } catch (error) {
        if (error instanceof ScoriaError) return undefined;
        throw error;
      }
    };
    const first = sample(0);
    const second = first && sample(1);
    const stride = second && { shapes, step, count, first, second };
    const agrees = (steps: number, fit = sample(steps)): boolean =>
      !!fit && isDeepStrictEqual(packMessage(fit), packMessage(fitAt(stride!, steps)));
    if (stride && agrees(1, second) && agrees(count) && agrees(back > 1 && back < count ? back : count >> 1))
      return stride;
    this.uneven.add(key);
    return undefined;
  }

  /** The model for these shapes without its watched graph, which is large and seldom needed. */
  private plain(shapes: readonly Shape[]): CheckedModel {
    const { checks, ...rest } = this.exact(shapes);
    return { ...rest, checks: checks && { ...checks, watched: undefined } };
  }

  private graphAt(capacity: readonly Shape[]): Graph | undefined {
    const { capacities } = this;
    const key = JSON.stringify(capacity);
    if (!capacities.has(key)) {
      capacities.set(key, undefined);
      if (capacities.size > MOST_CAPACITIES) capacities.delete([...capacities.keys()][0]);
      try {
        capacities.set(key, graphOf(Workload.fromVgf(this.exact(capacity))));
      } catch (error) {
        // A table of positions, say, may be too short for the capacity.
        if (!(error instanceof ScoriaError)) throw error;
      }
    }
    return capacities.get(key);
  }
}

type PaddedModel = Pick<Conversion, 'key' | 'model'> & { readonly fit: PaddedFit };

/** The one graph of a workload, with its inputs and outputs in the workload's order. */
function graphOf({ model, executables, inputs, results: outputs, resources }: Workload): Graph {
  need(executables.length === 1 && executables[0].type === 'graph', 'the model is not one graph');
  need(
    resources.every((each) => each.aliasGroup === undefined && each.strides.length === 0),
    'a tensor has a layout',
  );
  const segment = readSegmentGraph(executables[0]);
  const places = new Map(model.segments[0].constants.map(({ id, constant }) => [id, model.constants[constant].place]));
  for (const { constant } of segment.graph.nodes.flatMap((node) => node.inputs))
    if (constant?.id !== undefined) Object.assign(constant, { place: places.get(constant.id) });
  const ordered = {
    nodes: segment.graph.nodes,
    inputs: inputs.map((resource) => segment.graph.inputs[segment.inputs.indexOf(resource)]),
    outputs: outputs.map((resource) => segment.graph.outputs[segment.outputs.indexOf(resource)]),
  };
  const isWhole = segment.inputs.length === inputs.length && resources.length === inputs.length + outputs.length;
  need(isWhole && [...ordered.inputs, ...ordered.outputs].every(Boolean), "the graph's ports are not the model's");
  return ordered;
}

function portsOnly({ inputs, outputs, resources }: VgfModel): VgfModel {
  const ports = [...inputs, ...outputs].map((port, resource) => ({ ...port, resource }));
  return {
    modules: [],
    constants: [],
    segments: [],
    resources: [...inputs, ...outputs].map(({ resource }) => resources[resource]),
    inputs: ports.slice(0, inputs.length),
    outputs: ports.slice(inputs.length),
  };
}
