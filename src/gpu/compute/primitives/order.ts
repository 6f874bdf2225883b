/** Keys: unsigned words that are in the same order as the numbers that they stand for. */
import type { Expr } from '../builder/expr.js';
import type { WordType } from './tiles.js';

const SIGN = 0x80000000;
const INFINITY = 0x7f800000;

export const LAST_KEY = 0xffffffff;

/** The keys of the least and the greatest number of a type. */
export function keyRange(type: WordType): [number, number] {
  return type === 'f32' ? [SIGN - 1 - INFINITY, SIGN + INFINITY] : [0, LAST_KEY];
}

/** Every NaN has the key `ofNan`. The key of -0 is below that of 0. */
export function keyOf(value: Expr<WordType>, ofNan: number): Expr<'u32'> {
  const bits = value.as('u32');
  if (value.type !== 'f32') return value.type === 'i32' ? bits.xor(SIGN) : bits;
  const key = bits.xor(bits.as('i32').shr(31).as('u32').or(SIGN));
  return bits.and(~SIGN).gt(INFINITY).select(ofNan, key);
}

/** For floats, the first and the last key both give a NaN. */
export function valueOfKey(key: Expr<'u32'>, type: WordType): Expr<WordType> {
  if (type !== 'f32') return (type === 'i32' ? key.xor(SIGN) : key).as(type);
  return key.xor(key.not().as('i32').shr(31).as('u32').or(SIGN)).as(type);
}
