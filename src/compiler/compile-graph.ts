/** The compiler's passes, in order: from a verified graph to a plan. */
import { GraphError } from '../base/errors.js';
import { sameShape } from '../base/shape.js';
import { removeDeadNodes } from '../graph/dataflow.js';
import type { BoundGraph, Graph } from '../graph/ir.js';
import { printGraph } from '../graph/print.js';
import { assembleSteps } from './assemble.js';
import { KernelLibrary } from './library.js';
import { canonicalize } from './passes/canonicalize/index.js';
import type { PassContext } from './passes/context.js';
import type { AssembledGraph } from './passes/fuse/concat.js';
import { fuse } from './passes/fuse/index.js';
import { lower } from './passes/lower/index.js';
import { formWaves } from './passes/order.js';
import { pack } from './passes/pack.js';
import { recognize } from './passes/recognize/index.js';
import { TileChooser } from './passes/tile/choose.js';
import { tile } from './passes/tile/index.js';
import { type CompiledPlan, PLAN_VERSION } from './plan/plan.js';
import type { CompilerHost, PortDescription } from './plan/request.js';
import type { TiledGroup } from './schedule/form.js';
import type { TensorRoute } from './schedule/group.js';
import { printGroups, printLowered } from './schedule/print.js';
import type { Options } from './settings.js';
import { Storage } from './storage.js';

export interface Schedule {
  readonly graph: AssembledGraph;
  /** What depends on constants alone, and so runs once. */
  readonly setup: readonly (readonly TiledGroup[])[];
  readonly waves: readonly (readonly TiledGroup[])[];
}

export function scheduleGraph(
  source: Graph,
  { machine, disabled, tuned }: Options,
  dump?: CompilerHost['dump'],
): Schedule {
  const context: PassContext = {
    machine,
    disabled,
    tiles: new TileChooser(machine, tuned),
    tuned,
    applied: dump && new Map(),
  };
  const dumped = <T>(name: string, result: T, print: (result: T) => string): T => {
    const rules = [...(context.applied ?? [])].map(([rule, count]) => `# ${rule}: ${count}\n`);
    context.applied?.clear();
    dump?.(`${name}.txt`, rules.join('') + print(result));
    return result;
  };
  dumped('1-graph', source, printGraph);
  const canonical = dumped('2-canonicalize', canonicalize(source, context), printLowered);
  const recognized = dumped('3-recognize', recognize(canonical, context), printLowered);
  const lowered = dumped('4-lower', lower(recognized, context), printLowered);
  const { graph, groups } = dumped('5-fuse', fuse(lowered, context), (fused) => printGroups([fused.groups]));
  const tiled = dumped('6-tile', tile(groups, graph, context), (each) => printGroups([each]));
  const packed = dumped('7-pack', pack(tiled, graph, context), (each) => printGroups([each]));
  const [setup, waves] = [true, false].map((constant) => {
    const own = packed.filter((group) => group.constant === constant);
    return disabled.has('waves') ? own.map((group) => [group]) : formWaves(own, graph);
  });
  dumped('8-order', [setup, waves], (lists) =>
    lists.map((list) => printGroups(list, (wave) => `wave ${wave}: `)).join(''),
  );
  return { graph, setup, waves };
}

/** Takes the graph's last output from it, for kernels to reach by themselves. */
function splitFlags({ graph, inputSlots, outputSlots }: BoundGraph): [BoundGraph, TensorRoute] {
  const [{ type }, { set, binding, arrayElement }] = [graph.outputs.at(-1)!, outputSlots.at(-1)!];
  if (type.element !== 'i32' || !sameShape(type.shape, [2]))
    throw new GraphError('SCORIA_OVERFLOW_FLAGS needs a last output of i32[2]');
  const rest = removeDeadNodes({ ...graph, outputs: graph.outputs.slice(0, -1) });
  const descriptor = { set, binding, arrayElement, alignment: 4 };
  return [
    { graph: rest, inputSlots, outputSlots: outputSlots.slice(0, -1) },
    { ...type, descriptor },
  ];
}

export function compileGraph(
  whole: BoundGraph,
  resources: readonly PortDescription[],
  options: Options,
  { dump, onKernel }: Pick<CompilerHost, 'dump' | 'onKernel'> = {},
): CompiledPlan {
  const [bound, overflowFlags] = options.watchesOverflow ? splitFlags(whole) : [whole];
  const { graph, setup, waves } = scheduleGraph(bound.graph, options, dump);
  const library = new KernelLibrary(options.machine, overflowFlags);
  const resident = new Set(waves.flat().flatMap((group) => group.inputs.filter((input) => input.constant)));
  const storage = new Storage(graph, [...bound.inputSlots, ...bound.outputSlots], resources, resident, library.blobs);
  const total = setup.flat().length + waves.flat().length;
  let done = 0;
  const count = (): void => onKernel?.(++done, total);
  const setupSteps = assembleSteps(setup, library, storage, count);
  const steps = assembleSteps(waves, library, storage, count);
  const arena = storage.layOutArena(options.planner);
  const { kernels, blobs } = library;
  const { regionBytes, uploads, weightBlocks } = storage;
  const memory = { regionBytes, uploads, weightBlocks, unboundOutputs: storage.unboundOutputs(), arena };
  return { plan: { version: PLAN_VERSION, kernels, ...memory, setup: setupSteps, steps }, blobs };
}

/** Compiles a graph that no application has bound, as if each of its ports were a packed tensor. */
export function compileUnbound(graph: Graph, options: Options, onKernel?: CompilerHost['onKernel']): CompiledPlan {
  const ports = [...graph.inputs, ...graph.outputs];
  const slots = ports.map((_, binding) => ({ set: 0, binding, arrayElement: 0, descriptorType: 0 }));
  const [inputSlots, outputSlots] = [slots.slice(0, graph.inputs.length), slots.slice(graph.inputs.length)];
  return compileGraph({ graph, inputSlots, outputSlots }, slots, options, { onKernel });
}
