/** A random graph in the making, with its inputs and what each of its values may hold. */
import { isFloat, type ElementType } from '../../../src/base/element.js';
import { tensorOf } from '../../../src/base/elements.js';
import { GraphError } from '../../../src/base/errors.js';
import { range } from '../../../src/base/math.js';
import { elementCount, type Shape } from '../../../src/base/shape.js';
import type { HostTensor } from '../../../src/base/tensor.js';
import { resultTypes } from '../../../src/graph/check.js';
import { constantValue, type Graph, type Value } from '../../../src/graph/ir.js';
import { OPERATORS } from '../../../src/graph/operators.js';
import type { Random } from '../../support/random.js';
import { boundNode, intervalsOf, isExact, largest, largestMagnitudes, takesIntervals } from './intervals.js';
import type { Intervals, TosaNode } from './intervals.js';
import { randomValue, type DataStyle } from './random-data.js';

export interface TestCase {
  readonly graph: Graph;
  readonly inputs: readonly HostTensor[];
  readonly expected: readonly Intervals[];
}

export type Application = Pick<TosaNode, 'op' | 'inputs' | 'attributes'>;

interface FreshOptions {
  /** The chance that the tensor is a constant rather than an input. */
  readonly constant?: number;
  readonly value?: (index: number) => number;
}

const MOST_RESULT_ELEMENTS = 20_000;

/** Whether intervals are still narrow enough, beside the values in them, to show a fault. */
function isInformative(result: Intervals): boolean {
  if (!isFloat(result.element)) return true;
  const size = largest(largestMagnitudes(result));
  return size < 1e4 && result.low.every((low, i) => result.high[i] - low <= size / 4);
}

export class Draft {
  /** The values that later operators may use: first operands and results. */
  readonly values: Value[] = [];
  readonly nodes: TosaNode[] = [];
  private readonly tensors = new Map<Value, HostTensor>();
  private readonly intervals = new Map<Value, Intervals>();

  constructor(
    readonly random: Random,
    readonly style: DataStyle,
  ) {}

  fresh(element: ElementType, shape: Shape, options: FreshOptions = {}): Value {
    const { constant = 0, value = () => randomValue(this.random, element, this.style) } = options;
    const tensor = tensorOf(element, shape, range(elementCount(shape)).map(value));
    const type = { element, shape };
    const result = this.random.chance(constant) ? constantValue(type, tensor.bytes) : { type };
    if (!result.constant) this.tensors.set(result, tensor);
    this.intervals.set(result, intervalsOf(tensor));
    return result;
  }

  /** Often a value of the graph that `fits`, so that values are shared; otherwise a fresh one. */
  operand(element: ElementType, shape: Shape, fits: (shape: Shape) => boolean): Value {
    const candidates = this.values.filter(({ type }) => type.element === element && fits(type.shape));
    if (this.nodes.length > 0 && candidates.length > 0 && this.random.chance(0.6)) return this.random.pick(candidates);
    return this.fresh(element, shape, { constant: 0.5 });
  }

  intervalsOf(value: Value): Intervals {
    return this.intervals.get(value)!;
  }

  /** Adds an operator and returns its results, unless it is illegal, too large or impossible to judge. */
  tryAdd(application: Application, element?: ElementType): Value[] | undefined {
    const node = this.check(application, element);
    if (!node || !this.canJudge(node)) return undefined;
    const results = boundNode(
      node,
      node.inputs.map((input) => this.intervalsOf(input)),
    );
    const isChained = this.style !== 'extreme' && this.nodes.length > 0;
    if (isChained && !results.every(isInformative)) return undefined;
    this.nodes.push(node);
    this.values.push(...node.outputs);
    node.outputs.forEach((output, index) => this.intervals.set(output, results[index]));
    return [...node.outputs];
  }

  private check(application: Application, element?: ElementType): TosaNode | undefined {
    try {
      const types = resultTypes(application, element ? [element] : []);
      if (elementCount(types[0].shape) > MOST_RESULT_ELEMENTS) return undefined;
      return { ...application, outputs: types.map((type) => ({ type })) } as TosaNode;
    } catch (error) {
      if (error instanceof GraphError) return undefined;
      throw error;
    }
  }

  private canJudge({ op, inputs }: TosaNode): boolean {
    const passesOn = OPERATORS[op].category === 'view' || op === 'SELECT';
    return inputs.every((input) => {
      const intervals = this.intervalsOf(input);
      if (input.constant || this.tensors.has(input)) return true;
      if (!isInformative(intervals)) return false;
      if (op === 'RECIPROCAL' && intervals.low.every((value) => value > 0)) return true;
      return isExact(intervals) || (takesIntervals(op) && (passesOn || isFloat(input.type.element)));
    });
  }

  /** Every result that nothing uses is an output, and so are `extraOutputs`. */
  finish(extraOutputs: readonly Value[] = []): TestCase {
    const used = new Set(this.nodes.flatMap((node) => node.inputs));
    const outputs = [
      ...this.nodes.flatMap((node) => node.outputs).filter((value) => !used.has(value)),
      ...extraOutputs,
    ];
    const inputs = [...this.tensors.keys()].filter((value) => used.has(value) || outputs.includes(value));
    return {
      graph: { inputs, outputs, nodes: this.nodes },
      inputs: inputs.map((value) => this.tensors.get(value)!),
      expected: outputs.map((value) => this.intervalsOf(value)),
    };
  }
}
