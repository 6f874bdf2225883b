/**
 * Collects TOSA nodes, and folds those whose inputs are all constants. Rules may emit freely: what no output needs is
 * dropped at the end, and a folded constant is computed only if something reads it.
 */
import type { ElementType } from '../../base/element.js';
import { LimitError, UnsupportedError } from '../../base/errors.js';
import { sum } from '../../base/math.js';
import { byteSize, elementCount, sameShape, type Shape, type TensorType } from '../../base/shape.js';
import type { Attributes, OperatorName } from '../../graph/attributes.js';
import { type Application, blame, resultTypes } from '../../graph/check.js';
import { MAX_OPERATORS } from '../../graph/infer.js';
import { constantValue, type Graph, type Node, type Value } from '../../graph/ir.js';
import { evaluateBytes, isCostly, removeDeadNodes } from '../../graph/fold.js';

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

export class Emitter {
  /** The ONNX node being lowered. */
  location: string | undefined;

  private readonly nodes: Node[] = [];
  private readonly producers = new Map<Value, Node>();
  private readonly pendingDepth = new WeakMap<Value, number>();
  private readonly views = new Map<Value, Map<string, Value>>();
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
    if (this.shouldFold(node)) return this.fold(node);
    this.nodes.push(node);
    this.producers.set(node.outputs[0], node);
    return node.outputs[0];
  }

  /** The operand of `value`, if an `op` made it. */
  undo(op: OperatorName, value: Value): Value | undefined {
    const node = this.producers.get(value);
    return node?.op === op ? node.inputs[0] : undefined;
  }

  reshape(value: Value, shape: Shape): Value {
    if (sameShape(value.type.shape, shape)) return value;
    const source = this.undo('RESHAPE', value);
    if (source) return this.reshape(source, shape);
    return this.shared(value, `shape ${shape}`, () => this.emit('RESHAPE', { shape }, [value]));
  }

  transpose(value: Value, perms: Shape): Value {
    return this.shared(value, `perms ${perms}`, () => this.emit('TRANSPOSE', { perms }, [value]));
  }

  /** Names an output. One that has a name already, as an input or another output does, is copied. */
  named(value: Value, name: string): Value {
    if (value.constant) return { ...value, name };
    const own = value.name === undefined ? value : this.emit('RESHAPE', { shape: value.type.shape }, [value]);
    return Object.assign(own, { name });
  }

  finish(inputs: readonly Value[], outputs: readonly Value[]): Graph {
    return removeDeadNodes({ inputs, outputs, nodes: this.nodes });
  }

  private shared(value: Value, key: string, make: () => Value): Value {
    const views = this.views.get(value) ?? new Map<string, Value>();
    this.views.set(value, views);
    if (!views.has(key)) views.set(key, make());
    return views.get(key)!;
  }

  private shouldFold(node: Node): boolean {
    if (!node.inputs.every(({ constant }) => constant) || isCostly(node.op)) return false;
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
