/**
 * What a VGF file holds, as plain data: the decoder returns it and the encoder takes it. Entries refer to each other by
 * their index in the model's lists. Vulkan enums are stored as numbers, unchecked.
 */
import type { Shape } from '../../base/shape.js';
import type { ByteSource } from '../../base/byte-source.js';

export type VgfModuleType = 'compute' | 'graph';

/** Without `words` or `source` the module is a placeholder, whose code the application supplies. */
export type VgfCode =
  | { readonly language: 'spirv'; readonly words?: Uint32Array }
  | { readonly language: 'glsl' | 'hlsl'; readonly source?: string };

export interface VgfModule {
  readonly type: VgfModuleType;
  readonly name: string;
  readonly entryPoint: string;
  /** Absent where the file does not even name a language. */
  readonly code?: VgfCode;
}

export type VgfResourceCategory = 'input' | 'output' | 'intermediate' | 'constant';

export interface VgfSampler {
  readonly minFilter: number;
  readonly magFilter: number;
  readonly addressModeU: number;
  readonly addressModeV: number;
  readonly borderColor: number;
}

export interface VgfResource {
  readonly category: VgfResourceCategory;
  /** A `VkDescriptorType`. Constants have none. */
  readonly descriptorType?: number;
  /** A `VkFormat`. */
  readonly format: number;
  /** A dynamic extent is -1. */
  readonly shape: Shape;
  /** The strides in bytes, empty where the resource is packed. */
  readonly strides: readonly number[];
  readonly sampler?: VgfSampler;
  /** Resources of one group share their memory. */
  readonly aliasGroup?: number;
}

export interface VgfConstant {
  readonly resource: number;
  /** The axis along which the data is 2:4 sparse. It is stored in full all the same. */
  readonly sparseAxis?: number;
  /** @internal The `place` of the graph's constant that it was made from. */
  readonly place?: number;
  /** `data.read()` gives a view of the decoded memory, or reads the file. */
  readonly data: ByteSource;
}

export interface VgfBinding {
  readonly binding: number;
  readonly resource: number;
}

/** An input or output of the whole model. */
export interface VgfPort extends VgfBinding {
  readonly name?: string;
}

export interface VgfDescriptorSet {
  /** The set's number. Absent, it is the set's position in its segment. */
  readonly index?: number;
  readonly bindings: readonly VgfBinding[];
}

export interface VgfPushConstantRange {
  readonly stageFlags: number;
  readonly offset: number;
  readonly size: number;
}

/** Supplies the module's `OpGraphConstantARM` of this `id` from the model's constant at index `constant`. */
export interface VgfConstantBinding {
  readonly id: number;
  readonly constant: number;
}

export interface VgfSegment {
  readonly type: VgfModuleType;
  readonly name: string;
  readonly module: number;
  readonly descriptorSets: readonly VgfDescriptorSet[];
  readonly inputs: readonly VgfBinding[];
  readonly outputs: readonly VgfBinding[];
  readonly constants: readonly VgfConstantBinding[];
  /** Workgroup counts of a compute segment. */
  readonly dispatchShape: readonly [number, number, number];
  readonly pushConstantRanges: readonly VgfPushConstantRange[];
}

export interface VgfModel {
  readonly modules: readonly VgfModule[];
  readonly resources: readonly VgfResource[];
  readonly constants: readonly VgfConstant[];
  /** The segments, in the order in which they run. */
  readonly segments: readonly VgfSegment[];
  readonly inputs: readonly VgfPort[];
  readonly outputs: readonly VgfPort[];
  /**
   * Present where the source model has inputs that nothing uses, and that therefore have no port: the names of all its
   * inputs. The binding of each port is then its position in this list.
   */
  readonly inputNames?: readonly string[];
  /** The `VK_HEADER_VERSION` of the program that wrote the file. */
  readonly vulkanHeaderVersion?: number;
}

export interface VgfVersion {
  readonly major: number;
  readonly minor: number;
  readonly patch: number;
}

/** A decoded file. Every index in it is in range. */
export interface Vgf extends VgfModel {
  readonly version: VgfVersion;
  readonly vulkanHeaderVersion: number;
}
