/** What the layer asks of the compiler. A request is JSON; SPIR-V and constants come through `CompilerHost`. */
import type { DeviceProfile } from './device.js';

export interface TensorDescription {
  /** A `VkFormat`. */
  readonly format: number;
  readonly shape: readonly number[];
  /** The strides in bytes, absent where the tensor is packed. */
  readonly strides?: readonly number[];
}

export interface PortDescription {
  readonly set: number;
  readonly binding: number;
  readonly arrayElement: number;
  /** The `VkDescriptorType` that the application's set layout declares there. */
  readonly descriptorType: number;
  /** Absent for images. */
  readonly tensor?: TensorDescription;
}

export interface ConstantDescription {
  readonly id: number;
  readonly tensor: TensorDescription;
}

/** One specialization constant's bytes, little-endian. */
export interface SpecializationEntry {
  readonly id: number;
  readonly bytes: readonly number[];
}

interface BaseRequest {
  readonly device: DeviceProfile;
  /** The environment variables that steer the compiler, by name. */
  readonly settings: Readonly<Record<string, string>>;
}

/** Compiles one entry point of a `SPV_ARM_graph` module to a plan. */
export interface GraphRequest extends BaseRequest {
  readonly kind: 'graph';
  readonly entryPoint: string;
  readonly specialization: readonly SpecializationEntry[];
  readonly resources: readonly PortDescription[];
  readonly constants: readonly ConstantDescription[];
  /** The text of the device's tuning table, if the user has one. */
  readonly tuning?: string;
}

/** Plans a single-node optical-flow pipeline. Enumerations and flags hold their Vulkan values. */
export interface FlowRequest extends BaseRequest {
  readonly kind: 'flow';
  readonly width: number;
  readonly height: number;
  readonly imageFormat: number;
  readonly flowVectorFormat: number;
  readonly costFormat: number;
  readonly outputGridSize: number;
  readonly hintGridSize: number;
  readonly performanceLevel: number;
  readonly flags: number;
  readonly resources: readonly PortDescription[];
  readonly connections: readonly { readonly connection: number; readonly set: number; readonly binding: number }[];
}

/**
 * Plans `vkCmdCopyTensorARM` between different strides. Nothing may compile while recording, so the plan has one
 * kernel, which serves every copy; see `kernels/tensor-copy.ts` for the push constants that the layer fills.
 */
export interface CopyRequest extends BaseRequest {
  readonly kind: 'copy';
}

/** Plans the copying out of a graph's tensors, for `SCORIA_CAPTURE`. */
export interface SnapshotRequest extends BaseRequest {
  readonly kind: 'snapshot';
  readonly resources: readonly PortDescription[];
}

/** Plans the computing of some of a graph's tensors, for `SCORIA_CAPTURE_TENSORS`, whose value `operators` is. */
export interface IntermediatesRequest extends Omit<GraphRequest, 'kind'> {
  readonly kind: 'intermediates';
  readonly operators: string;
}

/** Rewrites an application's `SPV_ARM_tensors` shader. The reply's only blob is the new module. */
export interface RewriteRequest extends BaseRequest {
  readonly kind: 'rewrite';
}

export type CompileRequest =
  GraphRequest | FlowRequest | CopyRequest | SnapshotRequest | IntermediatesRequest | RewriteRequest;

export interface CompilerHost {
  /** The request's SPIR-V module; empty for the kinds that have none. */
  readonly module: Uint32Array;
  /** The packed bytes of an application's constant. Whatever is read joins the cache key. */
  readConstant(id: number): Uint8Array;
  /** Receives the files that `SCORIA_DUMP` asks for; absent when it is not set. */
  readonly dump?: (name: string, content: string | Uint8Array) => void;
  /** Is told each time that one of a graph's kernels has been written. */
  readonly onKernel?: (done: number, total: number) => void;
}

/**
 * The reply of the bundle's `globalThis.scoriaCompile(requestJson, host)`, which never throws. `json` is a `Plan`,
 * or `{}` for a rewrite.
 */
export type CompileReply =
  | { readonly json: string; readonly blobs: readonly Uint8Array[] }
  | { readonly error: string; readonly cause: 'invalid' | 'unsupported' | 'internal' };
