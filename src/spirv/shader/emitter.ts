/**
 * The instruction stream of a shader's one function. Pure instructions are remembered for as long as their block
 * dominates the one being written, so asking twice for the same value emits it once.
 *
 * This file, `expr.ts` and `indexing.ts` set an application's cold start. They avoid `for…of`, spreading and array
 * destructuring on their hot paths, as iterators are slow in the layer's interpreter.
 */
import { encodeFloat } from '../../base/float.js';
import { Op } from '../generated/grammar.js';
import { append, ModuleWriter } from '../writer.js';
import { SpirvExpr, type ExprOrNumber } from './expr.js';
import { componentCount, componentOf, declareType, type Scalar, type ShaderType, type Vector } from './types.js';

const floatBits = new Float32Array(1);
const floatWord = new Uint32Array(floatBits.buffer);

export class Emitter {
  readonly module = new ModuleWriter();
  /** Function variables, which must open the first block. */
  readonly variables: number[] = [];
  /** Loads of built-ins and parameters, which dominate every use wherever they were first asked for. */
  readonly prologue: number[] = [];
  readonly body: number[] = [];
  /** Every module-scope variable, for the entry point's interface. */
  readonly globals: number[] = [];
  readonly entryLabel = this.module.newId();
  /** The block being written. */
  label = this.entryLabel;
  usesAddresses = false;
  private readonly known = new Map<string, unknown>();
  private readonly knownOrder: string[] = [];
  private readonly constants = new Map<ShaderType, Map<number | string, SpirvExpr<ShaderType>>>();
  private readonly typeIds = new Map<ShaderType, number>();

  /** `vulkanMemoryModel` is what cooperative matrices demand; without it the module uses GLSL450's. */
  constructor(readonly vulkanMemoryModel: boolean) {}

  typeId(type: ShaderType): number {
    let id = this.typeIds.get(type);
    if (id === undefined) this.typeIds.set(type, (id = declareType(this.module, type)));
    return id;
  }

  pointerTypeId(storage: number, pointee: number): number {
    return this.module.type(Op.TypePointer, storage, pointee);
  }

  globalVariable(storage: number, pointee: number): number {
    const id = this.module.newGlobal(Op.Variable, this.pointerTypeId(storage, pointee), storage);
    this.globals.push(id);
    return id;
  }

  /** A 32-bit scalar, or a vector or matrix with that value in every component. Narrow integers can only be zero. */
  constant<T extends ShaderType>(type: T, value: number): SpirvExpr<T> {
    let ofType = this.constants.get(type);
    if (!ofType) this.constants.set(type, (ofType = new Map()));
    // A map takes the two zeros for one key.
    const key = value === 0 && 1 / value < 0 ? '-0' : value;
    let constant = ofType.get(key);
    if (!constant) ofType.set(key, (constant = this.declareConstant(type, value)));
    return constant as SpirvExpr<T>;
  }

  private declareConstant(type: ShaderType, value: number): SpirvExpr<ShaderType> {
    const { module } = this;
    const typeId = this.typeId(type);
    const scalar = (id: number, known: number): SpirvExpr<ShaderType> => new SpirvExpr(this, type, id, known);
    if (type === 'bool') return scalar(module.constant(value ? Op.ConstantTrue : Op.ConstantFalse, typeId), +!!value);
    if (type === 'u32') return scalar(module.constant(Op.Constant, typeId, value >>> 0), value >>> 0);
    if (type === 'i32') return scalar(module.constant(Op.Constant, typeId, value >>> 0), value | 0);
    if (type === 'f32') {
      floatBits[0] = value;
      return scalar(module.constant(Op.Constant, typeId, floatWord[0]), floatBits[0]);
    }
    if (Object.is(value, 0)) return new SpirvExpr(this, type, module.constant(Op.ConstantNull, typeId));
    if (type === 'f16')
      return new SpirvExpr(this, type, module.constant(Op.Constant, typeId, encodeFloat(type, value)));
    if (type === 'i8') return new SpirvExpr(this, type, module.constant(Op.Constant, typeId, value >>> 0));
    if (componentOf(type) === type) throw new RangeError(`a constant of type ${type} can only be zero`);
    const count = type.startsWith('matrix') ? 1 : componentCount(type as Scalar | Vector);
    const components = new Array<number>(count).fill(this.constant(componentOf(type), value).id);
    return new SpirvExpr(this, type, module.constant(Op.ConstantComposite, typeId, ...components));
  }

  lift<T extends ShaderType>(type: T, operand: ExprOrNumber<T>): SpirvExpr<T> {
    return typeof operand === 'number' ? this.constant(type, operand) : operand;
  }

  /** The id of an unsigned constant, as scopes and member indices are passed. */
  word(value: number): number {
    return this.constant('u32', value).id;
  }

  /** What `compute` gave for this key in a dominating block, or else its result now. */
  remember<T>(key: string, compute: () => T): T {
    let value = this.known.get(key) as T | undefined;
    if (value === undefined) {
      value = compute();
      this.known.set(key, value);
      this.knownOrder.push(key);
    }
    return value;
  }

  /** Writes code that does not dominate what follows it. */
  nested<T>(write: () => T): T {
    const mark = this.knownOrder.length;
    const result = write();
    while (this.knownOrder.length > mark) this.known.delete(this.knownOrder.pop()!);
    return result;
  }

  statement(op: number, ...operands: number[]): void {
    append(this.body, op, operands);
  }

  /** An instruction with a result, given by ids alone. */
  instruction(op: number, typeId: number, operands: readonly number[], section: number[] = this.body): number {
    const id = this.module.newId();
    section.push(((operands.length + 3) << 16) | op, typeId, id);
    for (let i = 0; i < operands.length; i++) section.push(operands[i]);
    return id;
  }

  /** An instruction whose result depends on more than its operands, such as a load. */
  effect<T extends ShaderType>(op: number, type: T, ...operands: number[]): SpirvExpr<T> {
    return new SpirvExpr(this, type, this.instruction(op, this.typeId(type), operands));
  }

  pure<T extends ShaderType>(op: number, type: T, ...operands: number[]): SpirvExpr<T> {
    return this.remember(
      `${op}${type}${operands.join()}`,
      () => new SpirvExpr(this, type, this.instruction(op, this.typeId(type), operands)),
    );
  }

  /** A pure instruction whose result is a pointer or another value without a `ShaderType`. */
  pureId(op: number, typeId: number, ...operands: number[]): number {
    return this.remember(`${op} ${typeId} ${operands.join()}`, () => this.instruction(op, typeId, operands));
  }

  glsl<T extends ShaderType>(instruction: number, type: T, ...operands: number[]): SpirvExpr<T> {
    return this.pure(Op.ExtInst, type, this.module.importSet('GLSL.std.450'), instruction, ...operands);
  }

  beginBlock(label: number): void {
    this.statement(Op.Label, label);
    this.label = label;
  }
}
