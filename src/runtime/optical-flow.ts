/** `VK_ARM_data_graph_optical_flow` on device images: a pipeline, and the sessions that dispatch it. */
import { UnsupportedError } from '../base/errors.js';
import { ceilDiv } from '../base/math.js';
import type { Command, Dispatchable } from '../gpu/compute/batch.js';
import { DeviceObject } from '../gpu/compute/device-object.js';
import type { Device } from '../gpu/compute/device.js';
import {
  GraphPipeline,
  type GraphPipelineOptions,
  type GraphResource,
  GraphSession,
  type GraphSessionOptions,
} from '../gpu/compute/graph-pipeline.js';
import { Image } from '../gpu/compute/image.js';
import { expectInteger, UsageError } from '../gpu/vulkan/errors.js';
import { nameOfFormat } from '../gpu/vulkan/format.js';
import {
  DataGraphOpticalFlowCreate as Create,
  DataGraphOpticalFlowExecute as Execute,
  DataGraphOpticalFlowPerformanceLevel as Level,
  DataGraphPipelineNodeConnectionType as Connection,
  DataGraphPipelineNodeType,
  DataGraphPipelineSessionCreate,
  DescriptorType,
  Format,
} from '../gpu/vulkan/generated/constants.js';
import { orDispose, type Owned } from '../gpu/vulkan/owned.js';

export const FLOW_LEVELS = {
  unknown: Level.UNKNOWN,
  slow: Level.SLOW,
  medium: Level.MEDIUM,
  fast: Level.FAST,
} as const;
export type FlowLevel = keyof typeof FLOW_LEVELS;

export const FLOW_FLAGS = {
  disableTemporalHints: Execute.DISABLE_TEMPORAL_HINTS,
  inputUnchanged: Execute.INPUT_UNCHANGED,
  referenceUnchanged: Execute.REFERENCE_UNCHANGED,
  inputIsPreviousReference: Execute.INPUT_IS_PREVIOUS_REFERENCE,
  referenceIsPreviousInput: Execute.REFERENCE_IS_PREVIOUS_INPUT,
} as const;
export type FlowFlag = keyof typeof FLOW_FLAGS;

export interface FlowImages {
  readonly input: Image;
  readonly reference: Image;
  /** Receives, for each cell of the input, the pixels by which to move it to find it in the reference. */
  readonly vectors: Image;
  /** Vectors to prefer wherever they match strictly better. */
  readonly hint?: Image;
  /** Receives the sum of absolute differences of each cell's match. */
  readonly cost?: Image;
}
export type FlowRole = keyof FlowImages;

export interface OpticalFlowSpec {
  readonly width: number;
  readonly height: number;
  /** The frames' `VkFormat`. The default is `R8G8B8A8_UNORM`. */
  readonly format?: number;
  /** The side of the square of pixels that share a vector: 1, 2, 4 (the default) or 8. */
  readonly grid?: number;
  /** The default is `medium`. */
  readonly level?: FlowLevel;
  /** Whether each dispatch has that image. */
  readonly hint?: boolean;
  readonly cost?: boolean;
  /** The images to read as storage images. The others must allow sampling. */
  readonly storage?: readonly ('input' | 'reference' | 'hint')[];
}

export type OpticalFlowOptions = Omit<GraphPipelineOptions, 'resources' | 'chain'>;

export interface FlowDispatch extends FlowImages {
  /** What the frames have in common with those of this session's previous dispatch, so that work can be reused. */
  readonly flags?: readonly FlowFlag[];
  /** The expected mean of |x| + |y| over the vectors, in pixels. Up to 32, it narrows the search; 0 means unknown. */
  readonly meanFlow?: number;
}

/** The position of a role is its binding. */
const ROLES: readonly { readonly role: FlowRole; readonly connection: number; readonly writes?: true }[] = [
  { role: 'input', connection: Connection.OPTICAL_FLOW_INPUT },
  { role: 'reference', connection: Connection.OPTICAL_FLOW_REFERENCE },
  { role: 'vectors', connection: Connection.OPTICAL_FLOW_FLOW_VECTOR, writes: true },
  { role: 'hint', connection: Connection.OPTICAL_FLOW_HINT },
  { role: 'cost', connection: Connection.OPTICAL_FLOW_COST, writes: true },
];

const DEFAULTS = { format: Format.R8G8B8A8_UNORM, grid: 4, level: 'medium', hint: false, cost: false } as const;
const LARGEST_WORD = 2 ** 32 - 1;

type FullSpec = Required<OpticalFlowSpec>;

function valueOf<Name extends string>(table: Readonly<Record<Name, number>>, name: Name, what: string): number {
  if (Object.hasOwn(table, name)) return table[name];
  throw new UsageError(`"${name}" is no ${what} of optical flow: use ${Object.keys(table).join(', ')}`);
}

function isConnected(spec: FullSpec, role: FlowRole): boolean {
  return role === 'hint' || role === 'cost' ? spec[role] : true;
}

function describePipeline(spec: FullSpec): Pick<GraphPipelineOptions, 'resources' | 'chain'> {
  const { width, height, format, grid, level, hint, cost } = spec;
  for (const name of ['width', 'height', 'format', 'grid'] as const) {
    expectInteger(spec[name], `the ${name} for optical flow`, 1, LARGEST_WORD);
  }
  const used = ROLES.map((row, binding) => ({ ...row, set: 0, binding })).filter(({ role }) => isConnected(spec, role));
  const resources = used.map(({ role, set, binding, writes }): GraphResource => {
    const isStorage = writes || spec.storage.some((listed) => listed === role);
    const type = isStorage ? DescriptorType.STORAGE_IMAGE : DescriptorType.SAMPLED_IMAGE;
    return { set, binding, type, name: role, access: writes ? 'write' : 'read' };
  });
  const chain = {
    VkDataGraphPipelineSingleNodeCreateInfoARM: {
      nodeType: DataGraphPipelineNodeType.OPTICAL_FLOW,
      pConnections: used.map(({ set, binding, connection }) => ({ set, binding, connection })),
    },
    VkDataGraphPipelineOpticalFlowCreateInfoARM: {
      width,
      height,
      imageFormat: format,
      flowVectorFormat: Format.R16G16_SFLOAT,
      costFormat: cost ? Format.R16_UINT : Format.UNDEFINED,
      outputGridSize: grid,
      hintGridSize: hint ? grid : 0,
      performanceLevel: valueOf(FLOW_LEVELS, level, 'level'),
      flags: (hint ? Create.ENABLE_HINT : 0) | (cost ? Create.ENABLE_COST : 0),
    },
  };
  return { resources, chain };
}

/** A pipeline for frames of one size and format. */
export class OpticalFlow extends DeviceObject {
  readonly spec: FullSpec;
  readonly pipeline: GraphPipeline;

  constructor(device: Device, spec: OpticalFlowSpec, options: OpticalFlowOptions = {}) {
    device.assertMl();
    if (!device.features.has('dataGraphOpticalFlow')) {
      throw new UnsupportedError(`${device.name} has no VK_ARM_data_graph_optical_flow`);
    }
    super('optical flow', device);
    const given = Object.entries(spec).filter(([, value]) => value !== undefined);
    this.spec = { ...DEFAULTS, storage: [], ...(Object.fromEntries(given) as unknown as OpticalFlowSpec) };
    const create = (): GraphPipeline => new GraphPipeline(device, { ...options, ...describePipeline(this.spec) });
    this.pipeline = this.own(orDispose(this, create));
  }

  /** The size and format that an image must have, as `device.image` takes them. */
  imageSpec(role: FlowRole): Pick<Image, 'width' | 'height' | 'format'> {
    const { width, height, format, grid } = this.spec;
    if (role === 'input' || role === 'reference') return { width, height, format };
    const cells = { width: ceilDiv(width, grid), height: ceilDiv(height, grid) };
    return { ...cells, format: role === 'cost' ? Format.R16_UINT : Format.R16G16_SFLOAT };
  }

  /** A new set of zeroed images for a dispatch. They end with this object at the latest. */
  createImages(): FlowImages {
    const roles = ROLES.map(({ role }) => role).filter((role) => isConnected(this.spec, role));
    const images = roles.map((role) => [role, this.own(this.device.image(this.imageSpec(role), { name: role }))]);
    return Object.fromEntries(images) as FlowImages;
  }

  /** Each session remembers the frames of its own last dispatch, so use one for each stream of frames. */
  session(options: Omit<GraphSessionOptions, 'flags'> = {}): FlowSession {
    return new FlowSession(this, options);
  }
}

/** Dispatch it in a batch: `device.batch().dispatch(session, { input, reference, vectors }).run()`. */
export class FlowSession extends DeviceObject implements Dispatchable<FlowDispatch> {
  readonly graph: GraphSession;

  /** @internal */
  constructor(
    readonly flow: OpticalFlow,
    options: GraphSessionOptions,
  ) {
    flow.assertLive();
    super('optical-flow session', flow.device);
    flow.own(this);
    const flags = DataGraphPipelineSessionCreate.OPTICAL_FLOW_CACHE;
    this.graph = this.own(orDispose(this, () => new GraphSession(flow.pipeline, { ...options, flags })));
  }

  commands(dispatch: FlowDispatch, owner: Owned): Command[] {
    this.assertLive();
    const { flags = [], meanFlow = 0 } = dispatch;
    expectInteger(meanFlow, 'the mean flow', 0, LARGEST_WORD);
    const bindings = ROLES.flatMap(({ role }, binding) => {
      const resource = dispatch[role];
      this.check(role, resource);
      return resource ? [{ set: 0, binding, resource }] : [];
    });
    const bits = flags.reduce((all, flag) => all | valueOf(FLOW_FLAGS, flag, 'flag'), 0);
    const pNext = { VkDataGraphPipelineOpticalFlowDispatchInfoARM: { flags: bits, meanFlowL1NormHint: meanFlow } };
    return this.graph.commands({ bindings, info: { pNext } }, owner);
  }

  /** Vulkan leaves a wrong size or format undefined. */
  private check(role: FlowRole, image: Image | undefined): void {
    if (!isConnected(this.flow.spec, role)) {
      if (image) throw new UsageError(`a ${role} image needs optical flow that was made with \`${role}: true\``);
      return;
    }
    const { width, height, format } = this.flow.imageSpec(role);
    if (image instanceof Image && image.width === width && image.height === height && image.format === format) return;
    const wanted = `${nameOfFormat(format)} ${width}x${height}`;
    throw new UsageError(`optical flow's ${role} image must be ${wanted}, not ${image ?? 'absent'}`);
  }
}
