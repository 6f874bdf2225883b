/** One run of a staged model: its graphs on the device, and between them the branches, loops and counts on the host. */
import { bytesOf } from '../../base/byte-source.js';
import { ValueError } from '../../base/convert-values.js';
import { FormatError, ScoriaError } from '../../base/errors.js';
import { elementCount, formatShape, sameShape } from '../../base/shape.js';
import { evaluateOnHost, type HostValue } from '../../formats/onnx/stages/evaluate.js';
import type { HostStep, Procedure, ModelStage } from '../../formats/onnx/stages/plan.js';
import { BOOL, codeOf, INT32, INT64 } from '../../formats/onnx/types.js';
import { ENDLESS, noIterations } from '../../formats/onnx/unroll.js';
import type { Stages } from './stages.js';
import type { StagedValue, ValueStore } from './values.js';
import { PAUSE, type Work } from '../work.js';

/** Finds a tensor by its name, which is unique in the whole model. */
export type Lookup = (name: string) => StagedValue;

type Operands = readonly (StagedValue | undefined)[];

const TRUE: StagedValue = { dataType: codeOf(BOOL), shape: [], data: Uint8Array.of(1) };

function word(dataType: number, shape: readonly number[], value: number): StagedValue {
  return { dataType, shape, data: bytesOf(Int32Array.of(value)) };
}

function describe({ node }: HostStep): string {
  return `${node.op} ${JSON.stringify(node.name || node.outputs[0])}`;
}

export class Interpreter {
  constructor(
    private readonly stages: Stages,
    private readonly store: ValueStore,
    private readonly nextSeed: () => number,
  ) {}

  *run(procedure: Procedure, inputs: readonly StagedValue[], outer: Lookup): Work<StagedValue[]> {
    const values = new Map(procedure.inputs.map(({ name }, at) => [name, inputs[at]]));
    const find: Lookup = (name) => values.get(name) ?? outer(name);
    const { mark } = this.store;
    for (const step of procedure.steps) {
      const results = yield* step.kind === 'stage' ? this.stage(step, find) : this.onHost(step, find);
      (step.kind === 'stage' ? step : step.node).outputs.forEach((name, at) => values.set(name, results[at]));
    }
    const outputs = procedure.outputs.map(({ name }) => find(name));
    this.store.free(mark, outputs);
    return outputs;
  }

  private *stage(stage: ModelStage, find: Lookup): Work<StagedValue[]> {
    const deciders: HostValue[] = [];
    for (const name of stage.deciders) deciders.push(yield* this.store.read(find(name)));
    const seeds = stage.isRandom ? [word(codeOf(INT32), [1], this.nextSeed())] : [];
    return yield* this.stages.run(stage, [...stage.inputs.map(find), ...seeds], deciders, this.store);
  }

  private *onHost(step: HostStep, find: Lookup): Work<StagedValue[]> {
    const { node } = step;
    const operands = node.inputs.map((name) => (name === '' ? undefined : find(name)));
    if (node.op === 'Loop') return yield* this.loop(step, operands, find);
    if (node.op === 'Scan') return yield* this.scan(step, operands as StagedValue[], find);
    if (node.op === 'If') {
      const branch = (yield* this.scalar(step, operands[0])) ? 'then_branch' : 'else_branch';
      return yield* this.run(bodyOf(step, branch, 0, node.outputs.length), [], find);
    }
    const inputs: (HostValue | undefined)[] = [];
    for (const operand of operands) inputs.push(operand && (yield* this.store.read(operand)));
    try {
      const { bytes, ...type } = evaluateOnHost(node, inputs);
      return [{ ...type, data: bytes }];
    } catch (error) {
      throw error instanceof ScoriaError ? new ValueError(`${describe(step)}: ${error.message}`) : error;
    }
  }

  private *scalar(step: HostStep, value: StagedValue | undefined): Work<number> {
    if (value && elementCount(value.shape) === 1) return yield* this.store.readScalar(value);
    throw new ValueError(
      `${describe(step)}: a condition or a count must be one element, not ${value && formatShape(value.shape)}`,
    );
  }

  private *loop(step: HostStep, [limit, first, ...given]: Operands, find: Lookup): Work<StagedValue[]> {
    const body = bodyOf(step, 'body', 2 + given.length, 1 + step.node.outputs.length);
    const count = limit ? yield* this.scalar(step, limit) : Infinity;
    const iterations = new Iterations(step, body, this.store, [first ?? TRUE, ...(given as StagedValue[])]);
    if (!limit && !first) throw new FormatError(`${describe(step)}: ${ENDLESS}`);
    while (iterations.count < count && (!first || (yield* this.scalar(step, iterations.carried[0])))) {
      iterations.add(yield* this.run(body, [word(codeOf(INT64), [], iterations.count), ...iterations.carried], find));
      yield PAUSE;
    }
    return iterations.results([]).slice(1);
  }

  private *scan(step: HostStep, operands: readonly StagedValue[], find: Lookup): Work<StagedValue[]> {
    const { attributes, outputs } = step.node;
    const body = bodyOf(step, 'body', operands.length, outputs.length);
    const sequences = operands.slice(-(attributes.get('num_scan_inputs')?.number ?? 0));
    const [length] = sequences[0].shape;
    if (sequences.some(({ shape }) => shape.length === 0 || shape[0] !== length)) {
      throw new ValueError(`${describe(step)}: its sequences differ in length`);
    }
    const backwards = attributes.get('scan_input_directions')?.numbers ?? [];
    const iterations = new Iterations(step, body, this.store, operands.slice(0, -sequences.length));
    for (let at = 0; at < length; at++) {
      const entries = sequences.map((x, index) => this.store.entry(x, backwards[index] ? length - 1 - at : at));
      iterations.add(yield* this.run(body, [...iterations.carried, ...entries], find));
    }
    return iterations.results(attributes.get('scan_output_directions')?.numbers ?? []);
  }
}

function bodyOf(step: HostStep, name: string, inputs: number, outputs: number): Procedure {
  const body = step.bodies.get(name);
  if (body?.inputs.length === inputs && body.outputs.length >= outputs) return body;
  throw new FormatError(`${describe(step)}: its ${name} must have ${inputs} inputs and ${outputs} outputs`);
}

/** What a loop carries from one iteration to the next, and what it collects from each. */
class Iterations {
  count = 0;
  private readonly collected: StagedValue[][];
  private mark: number;

  constructor(
    private readonly step: HostStep,
    private readonly body: Procedure,
    private readonly store: ValueStore,
    public carried: readonly StagedValue[],
  ) {
    if (body.outputs.length < carried.length)
      throw new FormatError(`${describe(step)}: its body must give each carried value`);
    this.collected = body.outputs.slice(carried.length).map(() => []);
    this.mark = store.mark;
  }

  add(outputs: readonly StagedValue[]): void {
    const added = outputs.slice(this.carried.length);
    added.forEach((value, at) => {
      const [first] = this.collected[at];
      if (first && (first.dataType !== value.dataType || !sameShape(first.shape, value.shape))) {
        const change = `${formatShape(first.shape)} and then ${formatShape(value.shape)}`;
        throw new ValueError(`${describe(this.step)}: what it collects must keep its shape, but is ${change}`);
      }
      this.collected[at].push(value);
    });
    this.carried = outputs.slice(0, this.carried.length);
    this.count++;
    this.store.free(this.mark, outputs);
    this.mark = this.store.settle(this.mark, added);
  }

  /** The carried values, and then the collected ones. */
  results(backwards: readonly number[]): StagedValue[] {
    const stacked = this.collected.map((parts, at) =>
      parts.length > 0
        ? this.store.stack(backwards[at] ? parts.toReversed() : parts)
        : { ...noIterations(this.body.outputs[this.carried.length + at]), data: new Uint8Array() },
    );
    return [...this.carried, ...stacked];
  }
}
