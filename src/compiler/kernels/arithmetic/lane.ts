/** How kernels hold one tensor element while they compute with it. */
import type { Value } from '../../../graph/ir.js';
import type { DeviceFeatures } from '../../plan/device.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import type { ShaderWriter } from '../../../spirv/shader/shader.js';

/**
 * Every float type is held as `f32`, and integers up to 32 bits as a sign-extended `i32`. An `i48` is the low and
 * high word of its sign extension to 64 bits.
 */
export type Lane = SpirvExpr<'bool'> | SpirvExpr<'i32'> | SpirvExpr<'f32'> | SpirvExpr<'u32x2'>;

export interface HalfWatch {
  /** Takes each number that is about to become f16, and gives the one to round. */
  pass(lane: SpirvExpr<'f32'>): SpirvExpr<'f32'>;
  /** Returns a lane that is no larger than the floats among `sources`. If f16 holds those, it needs no look. */
  bounded<L extends Lane>(lane: L, sources: readonly Lane[]): L;
}

/** The shader being written, and what its device can do. */
export interface KernelScope {
  readonly shader: ShaderWriter;
  readonly features: DeviceFeatures;
  readonly overflows?: HalfWatch;
}

/** What an elementwise rule may ask beyond its operands. */
export interface ElementwiseTarget extends KernelScope {
  /** One element of a rank-1 tensor, for TABLE. The caller keeps the position in range. */
  lookUp(table: Value, position: SpirvExpr<'i32'>): Lane;
}
