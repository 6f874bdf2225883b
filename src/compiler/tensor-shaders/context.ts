/** What every part of the rewriter shares, and the questions that they ask about the application's types. */
import { LimitError } from '../../base/errors.js';
import type { DeviceFeatures } from '../plan/device.js';
import { scalarWidth } from '../../spirv/constants.js';
import { Op } from '../../spirv/generated/grammar.js';
import type { Instruction, SpirvModule } from '../../spirv/module.js';
import type { ModuleWriter } from '../../spirv/writer.js';
import type { Code } from './code.js';

export interface Context {
  readonly module: SpirvModule;
  readonly writer: ModuleWriter;
  readonly features: Pick<DeviceFeatures, 'int8' | 'int64' | 'storage8' | 'storage16' | 'replicatedComposites'>;
  /** The driver may perform a load that the shader branches around. */
  readonly speculatesLoads: boolean;
  /** The new module's function definitions. */
  readonly functions: number[];
  /** The capabilities that the application's module declares. */
  readonly capabilities: ReadonlySet<number>;
}

/** A few words can ask for many copies of a function, or for a huge composite. */
export const MAX_REWRITTEN_WORDS = 2 ** 22;

/** `pending` counts words that are in no section yet. */
export function checkGrowth({ writer, functions }: Context, pending: number = 0): void {
  if (writer.decorations.length + writer.declarations.length + functions.length + pending <= MAX_REWRITTEN_WORDS)
    return;
  throw new LimitError(`the rewritten shader would pass the limit of ${4 * MAX_REWRITTEN_WORDS} bytes`);
}

/** Undefined for a specialization constant: modules are rewritten before any pipeline gives it a value. */
export function fixedValue(module: SpirvModule, id: number): number | undefined {
  const constant = module.definition(id);
  if (constant.op === Op.ConstantNull) return 0;
  if (constant.op !== Op.Constant) return undefined;
  return constant.operand(0) + (constant.length > 1 ? constant.operand(1) * 2 ** 32 : 0);
}

export function isSigned(type: Instruction): boolean {
  if (type.op !== Op.TypeInt) throw type.invalid('is used where an integer type is needed');
  return type.operand(1) === 1;
}

/** Extends an integer as its type says, or keeps its low 32 bits. */
export function toWord(code: Code, type: Instruction, value: number): number {
  if (scalarWidth(type) !== 32) return code.math(isSigned(type) ? Op.SConvert : Op.UConvert, value);
  return isSigned(type) ? code.math(Op.Bitcast, value) : value;
}

/** The `u32` value of a constant, which may be a specialization constant. */
export function constantWord({ module }: Context, code: Code, id: number): number {
  const fixed = fixedValue(module, id);
  return fixed === undefined ? toWord(code, module.typeOf(id), id) : code.word(fixed);
}
