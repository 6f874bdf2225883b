/** `dispatch_optical_flow`. */
import { ScoriaError } from '../../base/errors.js';
import type { Image } from '../../gpu/compute/image.js';
import { OpticalFlow, type FlowFlag, type FlowImages, type FlowRole } from '../optical-flow.js';
import type { CommandSpec } from './schema.js';
import { ordered, memoryObjectOf, type Planner, type ScenarioStep, type UsedResource } from './stage.js';

/** The images' roles, as Arm's runner has them up to release 0.11. */
const ROLES = {
  search_image: 'input',
  template_image: 'reference',
  output_image: 'vectors',
  hint_motion_vectors: 'hint',
  output_cost: 'cost',
} as const satisfies Record<string, FlowRole>;

const NAME = 'dispatch_optical_flow';

export function planFlow(planner: Planner, command: CommandSpec<'dispatch_optical_flow'>): ScenarioStep {
  const { where, width, height, mean_flow_l1_norm_hint: meanFlow = 0, execution_flags = [] } = command;
  if (meanFlow >= Math.max(width, height)) {
    throw new ScoriaError(
      `${where}.mean_flow_l1_norm_hint: it must be less than the longer side, ${Math.max(width, height)}`,
    );
  }
  const targets = new Map<FlowRole, UsedResource>();
  for (const [field, role] of Object.entries(ROLES)) {
    const binding = command.bindings[field as keyof typeof ROLES];
    if (binding) targets.set(role, planner.target(binding, `${where}.bindings.${field}`, ['image']));
  }
  for (const role of ['vectors', 'cost'] as const) targets.get(role)?.plan.uses.add('storage');
  const storage = (['input', 'reference', 'hint'] as const).filter(
    (role) => targets.get(role)?.plan.uses.has('sampled') === false,
  );
  for (const role of storage) targets.get(role)?.plan.uses.add('storage');
  const flags = execution_flags.map(
    (flag) => flag.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase()) as FlowFlag,
  );
  const spec = {
    width,
    height,
    format: targets.get('input')?.plan.format,
    grid: parseInt(command.grid_size),
    level: command.performance_level,
    hint: targets.has('hint'),
    cost: targets.has('cost'),
    storage,
  };

  return (stagehand) => {
    const { device, owner, options } = stagehand;
    const create = (): OpticalFlow => new OpticalFlow(device, spec, { ...options, name: NAME });
    const session = owner.own(planner.creating(`Create Optical Flow Pipeline: ${NAME}`, create)).session();
    const images = Object.fromEntries(
      [...targets].map(([role, target]) => [role, memoryObjectOf(stagehand, target) as Image]),
    );
    const commands = session.commands({ ...(images as unknown as FlowImages), flags, meanFlow }, owner);
    const dispatch = { type: 'DataGraphDispatch', name: command.debug_name ?? NAME, graph: session.graph } as const;
    return [{ commands: ordered(commands, command.implicit_barrier), dispatch }];
  };
}
