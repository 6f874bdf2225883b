/** The names that a module gives its operators and tensors, by OpName or by `NonSemantic.Graph.DebugInfo`. */
import { Op } from '../../spirv/generated/grammar.js';
import type { SpirvModule } from '../../spirv/module.js';

export const DEBUG_INSTRUCTIONS = 'NonSemantic.Graph.DebugInfo.1';
export const DebugInstruction = { Graph: 1, Operation: 2 } as const;

const LONGEST_NAME = 200;

/** Names end up in one-line messages. */
export function tidy(name: string): string {
  return name.slice(0, LONGEST_NAME).replace(/\p{Control}/gu, ' ');
}

export function readDebugNames(module: SpirvModule, imports: ReadonlyMap<number, string>): Map<number, string> {
  const strings = new Map(module.all(Op.String).map((string) => [string.id, tidy(string.string(0).text)]));
  const names = new Map(module.all(Op.Name).map((name) => [name.operand(0), tidy(name.string(1).text)]));
  for (const call of strings.size > 0 ? module.all(Op.ExtInst) : []) {
    if (imports.get(call.operand(0)) !== DEBUG_INSTRUCTIONS || call.operand(1) !== DebugInstruction.Operation) continue;
    const name = strings.get(call.operand(3));
    if (name) for (const id of call.operands(4)) names.set(id, name);
  }
  return names;
}
