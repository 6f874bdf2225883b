/** What the C++ workload library asks of the planner. `native/workload/include/mlworkloadlib/c_api.h` has the fields. */
import type { SourceJob } from '../../../spirv/source-compiler.js';

/** Each name is at its value in the C API. */
export const KINDS = [undefined, 'tensor', 'buffer', 'image'] as const;
export const ACCESSES = ['read', 'write', 'readWrite'] as const;
export const LANGUAGES = [undefined, 'spirv', 'glsl', 'hlsl'] as const;

export interface Sampler {
  readonly magFilter: number;
  readonly minFilter: number;
  readonly mipmapMode: number;
  readonly addressModeU: number;
  readonly addressModeV: number;
  readonly addressModeW: number;
  readonly borderColor: number;
}

/** Width, height and depth. */
export type Extent = readonly [number, number, number];
/** The members of a `VkImageSubresourceRange`. */
export type Subresources = readonly [number, number, number, number, number];

/** A zero leaves the choice to the planner. */
export interface Requirements {
  readonly kind: number;
  readonly descriptorType: number;
  readonly format: number;
  readonly elementCount: number;
  readonly needsMemory: boolean;
  readonly tensorUsage: number;
  readonly shape: readonly number[];
  readonly strides: readonly number[];
  readonly bufferUsage: number;
  readonly byteSize: number;
  readonly imageUsage: number;
  readonly extent: Extent;
  readonly layout: number;
  readonly range: Subresources;
  readonly hasSampler: boolean;
  readonly sampler: Sampler;
}

export interface DescribedResource {
  readonly name: string;
  readonly set: number;
  readonly binding: number;
  readonly access: number;
  readonly requirements: Requirements;
}

export interface DescribedConstant {
  readonly requirements: Requirements;
  readonly isSparse: boolean;
  readonly sparseAxis: number;
}

export interface PackedSpecialization {
  readonly entries: readonly { readonly id: number; readonly offset: number; readonly size: number }[];
  readonly data: readonly number[];
}

/** SPIR-V travels apart, as bytes. */
export interface ModuleCode {
  readonly kind: number;
  readonly source: string;
  readonly buildOptions: string;
  readonly includeDirs: readonly string[];
}

/** Source 0 holds its SPIR-V, and the later sources its constants. */
export interface Description {
  readonly isGraph: boolean;
  readonly code: ModuleCode;
  readonly entryPoint: string;
  readonly resources: readonly DescribedResource[];
  readonly constants: readonly DescribedConstant[];
  readonly specialization: PackedSpecialization;
  readonly groups: Extent;
  readonly pushConstantBytes: number;
}

/** Without a description, source 0 is a VGF. */
export interface LoadRequest {
  readonly kind: 'load';
  readonly description: Description | null;
  readonly inputShapes: readonly { readonly name: string; readonly shape: readonly number[] }[];
}

/** Asks whether the SPIR-V in source 0 suits its segment. */
export interface ModuleRequest {
  readonly kind: 'module';
  readonly isGraph: boolean;
  readonly entryPoint: string;
  readonly specialization: PackedSpecialization;
  readonly bindings: readonly {
    readonly set: number;
    readonly binding: number;
    readonly name: string;
    readonly descriptorType: number;
    readonly byteSize: number;
  }[];
}

/** Asks how to call a shader compiler. */
export interface SourceRequest extends SourceJob {
  readonly kind: 'source';
}

export type Request = LoadRequest | ModuleRequest | SourceRequest;

/** The library keeps files and weights, and lends the bytes that are asked for. */
export interface PlannerHost {
  readonly sizes: readonly number[];
  read(source: number, offset: number, length: number): Uint8Array;
}
