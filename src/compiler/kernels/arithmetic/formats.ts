/** Moves elements between the packed little-endian words of memory and the lanes that kernels compute with. */
import { ELEMENT_BYTES, INTEGER_BITS, isFloat, type ElementType } from '../../../base/element.js';
import { ceilDiv, range } from '../../../base/math.js';
import { vector, type SpirvExpr } from '../../../spirv/shader/expr.js';
import { Capability, Glsl } from '../../../spirv/generated/grammar.js';
import { declareFloatControls, roundsHalvesNatively } from './float-controls.js';
import type { Lane, KernelScope } from './lane.js';
import { decodeFp8, encodeSmallFloat } from './small-floats.js';

export { declareFloatControls };

type Word = SpirvExpr<'u32'>;

export function laneType(element: ElementType): Lane['type'] {
  if (element === 'bool') return 'bool';
  if (element === 'i48') return 'u32x2';
  return isFloat(element) ? 'f32' : 'i32';
}

export function constantLane({ shader }: KernelScope, element: ElementType, value: number): Lane {
  if (element !== 'i48') return shader.constant(laneType(element), value) as Lane;
  return vector('u32x2', [shader.constant('u32', value), shader.constant('u32', Math.floor(value / 2 ** 32))]);
}

function unpackLane(element: ElementType, words: readonly Word[], index: number): Lane {
  const byte = index * ELEMENT_BYTES[element];
  const word = words[byte >> 2];
  const offset = 8 * (byte & 3);
  switch (element) {
    case 'bool':
      return word.and(0xff << offset).ne(0);
    case 'i4':
    case 'i8':
    case 'i16':
      return word.as('i32').bits(offset, INTEGER_BITS[element]);
    case 'i32':
    case 'f32':
      return word.as(element) as Lane;
    case 'i48':
      return vector('u32x2', [word, words[2 * index + 1].as('i32').bits(0, 16).as('u32')]);
    case 'f16':
      return word.emitter.glsl(Glsl.UnpackHalf2x16, 'f32x2', word.id).at(offset / 16);
    case 'bf16':
      return (offset === 0 ? word.shl(16) : word.and(0xffff0000)).as('f32');
    case 'fp8e4m3':
    case 'fp8e5m2':
      return decodeFp8(element, word, offset);
  }
}

/** Tells the watch of a lane that came from f16. */
function asHalf<L extends Lane>({ overflows }: KernelScope, lane: L): L {
  return overflows?.bounded(lane, []) ?? lane;
}

/** The first `count` elements of `words`. Bits beyond them may hold anything. */
export function unpackLanes(scope: KernelScope, element: ElementType, words: readonly Word[], count: number): Lane[] {
  const lanes = range(count).map((index) => unpackLane(element, words, index));
  return element === 'f16' ? lanes.map((lane) => asHalf(scope, lane)) : lanes;
}

/** One element's bits, in the low end of a word. */
function encodeLane(element: Exclude<ElementType, 'i48'>, lane: Lane): Word {
  if (element === 'bool') return lane.to('u32');
  if (element === 'f32' || !isFloat(element)) return lane.as('u32');
  return encodeSmallFloat(element, lane as SpirvExpr<'f32'>);
}

function watched({ overflows }: KernelScope, lane: Lane): SpirvExpr<'f32'> {
  return overflows?.pass(lane as SpirvExpr<'f32'>) ?? (lane as SpirvExpr<'f32'>);
}

/** `PackHalf2x16` would do without the float16 feature, but some drivers round it toward zero. */
function packHalves(scope: KernelScope, [low, high = low]: readonly SpirvExpr<'f32'>[]): Word {
  declareFloatControls(scope);
  return vector('f32x2', [low, high]).to('f16x2').as('u32');
}

/** Packs lanes into words, rounding floats to even and wrapping integers. Bits beyond the last may hold anything. */
export function packLanes(scope: KernelScope, element: ElementType, lanes: readonly Lane[]): Word[] {
  if (element === 'i48') return (lanes as readonly SpirvExpr<'u32x2'>[]).flatMap((lane) => lane.components());
  const bits = 8 * ELEMENT_BYTES[element];
  const perWord = 32 / bits;
  return range(ceilDiv(lanes.length, perWord)).map((index) => {
    const given = lanes.slice(index * perWord, (index + 1) * perWord);
    const group = element === 'f16' ? given.map((lane) => watched(scope, lane)) : given;
    if (element === 'f16' && roundsHalvesNatively(scope.features))
      return packHalves(scope, group as SpirvExpr<'f32'>[]);
    const fields = group.map((lane) => encodeLane(element, lane));
    return fields.reduce((word, field, position) => word.withBits(field, position * bits, bits));
  });
}

/** What a lane becomes if it is stored as `element` and loaded again. */
export function narrowLane<L extends Lane>(scope: KernelScope, element: ElementType, lane: L): L {
  if (ELEMENT_BYTES[element] >= 4) return lane;
  if (element === 'f16' && roundsHalvesNatively(scope.features)) {
    declareFloatControls(scope);
    lane.emitter.module.require(Capability.Float16);
    // Drivers drop a conversion there and back, unless it is marked as exact.
    return asHalf(scope, watched(scope, lane).to('f16').exact().to('f32').exact() as L);
  }
  return unpackLanes(scope, element, packLanes(scope, element, [lane]), 1)[0] as L;
}
