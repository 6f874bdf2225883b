import { operatorWithCode } from '../../graph/operators.js';
import { printSpirv } from '../../spirv/print.js';

/** SPIR-V assembly in which a graph's operators appear by name. */
export function printGraphModule(words: Uint32Array): string {
  return printSpirv(words, operatorWithCode);
}
