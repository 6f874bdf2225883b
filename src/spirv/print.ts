/** Prints a module in the assembly syntax of SPIRV-Tools, so that `spirv-as` takes an edited dump back. */
import { decodeElements } from '../base/elements.js';
import { bytesOf } from '../base/byte-source.js';
import { Glsl, Op } from './generated/grammar.js';
import { ENUMERATIONS, SIGNATURES } from './generated/signatures.js';
import { opName, SpirvModule, type Instruction } from './module.js';
import { isId, operandsOf, setBits, type OperandSpan } from './operands.js';
import { decodeString } from './strings.js';

/** Names the instructions of an extended set, given the name under which it is imported. */
export type ExtendedNames = (set: string, opcode: number) => string | undefined;

const RESULT_COLUMNS = 10;

function nameIn(names: Readonly<Record<string, number>>, value: number): string | undefined {
  return Object.keys(names).find((name) => names[name] === value);
}

/** The assembler takes `!` before any word as it is. */
function raw(words: Uint32Array): string {
  return Array.from(words, (word) => `!0x${word.toString(16)}`).join(' ');
}

function printNumber(type: Instruction, words: Uint32Array): string {
  const width = type.operand(0);
  if (words.length !== Math.ceil(width / 32)) return raw(words);
  if (type.op === Op.TypeInt && width > 0) {
    const bits = words.reduceRight((high, word) => (high << 32n) | BigInt(word), 0n);
    return String(type.operand(1) === 1 ? BigInt.asIntN(width, bits) : bits);
  }
  if (type.length > 1 || (width !== 16 && width !== 32)) return raw(words);
  const [value] = decodeElements(width === 16 ? 'f16' : 'f32', bytesOf(words));
  if (!Number.isFinite(value)) return raw(words);
  return Object.is(value, -0) ? '-0' : String(value);
}

class Printer {
  constructor(
    private readonly module: SpirvModule,
    private readonly extendedNames?: ExtendedNames,
  ) {}

  line(instruction: Instruction): string {
    const result = (instruction.id === 0 ? '' : `%${instruction.id} =`).padStart(RESULT_COLUMNS);
    if (SIGNATURES[instruction.op] === undefined) return `${result} ${raw(instruction.words())}`;
    const operands = operandsOf(this.module, instruction).filter(({ kind }) => kind !== 'IdResult');
    return [result, opName(instruction.op), ...operands.map((operand) => this.operand(instruction, operand))].join(' ');
  }

  private operand(instruction: Instruction, operand: OperandSpan): string {
    const words = instruction.words().subarray(operand.start, operand.end);
    const [value] = words;
    if (isId(operand)) return `%${value}`;
    switch (operand.kind) {
      case 'LiteralString':
        return `"${decodeString(words, 0).text.replace(/["\\]/g, '\\$&')}"`;
      case 'LiteralContextDependentNumber':
        return printNumber(this.module.definition(instruction.type), words);
      case 'LiteralSpecConstantOpInteger':
        return opName(value).replace(/^Op/, '');
      case 'LiteralExtInstInteger': {
        const set = this.module.definition(instruction.operand(0), Op.ExtInstImport).string(0).text;
        return (set === 'GLSL.std.450' ? nameIn(Glsl, value) : this.extendedNames?.(set, value)) ?? String(value);
      }
    }
    if (instruction.op === Op.Switch) return printNumber(this.module.typeOf(instruction.operand(0)), words);
    const enumeration = ENUMERATIONS[operand.kind];
    if (enumeration === undefined) return operand.kind === 'LiteralInteger' ? String(value) : raw(words);
    const names = (enumeration.mask && value > 0 ? setBits(value) : [value]).map((v) => nameIn(enumeration.names, v));
    return names.includes(undefined) ? raw(words) : names.join('|');
  }
}

export function printSpirv(words: Uint32Array, extendedNames?: ExtendedNames): string {
  const module = new SpirvModule(words);
  const printer = new Printer(module, extendedNames);
  const header = `; SPIR-V ${(module.version >> 16) & 0xff}.${(module.version >> 8) & 0xff}`;
  return [header, ...module.instructions.map((instruction) => printer.line(instruction)), ''].join('\n');
}
