/**
 * Collects TOSA nodes, and folds those whose inputs are all constants. Rules may emit freely: what no output needs is
 * dropped at the end, and a folded constant is computed only if something reads it.
 */
import type { ElementType } from '../../base/element.js';
import { LimitError, UnsupportedError } from '../../base/errors.js';
import { sum } from '../../base/math.js';
import { byteSize, elementCount, type TensorType } from '../../base/shape.js';
import type { Attributes, OperatorName } from '../../graph/attributes.js';
import { type Application, blame, resultTypes } from '../../graph/check.js';
import { MAX_OPERATORS } from '../../graph/infer.js';
import { constantValue, type Node, type Value } from '../../graph/ir.js';
import { evaluateBytes, isCostly } from '../../graph/fold.js';
import { NodeBuilder } from '../../graph/node-builder.js';

/** A result of up to this many elements is folded even if its operands are smaller. */
const FREE_ELEMENTS = 1 << 16;

/** Constants made by the importer may take this much, plus a multiple of the model's own. Import stays linear. */
const BASE_ALLOWANCE = 64 << 20;
const ALLOWANCE_PER_BYTE = 32;
/** A table passes through several arrays of doubles on its way to becoming a constant. */
const TABLE_ELEMENT_BYTES = 40;

/** Longer chains of pending constants are computed at once, so that reading one cannot overflow the stack. */
const MAX_PENDING_DEPTH = 16;

const MAX_EMITTED = 10 * MAX_OPERATORS;

export class Emitter extends NodeBuilder<Node> {
  private readonly pendingDepth = new WeakMap<Value, number>();
  private readonly folded = new Map<string, Value>();
  private allowance = BASE_ALLOWANCE;
  private emitted = 0;

  /** A constant from the model file. */
  weights(type: TensorType, bytes: Uint8Array, name?: string): Value {
    this.allowance += ALLOWANCE_PER_BYTE * bytes.length;
    return constantValue(type, bytes, name);
  }

  /** Call before computing a table whose size the model chooses. */
  reserve(elements: number): void {
    this.allowance -= TABLE_ELEMENT_BYTES * elements;
    if (!(this.allowance >= 0)) throw new LimitError(`it needs a table of ${elements} elements, which is too large`);
  }

  emit<Op extends OperatorName>(op: Op, attributes: Attributes[Op], inputs: Value[], element?: ElementType): Value {
    if (++this.emitted > MAX_EMITTED) throw new LimitError(`the model needs more than ${MAX_EMITTED} TOSA operators`);
    if (inputs.some(({ type }) => type.shape.includes(0))) throw new UnsupportedError('TOSA has no empty tensors');
    const application = { op, attributes, inputs } as Application;
    let type: TensorType;
    try {
      [type] = resultTypes(application, element ? [element] : []);
    } catch (error) {
      throw blame(error, application);
    }
    const node = { ...application, outputs: [{ type }], location: this.location } as Node;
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

  /** The operand of `value`, if an `op` made it. */
  undo(op: OperatorName, value: Value): Value | undefined {
    return this.made(op, value)?.inputs[0];
  }

  /** Names an output. One that has a name already, as an input or another output does, is copied. */
  named(value: Value, name: string): Value {
    if (value.constant) return { ...value, name };
    return Object.assign(value.name === undefined ? value : this.copy(value), { name });
  }

  private shouldFold(node: Node): boolean {
    if (isCostly(node.op)) return false;
    const { type } = node.outputs[0];
    const given = sum([...new Set(node.inputs)].map((input) => elementCount(input.type.shape)));
    const work = Math.max(byteSize(type), given);
    if (elementCount(type.shape) > Math.max(given, FREE_ELEMENTS) || work > this.allowance) return false;
    this.allowance -= work;
    return true;
  }

  private fold(node: Node): Value {
    let result: Uint8Array | Node = node;
    const read = (): Uint8Array => {
      if (result instanceof Uint8Array) return result;
      const operands = result.inputs.map(({ type, constant }) => ({ ...type, bytes: constant!.read() }));
      return (result = evaluateBytes(result, operands)[0]);
    };
    const value = { type: node.outputs[0].type, constant: { read } };
    const depth = 1 + Math.max(...node.inputs.map((input) => this.pendingDepth.get(input) ?? 0));
    if (depth > MAX_PENDING_DEPTH) read();
    else this.pendingDepth.set(value, depth);
    return value;
  }
}
