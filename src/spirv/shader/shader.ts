/**
 * Builds a compute shader as SPIR-V. The code that calls it runs once, at build time: TypeScript's own loops
 * unroll and its conditions specialize, while `if` and `loop` here become control flow on the device.
 *
 *     const s = new Shader({ workgroupSize: 64 });
 *     const y = s.buffer('f32', { binding: 0 });
 *     const a = s.parameter('f32', 'a');
 *     const i = s.globalId();
 *     s.if(i.lt(y.length()), () => y.store(i, y.load(i).mul(a)));
 *     const spirv = s.finish();
 */
import { roundUp } from '../../base/math.js';
import { BuiltIn, Capability, Decoration, ExecutionMode, Op, StorageClass } from '../generated/grammar.js';
import { append, literalString } from '../writer.js';
import { Emitter } from './emitter.js';
import { SpirvExpr, type ExprOrNumber } from './expr.js';
import { Index } from './indexing.js';
import type { Access } from '../reflection.js';
import {
  type BufferDeclaration,
  AddressedArray,
  SharedArray,
  type Storable,
  StorageBuffer,
  SpirvVariable,
} from './memory.js';
import { type Numeric, Scope, type ShaderType, strideOf, type Vector } from './types.js';

export interface WriterOptions {
  readonly workgroupSize: number | readonly [number, number?, number?];
  /** Required for cooperative matrices. */
  readonly vulkanMemoryModel?: boolean;
}

export type Axis = 0 | 1 | 2;
type Parameter = Numeric | Vector<Numeric>;
type Values = readonly SpirvExpr<ShaderType>[];

export const LOOP_CONTROL = { default: 0, unroll: 1, keep: 2 } as const;
/** What the driver is asked to do with a loop. */
export type LoopControl = keyof typeof LOOP_CONTROL;

export const ADDRESSING = { logical: 0, physicalStorageBuffer64: 5348 };
const MEMORY_MODEL = { glsl450: 1, vulkan: 3 };
export const GL_COMPUTE = 5;
const ACQUIRE_RELEASE_WORKGROUP_MEMORY = 0x108;
const MAKE_AVAILABLE_AND_VISIBLE = 0x6000;

export class ShaderWriter {
  readonly emitter: Emitter;
  readonly workgroupSize: readonly number[];
  private readonly main: number;
  private readonly pushBlock: number;
  private readonly parameters: { type: Parameter; offset: number; name?: string }[] = [];
  private readonly builtIns = new Map<number, SpirvExpr<'i32'>[]>();
  private readonly modes: number[] = [];
  private parameterEnd = 0;

  constructor({ workgroupSize, vulkanMemoryModel = false }: WriterOptions) {
    const [x, y = 1, z = 1] = typeof workgroupSize === 'number' ? [workgroupSize] : workgroupSize;
    this.workgroupSize = [x, y, z];
    this.emitter = new Emitter(vulkanMemoryModel);
    this.main = this.emitter.module.newId();
    this.pushBlock = this.emitter.module.newId();
    this.emitter.module.require(Capability.Shader);
    this.executionMode(ExecutionMode.LocalSize, x, y, z);
  }

  executionMode(mode: number, ...literals: number[]): void {
    append(this.modes, Op.ExecutionMode, [this.main, mode, ...literals]);
  }

  // Values

  constant<T extends ShaderType>(type: T, value: number): SpirvExpr<T> {
    return this.emitter.constant(type, value);
  }

  /** The next push constant. Offsets follow the order of the calls, by the std430 rules. */
  parameter<T extends Parameter>(type: T, name?: string): SpirvExpr<T> {
    const { emitter } = this;
    const offset = roundUp(this.parameterEnd, strideOf(type));
    this.parameterEnd = offset + strideOf(type);
    const member = emitter.word(this.parameters.push({ type, offset, name }) - 1);
    const pointerType = emitter.pointerTypeId(StorageClass.PushConstant, emitter.typeId(type));
    const pointer = emitter.instruction(Op.AccessChain, pointerType, [this.pushBlock, member], emitter.prologue);
    return new SpirvExpr(
      emitter,
      type,
      emitter.instruction(Op.Load, emitter.typeId(type), [pointer], emitter.prologue),
    );
  }

  specializationConstant<T extends Numeric | 'bool'>(
    type: T,
    id: number,
    initial: number,
    name?: string,
  ): SpirvExpr<T> {
    const { emitter } = this;
    const { module } = emitter;
    const word = type === 'f32' ? new Uint32Array(Float32Array.of(initial).buffer)[0] : initial >>> 0;
    const result =
      type === 'bool'
        ? module.newGlobal(initial ? Op.SpecConstantTrue : Op.SpecConstantFalse, emitter.typeId(type))
        : module.newGlobal(Op.SpecConstant, emitter.typeId(type), word);
    module.decorate(result, Decoration.SpecId, id);
    if (name) module.name(result, name);
    return new SpirvExpr(emitter, type, result);
  }

  private builtIn(builtIn: number, type: 'i32' | 'i32x3'): SpirvExpr<'i32'>[] {
    const known = this.builtIns.get(builtIn);
    if (known) return known;
    const { emitter } = this;
    const variable = emitter.globalVariable(StorageClass.Input, emitter.typeId(type));
    emitter.module.decorate(variable, Decoration.BuiltIn, builtIn);
    const loaded = emitter.instruction(Op.Load, emitter.typeId(type), [variable], emitter.prologue);
    const extract = (axis: number): number =>
      emitter.instruction(Op.CompositeExtract, emitter.typeId('i32'), [loaded, axis], emitter.prologue);
    const components = (type === 'i32' ? [loaded] : [0, 1, 2].map(extract)).map(
      (id) => new SpirvExpr(emitter, 'i32', id),
    );
    this.builtIns.set(builtIn, components);
    return components;
  }

  globalId(axis: Axis = 0): SpirvExpr<'i32'> {
    return this.builtIn(BuiltIn.GlobalInvocationId, 'i32x3')[axis];
  }

  localId(axis: Axis = 0): SpirvExpr<'i32'> {
    return this.builtIn(BuiltIn.LocalInvocationId, 'i32x3')[axis];
  }

  workgroupId(axis: Axis = 0): SpirvExpr<'i32'> {
    return this.builtIn(BuiltIn.WorkgroupId, 'i32x3')[axis];
  }

  workgroupCount(axis: Axis = 0): SpirvExpr<'i32'> {
    return this.builtIn(BuiltIn.NumWorkgroups, 'i32x3')[axis];
  }

  subgroupId(): SpirvExpr<'i32'> {
    this.emitter.module.require(Capability.GroupNonUniform);
    return this.builtIn(BuiltIn.SubgroupId, 'i32')[0];
  }

  subgroupSize(): SpirvExpr<'i32'> {
    this.emitter.module.require(Capability.GroupNonUniform);
    return this.builtIn(BuiltIn.SubgroupSize, 'i32')[0];
  }

  subgroupCount(): SpirvExpr<'i32'> {
    this.emitter.module.require(Capability.GroupNonUniform);
    return this.builtIn(BuiltIn.NumSubgroups, 'i32')[0];
  }

  subgroupInvocation(): SpirvExpr<'i32'> {
    this.emitter.module.require(Capability.GroupNonUniform);
    return this.builtIn(BuiltIn.SubgroupLocalInvocationId, 'i32')[0];
  }

  /** The value held by the invocation of this subgroup whose number differs from ours by `mask`'s bits. */
  shuffleXor<T extends Numeric | 'bool'>(value: SpirvExpr<T>, mask: number): SpirvExpr<T> {
    const { emitter } = this;
    emitter.module.require(Capability.GroupNonUniformShuffle);
    const operands = [emitter.word(Scope.Subgroup), value.id, emitter.word(mask)];
    return emitter.effect(Op.GroupNonUniformShuffleXor, value.type, ...operands);
  }

  /** Whether the condition holds for all the invocations of this subgroup. */
  holdsInSubgroup(condition: SpirvExpr<'bool'>): SpirvExpr<'bool'> {
    const { emitter } = this;
    const reduce = 0;
    emitter.module.require(Capability.GroupNonUniformArithmetic);
    return emitter.effect(Op.GroupNonUniformLogicalAnd, 'bool', emitter.word(Scope.Subgroup), reduce, condition.id);
  }

  // Memory

  variable<T extends ShaderType>(initial: SpirvExpr<T>): SpirvVariable<T> {
    const variable = new SpirvVariable(this.emitter, initial.type);
    variable.set(initial);
    return variable;
  }

  shared<T extends Storable>(type: T, length: number): SharedArray<T> {
    return new SharedArray(this.emitter, type, length);
  }

  buffer<T extends Storable>(type: T, binding: BufferDeclaration): StorageBuffer<T> {
    return new StorageBuffer(this.emitter, type, binding);
  }

  /** The array at a device address, given as its low and high word. */
  arrayAt<T extends Storable>(address: SpirvExpr<'u32x2'>, type: T, access: Access = 'readWrite'): AddressedArray<T> {
    return new AddressedArray(address, type, access);
  }

  /** Waits for the whole workgroup, or subgroup, and makes its stores to shared memory visible. */
  barrier(scope: 'Workgroup' | 'Subgroup' = 'Workgroup'): void {
    const { emitter } = this;
    const semantics = ACQUIRE_RELEASE_WORKGROUP_MEMORY | (emitter.vulkanMemoryModel ? MAKE_AVAILABLE_AND_VISIBLE : 0);
    const scopeId = emitter.word(Scope[scope]);
    emitter.statement(Op.ControlBarrier, scopeId, scopeId, emitter.word(semantics));
  }

  // Control flow

  if(condition: SpirvExpr<'bool'>, then: () => void, otherwise?: () => void): void {
    const branch = (write?: () => void) => (): Values => {
      write?.();
      return [];
    };
    this.choose(condition, branch(then), branch(otherwise));
  }

  /** The values of one branch or the other. Unlike `select`, only the chosen branch runs, so it may load. */
  choose<V extends Values>(condition: SpirvExpr<'bool'>, then: () => V, otherwise: () => V): V {
    if (condition.constant !== undefined) return condition.constant ? then() : otherwise();
    const { emitter } = this;
    const [thenLabel, otherLabel, merge] = [0, 1, 2].map(() => emitter.module.newId());
    const branch = (label: number, write: () => V): { values: V; from: number } => {
      emitter.beginBlock(label);
      const values = emitter.nested(write);
      emitter.statement(Op.Branch, merge);
      return { values, from: emitter.label };
    };
    emitter.statement(Op.SelectionMerge, merge, 0);
    emitter.statement(Op.BranchConditional, condition.id, thenLabel, otherLabel);
    const a = branch(thenLabel, then);
    const b = branch(otherLabel, otherwise);
    emitter.beginBlock(merge);
    const merged = a.values.map((value, i) =>
      emitter.effect(Op.Phi, value.type, value.id, a.from, b.values[i].id, b.from),
    );
    return merged as Values as V;
  }

  while(condition: () => SpirvExpr<'bool'>, body: () => void, control: LoopControl = 'default'): void {
    const { emitter } = this;
    const [header, test, start, next, merge] = [0, 1, 2, 3, 4].map(() => emitter.module.newId());
    emitter.statement(Op.Branch, header);
    emitter.beginBlock(header);
    emitter.statement(Op.LoopMerge, merge, next, LOOP_CONTROL[control]);
    emitter.statement(Op.Branch, test);
    emitter.beginBlock(test);
    emitter.nested(() => {
      emitter.statement(Op.BranchConditional, condition().id, start, merge);
      emitter.beginBlock(start);
      body();
    });
    emitter.statement(Op.Branch, next);
    emitter.beginBlock(next);
    emitter.statement(Op.Branch, header);
    emitter.beginBlock(merge);
  }

  /** Runs `body` for `0` to `count - 1`. */
  loop(count: ExprOrNumber<'i32'>, body: (i: SpirvExpr<'i32'>) => void, control: LoopControl = 'default'): void {
    if (count === 1) return body(this.constant('i32', 0));
    const counter = this.variable(this.constant('i32', 0));
    const iteration = (): void => {
      const i = counter.get();
      body(i);
      counter.set(i.add(1));
    };
    this.while(() => counter.get().lt(count), iteration, control);
  }

  /** As `loop`, with a counter that carries its range. */
  repeat(count: number, body: (i: Index) => void, control: LoopControl = 'default'): void {
    if (count > 0) this.loop(count, (i) => body(Index.of(i, count)), control);
  }

  // The module

  private declarePushBlock(): void {
    const { emitter } = this;
    const { module } = emitter;
    const block = module.newType(Op.TypeStruct, ...this.parameters.map(({ type }) => emitter.typeId(type)));
    module.decorate(block, Decoration.Block);
    this.parameters.forEach(({ offset, name }, member) => {
      module.decorateMember(block, member, Decoration.Offset, offset);
      if (name) module.name(block, name, member);
    });
    const storage = StorageClass.PushConstant;
    append(module.declarations, Op.Variable, [emitter.pointerTypeId(storage, block), this.pushBlock, storage]);
    emitter.globals.push(this.pushBlock);
  }

  /** The module, whose entry point is `main`. Call it once. */
  finish(): Uint32Array {
    const { emitter } = this;
    const { module, usesAddresses, vulkanMemoryModel } = emitter;
    if (this.parameters.length > 0) this.declarePushBlock();
    if (usesAddresses) module.require(Capability.PhysicalStorageBufferAddresses);
    if (vulkanMemoryModel) module.require(Capability.VulkanMemoryModel);
    append(module.header, Op.MemoryModel, [
      usesAddresses ? ADDRESSING.physicalStorageBuffer64 : ADDRESSING.logical,
      vulkanMemoryModel ? MEMORY_MODEL.vulkan : MEMORY_MODEL.glsl450,
    ]);
    append(module.header, Op.EntryPoint, [GL_COMPUTE, this.main, ...literalString('main'), ...emitter.globals]);
    module.header.push(...this.modes);

    const voidType = module.type(Op.TypeVoid);
    const start: number[] = [];
    append(start, Op.Function, [voidType, this.main, 0, module.type(Op.TypeFunction, voidType)]);
    append(start, Op.Label, [emitter.entryLabel]);
    emitter.statement(Op.Return);
    emitter.statement(Op.FunctionEnd);
    return module.finish(start.concat(emitter.variables, emitter.prologue, emitter.body));
  }
}
