/** Spells out `SPV_EXT_replicated_composites` for drivers that lack it. */
import { LimitError, UnsupportedError } from '../../base/errors.js';
import { Op } from '../../spirv/generated/grammar.js';
import type { Instruction, SpirvModule } from '../../spirv/module.js';
import { fixedValue, type Context } from './context.js';

/** An instruction holds at most 65,535 words. */
const MAX_CONSTITUENTS = 65_532;

const SPELLED_OUT: Readonly<Record<number, number | undefined>> = {
  [Op.ConstantCompositeReplicateEXT]: Op.ConstantComposite,
  [Op.SpecConstantCompositeReplicateEXT]: Op.SpecConstantComposite,
  [Op.CompositeConstructReplicateEXT]: Op.CompositeConstruct,
};

function constituentCount(module: SpirvModule, type: Instruction): number | undefined {
  switch (type.op) {
    case Op.TypeVector:
    case Op.TypeMatrix:
      return type.operand(1);
    case Op.TypeStruct:
      return type.length;
    case Op.TypeCooperativeMatrixKHR:
    case Op.TypeCooperativeMatrixNV:
      return 1;
    default:
      return fixedValue(module, type.operand(1));
  }
}

export function needsSpellingOut({ features }: Context, { op }: Instruction): boolean {
  return op in SPELLED_OUT && !features.replicatedComposites;
}

/** The words of the plain instruction with the same result. */
export function spellOut(module: SpirvModule, instruction: Instruction, id: number, constituent: number): number[] {
  const count = constituentCount(module, module.definition(instruction.type));
  if (count === undefined) {
    throw new UnsupportedError(
      `${instruction.describe()} has a length that is a specialization constant, which needs a driver with VK_EXT_shader_replicated_composites`,
    );
  }
  if (count > MAX_CONSTITUENTS) {
    throw new LimitError(`${instruction.describe()} has ${count} constituents; the limit is ${MAX_CONSTITUENTS}`);
  }
  const head = [(count + 3) * 2 ** 16 + (SPELLED_OUT[instruction.op] as number), instruction.type, id];
  return head.concat(new Array<number>(count).fill(constituent));
}
