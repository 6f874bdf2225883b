/** The places a shader loads from and stores to: variables, shared arrays, storage buffers and device addresses. */
import { roundUp } from '../../base/math.js';
import { Capability, Decoration, Op, StorageClass } from '../generated/grammar.js';
import type { Access } from '../reflection.js';
import type { Emitter } from './emitter.js';
import { type SpirvExpr, type ExprOrNumber, vector } from './expr.js';
import { Index } from './indexing.js';
import {
  type ComponentOf,
  componentOf,
  type Integer,
  type Scalar,
  Scope,
  type ShaderType,
  strideOf,
  type Vector,
} from './types.js';

export type Storable = Exclude<Scalar, 'bool'> | Vector<Exclude<Scalar, 'bool'>>;
export type ElementPosition = Index | SpirvExpr<Integer> | number;

const LOWERING_BYTES = 2 ** 20;
export const ALIGNED = 0x2;
const NON_PRIVATE_POINTER = 0x20;

const ATOMICS = { add: Op.AtomicIAdd, and: Op.AtomicAnd, or: Op.AtomicOr, exchange: Op.AtomicExchange } as const;

function positionId(emitter: Emitter, position: ElementPosition): number {
  return position instanceof Index ? position.value(emitter).id : emitter.lift('i32', position).id;
}

/** A mutable value private to one invocation. Drivers keep it in registers. */
export class SpirvVariable<T extends ShaderType> {
  private readonly id: number;

  constructor(
    private readonly emitter: Emitter,
    readonly type: T,
  ) {
    const pointer = emitter.pointerTypeId(StorageClass.Function, emitter.typeId(type));
    this.id = emitter.instruction(Op.Variable, pointer, [StorageClass.Function], emitter.variables);
  }

  get(): SpirvExpr<T> {
    return this.emitter.effect(Op.Load, this.type, this.id);
  }

  set(value: ExprOrNumber<T>): void {
    this.emitter.statement(Op.Store, this.id, this.emitter.lift(this.type, value).id);
  }
}

/** An array in memory. Positions count elements of its type, and nothing checks them. */
export abstract class MemoryArray<T extends Storable> {
  protected constructor(
    readonly emitter: Emitter,
    readonly type: T,
    /** The memory operands of each access. */
    readonly memoryOperands: readonly number[],
    private readonly readOnly: boolean,
    private readonly scope: number,
  ) {}

  /** The id of a pointer to one element. */
  abstract pointer(position: ElementPosition): number;

  load(position: ElementPosition): SpirvExpr<T> {
    const operands = [this.pointer(position), ...this.memoryOperands];
    const { emitter, type } = this;
    return this.readOnly ? emitter.pure(Op.Load, type, ...operands) : emitter.effect(Op.Load, type, ...operands);
  }

  store(position: ElementPosition, value: ExprOrNumber<T>): void {
    if (this.readOnly) throw new TypeError('cannot store to an array that was declared read-only');
    const { id } = this.emitter.lift(this.type, value);
    this.emitter.statement(Op.Store, this.pointer(position), id, ...this.memoryOperands);
  }

  /** A relaxed atomic update, which returns the old value. */
  atomic<I extends Integer>(
    this: MemoryArray<I>,
    operation: keyof typeof ATOMICS,
    position: ElementPosition,
    value: ExprOrNumber<I>,
  ): SpirvExpr<I> {
    const { emitter, type } = this;
    const operands = [this.pointer(position), emitter.word(this.scope), emitter.word(0), emitter.lift(type, value).id];
    return emitter.effect(ATOMICS[operation], type, ...operands);
  }
}

export class SharedArray<T extends Storable> extends MemoryArray<T> {
  private readonly id: number;

  constructor(emitter: Emitter, type: T, length: number) {
    super(emitter, type, emitter.vulkanMemoryModel ? [NON_PRIVATE_POINTER] : [], false, Scope.Workgroup);
    const array = emitter.module.type(Op.TypeArray, emitter.typeId(type), emitter.word(length));
    this.id = emitter.globalVariable(StorageClass.Workgroup, array);
  }

  pointer(position: ElementPosition): number {
    const { emitter } = this;
    const type = emitter.pointerTypeId(StorageClass.Workgroup, emitter.typeId(this.type));
    return emitter.pureId(Op.AccessChain, type, this.id, positionId(emitter, position));
  }

  /** @internal Stores one component of a vector, and leaves the others to other threads. */
  storeComponent(position: ElementPosition, component: ElementPosition, value: SpirvExpr<ComponentOf<T>>): void {
    const { emitter } = this;
    const type = emitter.pointerTypeId(StorageClass.Workgroup, emitter.typeId(value.type));
    const indices = [position, component].map((index) => positionId(emitter, index));
    emitter.statement(
      Op.Store,
      emitter.pureId(Op.AccessChain, type, this.id, ...indices),
      value.id,
      ...this.memoryOperands,
    );
  }
}

/** The type `struct { T data[]; }`. */
function blockType(emitter: Emitter, type: Storable, access: Access): number {
  const { module } = emitter;
  return module.once(`block ${type} ${access}`, () => {
    const component = componentOf(type);
    if (component === 'i8' || component === 'u8') module.require(Capability.StorageBuffer8BitAccess);
    if (component === 'u16' || component === 'f16') module.require(Capability.StorageBuffer16BitAccess);
    const array = module.newType(Op.TypeRuntimeArray, emitter.typeId(type));
    module.decorate(array, Decoration.ArrayStride, strideOf(type));
    const block = module.newType(Op.TypeStruct, array);
    module.decorate(block, Decoration.Block);
    module.decorateMember(block, 0, Decoration.Offset, 0);
    if (access === 'read') module.decorateMember(block, 0, Decoration.NonWritable);
    if (access === 'write') module.decorateMember(block, 0, Decoration.NonReadable);
    return block;
  });
}

function deviceScope(emitter: Emitter): number {
  return emitter.vulkanMemoryModel ? Scope.QueueFamily : Scope.Device;
}

export interface BufferDeclaration {
  readonly set?: number;
  readonly binding: number;
  /** Selects one descriptor of a binding that is an array. */
  readonly arrayElement?: number;
  readonly access?: Access;
  readonly name?: string;
}

export class StorageBuffer<T extends Storable> extends MemoryArray<T> {
  private readonly variable: number;
  private readonly blockPointerType: number;
  private readonly arrayElement?: number;

  constructor(
    emitter: Emitter,
    type: T,
    { set = 0, binding, arrayElement, access = 'readWrite', name }: BufferDeclaration,
  ) {
    super(emitter, type, [], access === 'read', deviceScope(emitter));
    const { module } = emitter;
    const block = blockType(emitter, type, access);
    const declared = arrayElement ? module.type(Op.TypeArray, block, emitter.word(arrayElement + 1)) : block;
    this.arrayElement = arrayElement;
    this.blockPointerType = emitter.pointerTypeId(StorageClass.StorageBuffer, block);
    this.variable = emitter.globalVariable(StorageClass.StorageBuffer, declared);
    module.decorate(this.variable, Decoration.DescriptorSet, set);
    module.decorate(this.variable, Decoration.Binding, binding);
    if (name) module.name(this.variable, name);
  }

  private block(): number {
    const { emitter, arrayElement } = this;
    if (!arrayElement) return this.variable;
    return emitter.pureId(Op.AccessChain, this.blockPointerType, this.variable, emitter.word(arrayElement));
  }

  pointer(position: ElementPosition): number {
    const { emitter } = this;
    const type = emitter.pointerTypeId(StorageClass.StorageBuffer, emitter.typeId(this.type));
    return emitter.pureId(Op.AccessChain, type, this.block(), emitter.word(0), positionId(emitter, position));
  }

  /** The number of elements bound. */
  length(): SpirvExpr<'i32'> {
    return this.emitter.pure(Op.ArrayLength, 'u32', this.block(), 0).as('i32');
  }
}

/** An array at a device address, which must be a multiple of the element's size. */
export class AddressedArray<T extends Storable> extends MemoryArray<T> {
  constructor(
    private readonly address: SpirvExpr<'u32x2'>,
    type: T,
    private readonly access: Access,
  ) {
    super(address.emitter, type, [ALIGNED, strideOf(type)], access === 'read', deviceScope(address.emitter));
    address.emitter.usesAddresses = true;
    // Casting an address to a pointer counts as computing with the type that it points to.
    if (type === 'u8' || type === 'i8') address.emitter.module.require(Capability.Int8);
    if (type === 'u16') address.emitter.module.require(Capability.Int16);
    if (type === 'f16') address.emitter.module.require(Capability.Float16);
  }

  pointer(position: ElementPosition): number {
    const { emitter, type } = this;
    const { module } = emitter;
    const storage = StorageClass.PhysicalStorageBuffer;
    const block = emitter.pointerTypeId(storage, blockType(emitter, type, this.access));
    const element = module.once(`address of ${type}`, () => {
      const id = module.newType(Op.TypePointer, storage, emitter.typeId(type));
      module.decorate(id, Decoration.ArrayStride, strideOf(type));
      return id;
    });

    // A constant added after the widening to 64 bits becomes the instruction's immediate offset. NVIDIA's driver
    // mistakes a negative one, so the address is lowered first, by an amount that neighbouring accesses share.
    const constant = position instanceof Index && position.min >= position.offset ? position.offset : 0;
    const lowering = roundUp(Math.max(-constant * strideOf(type), 0), LOWERING_BYTES);
    const base = emitter.pureId(Op.Bitcast, block, lowered(this.address, lowering).id);
    const start = position instanceof Index ? position.add(-constant) : position;
    const pointer = emitter.pureId(Op.AccessChain, element, base, emitter.word(0), positionId(emitter, start));
    const step = constant + lowering / strideOf(type);
    return step === 0 ? pointer : emitter.pureId(Op.PtrAccessChain, element, pointer, emitter.word(step));
  }
}

function lowered(address: SpirvExpr<'u32x2'>, bytes: number): SpirvExpr<'u32x2'> {
  if (bytes === 0) return address;
  const [low, high] = address.components();
  const borrow = low.lt(bytes % 2 ** 32).to('u32');
  return vector('u32x2', [low.sub(bytes % 2 ** 32), high.sub(borrow).sub(Math.floor(bytes / 2 ** 32))]);
}
