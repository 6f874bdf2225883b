/**
 * Rewrites an application's `SPV_ARM_tensors` shader into one that any Vulkan 1.3 driver takes. Each tensor
 * descriptor becomes a storage buffer with the view's record, and each access a bounds check and a load or store
 * at a device address. All else keeps its ids, so specialization constants and interfaces work as before.
 */
import { FormatError } from '../../base/errors.js';
import type { DeviceProfile } from '../plan/device.js';
import { AddressingModel, Capability, Decoration, Op } from '../../spirv/generated/grammar.js';
import { SpirvModule, type Instruction } from '../../spirv/module.js';
import { append, appendWords, ModuleWriter } from '../../spirv/writer.js';
import { checkGrowth, type Context } from './context.js';
import { rewriteFunctions, type SourceFunction } from './functions.js';
import { declareRecords } from './records.js';
import { needsSpellingOut, spellOut } from './replicated.js';

const ARM_CAPABILITIES: readonly number[] = [
  Capability.TensorsARM,
  Capability.StorageTensorArrayDynamicIndexingARM,
  Capability.StorageTensorArrayNonUniformIndexingARM,
  Capability.GraphARM,
];
const ARM_EXTENSIONS = ['SPV_ARM_tensors', 'SPV_ARM_graph'];

/** The instruction sets of graphs, and source-level debug information, which describes types that are gone. */
const DROPPED_SETS = /^(TOSA\.|Arm\.|NonSemantic\.(Graph|Shader)\.DebugInfo|(OpenCL\.)?DebugInfo)/;

const HEADER: ReadonlySet<number> = new Set([
  ...[Op.ExtInstImport, Op.MemoryModel, Op.EntryPoint, Op.ExecutionMode, Op.ExecutionModeId, Op.String, Op.Source],
  ...[Op.SourceContinued, Op.SourceExtension, Op.Name, Op.MemberName, Op.ModuleProcessed],
]);
const DECORATIONS: ReadonlySet<number> = new Set([
  ...[Op.Decorate, Op.DecorateId, Op.DecorateString, Op.MemberDecorate, Op.MemberDecorateString],
]);
const DECORATION_GROUPS: ReadonlySet<number> = new Set([Op.DecorationGroup, Op.GroupDecorate, Op.GroupMemberDecorate]);

/** Types that a module may declare only once, and those that the rewriter would otherwise repeat. */
const SHARED_TYPES: ReadonlySet<number> = new Set([
  ...[Op.TypeVoid, Op.TypeBool, Op.TypeInt, Op.TypeFloat, Op.TypeVector, Op.TypePointer, Op.TypeFunction],
]);

export interface RewriteTarget {
  readonly kind?: DeviceProfile['kind'];
  readonly features: Context['features'];
}

/** Also takes modules without tensors, whose replicated composites the driver lacks. Graphs in a module are dropped. */
export function rewriteTensorShader(words: Uint32Array, device: RewriteTarget): Uint32Array {
  return new ModuleRewriter(new SpirvModule(words), device).rewrite();
}

/** The ids of the types that a type is made from. */
function partsOf(type: Instruction): Iterable<number> {
  switch (type.op) {
    case Op.TypeArray:
    case Op.TypeRuntimeArray:
      return [type.operand(0)];
    case Op.TypePointer:
      return [type.operand(1)];
    case Op.TypeStruct:
    case Op.TypeFunction:
      return type.operands();
    default:
      return [];
  }
}

class ModuleRewriter {
  private readonly context: Context;
  private readonly header: Instruction[] = [];
  private readonly annotations: Instruction[] = [];
  private readonly functions = new Map<number, SourceFunction>();
  private readonly tensorTypes = new Set<number>();
  private readonly tensorVariables = new Map<number, Instruction>();
  private readonly decorations = new Map<number, Instruction[]>();
  private readonly droppedSets = new Set<number>();
  /** The application's ids outside functions that are still defined. */
  private readonly kept = new Set<number>();

  constructor(module: SpirvModule, { kind, features }: RewriteTarget) {
    const capabilities = new Set(module.all(Op.Capability).map((capability) => capability.operand(0)));
    const writer = new ModuleWriter(module.bound, module.version);
    this.context = { module, writer, features, speculatesLoads: kind === 'cpu', functions: [], capabilities };
  }

  rewrite(): Uint32Array {
    const { context, functions, tensorTypes, tensorVariables, decorations } = this;
    const { writer } = context;
    this.sortInstructions();
    if (!this.header.some(({ op }) => op === Op.EntryPoint))
      throw new FormatError('the module has no shader entry point');
    if (tensorVariables.size > 0) {
      writer.require(Capability.PhysicalStorageBufferAddresses, 'SPV_KHR_physical_storage_buffer');
      writer.extend('SPV_KHR_storage_buffer_storage_class');
    }
    for (const variable of tensorVariables.values()) declareRecords(context, variable);
    const local = rewriteFunctions(context, { functions, tensorTypes, tensorVariables, decorations });

    const isDefined = (id: number): boolean => this.kept.has(id) || local.has(id);
    for (const instruction of this.header) this.copyHeader(instruction, isDefined);
    for (const annotation of this.annotations) {
      if (this.keepsAnnotation(annotation, isDefined)) appendWords(writer.decorations, annotation.words());
    }
    return writer.finish(context.functions);
  }

  private sortInstructions(): void {
    let current: SourceFunction | undefined;
    for (const instruction of this.context.module.instructions) {
      const { op } = instruction;
      const isExtended = op === Op.ExtInst || op === Op.ExtInstWithForwardRefsKHR;
      if (isExtended && this.droppedSets.has(instruction.operand(0))) continue;
      if (current === undefined) {
        // Graphs follow all the functions.
        if (op === Op.GraphEntryPointARM || op === Op.GraphARM) break;
        if (op !== Op.Function) this.sortGlobal(instruction);
        else this.functions.set(instruction.id, (current = { header: instruction, parameters: [], body: [] }));
      } else if (op === Op.FunctionEnd) current = undefined;
      else if (op === Op.FunctionParameter) current.parameters.push(instruction);
      else if (current.body.length > 0 || op === Op.Label) current.body.push(instruction);
    }
    if (current !== undefined) throw current.header.invalid('has no end');
  }

  private sortGlobal(instruction: Instruction): void {
    const { writer, features } = this.context;
    const { op, id } = instruction;
    if (op === Op.Capability) {
      const capability = instruction.operand(0);
      const isLacking = capability === Capability.ReplicatedCompositesEXT && !features.replicatedComposites;
      if (!isLacking && !ARM_CAPABILITIES.includes(capability)) writer.require(capability);
    } else if (op === Op.Extension) {
      const name = instruction.string(0).text;
      const isLacking = name === 'SPV_EXT_replicated_composites' && !features.replicatedComposites;
      if (!isLacking && !ARM_EXTENSIONS.includes(name)) writer.extend(name);
    } else if (op === Op.ExtInstImport && DROPPED_SETS.test(instruction.string(0).text)) {
      this.droppedSets.add(id);
    } else if (HEADER.has(op) || DECORATION_GROUPS.has(op)) {
      (HEADER.has(op) ? this.header : this.annotations).push(instruction);
      this.kept.add(id);
    } else if (DECORATIONS.has(op)) {
      this.annotations.push(instruction);
      const known = this.decorations.get(instruction.operand(0)) ?? [];
      this.decorations.set(instruction.operand(0), known);
      known.push(instruction);
    } else {
      this.declare(instruction);
    }
  }

  private declare(declaration: Instruction): void {
    const { context, tensorTypes } = this;
    const { writer, module } = context;
    const { op, id } = declaration;
    const isTensorType = op === Op.TypeTensorARM || op === Op.TypeGraphARM;
    if (isTensorType || Array.from(partsOf(declaration)).some((part) => tensorTypes.has(part))) {
      tensorTypes.add(id);
    } else if (!tensorTypes.has(declaration.type)) {
      const isSpelledOut = needsSpellingOut(context, declaration);
      const words = isSpelledOut ? spellOut(module, declaration, id, declaration.operand(0)) : declaration.words();
      appendWords(writer.declarations, words);
      if (SHARED_TYPES.has(op)) writer.adoptType(id, op, declaration.operands());
      this.kept.add(id);
      checkGrowth(context);
    } else if (op === Op.Variable) {
      this.tensorVariables.set(id, declaration);
      this.kept.add(id);
    }
  }

  private copyHeader(instruction: Instruction, isDefined: (id: number) => boolean): void {
    const { header } = this.context.writer;
    const { op } = instruction;
    if (op === Op.MemoryModel && this.tensorVariables.size > 0) {
      append(header, op, [AddressingModel.PhysicalStorageBuffer64, instruction.operand(1)]);
    } else if ((op !== Op.Name && op !== Op.MemberName) || isDefined(instruction.operand(0))) {
      appendWords(header, instruction.words());
    }
  }

  /** What a tensor variable says about access is about its elements, and does not hold for the record. */
  private keepsAnnotation(annotation: Instruction, isDefined: (id: number) => boolean): boolean {
    if (!DECORATIONS.has(annotation.op)) return true;
    const target = annotation.operand(0);
    if (!this.tensorVariables.has(target)) return isDefined(target);
    return annotation.operand(1) === Decoration.DescriptorSet || annotation.operand(1) === Decoration.Binding;
  }
}
