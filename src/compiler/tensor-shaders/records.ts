/** A tensor variable becomes a storage buffer, with the same id and binding, that holds the view's record. */
import { VIEW_RECORD } from '../plan/view-record.js';
import { Capability, Decoration, Op, StorageClass } from '../../spirv/generated/grammar.js';
import type { Instruction } from '../../spirv/module.js';
import { append } from '../../spirv/writer.js';
import { Code } from './code.js';
import type { Context } from './context.js';

export const MAX_RANK = VIEW_RECORD.strides - VIEW_RECORD.extents;

const MEMBERS = ['address', 'extents', 'strides'] as const;

/** Marks of non-uniformity do not pass through calls, so the capabilities decide. glslang declares only the second. */
const NON_UNIFORM = [Capability.StorageTensorArrayNonUniformIndexingARM, Capability.ShaderNonUniform];

/** What a tensor, a pointer to one or an array of them stands for. Every such value has one known variable. */
export interface TensorReference {
  readonly variable: Instruction;
  /** The `u32` index, once an element of an array is chosen. */
  readonly index?: number;
}

/** The variable's type: a tensor, or an array of them. */
export function declaredType({ module }: Context, variable: Instruction): Instruction {
  return module.definition(module.definition(variable.type, Op.TypePointer).operand(1));
}

function recordType({ writer }: Context): number {
  return writer.once('view record', () => {
    const types = new Code(writer);
    const axes = writer.newType(Op.TypeArray, types.u32, types.word(MAX_RANK));
    writer.decorate(axes, Decoration.ArrayStride, 4);
    const record = writer.newType(Op.TypeStruct, types.vector(types.u32, 2), axes, axes);
    writer.decorate(record, Decoration.Block);
    MEMBERS.forEach((name, member) => {
      writer.decorateMember(record, member, Decoration.Offset, 4 * VIEW_RECORD[name]);
      writer.decorateMember(record, member, Decoration.NonWritable);
    });
    return record;
  });
}

export function declareRecords(context: Context, variable: Instruction): void {
  const { module, writer } = context;
  const declared = declaredType(context, variable);
  const isArray = declared.op === Op.TypeArray || declared.op === Op.TypeRuntimeArray;
  module.definition(isArray ? declared.operand(0) : declared.id, Op.TypeTensorARM);
  if (variable.operand(0) !== StorageClass.UniformConstant) throw variable.invalid('is a tensor, but not a descriptor');

  const record = recordType(context);
  const type = isArray ? writer.newType(declared.op, record, ...declared.operands(1).subarray(0, 1)) : record;
  const pointer = writer.type(Op.TypePointer, StorageClass.StorageBuffer, type);
  append(writer.declarations, Op.Variable, [pointer, variable.id, StorageClass.StorageBuffer]);
  // Nothing writes a record while a shader runs, so drivers may load it once, ahead of a loop.
  writer.decorate(variable.id, Decoration.Restrict);
  writer.decorate(variable.id, Decoration.NonWritable);
  if (isArray) writer.require(Capability.StorageBufferArrayDynamicIndexing);
}

/** `axis` is the id of a `u32`. */
export function loadRecord(
  { writer, capabilities }: Context,
  code: Code,
  { variable, index }: TensorReference,
  member: (typeof MEMBERS)[number],
  axis?: number,
): number {
  const type = axis === undefined ? code.vector(code.u32, 2) : code.u32;
  const path = [index, code.word(MEMBERS.indexOf(member)), axis].filter((id) => id !== undefined);
  const pointer = code.value(Op.AccessChain, code.pointer(StorageClass.StorageBuffer, type), variable.id, ...path);
  if (index !== undefined && NON_UNIFORM.some((capability) => capabilities.has(capability))) {
    writer.require(Capability.ShaderNonUniform, 'SPV_EXT_descriptor_indexing');
    writer.require(Capability.StorageBufferArrayNonUniformIndexing);
    writer.decorate(pointer, Decoration.NonUniform);
  }
  return code.value(Op.Load, type, pointer);
}
