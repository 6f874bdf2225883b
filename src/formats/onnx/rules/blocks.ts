/** Weights that are quantized in blocks, each with a scale and a zero point of its own. */
import { UnsupportedError } from '../../../base/errors.js';
import { ceilDiv, roundUp } from '../../../base/math.js';
import * as m from '../arithmetic.js';
import { type Call, check, type OnnxRules, resolveAxis } from '../call.js';
import * as move from '../movement.js';
import { decodeBlocks, nibbleBias, packNibbles, rawBytes, unpackBytes } from '../narrow-weights.js';
import type { ImportedTensor } from '../tensor.js';
import { FLOAT, INT32, UINT8 } from '../types.js';
import { matmul } from './matrix.js';

function bitsOf(call: Call): number {
  const bits = call.number('bits', 4);
  if (![2, 4, 8].includes(bits)) throw new UnsupportedError(`weights of ${bits} bits`);
  return bits;
}

/** `[rows, blocks]`, from bytes in which each row begins anew. */
function unpackZeros(bytes: ImportedTensor, bits: number, rows: number, blocks: number): ImportedTensor {
  const fields = unpackBytes(bytes, bits);
  check(fields.size === rows * roundUp(blocks, 8 / bits), 'the zero points do not suit the blocks');
  return move.sliceAxis(fields.reshape([rows, fields.size / rows]), 1, 0, blocks);
}

function matMulNBits(call: Call): ImportedTensor {
  const [x, packed, scales, zeros] = [call.input(0), call.input(1), call.input(2), call.inputs[3]];
  const [depth, columns, size, bits] = [call.number('K'), call.number('N'), call.number('block_size'), bitsOf(call)];
  const blocks = ceilDiv(depth, size);
  const shape = [columns, blocks, (size * bits) / 8];
  const fits = packed.type === UINT8 && size % 8 === 0 && packed.size === columns * blocks * shape[2];
  check(fits && scales.size === columns * blocks, `${packed} and ${scales} do not suit K, N and block_size`);
  const bytes = rawBytes(packed).reshape(shape);
  const zero = zeros?.type === UINT8 ? unpackZeros(rawBytes(zeros), bits, columns, blocks) : (zeros ?? 2 ** (bits - 1));
  const groups = call.inputs[4];
  const weight = groups
    ? decodeGroups(bytes, bits, scales, zero, groups)
    : decodeBlocks(bytes, bits, scales, zero, depth);
  return matmul({ x, weight: move.sliceAxis(weight, 1, 0, depth).transpose([1, 0]), bias: call.inputs[5] });
}

/** As `decodeBlocks`, where `groups` says to which block each position belongs. */
function decodeGroups(
  bytes: ImportedTensor,
  bits: number,
  scales: ImportedTensor,
  zero: m.TensorOrNumber,
  groups: ImportedTensor,
): ImportedTensor {
  const [rows, blocks] = bytes.shape;
  const spread: m.Unary = (x) =>
    move.gather(m.cast(x, FLOAT).reshape([rows, blocks]), 1, move.resolveIndices(groups, blocks));
  const fields = unpackBytes(bytes, bits);
  const used = move.sliceAxis(fields.reshape([rows, fields.size / rows]), 1, 0, groups.size);
  return m.cast(m.mul(m.sub(used, typeof zero === 'number' ? zero : spread(zero)), spread(scales)), scales.type);
}

/** A 4-bit constant, with blocks of `size` along `axis`. `choose` may first pick among the lines of each operand. */
export function dequantizeNibbles(
  [x, scale, zero]: readonly [ImportedTensor, ImportedTensor, ImportedTensor?],
  axis: number,
  size: number,
  choose: m.Unary = (lines) => lines,
): ImportedTensor {
  const [extent, last] = [x.shape[axis], x.rank - 1];
  const blocks = ceilDiv(extent, size);
  const perBlock = (given: ImportedTensor): ImportedTensor => {
    const spread = move.expand(given, x.shape.with(axis, blocks));
    check(spread.size === (x.size / extent) * blocks, `the blocks of ${given} do not suit ${x}`);
    return choose(move.moveAxis(spread, axis, last));
  };
  const even = roundUp(size, 2);
  const lines = choose(packNibbles(x, axis, blocks * even));
  const bytes = lines.reshape([lines.size / ((blocks * even) / 2), blocks, even / 2]);
  const isUniform = zero?.values()?.every((value, _, all) => value === all[0]) ?? !zero;
  const centre = isUniform
    ? (zero?.values()?.[0] ?? 0) + nibbleBias(x)
    : m.add(m.cast(perBlock(zero!), FLOAT), nibbleBias(x));
  return decodeBlocks(bytes, 4, perBlock(scale), centre, extent).reshape(lines.shape.with(-1, extent));
}

/** The rows are gathered while they are still packed. */
function gatherBlockQuantized(call: Call): ImportedTensor {
  const [table, scales, zeros] = [call.input(0), call.input(2), call.inputs[3]];
  const along = resolveAxis(call.number('gather_axis', 0), table.rank);
  const axis = resolveAxis(call.number('quantize_axis', 1), table.rank);
  const size = call.number('block_size', 128);
  check(size >= 2 && size % 2 === 0 && scales.rank === table.rank, `${scales} and block_size do not suit ${table}`);
  const indices = move.resolveIndices(call.input(1), table.shape[along]);
  if (table.type.bits === 4) {
    const operands = [table, scales, zeros] as const;
    if (along === axis) {
      return move.gather(move.moveAxis(dequantizeNibbles(operands, axis, size), table.rank - 1, axis), along, indices);
    }
    const y = dequantizeNibbles(operands, axis, size, (x) => move.gather(x, along - Number(along > axis), indices));
    return move.moveAxis(y, y.rank - 1, axis < along ? axis : axis + indices.rank - 1);
  }
  check(table.type === UINT8 && along === 0 && axis === table.rank - 1 && axis > 0, 'bytes must be gathered by rows');
  const [bits, blocks] = [bitsOf(call), scales.shape[axis]];
  const choose: m.Unary = (x) => move.gather(x, 0, m.cast(indices, INT32));
  const lines = choose(rawBytes(table));
  const [width, blockBytes] = [table.shape[axis], (size * bits) / 8];
  check(blocks === ceilDiv(width, blockBytes), `the blocks of ${scales} do not suit ${table}`);
  const rows = lines.size / width;
  const bytes = move.padAxis(lines.reshape([rows, width]), 1, 0, blocks * blockBytes - width);
  const zero = zeros ? unpackZeros(choose(rawBytes(zeros)), bits, rows, blocks) : 2 ** (bits - 1);
  const y = decodeBlocks(bytes.reshape([rows, blocks, blockBytes]), bits, choose(scales), zero, (width * 8) / bits);
  return y.reshape(lines.shape.with(-1, y.shape[1]));
}

export const BLOCK_RULES: OnnxRules = {
  'com.microsoft.GatherBlockQuantized': gatherBlockQuantized,
  'com.microsoft.MatMulNBits': matMulNBits,
};
