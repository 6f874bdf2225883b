/**
 * TopK in work that is linear in its axis. The best k elements lie in the k groups whose own best are greatest, so only
 * those groups are sorted. Choosing them is the same problem on a shorter axis.
 */
import { ceilDiv, range } from '../../../base/math.js';
import * as m from '../arithmetic.js';
import { type Call, check, type OnnxRules } from '../call.js';
import { isNotANumber } from '../functions.js';
import * as move from '../movement.js';
import type { ImportedTensor } from '../tensor.js';
import { FLOAT, INT32, INT64, isFloatType } from '../types.js';

/** Rows of `[rows, length]`. Of two equal keys, the one with the lower id comes first. */
interface Entries {
  readonly keys: ImportedTensor;
  readonly ids: ImportedTensor;
}

/** Up to this length, comparing every pair in one kernel is faster than the many passes of a sorting network. */
const MOST_RANKED = 1024;
const MOST_PAIRS = 2 ** 27;
const MOST_GROUP = 16;

function precedes(a: Entries, b: Entries): ImportedTensor {
  return m.or(m.greater(a.keys, b.keys), m.and(m.equal(a.keys, b.keys), m.less(a.ids, b.ids)));
}

function each({ keys, ids }: Entries, apply: m.Unary): Entries {
  return { keys: apply(keys), ids: apply(ids) };
}

function padKeys(keys: ImportedTensor, length: number): ImportedTensor {
  return move.padAxis(keys, 1, 0, length - keys.shape[1], isFloatType(keys.type) ? -Infinity : -(2 ** 31));
}

/** An entry's place is the count of those that precede it. */
function firstByRanks(entries: Entries, count: number): ImportedTensor {
  const [own, other] = [2, 1].map((axis) => each(entries, (x) => x.reshape(x.shape.toSpliced(axis, 0, 1))));
  const ranks = m.sumOver(m.cast(precedes(other, own), INT32), [2]).transpose([0, 2, 1]);
  const places = move.constantVector(ranks, INT32, count, (place) => place).along(1, 3);
  return move.removeAxes(m.sumOver(m.select(m.equal(ranks, places), other.ids, 0), [2]), [2]);
}

/** A bitonic network. Its passes differ only in their tables, so they share their kernels. */
function firstByNetwork({ keys, ids }: Entries, count: number): ImportedTensor {
  const length = 2 ** Math.ceil(Math.log2(keys.shape[1]));
  const lastIds = move.padAxis(move.expand(ids, keys.shape), 1, 0, length - keys.shape[1], 2 ** 31 - 1);
  let entries = each({ keys: padKeys(keys, length), ids: lastIds }, (x) => x.transpose([1, 0]));
  const at = move.constantVector(keys, INT32, length, (index) => index);
  const bits = range(Math.log2(length) + 1).map((bit) => m.greater(m.bitAnd(at, 2 ** bit), 0).along(0, 2));
  const partners = range(Math.log2(length)).map((bit) => m.bitXor(at, 2 ** bit));
  for (let run = 1; run < bits.length; run++) {
    for (let bit = run - 1; bit >= 0; bit--) {
      const partner = each(entries, (x) => move.gather(x, 0, partners[bit]));
      const swaps = m.xor(precedes(partner, entries), m.xor(bits[bit], bits[run]));
      entries = { keys: m.select(swaps, partner.keys, entries.keys), ids: m.select(swaps, partner.ids, entries.ids) };
    }
  }
  return move.sliceAxis(entries.ids, 0, 0, count).transpose([1, 0]);
}

function first(entries: Entries, count: number): ImportedTensor {
  const { size, shape } = entries.keys;
  return (shape[1] <= MOST_RANKED && size * shape[1] <= MOST_PAIRS ? firstByRanks : firstByNetwork)(entries, count);
}

function pick(rows: ImportedTensor, positions: ImportedTensor): ImportedTensor {
  return move.gatherEach(rows.reshape([...rows.shape, 1]), positions).reshape(positions.shape);
}

/** The positions of each row's greatest keys, in order. */
function greatest(keys: ImportedTensor, count: number): ImportedTensor {
  const [rows, length] = keys.shape;
  if (length <= Math.max(3 * count, 2 * MOST_GROUP)) return first({ keys, ids: move.positions(keys, 1) }, count);
  const most = 2 * count > MOST_RANKED ? Infinity : Math.min(Math.floor(MOST_RANKED / count), MOST_GROUP);
  const size = Math.min(Math.ceil(Math.sqrt(length / count)), most);
  const groups = padKeys(keys, ceilDiv(length, size) * size).reshape([rows, ceilDiv(length, size), size]);
  const chosen = greatest(move.removeAxes(m.maxOver(groups, [2]), [2]), count);
  const ids = m.add(m.mul(chosen, size).reshape([rows, count, 1]), move.positions(groups, 2));
  const candidates = { keys: move.gatherEach(groups, chosen), ids };
  return first(
    each(candidates, (x) => x.reshape([rows, count * size])),
    count,
  );
}

/** NaN sorts as the largest. */
function keysOf(x: ImportedTensor, isLargest: boolean): ImportedTensor {
  if (!isFloatType(x.type)) return isLargest ? m.cast(x, INT32) : m.bitNot(m.cast(x, INT32));
  const wide = m.cast(x, FLOAT);
  const keys = m.select(isNotANumber(wide), m.asTensor(Infinity, wide), wide);
  return isLargest ? keys : m.neg(keys);
}

function topK(call: Call): ImportedTensor[] {
  const x = call.input(0);
  const axis = call.axis(x.rank, -1);
  const [length, count] = [x.shape[axis], call.attribute('k') ? call.number('k') : call.constant(1)[0]];
  check(count >= 0 && count <= length, `k is ${count}, but the axis has only ${length} elements`);
  if (count * x.size === 0) return [x.type, INT64].map((type) => x.like(x.shape.with(axis, count), [], type));
  const moved = move.moveAxis(x, axis, x.rank - 1);
  const rows = moved.reshape([x.size / length, length]);
  const positions = greatest(keysOf(rows, call.flag('largest', true)), count);
  const results = [pick(rows, positions), m.cast(positions, INT64)];
  return results.map((y) => move.moveAxis(y.reshape(moved.shape.with(-1, count)), x.rank - 1, axis));
}

export const TOP_K_RULES: OnnxRules = { TopK: topK };
