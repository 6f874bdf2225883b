/** SPIR-V from text, and Khronos's verdict on it. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { wordsOf } from '../../src/base/byte-source.js';
import { tempFolder } from './paths.js';
import { runOk, runProgram, tool } from './process.js';

function produce(program: string, args: readonly string[], input?: string): Uint32Array {
  const output = join(tempFolder(), 'module.spv');
  runOk(tool(program), [...args, '-o', output], { input });
  return wordsOf(new Uint8Array(readFileSync(output)));
}

export function assemble(text: string, flags: readonly string[] = []): Uint32Array {
  return produce('spirv-as', ['--target-env', 'vulkan1.3', ...flags, '-'], text);
}

/** GLSL, whose stage the extension names, or assembly in a `.spvasm` file. */
export function compileShaderFile(path: string, flags: readonly string[] = [], target = 'vulkan1.3'): Uint32Array {
  if (path.endsWith('.spvasm')) return assemble(readFileSync(path, 'utf8'));
  return produce('glslang', ['--target-env', target, ...flags, path]);
}

/** What `spirv-val` objects to; empty for a valid module. */
export function spirvProblems(words: Uint32Array, target = 'vulkan1.3'): string {
  const file = join(tempFolder(), 'module.spv');
  writeFileSync(file, words);
  const { status, stdout, stderr } = runProgram(tool('spirv-val'), ['--target-env', target, file]);
  return status === 0 ? '' : `exit ${status}: ${stdout}${stderr}`;
}
