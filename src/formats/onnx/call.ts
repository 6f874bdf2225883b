import { GraphError, UnsupportedError } from '../../base/errors.js';
import { decodeUtf8 } from '../../base/utf8.js';
import type { GraphEmitter } from './emitter.js';
import type { OnnxAttribute, OnnxTensor } from './model.js';
import type { ImportedTensor } from './tensor.js';

/** Lowers one ONNX node to its outputs. */
export type OnnxRule = (call: Call) => ImportedTensor | readonly ImportedTensor[];
export type OnnxRules = Readonly<Record<string, OnnxRule>>;

export interface CallContext {
  readonly emitter: GraphEmitter;
  readonly opset: number;
  /** Loops and recurrent layers are written out for up to this many steps. */
  readonly mostSteps: number;
  load(tensor: OnnxTensor): ImportedTensor;
  /** The run's seed, and a number that no other node of this graph gets. */
  random(): { readonly seed: ImportedTensor; readonly stream: number };
}

/** Says that a node cannot be part of one static graph. A staged run can still serve it. */
export class NeedsData extends UnsupportedError {}

export function requireFewSteps({ context }: Call, steps: number): void {
  if (steps > context.mostSteps) throw new NeedsData(`it takes more than ${context.mostSteps} steps`);
}

/** No list of axes, extents or split sizes is longer in a real model. */
const MAX_LIST = 4096;

export function check(condition: unknown, rule: string): asserts condition {
  if (!condition) throw new GraphError(rule);
}

/** Resolves an axis that may count from the back. */
export function resolveAxis(axis: number, rank: number): number {
  check(Number.isInteger(axis) && axis >= -rank && axis < rank, `axis ${axis} does not exist in rank ${rank}`);
  return axis < 0 ? axis + rank : axis;
}

export function resolveAxes(axes: readonly number[], rank: number): number[] {
  const resolved = axes.map((axis) => resolveAxis(axis, rank));
  check(new Set(resolved).size === axes.length, 'an axis is named twice');
  return resolved;
}

/** One node as its rule sees it. An attribute or input that is read without a fallback must be there. */
export class Call {
  constructor(
    readonly op: string,
    readonly inputs: readonly (ImportedTensor | undefined)[],
    readonly outputNames: readonly string[],
    private readonly attributes: ReadonlyMap<string, OnnxAttribute>,
    readonly context: CallContext,
  ) {}

  /** The same node on other inputs. */
  on(inputs: readonly (ImportedTensor | undefined)[]): Call {
    return new Call(this.op, inputs, this.outputNames, this.attributes, this.context);
  }

  input(index: number): ImportedTensor {
    const input = this.inputs[index];
    check(input, `input ${index} is missing`);
    return input;
  }

  ranked(index: number, ...ranks: number[]): ImportedTensor {
    const input = this.input(index);
    check(ranks.includes(input.rank), `input ${index} is ${input}, but must have rank ${ranks.join(' or ')}`);
    return input;
  }

  allInputs(): ImportedTensor[] {
    return [this.input(0), ...this.inputs.slice(1).map((_, index) => this.input(index + 1))];
  }

  /** An input that decides a shape, and so must be known at import. */
  constant(index: number): number[] {
    check(this.input(index).size <= MAX_LIST, `input ${index} is too long`);
    return [...this.known(index)];
  }

  /** As `constant`, for an input of any length. */
  known(index: number): Float64Array {
    const values = this.input(index).values();
    if (!values) throw new NeedsData(`input ${index} must be a constant, or follow from shapes alone`);
    return values;
  }

  /** A list that later operator sets moved from an attribute to an input. */
  list(name: string, index: number): number[] | undefined {
    return this.inputs[index] ? this.constant(index) : this.numbers(name);
  }

  requiredList(name: string, index: number): number[] {
    return this.numbers(name) ?? this.constant(index);
  }

  attribute(name: string): OnnxAttribute | undefined {
    return this.attributes.get(name);
  }

  number(name: string, fallback?: number): number {
    const attribute = this.attribute(name);
    // Writers that follow proto3 leave out a zero.
    const value = attribute ? (attribute.number ?? 0) : fallback;
    check(value !== undefined, `the attribute ${name} is missing`);
    return value;
  }

  flag(name: string, fallback: boolean = false): boolean {
    return this.number(name, Number(fallback)) !== 0;
  }

  numbers(name: string): number[] | undefined {
    const numbers = this.attribute(name)?.numbers;
    check(!numbers || numbers.length <= MAX_LIST, `the attribute ${name} is too long`);
    return numbers;
  }

  text(name: string): string | undefined {
    const bytes = this.attribute(name)?.text;
    return bytes && decodeUtf8(bytes.subarray(0, MAX_LIST));
  }

  texts(name: string): string[] | undefined {
    return this.attribute(name)?.texts?.slice(0, MAX_LIST);
  }

  /** A string attribute whose default is the first of its `choices`. */
  choice<const Choice extends string>(name: string, choices: readonly Choice[]): Choice {
    const text = this.text(name) || choices[0];
    if (!choices.includes(text as Choice)) throw new UnsupportedError(`${name} is ${JSON.stringify(text)}`);
    return text as Choice;
  }

  axis(rank: number, fallback?: number): number {
    return resolveAxis(this.number('axis', fallback), rank);
  }
}
