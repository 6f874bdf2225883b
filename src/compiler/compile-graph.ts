/** The compiler's passes, in order: from a verified graph to a plan. */
import type { BoundGraph, Graph } from '../graph/ir.js';
import { printGraph } from '../graph/print.js';
import { type AssembledGraph, assembleConcats } from './passes/concat.js';
import { foldConstants } from '../graph/fold.js';
import { joinFollowers } from './passes/followers.js';
import { fuse } from './passes/fuse.js';
import { lower } from './passes/lower/index.js';
import { tileChooser } from './passes/tiles/choose.js';
import { formWaves } from './passes/waves.js';
import { type CompiledPlan, PLAN_VERSION } from './plan/plan.js';
import type { CompilerHost, ResourceDescription } from './plan/request.js';
import type { Group } from './schedule/group.js';
import { printWaves } from './schedule/print.js';
import { assembleSteps } from './assemble.js';
import { KernelLibrary } from './library.js';
import type { Options } from './settings.js';
import { Storage } from './storage.js';

/** Larger constants are left to set-up kernels, as byte loops are slow in the layer's JavaScript. */
const MOST_FOLDED_ELEMENTS = 256;

export interface Schedule {
  readonly graph: AssembledGraph;
  /** What depends on constants alone, and so runs once. */
  readonly setup: readonly (readonly Group[])[];
  readonly waves: readonly (readonly Group[])[];
}

export function scheduleGraph(
  source: Graph,
  { machine, disabled, tuned }: Options,
  dump?: CompilerHost['dump'],
): Schedule {
  dump?.('1-graph.txt', printGraph(source));
  const folded = foldConstants(source, { maxElements: disabled.has('folding') ? 0 : MOST_FOLDED_ELEMENTS });
  dump?.('2-folded.txt', printGraph(folded));
  const chains = machine.style === 'gpu' && !disabled.has('fusion') && !disabled.has('chains');
  const graph = assembleConcats(lower(folded, machine, tileChooser(machine, tuned), chains));
  const groups = joinFollowers(fuse(graph, !disabled.has('fusion')));
  const [setup, waves] = [true, false].map((constant) => {
    const own = groups.filter((group) => group.constant === constant);
    return disabled.has('waves') ? own.map((group) => [group]) : formWaves(own, graph);
  });
  dump?.('3-setup.txt', printWaves(setup));
  dump?.('4-waves.txt', printWaves(waves));
  return { graph, setup, waves };
}

export function compileGraph(
  bound: BoundGraph,
  resources: readonly ResourceDescription[],
  options: Options,
  dump?: CompilerHost['dump'],
): CompiledPlan {
  const { graph, setup, waves } = scheduleGraph(bound.graph, options, dump);
  const library = new KernelLibrary(options.machine);
  const resident = new Set(waves.flat().flatMap((group) => group.inputs.filter((input) => input.constant)));
  const storage = new Storage(graph, [...bound.inputSlots, ...bound.outputSlots], resources, resident, library.blobs);
  const setupSteps = assembleSteps(setup, library, storage);
  const steps = assembleSteps(waves, library, storage);
  const arena = storage.layOutArena(options.planner);
  const { kernels, blobs } = library;
  const { regionBytes, uploads, weightBlocks } = storage;
  const memory = { regionBytes, uploads, weightBlocks, unboundOutputs: storage.unboundOutputs(), arena };
  return { plan: { version: PLAN_VERSION, kernels, ...memory, setup: setupSteps, steps }, blobs };
}
