/** Stores of one or two bytes, which a device may lack. */
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import type { ShaderWriter } from '../../../spirv/shader/shader.js';
import type { DeviceFeatures } from '../../plan/device.js';

/** The type in which the device reaches a part of a word, if it has one. */
export function partType(
  { int8, int16, storage8, storage16 }: DeviceFeatures,
  bytes: number,
): 'u8' | 'u16' | undefined {
  if (bytes === 1) return int8 && storage8 ? 'u8' : undefined;
  return int16 && storage16 ? 'u16' : undefined;
}

/** Where the part with this number lies among words. */
export function placeOfPart(
  number: SpirvExpr<'u32'>,
  bytes: number,
): { word: SpirvExpr<'u32'>; bit: SpirvExpr<'u32'> } {
  return { word: number.shr(bytes === 1 ? 2 : 1), bit: number.and(4 / bytes - 1).mul(8 * bytes) };
}

/** Stores the low bytes of `value` by atomics, as other threads write the rest of the word. */
export function storeWithinWord(
  shader: ShaderWriter,
  address: SpirvExpr<'u32x2'>,
  number: SpirvExpr<'u32'>,
  bytes: number,
  value: SpirvExpr<'u32'>,
): void {
  const { word, bit } = placeOfPart(number, bytes);
  const mask = shader.constant('u32', 2 ** (8 * bytes) - 1).shl(bit);
  const words = shader.arrayAt(address, 'u32');
  words.atomic('and', word, mask.not());
  words.atomic('or', word, value.shl(bit).and(mask));
}
