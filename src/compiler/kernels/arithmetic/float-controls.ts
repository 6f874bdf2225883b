/** Unless a shader asks otherwise, a driver may assume that no float is infinite or NaN, and may round f16 toward zero. */
import type { DeviceFeatures } from '../../plan/device.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { Capability, ExecutionMode } from '../../../spirv/generated/grammar.js';
import type { KernelScope } from './lane.js';

export const SIGN_BIT = 0x80000000;
export const INFINITY_BITS = 0x7f800000;

/** Whether the device's own conversion to f16 can be made to round to even and keep infinities. */
export function roundsHalvesNatively(features: DeviceFeatures): boolean {
  return features.float16 && features.roundToEven16 && features.preserveSpecials16;
}

/** Asks for IEEE behaviour as far as the device offers it. Calling it again adds nothing. */
export function declareFloatControls({ shader, features }: KernelScope): void {
  const { module } = shader.emitter;
  const preserveSpecials = (bits: number): void => {
    module.require(Capability.SignedZeroInfNanPreserve);
    shader.executionMode(ExecutionMode.SignedZeroInfNanPreserve, bits);
  };
  module.once('float controls', () => {
    if (features.preserveSpecials32) preserveSpecials(32);
    if (roundsHalvesNatively(features)) {
      preserveSpecials(16);
      module.require(Capability.RoundingModeRTE);
      shader.executionMode(ExecutionMode.RoundingModeRTE, 16);
      if (!features.separateRounding) shader.executionMode(ExecutionMode.RoundingModeRTE, 32);
    }
    return 0;
  });
}

export function magnitudeBits(x: SpirvExpr<'f32'>): SpirvExpr<'u32'> {
  return x.as('u32').and(~SIGN_BIT);
}

/** Where NaNs are not preserved a driver may fold `OpIsNan` to false, but it cannot fold a test of the bits. */
export function isNan({ shader, features }: KernelScope, x: SpirvExpr<'f32'>): SpirvExpr<'bool'> {
  if (x.constant !== undefined) return shader.constant('bool', Number(Number.isNaN(x.constant)));
  return features.preserveSpecials32 ? x.isNan() : magnitudeBits(x).gt(INFINITY_BITS);
}

export function isFinite(x: SpirvExpr<'f32'>): SpirvExpr<'bool'> {
  return magnitudeBits(x).lt(INFINITY_BITS);
}

/** A non-negative `magnitude` with the sign of `source`. */
export function withSignOf(source: SpirvExpr<'f32'>, magnitude: SpirvExpr<'f32'>): SpirvExpr<'f32'> {
  return magnitude.as('u32').or(source.as('u32').and(SIGN_BIT)).as('f32');
}

/** The nearest whole number, with ties to even also where the driver's `RoundEven` takes them away from zero. */
export function roundTiesToEven(x: SpirvExpr<'f32'>): SpirvExpr<'f32'> {
  const nearest = x.call('roundEven');
  return nearest.sub(x).abs().eq(0.5).select(x.mul(0.5).call('roundEven').mul(2), nearest);
}
