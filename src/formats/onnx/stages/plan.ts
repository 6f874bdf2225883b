/**
 * Cuts a model whose shapes or loops depend on data into static graphs, with steps of the host between them. The plan
 * needs no shapes, and is plain data.
 *
 * Every node goes into the earliest graph that has what it needs. What follows from constants and shapes is never handed
 * on: each graph computes it again, so that it is still a constant when that graph is imported.
 */
import { FormatError } from '../../../base/errors.js';
import type { OnnxGraph, OnnxModel, OnnxNode, OnnxPort, OnnxTensor } from '../model.js';
import { allNodes, inOrder, readsOf } from '../nodes.js';
import { randomNodes } from '../seed.js';
import { Dependence } from './dependence.js';
import { FlatModel } from './flatten.js';
import { rewriteGraph } from './rewrite.js';

/** A static graph. */
export interface ModelStage {
  readonly kind: 'stage';
  readonly nodes: OnnxNode[];
  readonly initializers: OnnxTensor[];
  readonly inputs: readonly string[];
  /** Further inputs, whose values decide its shapes. It is imported with them as constants. */
  readonly deciders: readonly string[];
  readonly outputs: readonly string[];
  readonly isRandom: boolean;
}

/** A branch, a loop, or an operator that counts. */
export interface HostStep {
  readonly kind: 'host';
  readonly node: OnnxNode;
  /** The bodies, by the names of the attributes that held their graphs. */
  readonly bodies: ReadonlyMap<string, Procedure>;
}

export interface Procedure {
  readonly inputs: readonly OnnxPort[];
  readonly outputs: readonly OnnxPort[];
  readonly steps: readonly (ModelStage | HostStep)[];
  /** The data that it reads from the procedures around it. */
  readonly captured: readonly string[];
}

export interface StagePlan {
  readonly main: Procedure;
  readonly constants: ReadonlyMap<string, OnnxTensor>;
  readonly opset: number;
  /** `seeded` where every random node states a seed. */
  readonly randomness: 'none' | 'seeded' | 'unseeded';
}

/** Undefined for a model that is one graph. */
export function planStages(model: OnnxModel): StagePlan | undefined {
  const flat = new FlatModel(model);
  const [graph, { constants }] = [rewriteGraph(flat.graph, flat), flat];
  const dependence = new Dependence(graph, constants);
  const random = randomNodes(graph.nodes);
  if (!dependence.isStaged && random.length === 0) return undefined;
  const isSeeded = random.every(({ attributes }) => attributes.has('seed'));
  const main = new Planner(graph, dependence, constants).procedure();
  return {
    main,
    constants,
    opset: model.opset,
    randomness: random.length === 0 ? 'none' : isSeeded ? 'seeded' : 'unseeded',
  };
}

/** A graph, and the host's steps that follow it. */
interface Round {
  readonly outputs: Set<string>;
  readonly steps: HostStep[];
}

class Planner {
  /** The first round whose graph can read each tensor. What comes from outside is there in round 0. */
  private readonly levels = new Map<string, number>();
  /** The node behind each tensor that a graph of this procedure computes. */
  private readonly producers = new Map<string, OnnxNode>();
  private readonly rounds: Round[] = [];
  private readonly captured = new Set<string>();

  constructor(
    private readonly graph: OnnxGraph,
    private readonly dependence: Dependence,
    private readonly constants: ReadonlyMap<string, OnnxTensor>,
  ) {
    for (const { name } of graph.inputs) this.levels.set(name, 0);
  }

  procedure(): Procedure {
    const { inputs, outputs, nodes } = this.graph;
    for (const node of nodes) this.place(node);
    for (const { name } of outputs) this.demand(name);
    // A graph's needs fall on earlier ones, so the last is made first.
    const steps: Procedure['steps'][] = [];
    for (let level = this.rounds.length - 1; level >= 0; level--) {
      const round = this.round(level);
      steps.unshift(round.outputs.size > 0 ? [this.stage(level), ...round.steps] : round.steps);
    }
    return { inputs, outputs, steps: steps.flat(), captured: [...this.captured] };
  }

  private round(level: number): Round {
    return (this.rounds[level] ??= { outputs: new Set(), steps: [] });
  }

  private levelOf(name: string): number {
    return this.levels.get(name) ?? 0;
  }

  private place(node: OnnxNode): void {
    const { dependence, producers } = this;
    const deciders = dependence.decidersOf(node);
    const earliest = (name: string): number =>
      this.levelOf(name) + Number(deciders.includes(name) && producers.has(name));
    const level = readsOf(node).reduce((latest, name) => Math.max(latest, earliest(name)), 0);
    const isOnHost = dependence.onHost.has(node);
    for (const name of node.outputs) {
      this.levels.set(name, level + Number(isOnHost));
      if (!isOnHost) producers.set(name, node);
    }
    if (!isOnHost) return;
    const bodies = new Map<string, Procedure>();
    for (const [name, { graph }] of node.attributes) {
      if (graph) bodies.set(name, new Planner(graph, dependence, this.constants).procedure());
    }
    for (const name of [...node.inputs, ...[...bodies.values()].flatMap(({ captured }) => captured)]) this.demand(name);
    const attributes = new Map([...node.attributes].filter(([name]) => !bodies.has(name)));
    this.round(level).steps.push({ kind: 'host', node: { ...node, attributes }, bodies });
  }

  /** Sees to it that the host holds a tensor. */
  private demand(name: string): void {
    if (name === '' || this.constants.has(name)) return;
    if (this.producers.has(name) || this.dependence.derived.has(name)) this.round(this.levelOf(name)).outputs.add(name);
    else if (!this.levels.has(name)) this.captured.add(name);
  }

  private stage(level: number): ModelStage {
    const { dependence, producers, constants } = this;
    const outputs = [...this.round(level).outputs];
    const [nodes, initializers, given] = [new Set<OnnxNode>(), [] as OnnxTensor[], [] as string[]];
    // A set's iterator also visits what is added on the way.
    const needed = new Set(outputs);
    for (const name of needed) {
      const node = dependence.derived.get(name) ?? (this.levelOf(name) === level ? producers.get(name) : undefined);
      if (constants.has(name)) initializers.push(constants.get(name)!);
      else if (!node) given.push(name);
      else if (!nodes.has(node)) for (const read of readsOf(node)) needed.add(read);
      if (node) nodes.add(node);
    }
    for (const name of given) this.demand(name);
    const ordered = inOrder([...nodes].reverse());
    const deciders = new Set(allNodes(ordered).flatMap((node) => dependence.decidersOf(node)));
    if ([...deciders].some((name) => !given.includes(name))) {
      throw new FormatError('cannot import the ONNX model: a Scan of operator set 8 has shapes that depend on data');
    }
    const inputs = given.filter((name) => !deciders.has(name));
    const isRandom = randomNodes(ordered).length > 0;
    return { kind: 'stage', nodes: ordered, initializers, inputs, deciders: [...deciders], outputs, isRandom };
  }
}
