/** What a shader asks of its caller, read from its SPIR-V. It needs no device. */
import { FormatError, UnsupportedError, UsageError } from '../base/errors.js';
import { Constants, type SpecializedValue } from './constants.js';
import { BuiltIn, Decoration, Dim, ExecutionMode, ExecutionModel, Op, StorageClass } from './generated/grammar.js';
import { SpirvModule, type Instruction } from './module.js';
import { DescriptorType } from '../base/generated/vulkan.js';
import { LayoutReader, soleScalar, type DataLayout, type ScalarLayout } from './data-layout.js';
import { specialize, type Specialization } from './specialization.js';

export type EntryStage = 'compute' | 'vertex' | 'fragment';

export type Access = 'read' | 'write' | 'readWrite';

export interface DescriptorSlot {
  readonly set: number;
  readonly binding: number;
  /** A `VkDescriptorType`. */
  readonly type: number;
  /** The length, where the binding is an array of descriptors. */
  readonly count?: number;
  readonly access: Access;
  readonly name?: string;
}

export interface ShaderSlot extends DescriptorSlot {
  /** Whether the entry point reaches it. One that it does not reach need not be bound. */
  readonly used: boolean;
  /** The type of all its elements, where they have one. */
  readonly scalar?: ScalarLayout;
  /** The least size of a buffer. */
  readonly bytes?: number;
  /** The rank of a tensor. */
  readonly rank?: number;
  /** Set for an array of descriptors of no stated length, whose `count` is then 1. */
  readonly unsized?: boolean;
}

export interface ShaderInterface {
  readonly words: Uint32Array;
  readonly stage: EntryStage;
  readonly entryPoint: string;
  /** The slots, in the order of their sets and bindings. */
  readonly slots: readonly ShaderSlot[];
  readonly pushConstants?: DataLayout;
  readonly workgroupSize: readonly [number, number, number];
  readonly specialization: readonly SpecializedValue[];
  readonly capabilities: readonly number[];
}

export interface ReflectOptions {
  /** The entry point. The default is the stage's only one, or else `main`. */
  readonly entryPoint?: string;
  readonly stage?: EntryStage;
  readonly specialization?: Specialization;
}

const MODELS: Readonly<Record<EntryStage, number>> = {
  compute: ExecutionModel.GLCompute,
  vertex: ExecutionModel.Vertex,
  fragment: ExecutionModel.Fragment,
};

const { COMBINED_IMAGE_SAMPLER, SAMPLED_IMAGE, SAMPLER, STORAGE_BUFFER, STORAGE_IMAGE, TENSOR_ARM, UNIFORM_BUFFER } =
  DescriptorType;

/** From this version on, an entry point lists every global that it uses. */
const LISTS_ALL_GLOBALS = 0x10400;

export function reflectShader(words: Uint32Array, options: ReflectOptions = {}): ShaderInterface {
  const { stage = 'compute' } = options;
  const module = new SpirvModule(words);
  const entry = findEntryPoint(module, stage, options.entryPoint);
  const specialization = specialize(module, options.specialization);
  const constants = new Constants(module, specialization);
  const reader = new InterfaceReader(module, constants, entry);
  return {
    words,
    stage,
    entryPoint: entry.string(2).text,
    slots: reader.slots(),
    pushConstants: reader.pushConstants(),
    workgroupSize: reader.workgroupSize(),
    specialization,
    capabilities: module.all(Op.Capability).map((each) => each.operand(0)),
  };
}

function findEntryPoint(module: SpirvModule, stage: EntryStage, name: string | undefined): Instruction {
  const entries = module.all(Op.EntryPoint).filter((entry) => entry.operand(0) === MODELS[stage]);
  if (entries.length === 0) throw new UsageError(`the SPIR-V module has no ${stage} entry point`);
  if (name === undefined && entries.length === 1) return entries[0];
  const names = entries.map((entry) => entry.string(2).text);
  if (names.includes(name ?? 'main')) return entries[names.indexOf(name ?? 'main')];
  throw new UsageError(
    `there is no entry point ${JSON.stringify(name ?? 'main')}: the module has ${JSON.stringify(names)}`,
  );
}

/** Several variables may show one descriptor, as different types or, in HLSL, as a texture and its sampler. */
export function mergeSlots(slots: readonly ShaderSlot[]): ShaderSlot[] {
  const merged = new Map<string, ShaderSlot>();
  for (const slot of slots) {
    const key = `${slot.set}/${slot.binding}`;
    const other = merged.get(key);
    if (other === undefined || !other.used) merged.set(key, slot);
    else if (slot.used) merged.set(key, combine(other, slot));
  }
  return [...merged.values()].sort((a, b) => a.set - b.set || a.binding - b.binding);
}

function combine(a: ShaderSlot, b: ShaderSlot): ShaderSlot {
  const sampling: readonly number[] = [SAMPLER, SAMPLED_IMAGE, COMBINED_IMAGE_SAMPLER];
  if (a.type !== b.type && !(sampling.includes(a.type) && sampling.includes(b.type))) {
    throw new FormatError(`the shader uses set ${a.set}, binding ${a.binding} as two kinds of descriptor`);
  }
  return {
    ...a,
    type: a.type === b.type ? a.type : COMBINED_IMAGE_SAMPLER,
    access: a.access === b.access ? a.access : 'readWrite',
    count: Math.max(a.count ?? 1, b.count ?? 1),
    scalar: undefined,
  };
}

class InterfaceReader {
  private readonly layouts: LayoutReader;
  private readonly variables: readonly Instruction[];
  private readonly used: ReadonlySet<number>;

  constructor(
    private readonly module: SpirvModule,
    private readonly constants: Constants,
    private readonly entry: Instruction,
  ) {
    this.layouts = new LayoutReader(module, constants);
    this.variables = module.all(Op.Variable);
    this.used = usedIds(module, entry);
  }

  slots(): ShaderSlot[] {
    return mergeSlots(this.variables.flatMap((variable) => this.slotOf(variable) ?? []));
  }

  pushConstants(): DataLayout | undefined {
    const block = this.variables.find(
      (each) => each.operand(0) === StorageClass.PushConstant && this.used.has(each.id),
    );
    return block && this.layouts.layoutOf(this.pointee(block).id);
  }

  workgroupSize(): [number, number, number] {
    const { module, constants } = this;
    const axes = (size: (axis: number) => number): [number, number, number] => [size(0), size(1), size(2)];
    const builtIn = module.instructions.find(
      ({ id, op }) => op !== Op.Variable && module.decoration(id, Decoration.BuiltIn) === BuiltIn.WorkgroupSize,
    );
    if (builtIn) return axes((axis) => constants.unsigned(constants.constituent(builtIn.id, axis)));
    for (const mode of [...module.all(Op.ExecutionMode), ...module.all(Op.ExecutionModeId)]) {
      if (mode.operand(0) !== this.entry.operand(1)) continue;
      if (mode.operand(1) === ExecutionMode.LocalSize) return axes((axis) => mode.operand(2 + axis));
      if (mode.operand(1) === ExecutionMode.LocalSizeId) return axes((i) => constants.unsigned(mode.operand(2 + i)));
    }
    return [1, 1, 1];
  }

  private pointee(variable: Instruction): Instruction {
    return this.module.definition(this.module.definition(variable.type, Op.TypePointer).operand(1));
  }

  private slotOf(variable: Instruction): ShaderSlot | undefined {
    const { module, layouts } = this;
    const binding = module.decoration(variable.id, Decoration.Binding);
    if (binding === undefined) return undefined;
    const declared = this.pointee(variable);
    const unsized = declared.op === Op.TypeRuntimeArray;
    const type = unsized || declared.op === Op.TypeArray ? module.definition(declared.operand(0)) : declared;
    const described = this.describe(variable, type);
    const canOnlyRead = ![STORAGE_BUFFER, STORAGE_IMAGE, TENSOR_ARM].some((each) => each === described.type);
    return {
      set: module.decoration(variable.id, Decoration.DescriptorSet) ?? 0,
      binding,
      count: declared.op === Op.TypeArray ? this.constants.unsigned(declared.operand(1)) : 1,
      name: layouts.nameOf(variable.id) ?? (type.length === 1 ? layouts.nameOf(type.id, 0) : layouts.nameOf(type.id)),
      access: canOnlyRead ? 'read' : this.accessOf(variable, type),
      used: this.used.has(variable.id),
      unsized,
      ...described,
    };
  }

  private describe(variable: Instruction, type: Instruction): Pick<ShaderSlot, 'type' | 'scalar' | 'bytes' | 'rank'> {
    const { module, layouts } = this;
    if (type.op === Op.TypeStruct) {
      const isUniform =
        variable.operand(0) === StorageClass.Uniform &&
        module.decoration(type.id, Decoration.BufferBlock) === undefined;
      const layout = layouts.layoutOf(type.id);
      return { type: isUniform ? UNIFORM_BUFFER : STORAGE_BUFFER, scalar: soleScalar(layout), bytes: layout.bytes };
    }
    if (type.op === Op.TypeTensorARM) {
      const rank = type.length > 1 ? this.constants.unsigned(type.operand(1)) : undefined;
      return { type: TENSOR_ARM, scalar: soleScalar(layouts.layoutOf(type.operand(0))), rank };
    }
    if (type.op === Op.TypeSampler) return { type: SAMPLER };
    const image = type.op === Op.TypeSampledImage ? module.definition(type.operand(0)) : type;
    const isPlain = image.op === Op.TypeImage && image.operand(1) !== Dim.Buffer;
    if (!isPlain && this.used.has(variable.id)) {
      throw new UnsupportedError(`${variable.describe()} is no buffer, tensor, image or sampler, and cannot be bound`);
    }
    return {
      type: image !== type ? COMBINED_IMAGE_SAMPLER : isPlain && image.operand(5) === 2 ? STORAGE_IMAGE : SAMPLED_IMAGE,
    };
  }

  private accessOf(variable: Instruction, type: Instruction): Access {
    const has = (decoration: number): boolean =>
      this.module.decoration(variable.id, decoration) !== undefined ||
      (type.op === Op.TypeStruct &&
        type.operands().every((_, member) => this.layouts.memberDecoration(type.id, member, decoration) !== undefined));
    return has(Decoration.NonWritable) ? 'read' : has(Decoration.NonReadable) ? 'write' : 'readWrite';
  }
}

/** Instructions whose later operands are literals, which could be mistaken for ids: how many come before those. */
const ID_OPERANDS: ReadonlyMap<number, number> = new Map([
  [Op.Load, 1],
  [Op.Store, 2],
  [Op.ArrayLength, 1],
  [Op.CompositeExtract, 1],
  [Op.CompositeInsert, 2],
  [Op.VectorShuffle, 2],
  [Op.Switch, 1],
  [Op.Line, 0],
  [Op.LoopMerge, 0],
  [Op.Variable, 0],
  [Op.ExtInst, 0],
]);

/** The ids that the entry point's functions mention. It errs only towards more. */
function usedIds(module: SpirvModule, entry: Instruction): Set<number> {
  const bodies = new Map<number, Instruction[]>();
  let body: Instruction[] = [];
  for (const instruction of module.instructions) {
    if (instruction.op === Op.Function) bodies.set(instruction.id, (body = []));
    else body.push(instruction);
  }
  const used = new Set([entry.operand(1)]);
  for (const id of used) {
    for (const instruction of bodies.get(id) ?? []) {
      for (const operand of instruction.operands().subarray(0, ID_OPERANDS.get(instruction.op))) used.add(operand);
    }
  }
  if (module.version < LISTS_ALL_GLOBALS) return used;
  return new Set(entry.operands(entry.string(2).end).filter((id) => used.has(id)));
}
