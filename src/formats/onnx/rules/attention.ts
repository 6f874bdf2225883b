/** The fused operators of transformers, spelled out as exporters did before operator set 23. */
import type { FloatType } from '../../../base/element.js';
import { largestFinite } from '../../../base/float.js';
import * as m from '../arithmetic.js';
import { type Call, check, type OnnxRules } from '../call.js';
import * as move from '../movement.js';
import type { ImportedTensor } from '../tensor.js';
import { BOOL, type DataType, FLOAT, INT32 } from '../types.js';
import { matmul } from './matrix.js';
import { softmax } from './reduction.js';

/** Gives a tensor the shape `[batch, heads, sequence, depth]`. */
export function splitHeads(x: ImportedTensor, heads: number): ImportedTensor {
  if (x.rank === 4) return x;
  check(x.rank === 3, `${x} must have rank 3 or 4`);
  return x.reshape([x.shape[0], x.shape[1], heads, x.shape[2] / heads]).transpose([0, 2, 1, 3]);
}

function headsOf(call: Call, index: number, attribute: string): ImportedTensor {
  const x = call.input(index);
  return x.rank === 4 ? x : splitHeads(x, call.number(attribute));
}

export function mergeHeads(y: ImportedTensor): ImportedTensor {
  const [batch, heads, sequence, depth] = y.shape;
  return y.transpose([0, 2, 1, 3]).reshape([batch, sequence, heads * depth]);
}

/** Gives each of `heads` query heads its own copy of the key or value head that its group shares. */
function shareHeads(x: ImportedTensor, heads: number): ImportedTensor {
  const [batch, groups, sequence, depth] = x.shape;
  const copies = move.tile(x.reshape([batch, groups, 1, sequence, depth]), [1, 1, heads / groups, 1, 1]);
  return copies.reshape([batch, heads, sequence, depth]);
}

/** The scores stay in 32 bits, so that they cannot overflow before they are scaled. */
export function scaledScores(
  query: ImportedTensor,
  keys: ImportedTensor,
  scale: number = query.shape[3] ** -0.5,
): ImportedTensor {
  return m.mul(matmul({ x: query, weight: shareHeads(keys, query.shape[1]).transpose([0, 1, 3, 2]) }, FLOAT), scale);
}

export function cappedScores(scores: ImportedTensor, cap: number): ImportedTensor {
  return cap > 0 ? m.mul(m.tanh(m.div(scores, cap)), cap) : scores;
}

export function weighValues(weights: ImportedTensor, values: ImportedTensor, type: DataType): ImportedTensor {
  return m.cast(matmul({ x: m.cast(weights, values.type), weight: shareHeads(values, weights.shape[1]) }), type);
}

/** What the masks add to the scores: minus infinity where a query may not see a key. */
function maskBias(call: Call, scores: ImportedTensor): ImportedTensor | undefined {
  const [mask, pastKeys, lengths] = [call.inputs[3], call.inputs[4], call.inputs[6]];
  const [, , queries, keys] = scores.shape;
  const validKeys = lengths && m.cast(lengths, INT32).along(0, 4);
  const key = move.positions(scores, 3);
  const query = m.add(move.positions(scores, 2), validKeys ? m.sub(validKeys, queries) : (pastKeys?.shape[2] ?? 0));
  const [left, right] = [call.number('left_window_size', -1), call.number('right_window_size', -1)];

  const conditions = validKeys ? [m.less(key, validKeys)] : [];
  if (call.flag('is_causal')) conditions.push(m.atMost(key, query));
  if (left >= 0) conditions.push(m.atLeast(key, m.sub(query, left)));
  if (right >= 0) conditions.push(m.atMost(key, m.add(query, right)));

  const zero = m.asTensor(0, scores);
  let bias = mask && (mask.type === BOOL ? m.select(mask, zero, -Infinity) : m.cast(mask, FLOAT)).withRank(4);
  bias &&= move.padAxis(bias, 3, 0, keys - bias.shape[3], -Infinity);
  for (const isVisible of conditions) bias = m.select(isVisible, bias ?? zero, -Infinity);
  return bias;
}

function attention(call: Call): ImportedTensor[] {
  const query = headsOf(call, 0, 'q_num_heads');
  const [keys, values] = [1, 2].map((index) => {
    const [past, current] = [call.inputs[index + 3], headsOf(call, index, 'kv_num_heads')];
    return past ? move.concat([past, current], 2) : current;
  });
  const scores = scaledScores(query, keys, call.number('scale', query.shape[3] ** -0.5));
  const capped = cappedScores(scores, call.number('softcap', 0));
  const bias = maskBias(call, scores);
  const masked = bias ? m.add(capped, bias) : capped;
  const shares = softmax(masked, 3);
  // As in ONNX Runtime, the type's lowest number hides a key as minus infinity does.
  const lowest = -largestFinite(query.type.element as FloatType);
  // A causal mask alone leaves each query a key.
  const mayHideAll = bias && (call.inputs[3] ?? call.inputs[6] ?? call.number('left_window_size', -1) >= 0);
  const weights = mayHideAll ? m.select(m.greater(m.maxOver(bias, [3]), lowest), shares, 0) : shares;

  const y = weighValues(weights, values, query.type);
  const exposed = [scores, capped, masked, weights][call.number('qk_matmul_output_mode', 0)];
  check(exposed, 'qk_matmul_output_mode must be 0 to 3');
  return [call.input(0).rank === 3 ? mergeHeads(y) : y, keys, values, m.cast(exposed, query.type)];
}

/** Turns pairs of each head's first features. `cosines` and `sines` are `[batch or 1, sequence, pairs]`. */
export function rotate(
  x: ImportedTensor,
  cosines: ImportedTensor,
  sines: ImportedTensor,
  isInterleaved: boolean,
): ImportedTensor {
  const [[batch, heads, sequence, depth], rotated] = [x.shape, 2 * cosines.shape[2]];
  const [cos, sin] = [cosines, sines].map((angles) => angles.reshape(angles.shape.toSpliced(1, 0, 1)));
  // The two members of a pair are neighbours, or half a head apart.
  const pairAxis = isInterleaved ? 4 : 3;
  const paired = [batch, heads, sequence, rotated / 2].toSpliced(pairAxis, 0, 2);
  const [first, second] = move
    .splitEvenly(move.sliceAxis(x, 3, 0, rotated).reshape(paired), pairAxis, 2)
    .map((half) => move.removeAxes(half, [pairAxis]));
  const turned = [m.sub(m.mul(first, cos), m.mul(second, sin)), m.add(m.mul(first, sin), m.mul(second, cos))];
  const joined = move.concat(
    turned.map((half) => half.reshape(paired.with(pairAxis, 1))),
    pairAxis,
  );
  return move.concat([joined.reshape(x.shape.with(3, rotated)), move.sliceAxis(x, 3, rotated, depth - rotated)], 3);
}

function rotaryEmbedding(call: Call): ImportedTensor {
  const x = headsOf(call, 0, 'num_heads');
  const rotated = call.number('rotary_embedding_dim', 0) || x.shape[3];
  const [cos, sin] = [call.input(1), call.input(2)].map((cache) => {
    const ids = call.inputs[3];
    check(cache.rank === (ids ? 2 : 3) && cache.shape.at(-1) === rotated / 2, `the cache ${cache} has the wrong shape`);
    return ids ? move.gather(cache, 0, move.resolveIndices(ids, cache.shape[0])) : cache;
  });
  const y = rotate(x, cos, sin, call.flag('interleaved'));
  return call.input(0).rank === 3 ? mergeHeads(y) : y;
}

export const ATTENTION_RULES: OnnxRules = { Attention: attention, RotaryEmbedding: rotaryEmbedding };
