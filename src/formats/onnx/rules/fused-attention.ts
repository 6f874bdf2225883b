/** ONNX Runtime's own forms of attention. They share the standard operator's spelling, which the compiler fuses. */
import { UnsupportedError } from '../../../base/errors.js';
import * as m from '../arithmetic.js';
import { type Call, check, type OnnxRules } from '../call.js';
import * as move from '../movement.js';
import type { ImportedTensor } from '../tensor.js';
import { FLOAT, INT32 } from '../types.js';
import { cappedScores, mergeHeads, rotate, scaledScores, splitHeads, weighValues } from './attention.js';
import { matmul } from './matrix.js';
import { softmax } from './reduction.js';

/** Zero, which files often state, asks for the usual scale. */
function scoresOf(call: Call, query: ImportedTensor, keys: ImportedTensor): ImportedTensor {
  return scaledScores(query, keys, call.number('scale', 0) || undefined);
}

/** Rotates by the rows `ids` of the two caches. `ids` is `[batch or 1, sequence]`. */
function rotateAt(
  x: ImportedTensor,
  ids: ImportedTensor,
  caches: readonly ImportedTensor[],
  isInterleaved: boolean,
  rotated?: number,
): ImportedTensor {
  const rows = move.resolveIndices(ids, caches[0].shape[0]);
  const [cos, sin] = caches.map((cache) => {
    check(cache.rank === 2, `the cache ${cache} must have rank 2`);
    const angles = move.gather(cache, 0, rows);
    return move.sliceAxis(angles, 2, 0, rotated ? rotated / 2 : cache.shape[1]);
  });
  return rotate(x, cos, sin, isInterleaved);
}

function rotaryEmbedding(call: Call): ImportedTensor {
  const [given, ids, cos, sin] = [0, 1, 2, 3].map((index) => call.input(index));
  if (call.flag('is_packed_batching')) throw new UnsupportedError('is_packed_batching');
  const heads = call.number('num_heads', 0) || given.shape[given.rank - 1] / (2 * cos.shape[1]);
  const x = splitHeads(given, heads);
  // A single id is that of the first token.
  const all = ids.size === 1 ? m.add(m.cast(ids, INT32).reshape([1, 1]), move.positions(x, 2).along(1, 2)) : ids;
  const y = rotateAt(x, all, [cos, sin], call.flag('interleaved'), call.number('rotary_embedding_dim', 0));
  return given.rank === 3 ? mergeHeads(y) : y;
}

/** A cache of `length` positions, in which each item's new entries follow the `held` that it has. The rest are zeros. */
function appended(
  past: ImportedTensor | undefined,
  added: ImportedTensor,
  held: ImportedTensor,
  length: number,
): ImportedTensor {
  const [batch, heads, count, depth] = added.shape;
  check(
    !past?.size || `${past.shape.toSpliced(2, 1)}` === `${[batch, heads, depth]}`,
    `the cache ${past} does not suit ${added}`,
  );
  if (held.scalar() === 0) return move.padAxis(added, 2, 0, length - count);
  check(past, 'total_sequence_length counts earlier tokens, but there is no cache');
  const offsets = m.sub(move.constantVector(added, INT32, length, (at) => at).along(2, 4), held);
  const sources = move
    .expand(m.clamp(offsets, 0, count - 1), [batch, heads, length, 1])
    .reshape([batch * heads, length]);
  const spread = (): ImportedTensor => move.gatherEach(added.reshape([batch * heads, count, depth]), sources);
  // With the axes in the cache's own order, the graph is the same for every length, even where there is only one head.
  const fresh =
    count === 1
      ? added.with(added.packed(), added.type, [0, 1, 2, 3])
      : spread().reshape([batch, heads, length, depth]);
  const old = move.padAxis(past, 2, 0, length - past.shape[2]);
  return m.select(m.less(offsets, 0), old, m.select(m.less(offsets, count), fresh, 0));
}

/** A softmax with one more score, whose share goes nowhere. */
function softmaxWithSink(scores: ImportedTensor, sink: ImportedTensor): ImportedTensor {
  const largest = m.max(m.maxOver(scores, [3]), sink);
  const weights = m.exp(m.sub(scores, largest));
  return m.div(weights, m.add(m.sumOver(weights, [3]), m.exp(m.sub(sink, largest))));
}

function groupQueryHeads(call: Call): ImportedTensor[] {
  const [heads, groups] = [call.number('num_heads'), call.number('kv_num_heads')];
  if (call.inputs[1]?.size) return [heads, groups, groups].map((count, index) => splitHeads(call.input(index), count));
  const packed = splitHeads(call.input(0), heads + 2 * groups);
  return [0, heads, heads + groups].map((start, at) => move.sliceAxis(packed, 1, start, at === 0 ? heads : groups));
}

function groupQueryAttention(call: Call): ImportedTensor[] {
  if (call.inputs.slice(12).some((x) => x !== undefined))
    throw new UnsupportedError('a quantized cache, or norms of its own');
  const [query, key, value] = groupQueryHeads(call);
  const [[batch, , count], [total], pasts] = [query.shape, call.constant(6), [call.inputs[3], call.inputs[4]]];
  const length = Math.max(total, pasts[0]?.shape[2] ?? 0);
  check(total >= count && call.input(5).size === batch, `its lengths do not suit ${call.input(0)}`);
  const lasts = m.cast(call.input(5), INT32).along(0, 4);
  // A prompt starts every item at position 0, however long each is.
  const held = total === count ? lasts.like([], [0]) : m.sub(lasts, count - 1);
  const explain = (): string => 'seqlens_k does not fit the cache: the attention mask must cover the new tokens';
  if (count > 1) query.emitter.guard(held.value, [0, length - count], 'index', explain);
  const at = m.add(move.positions(query, 2), held);

  const ids = call.inputs[9] ?? at.reshape([at.shape[0], count]);
  const turned: m.Unary = (x) =>
    call.flag('do_rotary') ? rotateAt(x, ids, [call.input(7), call.input(8)], call.flag('rotary_interleaved')) : x;
  const [keys, values] = [turned(key), value].map((x, index) => appended(pasts[index], x, held, length));
  const scores = cappedScores(scoresOf(call, turned(query), keys), call.number('softcap', 0));

  const [position, window, given] = [move.positions(scores, 3), call.number('local_window_size', -1), call.inputs[10]];
  const isEarlier = m.atMost(position, call.flag('causal', true) ? at : lasts);
  const isVisible = window < 0 ? isEarlier : m.and(isEarlier, m.greater(position, m.sub(at, window)));
  const bias = given ? move.padAxis(m.cast(given, FLOAT), 3, 0, length - given.shape[3]) : m.asTensor(0, scores);
  const masked = m.add(scores, m.select(isVisible, bias, -Infinity));
  const sink = call.inputs[11] ?? (call.number('smooth_softmax', 0) === 1 ? m.asTensor(0, scores) : undefined);
  const weights = sink ? softmaxWithSink(masked, m.cast(sink, FLOAT).along(1, 4)) : softmax(masked, 3);
  return [mergeHeads(weighValues(weights, values, query.type)), keys, values];
}

/** Which keys a padding mask shows, in any of its forms: lengths, ends and then starts, or ones and zeros. */
function shownKeys(given: ImportedTensor, scores: ImportedTensor): ImportedTensor {
  const [mask, [batch, , , keys]] = [m.cast(given, INT32), scores.shape];
  if (mask.rank === 2 || mask.rank === 3)
    return m.greater(mask.reshape([mask.shape[0], 1, mask.size / mask.shape[0] / keys, keys]), 0);
  if (mask.rank !== 1 || (mask.size !== batch && mask.size !== 2 * batch))
    throw new UnsupportedError(`the mask ${given}`);
  const [ends, starts] = move.splitEvenly(mask, 0, mask.size / batch).map((part) => part.along(0, 4));
  const position = move.positions(scores, 3);
  return mask.size === batch ? m.less(position, ends) : m.and(m.less(position, ends), m.atLeast(position, starts));
}

/** What MultiHeadAttention and Attention do once they have their heads. */
function attend(
  call: Call,
  [query, keys, values]: readonly ImportedTensor[],
  mask?: ImportedTensor,
  given?: ImportedTensor,
): ImportedTensor {
  const scores = scoresOf(call, query, keys);
  const [, , queries, length] = scores.shape;
  const zero = m.asTensor(0, scores);
  let bias = mask && m.select(shownKeys(mask, scores), zero, call.number('mask_filter_value', -10000));
  if (call.flag('unidirectional') && queries > 1) {
    const isEarlier = m.atMost(move.positions(scores, 3), m.add(move.positions(scores, 2), length - queries));
    bias = m.select(isEarlier, bias ?? zero, -Infinity);
  }
  if (given) bias = bias ? m.add(bias, m.cast(given, FLOAT)) : m.cast(given, FLOAT);
  return mergeHeads(weighValues(softmax(bias ? m.add(scores, bias) : scores, 3), values, query.type));
}

/** Takes apart `[batch, sequence, heads, parts, depth]`. */
function unpackHeads(x: ImportedTensor): ImportedTensor[] {
  return move.splitEvenly(x, 3, x.shape[3]).map((part) => move.removeAxes(part, [3]).transpose([0, 2, 1, 3]));
}

function multiHeadAttention(call: Call): ImportedTensor[] {
  if (call.inputs.slice(8).some((x) => x !== undefined)) throw new UnsupportedError('a cache that is updated in place');
  const [heads, bias] = [call.number('num_heads'), call.inputs[3]];
  const given = call.inputs.slice(0, 3).filter((x) => x !== undefined);
  const parts = given.flatMap((x) => (x.rank === 5 ? unpackHeads(x) : [splitHeads(x, heads)]));
  check(parts.length === 3, 'it needs queries, keys and values');
  let start = 0;
  const [query, ...added] = parts.map((x, index) => {
    const width = heads * x.shape[3];
    // Keys and values that come as heads are an earlier run's, and have their bias.
    if (!bias || given[index]?.rank === 4) return x;
    return m.add(x, move.sliceAxis(bias, 0, (start += width) - width, width).reshape([heads, 1, x.shape[3]]));
  });
  const [keys, values] = added.map((x, at) => (call.inputs[6 + at] ? move.concat([call.input(6 + at), x], 2) : x));
  return [attend(call, [query, keys, values], call.inputs[4], call.inputs[5]), keys, values];
}

/** Self-attention with its three projections, as ONNX Runtime's optimizer writes it for BERT and GPT-2. */
function projectedAttention(call: Call): ImportedTensor[] {
  if (call.flag('do_rotary') || call.flag('past_present_share_buffer')) {
    throw new UnsupportedError('rotary embeddings, or a cache that is updated in place');
  }
  const all = matmul({ x: call.ranked(0, 3), weight: call.ranked(1, 2), bias: call.inputs[2] });
  const widths = call.numbers('qkv_hidden_sizes') ?? [0, 1, 2].map(() => all.shape[2] / 3);
  check(widths.length === 3, 'qkv_hidden_sizes must have three sizes');
  let start = 0;
  const [query, ...added] = widths.map((width) =>
    splitHeads(move.sliceAxis(all, 2, (start += width) - width, width), call.number('num_heads')),
  );
  const pasts = call.inputs[4] && move.splitEvenly(call.inputs[4], 0, 2).map((x) => move.removeAxes(x, [0]));
  const cache = added.map((x, at) => (pasts ? move.concat([pasts[at], x], 2) : x));
  const y = attend(call, [query, ...cache], call.inputs[3], call.inputs[5]);
  return call.outputNames[1] ? [y, move.stack(cache, 0)] : [y];
}

export const FUSED_ATTENTION_RULES: OnnxRules = {
  'com.microsoft.Attention': projectedAttention,
  'com.microsoft.GroupQueryAttention': groupQueryAttention,
  'com.microsoft.MultiHeadAttention': multiHeadAttention,
  'com.microsoft.RotaryEmbedding': rotaryEmbedding,
};
