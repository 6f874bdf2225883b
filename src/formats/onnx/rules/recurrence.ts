/**
 * Recurrent layers. One product applies the input weights to all steps, and the steps are then written out, with both
 * directions side by side. A staged run takes the same three parts one by one, so that one graph of a few steps serves a
 * sequence of any length.
 */
import { UnsupportedError } from '../../../base/errors.js';
import { ceilDiv, range } from '../../../base/math.js';
import * as m from '../arithmetic.js';
import { type Call, check, type OnnxRule, type OnnxRules, requireFewSteps } from '../call.js';
import { expm1, softplus } from '../functions.js';
import * as move from '../movement.js';
import type { ImportedTensor } from '../tensor.js';
import { BOOL, FLOAT, INT32 } from '../types.js';
import { matmul } from './matrix.js';
import { dynamicallyRounded } from './quantization.js';

/** The steps in one graph of a staged run. */
const CHUNK_STEPS = 16;

const [LENGTHS, FIRST_STATE, PEEPHOLES, QUANTIZATION] = [4, 5, 7, 8];

/** Advances the states, each `[directions, batch, hidden]`, given the input's share of the gates. */
type Advance = (layer: Layer, gates: ImportedTensor, states: readonly ImportedTensor[]) => ImportedTensor[];

interface Cell {
  readonly gates: number;
  readonly states: number;
  readonly activations: readonly string[];
  readonly advance: Advance;
  /** Its weights are 8-bit and transposed, and it rounds what it multiplies them with. */
  readonly isQuantized?: true;
}

/** Each with the defaults of the parameters that it takes. */
const ACTIVATIONS: Readonly<
  Partial<Record<string, [(x: ImportedTensor, a: number, b: number) => ImportedTensor, ...number[]]>>
> = {
  affine: [(x, a, b) => m.add(m.mul(x, a), b), 1, 0],
  elu: [(x, a) => m.select(m.less(x, 0), m.mul(expm1(x), a), x), 1],
  hardsigmoid: [(x, a, b) => m.clamp(m.add(m.mul(x, a), b), 0, 1), 0.2, 0.5],
  leakyrelu: [(x, a) => m.select(m.less(x, 0), m.mul(x, a), x), 0.01],
  relu: [(x) => m.clamp(x, 0, Infinity)],
  scaledtanh: [(x, a, b) => m.mul(m.tanh(m.mul(x, b)), a), 1, 1],
  sigmoid: [m.sigmoid],
  softplus: [softplus],
  softsign: [(x) => m.div(x, m.add(m.abs(x), 1))],
  tanh: [m.tanh],
  thresholdedrelu: [(x, a) => m.select(m.greater(x, a), x, 0), 1],
};

class Layer {
  /** For each direction, whether it runs from the last step to the first. */
  readonly backwards: readonly boolean[];
  readonly hidden: number;
  /** `[directions, gates · hidden, hidden]`. */
  private readonly recurrent: ImportedTensor;
  private readonly functions: readonly { readonly key: string; readonly apply: m.Unary }[];

  constructor(
    readonly call: Call,
    readonly cell: Cell,
  ) {
    const direction = call.choice('direction', ['forward', 'reverse', 'bidirectional']);
    this.backwards = direction === 'bidirectional' ? [false, true] : [direction === 'reverse'];
    this.recurrent = this.weights(2);
    this.hidden = this.recurrent.shape[2];
    const expected = [this.backwards.length, cell.gates * this.hidden, call.number('hidden_size', this.hidden)];
    check(`${this.recurrent.shape}` === `${expected}`, `the weights ${call.input(2)} do not suit the layer`);
    const parameters = ['activation_alpha', 'activation_beta'].map((name) => [...(call.numbers(name) ?? [])]);
    const names = call.texts('activations') ?? this.backwards.flatMap(() => cell.activations);
    check(names.length >= this.backwards.length * cell.activations.length, 'it names too few activations');
    this.functions = names.map((name) => {
      if (!Object.hasOwn(ACTIVATIONS, name.toLowerCase())) throw new UnsupportedError(`the activation ${name}`);
      const [apply, ...defaults] = ACTIVATIONS[name.toLowerCase()]!;
      const [a, b] = defaults.map((fallback, at) => parameters[at].shift() ?? fallback);
      return { key: `${name} ${a} ${b}`, apply: (x) => apply(x, a, b) };
    });
  }

  /** Input 1 or 2 as `[directions, gates · hidden, depth]`. */
  weights(index: number): ImportedTensor {
    const { call, cell } = this;
    const stored = m.cast(call.input(index), FLOAT);
    check(stored.rank === 3, `the weights ${stored} must have rank 3`);
    if (!cell.isQuantized) return stored;
    const [scale, zero] = [0, 1].map((at) => m.cast(call.input(QUANTIZATION + 2 * (index - 1) + at), FLOAT));
    const spread: m.Unary = (x) => x.reshape([x.shape[0], 1, x.size / x.shape[0]]);
    return m.mul(m.sub(stored, spread(zero)), spread(scale)).transpose([0, 2, 1]);
  }

  /** The biases of the input's product and of the state's, each `[directions, 1, gates · hidden]`. */
  biases(): ImportedTensor[] {
    const shape = [this.backwards.length, 1, 2 * this.cell.gates * this.hidden];
    const given = this.call.inputs[3] ?? move.expand(this.recurrent.like([], [0]), shape);
    return move.splitEvenly(m.cast(given, FLOAT).reshape(shape), 2, 2);
  }

  /** The state's share of `count` gates from `first` on. */
  recur(state: ImportedTensor, first: number = 0, count: number = this.cell.gates): ImportedTensor {
    const weight = move.sliceAxis(this.recurrent, 1, first * this.hidden, count * this.hidden).transpose([0, 2, 1]);
    return matmul({ x: this.cell.isQuantized ? dynamicallyRounded(state, [1, 2]) : state, weight });
  }

  /** Applies each direction's own function of this position. */
  activate(position: number, x: ImportedTensor, isClipped: boolean = true): ImportedTensor {
    const bound = isClipped ? this.call.number('clip', Infinity) : Infinity;
    const y = bound < Infinity ? m.clamp(x, -bound, bound) : x;
    const own = this.backwards.map((_, at) => this.functions[at * this.cell.activations.length + position]);
    if (own.every(({ key }) => key === own[0].key)) return own[0].apply(y);
    return m.select(m.equal(move.positions(y, 0), 0), own[0].apply(y), own[1].apply(y));
  }

  /** Turns each direction's part of `[steps, directions, …]` into the order in which it is computed, or back. */
  oriented(x: ImportedTensor): ImportedTensor {
    const parts = move.splitEvenly(x, 1, this.backwards.length);
    const turned = parts.map((part, at) => (this.backwards[at] ? move.reverse(part, 0) : part));
    return move.concat(turned, 1);
  }

  /** Swaps the first two axes where the batch comes first. */
  laidOut(x: ImportedTensor): ImportedTensor {
    return this.call.flag('layout') ? x.transpose([1, 0, 2]) : x;
  }
}

const advanceLstm: Advance = (layer, gates, [hidden, memory]) => {
  const [input, output, forget, candidate] = move.splitEvenly(m.add(gates, layer.recur(hidden)), 2, 4);
  const peepholes = layer.call.inputs[PEEPHOLES];
  const weights = peepholes && move.splitEvenly(m.cast(peepholes, FLOAT), 1, 3);
  const gate = (x: ImportedTensor, at: number, seen: ImportedTensor): ImportedTensor =>
    layer.activate(0, weights ? m.add(x, m.mul(weights[at].reshape([x.shape[0], 1, layer.hidden]), seen)) : x);
  const taken = gate(input, 0, memory);
  const kept = layer.call.flag('input_forget') ? m.add(m.neg(taken), 1) : gate(forget, 2, memory);
  const next = m.add(m.mul(kept, memory), m.mul(taken, layer.activate(1, candidate)));
  return [m.mul(gate(output, 1, next), layer.activate(2, next, false)), next];
};

const advanceGru: Advance = (layer, gates, [hidden]) => {
  const resetsProduct = layer.call.flag('linear_before_reset');
  const given = move.splitEvenly(gates, 2, 3);
  const recurred = move.splitEvenly(layer.recur(hidden, 0, resetsProduct ? 3 : 2), 2, resetsProduct ? 3 : 2);
  const [update, reset] = [0, 1].map((at) => layer.activate(0, m.add(given[at], recurred[at])));
  const bias = move.splitEvenly(layer.biases()[1], 2, 3)[2];
  // The bias came with the input's share, but here the reset gate applies to it too.
  const share = resetsProduct
    ? m.sub(m.mul(reset, m.add(recurred[2], bias)), bias)
    : layer.recur(m.mul(reset, hidden), 2, 1);
  const candidate = layer.activate(1, m.add(given[2], share));
  return [m.add(m.mul(m.add(m.neg(update), 1), candidate), m.mul(update, hidden))];
};

const advanceRnn: Advance = (layer, gates, [hidden]) => [layer.activate(0, m.add(gates, layer.recur(hidden)))];

const LSTM: Cell = { gates: 4, states: 2, activations: ['Sigmoid', 'Tanh', 'Tanh'], advance: advanceLstm };

export const CELLS: Readonly<Record<string, Cell>> = {
  GRU: { gates: 3, states: 1, activations: ['Sigmoid', 'Tanh'], advance: advanceGru },
  LSTM,
  RNN: { gates: 1, states: 1, activations: ['Tanh'], advance: advanceRnn },
  'com.microsoft.DynamicQuantizeLSTM': { ...LSTM, isQuantized: true },
};

/** Both are `[steps, directions, batch, …]`, in the order of computing. */
interface Steps {
  readonly gates: ImportedTensor;
  /** False past the end of an item, where its states stay as they are. */
  readonly isLive?: ImportedTensor;
}

function begin(layer: Layer): Steps & { readonly states: ImportedTensor[] } {
  const { call, cell, hidden } = layer;
  check(call.input(0).rank === 3, `${call.input(0)} must have rank 3`);
  const x = layer.laidOut(m.cast(call.input(0), FLOAT));
  const [[steps, batch, depth], directions, width] = [x.shape, layer.backwards.length, cell.gates * hidden];
  const [inputBias, stateBias] = layer.biases();
  const weight = layer.weights(1).reshape([directions * width, depth]);
  const bias = m.add(inputBias, stateBias).reshape([directions * width]);
  const y = matmul({
    x: cell.isQuantized ? dynamicallyRounded(x, range(3)) : x,
    weight: weight.transpose([1, 0]),
    bias,
  });
  const states = range(cell.states).map((at) => {
    const given = call.inputs[FIRST_STATE + at];
    const state = given
      ? layer.laidOut(m.cast(given, FLOAT))
      : move.expand(x.like([], [0]), [directions, batch, hidden]);
    check(`${state.shape}` === `${[directions, batch, hidden]}`, `the state ${given} does not suit ${call.input(0)}`);
    return state;
  });
  const gates = layer.oriented(y.reshape([steps, batch, directions, width]).transpose([0, 2, 1, 3]));
  const lengths = call.inputs[LENGTHS];
  if (!lengths || lengths.values()?.every((length) => length === steps)) return { gates, states };
  const explain = (found: number): string => `a length of ${found} does not fit ${steps} steps`;
  x.emitter.guard(lengths.value, [0, steps], 'index', explain);
  const isLive = m.less(move.positions(gates, 0), m.cast(lengths, INT32).along(2, 4));
  return { gates, states, isLive: layer.oriented(move.expand(isLive, [steps, directions, batch, 1])) };
}

/** The outputs of all steps, and then the last states. */
function advanceAll(layer: Layer, { gates, isLive }: Steps, first: readonly ImportedTensor[]): ImportedTensor[] {
  const stepOf = (x: ImportedTensor, step: number): ImportedTensor =>
    move.removeAxes(move.sliceAxis(x, 0, step, 1), [0]);
  let states = first;
  const outputs = range(gates.shape[0]).map((step) => {
    const next = layer.cell.advance(layer, stepOf(gates, step), states);
    states = isLive ? next.map((state, at) => m.select(stepOf(isLive, step), state, states[at])) : next;
    return states[0].withRank(4);
  });
  const all = move.concat(outputs, 0);
  return [isLive ? m.select(isLive, all, 0) : all, ...states];
}

function end(layer: Layer, [outputs, ...states]: readonly ImportedTensor[]): ImportedTensor[] {
  const { call } = layer;
  const y = layer.oriented(outputs);
  const lengths = call.inputs[LENGTHS];
  // As in ONNX Runtime, an item of no steps ends in zeros.
  const last = states.map((x) => layer.laidOut(lengths ? m.select(m.greater(lengths, 0).along(1, 3), x, 0) : x));
  return [call.flag('layout') ? y.transpose([2, 0, 1, 3]) : y, ...last].map((x) => m.cast(x, call.input(0).type));
}

function whole(layer: Layer): ImportedTensor[] {
  const { states, ...steps } = begin(layer);
  if (steps.gates.size === 0)
    return end(layer, [states[0].like([steps.gates.shape[0], ...states[0].shape], []), ...states]);
  requireFewSteps(layer.call, steps.gates.shape[0]);
  return end(layer, advanceAll(layer, steps, states));
}

/** The gates and the mask, with a first axis of chunks, and then the first states. */
function beginChunks(layer: Layer): ImportedTensor[] {
  const { gates, states, isLive = gates.like([], [1], BOOL) } = begin(layer);
  const steps = gates.shape[0];
  // A stream is fed a step or two at a time.
  const size = steps <= 2 ? Math.max(steps, 1) : CHUNK_STEPS;
  const count = ceilDiv(steps, size);
  const inChunks: m.Unary = (x) =>
    move.padAxis(x, 0, 0, count * size - steps).reshape([count, size, ...x.shape.slice(1)]);
  return [inChunks(gates), inChunks(move.expand(isLive, gates.shape.with(3, 1))), ...states];
}

function statesOf({ call, cell }: Layer): ImportedTensor[] {
  return range(cell.states).map((at) => call.input(FIRST_STATE + at));
}

/** Takes a chunk of the gates in place of the input, and of the mask in place of the lengths. */
function advanceChunk(layer: Layer): ImportedTensor[] {
  return advanceAll(layer, { gates: layer.call.input(0), isLive: layer.call.input(LENGTHS) }, statesOf(layer));
}

/** Takes the outputs of all chunks in place of the input's weights. */
function endChunks(layer: Layer): ImportedTensor[] {
  const [x, chunks, states] = [layer.laidOut(layer.call.input(0)), layer.call.input(1), statesOf(layer)];
  const outputs = chunks.reshape([chunks.size === 0 ? 0 : chunks.shape[0] * chunks.shape[1], ...states[0].shape]);
  return end(layer, [move.sliceAxis(outputs, 0, 0, x.shape[0]), ...states]);
}

export const RECURRENCE_RULES: OnnxRules = Object.fromEntries(
  Object.entries(CELLS).flatMap(([name, cell]) => {
    const rule =
      (part: typeof whole): OnnxRule =>
      (call) =>
        part(new Layer(call, cell));
    return [
      [name, rule(whole)],
      [`scoria.Begin.${name}`, rule(beginChunks)],
      [`scoria.Advance.${name}`, rule(advanceChunk)],
      [`scoria.End.${name}`, rule(endChunks)],
    ];
  }),
);
