/**
 * Weights of fewer than eight bits stay packed in the graph. Shifts and masks take them apart, and the compiler does
 * that inside the kernel that reads them.
 */
import { range } from '../../base/math.js';
import { elementCount } from '../../base/shape.js';
import * as m from './arithmetic.js';
import type { ImportedTensor } from './tensor.js';
import { FLOAT, INT8 } from './types.js';

/** Packed weights, by their source bytes and then by axis. A model may be imported for many shapes. */
const packings = new WeakMap<Uint8Array, Map<number, Uint8Array>>();

/** Keeps the importer from folding what follows, which would store it at its full size. */
function unfoldable(x: ImportedTensor): ImportedTensor {
  return x.isConstant ? x.with(x.emitter.copy(x.value)) : x;
}

/** The bit patterns of a uint8 tensor, as int8. */
export function rawBytes(x: ImportedTensor): ImportedTensor {
  if (x.raw) return x.with(x.raw, INT8);
  const stored = x.with(x.value, INT8);
  return m.elementwise('BITWISE_XOR', {}, [stored, m.asTensor(-0x80, stored)]);
}

/** The fields of each byte as floats, lowest first, along a new last axis. */
export function unpackBytes(bytes: ImportedTensor, bits: number): ImportedTensor {
  const x = unfoldable(bytes).reshape([...bytes.shape, 1]);
  if (bits === 8) return m.add(m.cast(m.elementwise('BITWISE_XOR', {}, [x, m.asTensor(-0x80, x)]), FLOAT), 0x80);
  const shifts = range(8 / bits).map((field) => field * bits);
  const shifted = m.elementwise('LOGICAL_RIGHT_SHIFT', {}, [x, x.like([shifts.length], shifts)]);
  return m.cast(m.elementwise('BITWISE_AND', {}, [shifted, m.asTensor(2 ** bits - 1, x)]), FLOAT);
}

/** What is added to each element of a 4-bit constant as it is packed, so that no field has a sign. */
export function nibbleBias({ type }: ImportedTensor): number {
  return type.name === 'int4' ? 8 : 0;
}

/** A 4-bit constant as bytes, with `axis` moved to the end and filled up to `length`, which is even. */
export function packNibbles(x: ImportedTensor, axis: number, length: number): ImportedTensor {
  const source = x.packed().constant!.read();
  const [extent, inner] = [x.shape[axis], elementCount(x.shape.slice(axis + 1))];
  const known = packings.get(source) ?? new Map<number, Uint8Array>();
  packings.set(source, known);
  const key = (length * 2 ** 24 + inner) * 8 + axis;
  if (!known.has(key)) {
    const [bytes, bias] = [new Uint8Array(((x.size / extent) * length) / 2), nibbleBias(x)];
    for (let line = 0; line < x.size / extent; line++) {
      const start = Math.floor(line / inner) * inner * extent + (line % inner);
      for (let i = 0; i < extent; i++) {
        bytes[(line * length + i) >> 1] |= ((source[start + i * inner] + bias) & 15) << (4 * (i & 1));
      }
    }
    known.set(key, bytes);
  }
  const shape = [...x.shape.toSpliced(axis, 1), length / 2];
  return x.with(x.emitter.weights({ element: 'i8', shape }, { bytes: known.get(key)! }), INT8, range(shape.length));
}

/**
 * `(fields - zero) · scale` for `bytes` of `[rows, blocks, bytes of a block]`, with a scale and perhaps a zero for each
 * block. The result is `[rows, length]`, in the scale's type.
 */
export function decodeBlocks(
  bytes: ImportedTensor,
  bits: number,
  scale: ImportedTensor,
  zero: m.TensorOrNumber,
  length: number,
): ImportedTensor {
  const perBlock: m.Unary = (x) => m.cast(x, FLOAT).reshape([bytes.shape[0], bytes.shape[1], 1, 1]);
  const centred = m.sub(unpackBytes(bytes, bits), typeof zero === 'number' ? zero : perBlock(zero));
  const y = m.cast(m.mul(centred, perBlock(scale)), scale.type);
  const rows = y.reshape([bytes.shape[0], y.size / bytes.shape[0]]);
  return rows.with(rows.emitter.sliceAxis(rows.packed(), 1, 0, length), rows.type, [0, 1]);
}
