/**
 * Collects TOSA nodes, and folds those whose inputs are all constants. Rules may emit freely: what no output needs is
 * dropped at the end, and a folded constant is computed only if something reads it.
 */
import type { ElementType } from '../../base/element.js';
import { decodeElements } from '../../base/elements.js';
import { GraphError, LimitError, UnsupportedError } from '../../base/errors.js';
import { sum } from '../../base/math.js';
import { byteSize, elementCount, type TensorType } from '../../base/shape.js';
import type { Attributes, OperatorName } from '../../graph/attributes.js';
import { type Application, blame, resultTypes } from '../../graph/check.js';
import { evaluateBytes, isCostly } from '../../graph/fold.js';
import { type Guard, strayBound } from '../../graph/guards.js';
import type { ArithmeticName, ArithmeticNode } from '../../graph/idioms/arithmetic.js';
import { MAX_OPERATORS } from '../../graph/infer.js';
import { type ConstantData, constantValue, type Dataflow, type Node, type Value } from '../../graph/ir.js';
import { NodeBuilder } from '../../graph/node-builder.js';
import { type Range, rangeOfValues } from '../../graph/ranges.js';

export type EmittedNode = Node | ArithmeticNode;

/** How a folded constant is made. */
interface Derivation {
  readonly node: EmittedNode;
  readonly depth: number;
  /** The size of the stored constants that it is made from. */
  readonly storedBytes: number;
  /** The size of the largest tensor that must be gone through to compute it. A RESHAPE goes through none. */
  readonly elements: number;
}

/** A result of up to this many elements is folded even if its operands are smaller. */
const FREE_ELEMENTS = 1 << 16;

/** A larger result stays an operator if it takes this many times the bytes that it is made from. */
const MOST_GROWTH = 1.5;

/** Constants made by the importer may take this much, plus a multiple of the model's own. Import stays linear. */
const BASE_ALLOWANCE = 64 << 20;
const ALLOWANCE_PER_BYTE = 32;
/** A table passes through several arrays of doubles on its way to becoming a constant. */
const TABLE_ELEMENT_BYTES = 40;

/** Longer chains of pending constants are computed at once, so that reading one cannot overflow the stack. */
const MAX_PENDING_DEPTH = 16;

const MAX_EMITTED = 10 * MAX_OPERATORS;

/** Every conversion of a model gets the same object for a weight that has a place, so that it is checked only once. */
const placed = new WeakMap<object, ConstantData>();

export class GraphEmitter extends NodeBuilder<EmittedNode> {
  readonly guards: Guard[] = [];
  /** The results of casts that the model itself asks for, as opposed to those that rules make around their work. */
  readonly rounded = new Set<Value>();
  /** The node being lowered, as messages name it. */
  subject: string = '';
  /** One bool, inside a branch that may not be taken. */
  condition: Value | undefined;
  private readonly derivations = new WeakMap<Value, Derivation>();
  private readonly folded = new Map<string, Value>();
  private allowance = BASE_ALLOWANCE;
  private emitted = 0;

  /** A constant from the model file. */
  weights(type: TensorType, data: { readonly bytes: Uint8Array; readonly place?: number }): Value {
    this.allowance += ALLOWANCE_PER_BYTE * byteSize(type);
    if (data.place === undefined) return constantValue(type, data.bytes);
    if (!placed.has(data)) placed.set(data, { place: data.place, read: () => data.bytes });
    return { type, constant: placed.get(data) };
  }

  /** Call before computing a table whose size the model chooses. */
  reserve(elements: number): void {
    this.allowance -= TABLE_ELEMENT_BYTES * elements;
    if (!(this.allowance >= 0)) throw new LimitError(`it needs a table of ${elements} elements, which is too large`);
  }

  emit<Op extends OperatorName>(op: Op, attributes: Attributes[Op], inputs: Value[], element?: ElementType): Value {
    const outputs = [{ type: this.resultType({ op, attributes, inputs } as Application, element) }];
    return this.place({ op, attributes, inputs, outputs, location: this.location } as Node);
  }

  /** Float arithmetic that TOSA lacks. It stays one node until the import ends, so that nothing takes it apart. */
  arithmetic(op: ArithmeticName, inputs: Value[]): Value {
    const type = this.resultType({ op: inputs.length > 1 ? 'POW' : 'RSQRT', attributes: {}, inputs });
    return this.place({ op, attributes: {}, inputs, outputs: [{ type }], location: this.location });
  }

  /** Requires every element of an i32 value to be `allowed`: now if it is a constant, and otherwise in each run. */
  guard(value: Value, allowed: Range, kind: Guard['kind'], explain: Guard['explain']): void {
    if (this.condition) {
      const ones = value.type.shape.map(() => 1);
      const harmless = this.literal('i32', ones.length, allowed[0]);
      value = this.emit('SELECT', {}, [this.reshape(this.condition, ones), value, harmless]);
    }
    if (!value.constant) return void this.guards.push({ value, allowed, kind, subject: this.subject, explain });
    const stray = strayBound({ allowed }, rangeOfValues(decodeElements('i32', value.constant.read())));
    if (stray !== undefined) throw new (kind === 'index' ? GraphError : UnsupportedError)(explain(stray));
  }

  private resultType(application: Application, element?: ElementType): TensorType {
    if (++this.emitted > MAX_EMITTED) throw new LimitError(`the model needs more than ${MAX_EMITTED} TOSA operators`);
    if (application.inputs.some(({ type }) => type.shape.includes(0))) {
      throw new UnsupportedError('TOSA has no empty tensors');
    }
    try {
      return resultTypes(application, element ? [element] : [])[0];
    } catch (error) {
      throw blame(error, application);
    }
  }

  private place(node: EmittedNode): Value {
    const { op, inputs } = node;
    if (!inputs.every(({ constant }) => constant)) return this.add(node)[0];
    // Weights that several nodes use are rearranged once.
    const key = op === 'RESHAPE' || op === 'TRANSPOSE' ? this.keyOf(node) : undefined;
    const known = key === undefined ? undefined : this.folded.get(key);
    const value = known ?? (this.shouldFold(node) ? this.fold(node) : this.add(node)[0]);
    if (key !== undefined) this.folded.set(key, value);
    return value;
  }

  /** Views are checked and folded like any other operator. */
  override apply<Op extends OperatorName>(
    op: Op,
    attributes: Attributes[Op],
    inputs: Value[],
    result?: TensorType | ElementType,
  ): Value {
    return this.emit(op, attributes, inputs, typeof result === 'object' ? result.element : result);
  }

  /** Names an output. One that has a name already, as an input or another output does, is copied. */
  named(value: Value, name: string): Value {
    if (value.constant) return { ...value, name };
    return Object.assign(value.name === undefined ? value : this.copy(value), { name });
  }

  /**
   * Puts the operators behind some folded constants back into the graph: where the result is much larger than what the
   * file stores, as dequantized weights are, and where computing it would go through more than `maxElements`.
   */
  unfold(graph: Dataflow<EmittedNode>, maxElements: number): Dataflow<EmittedNode> {
    const nodes: EmittedNode[] = [];
    const unfolded = new Map<Value, Value>();
    const current = (value: Value): Value => {
      const derivation = this.derivations.get(value);
      if (!derivation || unfolded.has(value)) return unfolded.get(value) ?? value;
      const { node, storedBytes, elements } = derivation;
      const grows = elementCount(value.type.shape) > FREE_ELEMENTS && byteSize(value.type) >= MOST_GROWTH * storedBytes;
      if (!grows && elements <= maxElements) return value;
      const result = { type: value.type };
      nodes.push({ ...node, inputs: node.inputs.map(current), outputs: [result] });
      unfolded.set(value, result);
      return result;
    };
    for (const node of graph.nodes) nodes.push({ ...node, inputs: node.inputs.map(current) });
    return { ...graph, nodes };
  }

  private shouldFold(node: EmittedNode): boolean {
    if (isCostly(node.op)) return false;
    const { type } = node.outputs[0];
    const given = sum([...new Set(node.inputs)].map((input) => elementCount(input.type.shape)));
    const work = Math.max(byteSize(type), given);
    if (elementCount(type.shape) > Math.max(given, FREE_ELEMENTS) || work > this.allowance) return false;
    this.allowance -= work;
    return true;
  }

  private fold(node: EmittedNode): Value {
    let result: Uint8Array | EmittedNode = node;
    const read = (): Uint8Array => {
      if (result instanceof Uint8Array) return result;
      const operands = result.inputs.map(({ type, constant }) => ({ ...type, bytes: constant!.read() }));
      return (result = evaluateBytes(result, operands)[0]);
    };
    // A RESHAPE has its input's bytes, which must not be held if they have a place.
    const [{ constant }] = node.inputs;
    const isPlaced = node.op === 'RESHAPE' && constant!.place !== undefined;
    const value = { type: node.outputs[0].type, constant: isPlaced ? constant : { read } };
    const sources = [...new Set(node.inputs)].map((input) => ({ input, ...this.derivations.get(input) }));
    const depth = 1 + Math.max(...sources.map((source) => source.depth ?? 0));
    if (depth > MAX_PENDING_DEPTH && !isPlaced) {
      read();
      return value;
    }
    const work = node.op === 'RESHAPE' ? [] : [value, ...node.inputs].map(({ type }) => elementCount(type.shape));
    this.derivations.set(value, {
      node,
      depth,
      storedBytes: sum(sources.map(({ input, storedBytes }) => storedBytes ?? byteSize(input.type))),
      elements: Math.max(...work, ...sources.map(({ elements }) => elements ?? 0)),
    });
    return value;
  }
}
