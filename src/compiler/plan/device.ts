/** What the compiler knows of a device. The layer reports only features that it has enabled. */

export type MatrixComponent = 'f16' | 'bf16' | 'f32' | 'i8' | 'i32';

/** A subgroup-scope, non-saturating `VK_KHR_cooperative_matrix` shape with equal A and B, and equal C and result. */
export interface MatrixShape {
  readonly m: number;
  readonly n: number;
  readonly k: number;
  readonly operand: MatrixComponent;
  readonly accumulator: MatrixComponent;
}

export interface DeviceFeatures {
  readonly int8: boolean;
  readonly int16: boolean;
  readonly int64: boolean;
  readonly float16: boolean;
  /** `storageBuffer8BitAccess`. */
  readonly storage8: boolean;
  /** `storageBuffer16BitAccess`. */
  readonly storage16: boolean;
  /** `shaderIntegerDotProduct`, with packed signed 4×8-bit products reported as accelerated. */
  readonly dotProduct: boolean;
  readonly vulkanMemoryModel: boolean;
  /** Subgroup arithmetic and shuffles in compute shaders. */
  readonly subgroupArithmetic: boolean;
  /** A compute pipeline can require full subgroups of `subgroupSize`. */
  readonly subgroupSizeControl: boolean;
  /** `shaderSignedZeroInfNanPreserveFloat32`. */
  readonly preserveSpecials32: boolean;
  /** `shaderSignedZeroInfNanPreserveFloat16`. */
  readonly preserveSpecials16: boolean;
  /** `shaderRoundingModeRTEFloat16`. */
  readonly roundToEven16: boolean;
  /** `shaderStorageImageWriteWithoutFormat`. */
  readonly imageWriteWithoutFormat: boolean;
  /** `VK_NV_cooperative_matrix2`: workgroup scope, flexible dimensions, tensor addressing, per-element operations. */
  readonly workgroupMatrices: boolean;
  /** `VK_EXT_shader_replicated_composites` in the driver itself. */
  readonly replicatedComposites: boolean;
}

export interface DeviceProfile {
  readonly name: string;
  readonly vendorId: number;
  readonly deviceId: number;
  readonly kind: 'discrete' | 'integrated' | 'virtual' | 'cpu' | 'other';
  /** Multiprocessors or compute units, where a vendor extension tells; otherwise 0. */
  readonly computeUnits: number;
  readonly subgroupSize: number;
  readonly maxWorkgroupInvocations: number;
  readonly maxWorkgroupCount: readonly number[];
  readonly maxSharedBytes: number;
  readonly features: DeviceFeatures;
  readonly matrixShapes: readonly MatrixShape[];
}
