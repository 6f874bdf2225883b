/** The plan that the C++ workload library carries out. `native/workload/src/plan.rs` reads it. */
import { bytesOf } from '../../../base/byte-source.js';
import { UsageError } from '../../../base/errors.js';
import { ImageLayout, ImageUsage } from '../../../base/generated/vulkan.js';
import { decodeVgf } from '../../../formats/vgf/decode.js';
import type { VgfModel, VgfModule } from '../../../formats/vgf/model.js';
import { checkGraphBindings, constantBytes, shapeModel } from '../graph-segment.js';
import { checkSegment, planWorkload, type PlannedSegment, type WorkloadPlan } from '../plan.js';
import type { WorkloadResource } from '../resource.js';
import { describedModel, settleImage, withAllPorts, type ResourceExtras } from './models.js';
import { unpackSpecialization } from './module.js';
import { ACCESSES, LANGUAGES, type ModuleCode, type LoadRequest } from './request.js';
import { nativeResource, possibleAccess, problemIn, type NativeResource } from './resources.js';
import { schedule, type WorkloadStep, type Store } from './schedule.js';
import type { Sources } from './sources.js';

/** There is a blob for each module: its SPIR-V, or nothing. */
export function answerLoad(request: LoadRequest, sources: Sources): { reply: object; blobs: Uint8Array[] } {
  const { description } = request;
  const { model, extras } = open(request, sources);
  const plan = planWorkload(model);
  // Arm's library lists the caller's resources in the order of the model's table.
  const ordered = [...[...plan.resources].sort((a, b) => a.index - b.index), ...plan.intermediates];
  const positions = new Map(ordered.map((resource, position) => [resource, position]));
  const positionOf = (resource: WorkloadResource): number => positions.get(resource) as number;
  const natives = ordered.map((each) => nativeResource(each, extras[each.index] ?? {}, plan.segments));
  const describe = (resource: WorkloadResource): NativeResource => natives[positionOf(resource)];
  const { stores, steps } = schedule(plan, describe);
  for (const store of stores.filter(({ isImage }) => isImage)) {
    const shared = imageNeeds(store, steps, describe);
    for (const member of store.members) natives[positionOf(member)] = { ...describe(member), ...shared };
  }

  // The caller of a description binds its own buffers and images, which therefore need no size.
  const blocking = ordered.filter(({ kind }) => description === null || kind === 'tensor');
  const reply = {
    problem: blocking.map((each) => describe(each).problem).find(Boolean) ?? problemIn(() => check(plan, model)),
    publicCount: plan.resources.length,
    resources: natives,
    modules: model.modules.map((module) => nativeModule(module, description?.code)),
    executables: plan.segments.map((segment) => nativeSegment(segment, positionOf, sources, description !== null)),
    stores: stores.map((store) => ({
      ...store,
      members: store.members.map(positionOf),
      isCopied: steps.some((step) => step.kind === 'copy' && [step.from, step.to].includes(store)),
      isBound: plan.segments.some(({ bindings }) => bindings.some(({ resource }) => store.members.includes(resource))),
    })),
    steps: steps.map((step) =>
      step.kind === 'copy' ? { ...step, from: stores.indexOf(step.from), to: stores.indexOf(step.to) } : step,
    ),
  };
  const blobs = model.modules.map(({ code }) =>
    bytesOf((code?.language === 'spirv' && code.words) || new Uint8Array()),
  );
  return { reply, blobs };
}

function open(
  { description, inputShapes }: LoadRequest,
  sources: Sources,
): { model: VgfModel; extras: ResourceExtras[] } {
  const specialization = description ? unpackSpecialization(description.specialization) : undefined;
  const shapes = new Map(inputShapes.map(({ name, shape }) => [name, shape]));
  const shaped = (model: VgfModel): VgfModel =>
    shapes.size > 0 ? shapeModel(model, shapes, specialization).shaped : model;
  if (description) {
    const { model, extras } = describedModel(description, sources);
    return { model: shaped(model), extras };
  }
  const model = shaped(withAllPorts(decodeVgf(sources.at(0))));
  const settled = model.resources.map(settleImage);
  return {
    model: { ...model, resources: settled.map(({ entry }) => entry) },
    extras: settled.map(({ extra }) => extra),
  };
}

function check({ segments }: WorkloadPlan, { modules }: VgfModel): void {
  for (const segment of segments) {
    checkSegment(segment);
    if (segment.type !== 'graph') continue;
    checkGraphBindings(segment.bindings);
    if ((modules[segment.module].code?.language ?? 'spirv') !== 'spirv')
      throw new UsageError(`${segment.name} is a graph, whose code must be SPIR-V`);
    for (const constant of segment.constants) {
      constantBytes(constant);
      if ((constant.sparseAxis ?? -1) >= constant.shape.length)
        throw new UsageError(`constant ${constant.id} has no axis ${constant.sparseAxis} to be sparse along`);
    }
  }
}

/** One image serves all of a store's members, and its copies. */
function imageNeeds(
  store: Store,
  steps: readonly WorkloadStep[],
  describe: (resource: WorkloadResource) => NativeResource,
): Pick<NativeResource, 'usage' | 'layout'> {
  const copies = steps.filter((step) => step.kind === 'copy');
  const transfers =
    (copies.some(({ from }) => from === store) ? ImageUsage.TRANSFER_SRC : 0) |
    (copies.some(({ to }) => to === store) ? ImageUsage.TRANSFER_DST : 0);
  const isOnlySampled = transfers === 0 && store.members.every(({ image }) => image?.use === 'sampled');
  return {
    usage: store.members.reduce((bits, member) => bits | describe(member).usage, transfers),
    layout:
      describe(store.members[0]).layout || (isOnlySampled ? ImageLayout.SHADER_READ_ONLY_OPTIMAL : ImageLayout.GENERAL),
  };
}

function nativeModule({ name, entryPoint, code }: VgfModule, given: ModuleCode | undefined): object {
  const source = code?.language === 'spirv' ? '' : (code?.source ?? '');
  const isMissing = code?.language === 'spirv' ? !code.words?.length : source === '';
  const kind = isMissing ? 0 : LANGUAGES.indexOf(code?.language);
  return { name, entryPoint, code: { buildOptions: '', includeDirs: [], ...given, kind, source } };
}

function nativeSegment(
  { type, bindings, constants, ...rest }: PlannedSegment,
  positionOf: (resource: WorkloadResource) => number,
  sources: Sources,
  isDescribed: boolean,
): object {
  // A description's bindings keep its order, whatever their sets.
  const ordered = isDescribed ? [...bindings].sort((a, b) => a.resource.index - b.resource.index) : bindings;
  return {
    ...rest,
    isGraph: type === 'graph',
    bindings: ordered.map(({ set, binding, resource, access }) => ({
      set,
      binding,
      resource: positionOf(resource),
      access: ACCESSES.indexOf(possibleAccess(resource, access)),
    })),
    constants: constants.map(({ data, ...constant }) => ({
      ...constant,
      ...sources.locate(data),
      length: data.byteLength,
    })),
  };
}
