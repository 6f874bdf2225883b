/** The interface of a graph entry point: one port for each input and output, which is a tensor or an array of them. */
import { GraphError } from '../../base/errors.js';
import type { Slot } from '../../graph/ir.js';
import type { Constants } from '../../spirv/constants.js';
import { Decoration, Op } from '../../spirv/generated/grammar.js';
import type { Instruction, SpirvModule } from '../../spirv/module.js';
import { tidy } from './debug-names.js';

/** Arm's sample code passes this name for every module, as Arm's layer ignores names. It means the only entry point. */
const ANY_NAME = 'Graph Pipeline';

export interface GraphPort {
  readonly variable: number;
  readonly set: number;
  readonly binding: number;
  readonly tensorType: number;
  /** Infinite for a runtime array, and absent for a single tensor. */
  readonly length?: number;
}

export interface EntryPoint {
  readonly graph: Instruction;
  readonly inputs: readonly GraphPort[];
  readonly outputs: readonly GraphPort[];
}

export function entryPointNames(module: SpirvModule): string[] {
  return module.all(Op.GraphEntryPointARM).map((entry) => entry.string(1).text);
}

function findEntryPoint(module: SpirvModule, name: string | undefined): Instruction {
  const entries = module.all(Op.GraphEntryPointARM);
  if (entries.length === 0) throw new GraphError('the SPIR-V module has no graph entry point');
  const names = entryPointNames(module);
  if (name !== undefined && names.includes(name)) return entries[names.indexOf(name)];
  if (entries.length === 1 && (name ?? ANY_NAME) === ANY_NAME) return entries[0];
  const problem = name === undefined ? 'name a graph entry point' : `there is no graph entry point "${tidy(name)}"`;
  throw new GraphError(`${problem}: the module has ${tidy(names.map((known) => `"${known}"`).join(', '))}`);
}

function readPort(module: SpirvModule, constants: Constants, id: number): GraphPort {
  const variable = module.definition(id, Op.Variable);
  const set = module.decoration(id, Decoration.DescriptorSet);
  const binding = module.decoration(id, Decoration.Binding);
  if (set === undefined || binding === undefined) throw variable.invalid('has no descriptor set or no binding');
  const type = module.definition(module.definition(variable.type, Op.TypePointer).operand(1));
  if (type.op !== Op.TypeArray && type.op !== Op.TypeRuntimeArray) {
    return { variable: id, set, binding, tensorType: type.id };
  }
  const length = type.op === Op.TypeArray ? constants.unsigned(type.operand(1)) : Infinity;
  return { variable: id, set, binding, tensorType: type.operand(0), length };
}

/** Without a name, the module must have a single entry point. */
export function readEntryPoint(module: SpirvModule, constants: Constants, name: string | undefined): EntryPoint {
  const entry = findEntryPoint(module, name);
  const graph = module.definition(entry.operand(0), Op.GraphARM);
  const type = module.definition(graph.type, Op.TypeGraphARM);
  const ports = Array.from(entry.operands(entry.string(1).end), (id) => readPort(module, constants, id));
  const inputCount = type.operand(0);
  if (ports.length !== type.length - 1 || inputCount >= ports.length) {
    throw entry.invalid("does not list one variable for each input and output of its graph's type");
  }
  return { graph, inputs: ports.slice(0, inputCount), outputs: ports.slice(inputCount) };
}

/** The slots of the given elements, which are in rising order. A runtime array is as long as they need. */
export function slotsOf({ set, binding, length }: GraphPort, elements: readonly number[]): Slot[] {
  if (length === undefined) return [{ set, binding, arrayElement: 0 }];
  const arrayLength = Number.isFinite(length) ? length : elements[elements.length - 1] + 1;
  return elements.map((arrayElement) => ({ set, binding, arrayElement, arrayLength }));
}

/** Spells a slot for messages, as in `set 0, binding 2[1]`. */
export function formatSlot({ set, binding, arrayElement, arrayLength }: Slot): string {
  return `set ${set}, binding ${binding}${arrayLength === undefined ? '' : `[${arrayElement}]`}`;
}
