/**
 * The kernel behind `vkCmdCopyTensorARM` between different strides. Nothing may compile while recording, so one kernel
 * serves every copy: the layer (native/layer/src/tensor/copy.rs) merges axes, picks the widest unit that all strides
 * allow, and passes the rest as push constants. Each thread moves one unit.
 */
import { bytesOf } from '../../base/byte-source.js';
import { range } from '../../base/math.js';
import type { DeviceFeatures, DeviceProfile } from '../plan/device.js';
import { type CompiledPlan, PLAN_VERSION } from '../plan/plan.js';
import type { SpirvExpr } from '../../spirv/shader/expr.js';
import { ShaderWriter } from '../../spirv/shader/shader.js';
import { partType, storeWithinWord } from './core/part-store.js';

const THREADS = 128;
const AXES = 6;

/** A device address, and a distance from it in bytes. */
export interface Place {
  readonly address: SpirvExpr<'u32x2'>;
  readonly offset: SpirvExpr<'u32'>;
}

/** The word that holds a place, shifted so that the place's byte is its lowest. */
export function loadFrom(shader: ShaderWriter, { address, offset }: Place): SpirvExpr<'u32'> {
  return shader.arrayAt(address, 'u32', 'read').load(offset.shr(2)).shr(offset.and(3).shl(3));
}

function moveWords(shader: ShaderWriter, from: Place, to: Place, type: 'u32' | 'u32x4', shift: number): void {
  const value = shader.arrayAt(from.address, type, 'read').load(from.offset.shr(shift));
  shader.arrayAt(to.address, type).store(to.offset.shr(shift), value);
}

function movePart(shader: ShaderWriter, from: Place, to: Place, type: 'u8' | 'u16', features: DeviceFeatures): void {
  const value = loadFrom(shader, from);
  const bytes = type === 'u8' ? 1 : 2;
  const number = to.offset.shr(bytes - 1);
  if (partType(features, bytes)) shader.arrayAt(to.address, type).store(number, value.to(type));
  else storeWithinWord(shader, to.address, number, bytes, value);
}

function copyKernel({ features }: DeviceProfile): Uint32Array {
  const shader = new ShaderWriter({ workgroupSize: THREADS });
  const words = (count: number): SpirvExpr<'u32'>[] => range(count).map(() => shader.parameter('u32'));
  const addresses = [shader.parameter('u32x2'), shader.parameter('u32x2')];
  const [unitBytes, unitCount, threadsPerRow] = words(3);
  // Innermost axis first.
  const extents = words(AXES);
  const strides = [words(AXES), words(AXES)];

  const unit = shader.globalId(1).as('u32').mulAdd(threadsPerRow, shader.globalId(0).as('u32'));
  shader.if(unit.lt(unitCount), () => {
    let outer = unit;
    const coordinates = extents.map((extent) => {
      const coordinate = outer.rem(extent);
      outer = outer.div(extent);
      return coordinate;
    });
    const [from, to] = addresses.map((address, side) => {
      const terms = coordinates.map((coordinate, axis) => coordinate.mul(strides[side][axis]));
      return { address, offset: terms.reduce((sum, term) => sum.add(term)) };
    });
    shader.if(unitBytes.eq(16), () => moveWords(shader, from, to, 'u32x4', 4));
    shader.if(unitBytes.eq(4), () => moveWords(shader, from, to, 'u32', 2));
    shader.if(unitBytes.eq(2), () => movePart(shader, from, to, 'u16', features));
    shader.if(unitBytes.eq(1), () => movePart(shader, from, to, 'u8', features));
  });
  return shader.finish();
}

/** A plan with the kernel alone: the layer makes up each dispatch. */
export function planTensorCopy(device: DeviceProfile): CompiledPlan {
  const kernels = [{ name: 'tensor_copy', blob: 0 }];
  const regionBytes = { staging: 0, weights: 0, transient: 0, persistent: 0 };
  return {
    plan: { version: PLAN_VERSION, kernels, regionBytes, uploads: [], setup: [], steps: [] },
    blobs: [bytesOf(copyKernel(device))],
  };
}
