/** `dispatch_compute` and `dispatch_fragment`. */
import { ScoriaError } from '../../base/errors.js';
import { FragmentProgram, type StageCode } from '../../gpu/compute/fragment-program.js';
import type { Image } from '../../gpu/compute/image.js';
import { describeSlot, type Binding } from '../../gpu/compute/pipeline-layout.js';
import type { Program } from '../../gpu/compute/program.js';
import { reflectShader, type EntryStage as ShaderStage } from '../../spirv/reflection.js';
import { concerning } from '../../host/errors.js';
import { DescriptorType } from '../../gpu/vulkan/generated/constants.js';
import { quote } from './names.js';
import type { CommandSpec, ResourceSpec } from './schema.js';
import { ordered, memoryObjectOf, type BoundTarget, type Planner, type Stagehand, type ScenarioStep } from './stage.js';

export interface PlannedShader extends StageCode {
  readonly code: Uint32Array;
  readonly spec: ResourceSpec<'shader'>;
}

export function planShader({ catalog }: Planner, uid: string, stage: ShaderStage, where: string): PlannedShader {
  const spec = catalog.get(uid, ['shader'], where);
  const { stage: declared = 'compute', entry } = spec;
  if (declared !== stage)
    throw new ScoriaError(`${where}: ${quote(uid)} is a ${declared} shader, and a ${stage} shader is needed`);
  if (spec.type === 'GLSL' && (entry ?? 'main') !== 'main')
    throw new ScoriaError(`${spec.where}.entry: GLSL starts at main`);
  const code = catalog.spirv(spec);
  const specialization = concerning(spec.where, () =>
    catalog.specialization(code, spec.specialization_constants, spec.where),
  );
  return { spec, code, entryPoint: entry, specialization };
}

type ShaderCommand = CommandSpec<'dispatch_compute' | 'dispatch_fragment'>;

interface PlannedArguments {
  readonly targets: readonly BoundTarget[];
  readonly params?: Uint8Array;
  readonly pushConstantBytes: number;
}

/** The shaders say how each image is used, whatever `shader_access` and `descriptor_type` do. */
function planArguments(planner: Planner, command: ShaderCommand, shaders: readonly PlannedShader[]): PlannedArguments {
  const { where, push_data_ref: pushed } = command;
  const targets = planner.bindings(command.bindings, where);
  const params = pushed === undefined ? undefined : planner.catalog.rawData(pushed, `${where}.push_data_ref`);
  for (const { spec, code, ...options } of shaders) {
    const { slots, pushConstants } = concerning(spec.where, () =>
      reflectShader(code, { ...options, stage: spec.stage }),
    );
    if (pushConstants && !params)
      throw new ScoriaError(`${where}: ${quote(spec.uid)} has push constants, so push_data_ref is needed`);
    for (const slot of slots.filter(({ used }) => used)) {
      const target = targets.find(({ set, binding }) => set === slot.set && binding === slot.binding);
      if (!target)
        throw new ScoriaError(`${where}.bindings: ${quote(spec.uid)} uses ${describeSlot(slot)}, which is not bound`);
      target.plan.uses.add(slot.type === DescriptorType.STORAGE_IMAGE ? 'storage' : 'sampled');
    }
  }
  const pushConstantBytes = Math.max(params?.length ?? 0, ...shaders.map(({ spec }) => spec.push_constants_size ?? 0));
  return { targets, params, pushConstantBytes };
}

function bindingsOf(stagehand: Stagehand, targets: readonly BoundTarget[]): Binding[] {
  return targets.map((target) => ({
    set: target.set,
    binding: target.binding,
    resource: memoryObjectOf(stagehand, target),
  }));
}

/** A shader that is dispatched many times is compiled once. */
const programs = new WeakMap<ResourceSpec, Program>();

export function planCompute(planner: Planner, command: CommandSpec<'dispatch_compute'>): ScenarioStep {
  const { where, shader_ref: name, rangeND: groups } = command;
  const shader = planShader(planner, name, 'compute', `${where}.shader_ref`);
  const { targets, params, pushConstantBytes } = planArguments(planner, command, [shader]);
  return (stagehand) => {
    const { device, owner, options } = stagehand;
    let program = programs.get(shader.spec);
    if (!program || program.layout.pushConstantBytes < pushConstantBytes) {
      const create = (): Program => device.program(shader.code, { ...options, ...shader, pushConstantBytes, name });
      programs.set(shader.spec, (program = owner.own(planner.creating(`Create Pipeline: ${name}`, create))));
    }
    const commands = program.commands({ bindings: bindingsOf(stagehand, targets), params, groups }, owner);
    const dispatch = { type: 'ComputeDispatch', name: command.debug_name ?? name } as const;
    return [{ commands: ordered(commands, command.implicit_barrier), dispatch }];
  };
}

export function planFragment(planner: Planner, command: CommandSpec<'dispatch_fragment'>): ScenarioStep {
  const { where, fragment_shader_ref, debug_name: name = fragment_shader_ref, color_attachment_refs = [] } = command;
  const vertex = planShader(planner, command.vertex_shader_ref, 'vertex', `${where}.vertex_shader_ref`);
  const fragment = planShader(planner, fragment_shader_ref, 'fragment', `${where}.fragment_shader_ref`);
  const { targets, params, pushConstantBytes } = planArguments(planner, command, [vertex, fragment]);
  const outputs = color_attachment_refs.map((reference, position) => {
    const fields = typeof reference === 'string' ? { resource_ref: reference } : reference;
    const { plan, lod = 0 } = planner.target(fields, `${where}.color_attachment_refs[${position}]`, ['image']);
    plan.uses.add('attachment');
    return { plan, lod, extent: [plan.shape[2], plan.shape[1]].map((side) => Math.max(side >>> lod, 1)) };
  });
  const extents = [
    ...new Set(
      [command.render_extent, ...outputs.map(({ extent }) => extent)].flatMap((each) => each?.join('x') ?? []),
    ),
  ];
  if (extents.length === 0) throw new ScoriaError(`${where}: it needs color_attachment_refs or render_extent`);
  if (extents.length > 1)
    throw new ScoriaError(`${where}: the attachments and render_extent must agree, but are ${extents.join(' and ')}`);

  return (stagehand) => {
    const { device, owner, options } = stagehand;
    const formats = outputs.map(({ plan }) => plan.format);
    const create = (): FragmentProgram =>
      new FragmentProgram(device, { ...options, vertex, fragment, formats, pushConstantBytes, name });
    const program = owner.own(planner.creating(`Create Graphics Pipeline: ${fragment_shader_ref}`, create));
    const attachments = outputs.map((target) => memoryObjectOf(stagehand, target) as Image);
    const extent = command.render_extent as [number, number] | undefined;
    const commands = program.commands({ bindings: bindingsOf(stagehand, targets), params, attachments, extent }, owner);
    return [{ commands: ordered(commands, command.implicit_barrier), dispatch: { type: 'GraphicsDispatch', name } }];
  };
}
