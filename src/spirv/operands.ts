/** Tells what each word of an instruction is, by the grammar. */
import { UnsupportedError } from '../base/errors.js';
import { Op } from './generated/grammar.js';
import { ENUMERATIONS, SIGNATURES } from './generated/signatures.js';
import type { Instruction, SpirvModule } from './module.js';
import { decodeString } from './strings.js';

/** `start` and `end` are positions in the instruction's words. */
export interface OperandSpan {
  /** The grammar's name, such as `IdRef`, `LiteralString` or `StorageClass`. */
  readonly kind: string;
  readonly start: number;
  readonly end: number;
}

const PAIRS: Readonly<Record<string, string | undefined>> = {
  PairIdRefIdRef: 'IdRef IdRef',
  PairIdRefLiteralInteger: 'IdRef LiteralInteger',
  PairLiteralIntegerIdRef: 'LiteralInteger IdRef',
};

export function isId({ kind }: OperandSpan): boolean {
  return kind.startsWith('Id');
}

export function setBits(mask: number): number[] {
  return Array.from({ length: 32 }, (_, bit) => 2 ** bit).filter((bit) => (mask & bit) !== 0);
}

/** The kinds of the operands that a value brings with it. */
function parametersOf(kind: string, value: number): (string | undefined)[] {
  if (kind === 'LiteralSpecConstantOpInteger') return [SIGNATURES[value]?.replace('IdResultType IdResult', '')];
  const enumeration = ENUMERATIONS[kind];
  if (enumeration === undefined) return [];
  return (enumeration.mask ? setBits(value) : [value]).map((enumerant) => enumeration.parameters[enumerant]);
}

/** Covers every word after the opcode; those that the grammar does not account for count as integers. */
export function operandsOf(module: SpirvModule, instruction: Instruction): OperandSpan[] {
  const signature = SIGNATURES[instruction.op];
  if (signature === undefined) throw new UnsupportedError(`${instruction.describe()} is not a known instruction`);
  const words = instruction.words();
  const hasWideCases = instruction.op === Op.Switch && module.typeOf(instruction.operand(0)).operand(0) === 64;
  const operands: OperandSpan[] = [];
  let at = 1;

  function endOf(kind: string): number {
    if (kind === 'LiteralString') return decodeString(words, at).end;
    if (kind === 'LiteralContextDependentNumber') return words.length;
    return Math.min(at + (hasWideCases && kind === 'LiteralInteger' ? 2 : 1), words.length);
  }

  function take(kind: string, depth: number): void {
    if (kind in PAIRS) return takeAll(PAIRS[kind], depth);
    const start = at;
    at = endOf(kind);
    operands.push({ kind, start, end: at });
    if (depth < 4) for (const kinds of parametersOf(kind, words[start])) takeAll(kinds, depth + 1);
  }

  function takeAll(kinds: string | undefined, depth: number): void {
    for (const entry of kinds?.match(/\S+/g) ?? []) {
      const kind = entry.replace(/[?*]/, '');
      for (let left = entry.endsWith('*') ? Infinity : 1; left > 0 && at < words.length; left--) take(kind, depth);
    }
  }

  takeAll(`${signature} LiteralInteger*`, 0);
  return operands;
}
