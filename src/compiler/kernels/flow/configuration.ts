/** Checks an application's request for an optical-flow pipeline, and restates it without Vulkan's numbers. */
import { GraphError, UnsupportedError } from '../../../base/errors.js';
import { ceilDiv, roundUp } from '../../../base/math.js';
import type { DeviceProfile } from '../../plan/device.js';
import type { FlowRequest } from '../../plan/request.js';
import type { ImageBinding, StorageFormat } from '../../../spirv/shader/image.js';

export interface FrameSize {
  readonly width: number;
  readonly height: number;
}

export interface FrameFormat {
  readonly name: string;
  readonly channels: 1 | 3;
  /** Whether a channel holds one of 256 values. */
  readonly bytes: boolean;
  readonly storage: StorageFormat;
}

export interface FlowConfiguration {
  readonly device: DeviceProfile;
  /** The size of each pyramid level. Level 0 is the frame. */
  readonly levels: readonly FrameSize[];
  /** The level whose pixels are the cells of the output grid. */
  readonly finest: number;
  readonly output: FrameSize;
  readonly format: FrameFormat;
  /** Whether the bilateral filter runs. */
  readonly smooth: boolean;
  readonly images: {
    readonly input: ImageBinding;
    readonly reference: ImageBinding;
    readonly vectors: ImageBinding;
    readonly hint?: ImageBinding;
    readonly cost?: ImageBinding;
  };
}

export const COARSEST_LEVEL = 5;

const SIDE = { min: 64, max: 8192 };
const GRIDS = [1, 2, 4, 8];
const LEVELS = ['UNKNOWN', 'SLOW', 'MEDIUM', 'FAST'];
const CREATE_FLAGS = { HINT: 1, COST: 2 };

/** By `VkFormat`. SPIR-V can name only some of them. */
const FRAME_FORMATS: Readonly<Record<number, FrameFormat | undefined>> = {
  9: { name: 'R8_UNORM', channels: 1, bytes: true, storage: 'R8' },
  23: { name: 'R8G8B8_UNORM', channels: 3, bytes: true, storage: 'Unknown' },
  30: { name: 'B8G8R8_UNORM', channels: 3, bytes: true, storage: 'Unknown' },
  37: { name: 'R8G8B8A8_UNORM', channels: 3, bytes: true, storage: 'Rgba8' },
  44: { name: 'B8G8R8A8_UNORM', channels: 3, bytes: true, storage: 'Unknown' },
  122: { name: 'B10G11R11_UFLOAT_PACK32', channels: 3, bytes: false, storage: 'R11fG11fB10f' },
};
const R16_UINT = 74;
const R16G16_SFLOAT = 83;

/** In the order of `VkDataGraphPipelineNodeConnectionTypeARM`. */
const CONNECTIONS = ['INPUT', 'REFERENCE', 'HINT', 'FLOW_VECTOR', 'COST'] as const;
const FIRST_CONNECTION = 1000631000;
type ConnectionName = (typeof CONNECTIONS)[number];
type Connection = FlowRequest['connections'][number];

const DESCRIPTOR = { combinedImageSampler: 1, sampledImage: 2, storageImage: 3 };

function unsupported(what: string, choices: string): UnsupportedError {
  return new UnsupportedError(`optical flow does not support ${what}; use ${choices}`);
}

function checkParameters(request: FlowRequest): void {
  const { width, height, outputGridSize, hintGridSize, performanceLevel, flags } = request;
  if (Math.min(width, height) < SIDE.min || Math.max(width, height) > SIDE.max) {
    throw unsupported(`the size ${width}x${height}`, `sides from ${SIDE.min} to ${SIDE.max}`);
  }
  if (!GRIDS.includes(outputGridSize)) throw unsupported(`the grid size ${outputGridSize}`, GRIDS.join(', '));
  if (hintGridSize !== 0 && hintGridSize !== outputGridSize) {
    throw unsupported(`the hint grid size ${hintGridSize}`, `the output's, ${outputGridSize}`);
  }
  if (!(performanceLevel in LEVELS)) throw unsupported(`the performance level ${performanceLevel}`, LEVELS.join(', '));
  if (flags & ~(CREATE_FLAGS.HINT | CREATE_FLAGS.COST)) {
    throw unsupported(`the create flags 0x${flags.toString(16)}`, 'ENABLE_HINT, ENABLE_COST');
  }
  if (request.flowVectorFormat !== R16G16_SFLOAT) {
    throw unsupported(`the flow vector format VkFormat ${request.flowVectorFormat}`, 'R16G16_SFLOAT');
  }
  if (flags & CREATE_FLAGS.COST && request.costFormat !== R16_UINT) {
    throw unsupported(`the cost format VkFormat ${request.costFormat}`, 'R16_UINT');
  }
}

function frameFormat({ imageFormat }: FlowRequest): FrameFormat {
  const format = FRAME_FORMATS[imageFormat];
  if (format) return format;
  const names = Object.values(FRAME_FORMATS).map((known) => known?.name);
  throw unsupported(`the image format VkFormat ${imageFormat}`, names.join(', '));
}

function connectionsByName({ connections, flags }: FlowRequest): Map<ConnectionName, Connection> {
  const byName = new Map<ConnectionName, Connection>();
  for (const connection of connections) {
    const { set, binding } = connection;
    const name: ConnectionName | undefined = CONNECTIONS[connection.connection - FIRST_CONNECTION];
    if (!name) throw unsupported(`the connection type ${connection.connection}`, CONNECTIONS.join(', '));
    if (byName.has(name)) throw new GraphError(`optical flow has two ${name} connections`);
    for (const [otherName, other] of byName) {
      if (other.set !== set || other.binding !== binding) continue;
      throw new GraphError(`the ${otherName} and ${name} connections both use set ${set}, binding ${binding}`);
    }
    byName.set(name, connection);
  }
  for (const name of ['HINT', 'COST'] as const) {
    if (byName.has(name) && !(flags & CREATE_FLAGS[name])) {
      throw new GraphError(`optical flow has a ${name} connection, but ENABLE_${name} is not set`);
    }
  }
  return byName;
}

function bindImages(request: FlowRequest, format: FrameFormat): FlowConfiguration['images'] {
  const connections = connectionsByName(request);
  const bind = (name: ConnectionName, access: ImageBinding['access'], storage: StorageFormat): ImageBinding => {
    const connection = connections.get(name);
    if (!connection) throw new GraphError(`optical flow lacks its ${name} connection`);
    const { set, binding } = connection;
    const place = `the ${name} connection at set ${set}, binding ${binding}`;
    const type = request.resources.find((found) => found.set === set && found.binding === binding)?.descriptorType;
    if (type === undefined) throw new GraphError(`${place} has no resource`);
    if (type === DESCRIPTOR.storageImage) return { set, binding, access, storage };
    if (access === 'write') throw unsupported(`VkDescriptorType ${type} for ${place}`, 'a storage image');
    if (type === DESCRIPTOR.sampledImage || type === DESCRIPTOR.combinedImageSampler) return { set, binding, access };
    throw unsupported(`VkDescriptorType ${type} for ${place}`, 'a sampled or storage image');
  };
  return {
    input: bind('INPUT', 'read', format.storage),
    reference: bind('REFERENCE', 'read', format.storage),
    vectors: bind('FLOW_VECTOR', 'write', 'Rg16f'),
    hint: request.flags & CREATE_FLAGS.HINT ? bind('HINT', 'read', 'Rg16f') : undefined,
    cost: request.flags & CREATE_FLAGS.COST ? bind('COST', 'write', 'R16ui') : undefined,
  };
}

/** Each level is half the one below, rounded up to an even size. */
function pyramidSizes(frame: FrameSize): FrameSize[] {
  const halve = (side: number): number => roundUp(ceilDiv(side, 2), 2);
  const levels = [frame];
  for (let level = 0; level < COARSEST_LEVEL; level++) {
    levels.push({ width: halve(levels[level].width), height: halve(levels[level].height) });
  }
  return levels;
}

export function configure(request: FlowRequest): FlowConfiguration {
  checkParameters(request);
  const { width, height, outputGridSize: grid } = request;
  const { device } = request;
  const format = frameFormat(request);
  return {
    device,
    levels: pyramidSizes({ width, height }),
    finest: GRIDS.indexOf(grid),
    output: { width: ceilDiv(width, grid), height: ceilDiv(height, grid) },
    format,
    smooth: LEVELS[request.performanceLevel] !== 'FAST',
    images: bindImages(request, format),
  };
}
