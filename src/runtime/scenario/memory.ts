/** A scenario's buffers, tensors and images: what each is to be, with its contents, and then the objects on a device. */
import { FormatError, ScoriaError, UnsupportedError } from '../../base/errors.js';
import { DYNAMIC, elementCount, formatShape, type Shape } from '../../base/shape.js';
import { createAliased, createResource, type AliasSpec } from '../../gpu/compute/aliasing.js';
import type { DeviceArray } from '../../gpu/compute/array.js';
import type { Device } from '../../gpu/compute/device.js';
import { mostLevels, type ImageSpec, type ImageUse } from '../../gpu/compute/image-spec.js';
import type { Image } from '../../gpu/compute/image.js';
import type { SamplerSpec } from '../../gpu/compute/sampler.js';
import { tensorLayout, type Tensor, type MemoryTiling } from '../../gpu/compute/tensor.js';
import { writeNpy } from '../../formats/npy/index.js';
import { concerning } from '../../host/errors.js';
import { formatInfo, nameOfFormat } from '../../gpu/vulkan/format.js';
import {
  BorderColor,
  Filter,
  Format,
  SamplerAddressMode,
  SamplerMipmapMode,
} from '../../gpu/vulkan/generated/constants.js';
import type { Catalog } from './catalog.js';
import {
  expectBytes,
  expectShape,
  imageEncoder,
  loadArray,
  loadImage,
  locate,
  npyTypeOfFormat,
  type DataSource,
} from './data-files.js';
import { quote } from './names.js';
import type { ResourceSpec } from './schema.js';

export const MEMORY_KINDS = ['buffer', 'tensor', 'image'] as const;
export type MemoryObjectKind = (typeof MEMORY_KINDS)[number];
export type MemoryObject = DeviceArray<Uint8Array> | Tensor | Image;

const ADDRESS_MODES = {
  CLAMP_EDGE: SamplerAddressMode.CLAMP_TO_EDGE,
  CLAMP_BORDER: SamplerAddressMode.CLAMP_TO_BORDER,
  REPEAT: SamplerAddressMode.REPEAT,
  MIRRORED_REPEAT: SamplerAddressMode.MIRRORED_REPEAT,
} as const;

export function formatNamed(name: string): number {
  return Format[name.replace('VK_FORMAT_', '') as keyof typeof Format];
}

export class MemoryPlan {
  format: number = Format.R8_SINT;
  /** A tensor's, whose dynamic extents the graphs fill in. An image's is `[1, height, width, components]`. */
  shape: Shape = [];
  /** What the commands do with an image. */
  readonly uses = new Set<ImageUse>();
  levels = 1;
  contents?: Uint8Array;
  /** Where it is saved, and as what. */
  output?: { readonly path: string; encode(bytes: Uint8Array): Uint8Array };

  constructor(
    readonly spec: ResourceSpec<MemoryObjectKind>,
    private readonly catalog: Catalog,
  ) {
    if (spec.kind === 'buffer') this.planBuffer(spec);
    else if (spec.kind === 'tensor') this.planTensor(spec);
    else this.planImage(spec);
    const { dst, where } = spec;
    if (dst !== undefined)
      this.output = concerning(`${where}.dst`, () => this.planOutput(locate(catalog.setting.outputDir, dst)));
  }

  get tiling(): MemoryTiling | undefined {
    return this.spec.kind === 'buffer' ? undefined : (this.spec.tiling?.toLowerCase() as MemoryTiling | undefined);
  }

  toAliasSpec(tiling: MemoryTiling | undefined = this.tiling): AliasSpec {
    const { spec, format, shape } = this;
    const placed = { name: spec.uid, offset: spec.memory_group?.offset };
    if (spec.kind === 'buffer') return { ...placed, array: Uint8Array, length: spec.size };
    return spec.kind === 'tensor'
      ? { ...placed, tensor: { format, shape, tiling } }
      : { ...placed, image: this.imageSpec(spec, tiling) };
  }

  private load<T>(read: (source: DataSource) => T): T | undefined {
    const { spec, catalog } = this;
    const label = `Load ${spec.kind[0].toUpperCase()}${spec.kind.slice(1)}: ${spec.uid}`;
    const { src } = spec;
    return catalog.setting.counters.time('Scenario Setup', label, () =>
      src === undefined ? undefined : catalog.load({ ...spec, src }, read),
    );
  }

  private warn(message: string): void {
    this.catalog.setting.warn(`${this.spec.where}: ${message}`);
  }

  private planBuffer({ size }: ResourceSpec<'buffer'>): void {
    this.shape = [size];
    this.contents = this.load((source) => expectBytes(loadArray(source).bytes, size));
  }

  private planTensor({ format, dims, where }: ResourceSpec<'tensor'>): void {
    this.format = formatNamed(format);
    const dtype = concerning(`${where}.format`, () => npyTypeOfFormat(this.format));
    this.shape = dims.map((extent) => (extent !== '?' && extent > 0 ? extent : DYNAMIC));
    this.contents = this.load((source) => {
      const { bytes, shape, dtype: found = dtype } = loadArray(source);
      this.shape = this.shape.map((extent, axis) => (extent === DYNAMIC ? (shape?.[axis] ?? extent) : extent));
      if (dims.length > 0 || elementCount(shape ?? []) !== 1) expectShape(shape, this.shape);
      if (bytes.length !== elementCount(this.shape) * formatInfo(this.format).bytes) {
        throw new FormatError(
          `${bytes.length} bytes of ${found} are not ${nameOfFormat(this.format)}${formatShape(this.shape)}`,
        );
      }
      if (found.startsWith('float') !== dtype.startsWith('float'))
        this.warn(`the bits of its ${found} file are taken as ${nameOfFormat(this.format)}`);
      return bytes;
    });
  }

  private planImage(spec: ResourceSpec<'image'>): void {
    const { dims, mips = 1, shader_access: access, where } = spec;
    const [batch, width, height, depth] = dims;
    if (batch !== 1 || depth !== 1)
      throw new FormatError(`${where}.dims: an image is [1, width, height, 1], not ${formatShape(dims)}`);
    if (typeof mips === 'boolean') this.warn('mips is a number of levels, and a boolean means 1');
    else this.levels = mips;
    if (this.levels > mostLevels(width, height)) {
      throw new FormatError(
        `${where}.mips: a ${width}x${height} image has at most ${mostLevels(width, height)} levels`,
      );
    }
    if (spec.custom_border_color && !spec.border_color)
      throw new FormatError(`${where}: custom_border_color needs a border_color`);
    const declared = formatNamed(spec.format);
    const file = this.load((source) =>
      loadImage(source, { width, height, format: declared }, (message) => this.warn(message)),
    );
    // Few devices can copy to a format with stencil, and no shader here reads one.
    const plain = declared === Format.D32_SFLOAT_S8_UINT ? Format.D32_SFLOAT : declared;
    this.format = file?.format ?? plain;
    if (this.format !== plain) this.warn(`it takes the format of its file, ${nameOfFormat(this.format)}`);
    this.contents = file && new Uint8Array(Buffer.concat(file.levels.slice(0, this.levels)));
    this.shape = [1, height, width, concerning(`${where}.format`, () => formatInfo(this.format).components)];
    if (access === 'readonly' || access === 'readwrite') this.uses.add('sampled');
    if (spec.color_attachment) this.uses.add('attachment');
    else if (access !== 'readonly') this.uses.add('storage');
  }

  private planOutput(path: string): MemoryPlan['output'] {
    const { format, shape } = this;
    if (this.spec.kind === 'image')
      return { path, encode: imageEncoder(path, { format, height: shape[1], width: shape[2] }) };
    return { path, encode: (bytes) => writeNpy({ dtype: npyTypeOfFormat(format), shape: this.shape, bytes }) };
  }

  private imageSpec(spec: ResourceSpec<'image'>, tiling: MemoryTiling | undefined): ImageSpec {
    const [across, down = across] = [spec.border_address_mode ?? 'CLAMP_EDGE'].flat();
    const sampler: SamplerSpec = {
      minFilter: Filter[spec.min_filter ?? 'NEAREST'],
      magFilter: Filter[spec.mag_filter ?? 'NEAREST'],
      mipmapMode: SamplerMipmapMode[spec.mip_filter ?? 'NEAREST'],
      addressModeU: ADDRESS_MODES[across],
      addressModeV: ADDRESS_MODES[down],
      borderColor: BorderColor[spec.border_color ?? 'FLOAT_TRANSPARENT_BLACK'],
      customBorderColor: spec.custom_border_color,
    };
    const [, height, width] = this.shape;
    return { width, height, format: this.format, levels: this.levels, uses: [...this.uses], tiling, sampler };
  }
}

/** Checks what can be known only once the commands have been planned, and returns those that share memory, together. */
export function groupPlans(plans: readonly MemoryPlan[], warn: (message: string) => void): MemoryPlan[][] {
  const groups = new Map<string | MemoryPlan, MemoryPlan[]>();
  const savers = new Map<string, MemoryPlan>();
  for (const plan of plans) {
    const { spec, shape, format, output } = plan;
    if (shape.includes(DYNAMIC))
      throw new ScoriaError(`${spec.where}.dims: no graph gives ${formatShape(shape)} its shape`);
    if (spec.kind === 'tensor') concerning(`${spec.where}.dims`, () => tensorLayout({ shape, format }));
    const rival = output && savers.get(output.path);
    if (rival) warn(`${spec.where}.dst: it replaces the file of ${rival.spec.where}`);
    if (output) savers.set(output.path, plan);
    const key = spec.memory_group?.id ?? plan;
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key)?.push(plan);
  }
  for (const group of groups.values()) if (group.length > 1) checkGroup(group, warn);
  return [...groups.values()];
}

function checkGroup(group: readonly MemoryPlan[], warn: (message: string) => void): void {
  const place = ({ spec }: MemoryPlan): string => `${spec.where}.memory_group`;
  const mipmapped = group.find(({ levels }) => levels > 1);
  if (mipmapped) throw new UnsupportedError(`${place(mipmapped)}: an image with mip levels cannot share memory`);
  const optimal = group.find(({ spec, tiling }) => spec.kind === 'tensor' && tiling === 'optimal');
  const linear = group.find(({ spec, tiling }) => (tiling ?? (spec.kind === 'tensor' && 'linear')) === 'linear');
  if (optimal && linear) {
    const names = `${quote(optimal.spec.uid)} is OPTIMAL and ${quote(linear.spec.uid)} is LINEAR`;
    throw new UnsupportedError(`${place(linear)}: Aliased resources must have identical tiling, but ${names}`);
  }
  const [first, second] = group.filter(({ contents }) => contents);
  if (second)
    warn(`${place(second)}: its src is written after that of ${quote(first.spec.uid)}, which shares its memory`);
}

/** Makes the group's objects, in its order, zeroed. */
export function createGroup(device: Device, group: readonly MemoryPlan[]): MemoryObject[] {
  for (const plan of group) checkLevels(device, plan);
  const { where } = group[0].spec;
  if (group.length === 1)
    return [concerning(where, () => createResource(device, group[0].toAliasSpec()) as MemoryObject)];
  const isOptimal = group.some(({ spec, tiling }) => spec.kind === 'tensor' && tiling === 'optimal');
  const specs = group.map((plan) => plan.toAliasSpec(isOptimal ? 'optimal' : plan.tiling));
  return concerning(`${where}.memory_group`, () => createAliased(device, specs, {}) as MemoryObject[]);
}

function checkLevels({ limits, name }: Device, { levels, spec }: MemoryPlan): void {
  const most = mostLevels(limits.maxImageDimension2D, 1);
  if (levels > most)
    throw new UnsupportedError(`${spec.where}.mips: the mip level provided is not supported: ${name} has ${most}`);
}
