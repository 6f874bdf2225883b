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

/** What no driver reports, so that the device's target must vouch for it. Each is safe to leave out. */
export interface Traits {
  /** `Fma` rounds once. */
  readonly fusedMultiplyAdd: boolean;
  /** The functions of GLSL.std.450 give NaN for NaN, which `preserveSpecials32` does not promise. */
  readonly functionsKeepNan: boolean;
  /** Subnormal f16 values survive conversions and products. */
  readonly halfSubnormals: boolean;
  /** Arithmetic on pairs of f16 is faster than on f32. */
  readonly packedHalves: boolean;
  /** `RoundEven` is true to its name. Lavapipe's takes ties away from zero at 512 bits. */
  readonly roundsTiesEven: boolean;
}

export interface DeviceFeatures extends Partial<Traits> {
  readonly int8: boolean;
  readonly int16: boolean;
  readonly int64: boolean;
  readonly float16: boolean;
  /** `storageBuffer8BitAccess`. */
  readonly storage8: boolean;
  /** `storageBuffer16BitAccess`. */
  readonly storage16: boolean;
  /** `shaderIntegerDotProduct`, on a chip that has instructions for packed 4×8-bit products. */
  readonly dotProduct: boolean;
  /**
   * Whether the device has fast dot products of a signed with an unsigned operand, which tells some generations of
   * chips apart.
   */
  readonly mixedDotProduct: boolean;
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
  /** f16 may have a rounding mode that f32 does not share. */
  readonly separateRounding: boolean;
  /** `shaderStorageImageWriteWithoutFormat`. */
  readonly imageWriteWithoutFormat: boolean;
  /**
   * `VK_NV_cooperative_matrix2`, with tensor addressing and per-element operations. Workgroups of 128 and 256 threads
   * multiply f16 tiles whose sides are multiples of 64, up to 256, and whose depth is a multiple of 32.
   */
  readonly workgroupMatrices: boolean;
  /** `VK_EXT_shader_replicated_composites` in the driver itself. */
  readonly replicatedComposites: boolean;
}

export interface DeviceProfile {
  readonly name: string;
  readonly vendorId: number;
  readonly deviceId: number;
  /** A `VkDriverId`. */
  readonly driverId: number;
  readonly kind: 'discrete' | 'integrated' | 'virtual' | 'cpu' | 'other';
  /** Multiprocessors or compute units, where a vendor extension tells; otherwise 0. */
  readonly computeUnits: number;
  readonly subgroupSize: number;
  /** The sizes that a pipeline may require, in rising order. */
  readonly subgroupSizes: readonly number[];
  /** The most subgroups in a workgroup that requires a size. */
  readonly maxWorkgroupSubgroups: number;
  readonly maxWorkgroupInvocations: number;
  readonly maxWorkgroupCount: readonly number[];
  readonly maxSharedBytes: number;
  readonly features: DeviceFeatures;
  readonly matrixShapes: readonly MatrixShape[];
}
