/** Checks a scenario whole, and reads all its files, before there is a device. */
import { existsSync } from 'node:fs';
import { concerning } from '../../host/errors.js';
import { Catalog, type Setting } from './catalog.js';
import { locate } from './data-files.js';
import { planFlow } from './flow-step.js';
import { loadConstant, openGraph, planDataGraph, planVgf } from './graph-steps.js';
import { protectInputs } from './inputs.js';
import { groupPlans, MemoryPlan } from './memory.js';
import type { CommandKind, CommandSpec, ResourceSpec, ScenarioSpec } from './schema.js';
import { planCompute, planFragment } from './shader-steps.js';
import { Planner, type ScenarioStep } from './stage.js';
import { checkBarrier, planBarrier, planBoundary } from './sync-steps.js';

export interface ScenarioPlan {
  readonly catalog: Catalog;
  /** Each resource's memory, in the order of the scenario. */
  readonly memory: ReadonlyMap<ResourceSpec, MemoryPlan>;
  readonly groups: readonly (readonly MemoryPlan[])[];
  readonly steps: readonly ScenarioStep[];
  /** The files that no output may replace. */
  readonly inputs: readonly string[];
}

const PLANNERS: { readonly [Kind in CommandKind]: (planner: Planner, command: CommandSpec<Kind>) => ScenarioStep } = {
  dispatch_compute: planCompute,
  dispatch_fragment: planFragment,
  dispatch_vgf: planVgf,
  dispatch_data_graph: planDataGraph,
  dispatch_optical_flow: planFlow,
  pipeline_barrier: planBarrier,
  frame_boundary: planBoundary,
};

export function planScenario({ resources, commands }: ScenarioSpec, setting: Setting): ScenarioPlan {
  const catalog = new Catalog(resources, setting);
  const memory = new Map<ResourceSpec, MemoryPlan>();
  for (const spec of resources) {
    if (spec.kind === 'buffer' || spec.kind === 'tensor' || spec.kind === 'image')
      memory.set(spec, new MemoryPlan(spec, catalog));
  }
  const planner = new Planner(catalog, memory);
  for (const spec of resources) checkResource(planner, spec);
  const steps = commands.map((command): ScenarioStep => {
    const step = planCommand(planner, command);
    return (stagehand) => concerning(command.where, () => step(stagehand));
  });
  const groups = groupPlans([...memory.values()], setting.warn);
  return { catalog, memory, groups, steps, inputs: protectInputs(catalog, memory.values()) };
}

function planCommand<Kind extends CommandKind>(
  planner: Planner,
  command: CommandSpec<Kind> & { kind: Kind },
): ScenarioStep {
  return PLANNERS[command.kind](planner, command);
}

function checkResource(planner: Planner, spec: ResourceSpec): void {
  const { catalog } = planner;
  if (spec.kind === 'graph') openGraph(planner, spec);
  else if (spec.kind === 'graph_constant') loadConstant(planner, spec);
  else if (spec.kind === 'raw_data') catalog.rawData(spec.uid, spec.where);
  else if (spec.kind !== 'shader') checkBarrier(planner, spec);
  else if (typeof spec.src === 'string') {
    // As in Arm's runner, a shader that no command uses need not exist.
    const path = concerning(`${spec.where}.src`, () => locate(catalog.setting.inputDir, spec.src as string));
    if (!existsSync(path)) catalog.setting.warn(`${spec.where}.src: ${path} does not exist`);
  }
}
