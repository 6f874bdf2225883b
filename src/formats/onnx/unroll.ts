/** Writes out loops whose count is known at import. A staged run takes the others. */
import { UnsupportedError } from '../../base/errors.js';
import { range } from '../../base/math.js';
import { sameShape, type Shape } from '../../base/shape.js';
import { type Call, check, NeedsData, requireFewSteps, resolveAxis } from './call.js';
import type { OnnxPort } from './model.js';
import * as move from './movement.js';
import { ImportedTensor } from './tensor.js';
import { BOOL, dataTypeOf, INT64 } from './types.js';

export const ENDLESS = 'it has neither a count nor a condition, and would never end';

/** Lowers the loop's body once more. */
export type Body = (inputs: readonly ImportedTensor[]) => ImportedTensor[];

/** The type and shape of what a loop collects in no iterations. Only the body's declaration can tell them. */
export function noIterations({ dataType = 1, dims = [] }: OnnxPort): { dataType: number; shape: Shape } {
  return { dataType, shape: [0, ...dims.map((dim) => (typeof dim === 'number' ? dim : 0))] };
}

/** Stacks each of the body's outputs from `first` on. */
function collected(call: Call, iterations: readonly ImportedTensor[][], first: number): ImportedTensor[] {
  const ports = call.attribute('body')!.graph!.outputs;
  return ports.slice(first).map((port, at) => {
    const parts = iterations.map((outputs) => outputs[first + at]);
    check(
      parts.every(({ shape }) => sameShape(shape, parts[0].shape)),
      `the shape of ${port.name} changes between iterations`,
    );
    if (parts.length > 0) return move.stack(parts, 0);
    const { dataType, shape } = noIterations(port);
    return ImportedTensor.constant(call.context.emitter, dataTypeOf(dataType), shape, []);
  });
}

export function unrollLoop(call: Call, body: Body): ImportedTensor[] {
  const { emitter } = call.context;
  const known = (x: ImportedTensor, what: string): number => {
    const value = x.reshape([]).scalar();
    if (value === undefined) throw new NeedsData(`its ${what} depends on data`);
    return value;
  };
  const count = call.inputs[0] ? known(call.inputs[0], 'count') : Infinity;
  let condition = call.inputs[1] ?? ImportedTensor.constant(emitter, BOOL, [], [1]);
  let carried = call.inputs.slice(2).map((_, at) => call.input(2 + at));
  const iterations: ImportedTensor[][] = [];
  check(call.inputs[0] ?? call.inputs[1], ENDLESS);
  // Without a condition of its own, a loop ignores that of its body.
  while (iterations.length < count && (!call.inputs[1] || known(condition, 'condition'))) {
    requireFewSteps(call, iterations.length + 1);
    const outputs = body([ImportedTensor.constant(emitter, INT64, [], [iterations.length]), condition, ...carried]);
    check(outputs.length > carried.length, 'its body must give a condition and each carried value');
    [condition, carried] = [outputs[0], outputs.slice(1, 1 + carried.length)];
    iterations.push(outputs);
  }
  return [...carried, ...collected(call, iterations, 1 + carried.length)];
}

export function unrollScan(call: Call, body: Body): ImportedTensor[] {
  if (call.context.opset >= 9) return scan(call, body, call.allInputs(), 'scan_input_directions');
  // The first form has a batch axis, and before its inputs the length of each item.
  if (call.inputs[0]) throw new UnsupportedError('sequence_lens');
  const inputs = call.inputs.slice(1).map((_, at) => call.input(1 + at));
  check(inputs[0]?.shape[0] > 0, 'it has no batch');
  const items = range(inputs[0].shape[0]).map((item) =>
    scan(
      call,
      body,
      inputs.map((x) => entryOf(x, 0, item)),
      'directions',
    ),
  );
  return items[0].map((_, at) =>
    move.stack(
      items.map((outputs) => outputs[at]),
      0,
    ),
  );
}

function entryOf(x: ImportedTensor, axis: number, index: number): ImportedTensor {
  return move.removeAxes(move.sliceAxis(x, axis, index, 1), [axis]);
}

function scan(call: Call, body: Body, inputs: readonly ImportedTensor[], directionsName: string): ImportedTensor[] {
  const count = inputs.length - call.number('num_scan_inputs');
  check(count >= 0 && count < inputs.length, 'num_scan_inputs does not suit its inputs');
  const setting = (name: string, at: number): number => call.numbers(name)?.[at] ?? 0;
  const sequences = inputs.slice(count).map((x, at) => {
    const moved = move.moveAxis(x, resolveAxis(setting('scan_input_axes', at), x.rank), 0);
    return setting(directionsName, at) ? move.reverse(moved, 0) : moved;
  });
  const [length] = sequences[0].shape;
  check(
    sequences.every(({ shape }) => shape[0] === length),
    'its sequences differ in length',
  );
  requireFewSteps(call, length);
  let carried = inputs.slice(0, count);
  const iterations = range(length).map((step) => {
    const outputs = body([...carried, ...sequences.map((x) => entryOf(x, 0, step))]);
    check(outputs.length >= count, 'its body must give each carried value');
    carried = outputs.slice(0, count);
    return outputs;
  });
  const results = collected(call, iterations, count).map((y, at) => {
    const turned = setting('scan_output_directions', at) ? move.reverse(y, 0) : y;
    return move.moveAxis(turned, 0, resolveAxis(setting('scan_output_axes', at), y.rank));
  });
  return [...carried, ...results];
}
