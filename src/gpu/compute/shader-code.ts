/** The forms in which a kernel may come, and their way to SPIR-V. */
import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, extname, join, resolve } from 'node:path';
import { wordsOf } from '../../base/byte-source.js';
import { FormatError, ScoriaError, UnsupportedError } from '../../base/errors.js';
import { findTool } from '../../host/cache.js';
import { attempt } from '../../host/errors.js';
import { parseFile, readBytes, readText } from '../../host/read.js';
import { HEADER_WORDS, MAGIC } from '../../spirv/module.js';
import { UsageError } from '../vulkan/errors.js';
import { Shader } from './builder/shader.js';
import { compilerCall, isGlslang, type ShaderLanguage, type SourceTarget } from '../../spirv/source-compiler.js';

export type { ShaderLanguage };

export interface SourceOptions {
  /** Macros, as in `-DWIDTH=4 -DFAST`. */
  readonly buildOptions?: string;
  readonly includeDirs?: readonly string[];
  /** What messages call the source. */
  readonly name?: string;
  /** The program to run. By default `SCORIA_GLSLANG` or `SCORIA_DXC`, else set-up's copy, else the one on `PATH`. */
  readonly compiler?: string;
}

export type ShaderSource = SourceOptions &
  (
    | { readonly glsl: string }
    | { readonly hlsl: string }
    /** Without `language`, `.spv` is SPIR-V, `.hlsl` is HLSL and all else GLSL. */
    | { readonly path: string; readonly language?: ShaderLanguage | 'spirv' }
  );

/** SPIR-V as words or bytes, a `Shader` from the typed builder, or source. */
export type ShaderCode = Uint32Array | Uint8Array | Shader | ShaderSource;

export class ShaderCompileError extends ScoriaError {
  override readonly name: string = 'ShaderCompileError';

  /** The message has the first error; `log` has all that the compiler said. */
  constructor(
    message: string,
    readonly log: string,
  ) {
    super(message);
  }
}

const COMPILE_TIMEOUT_MS = 120_000;

export function toSpirv(code: ShaderCode, target: SourceTarget = {}): Uint32Array {
  if (code instanceof Shader) return code.finish();
  if (ArrayBuffer.isView(code))
    return code.BYTES_PER_ELEMENT === 4 ? (code as Uint32Array) : spirvOf(code as Uint8Array);
  if (typeof code !== 'object' || code === null)
    throw new UsageError('give a kernel as SPIR-V, a Shader, { glsl }, { hlsl } or { path }');
  if ('glsl' in code) return compile('glsl', code.glsl, code, target);
  if ('hlsl' in code) return compile('hlsl', code.hlsl, code, target);
  const { path, includeDirs = [] } = code;
  const language =
    code.language ?? ({ '.spv': 'spirv', '.hlsl': 'hlsl' } as const)[extname(path).toLowerCase()] ?? 'glsl';
  if (language === 'spirv') return readSpirv(path);
  return compile(
    language,
    readText(path),
    { name: path, ...code, includeDirs: [dirname(path), ...includeDirs] },
    target,
  );
}

export function readSpirv(path: string): Uint32Array {
  return parseFile(path, spirvOf);
}

function spirvOf(bytes: Uint8Array): Uint32Array {
  const words = wordsOf(bytes);
  if (bytes.length % 4 !== 0 || words.length < HEADER_WORDS || words[0] !== MAGIC)
    throw new FormatError('not a SPIR-V module');
  return words;
}

/** Whether a compiler for the language is at hand. */
export function canCompile(language: ShaderLanguage): boolean {
  return findCompiler(language) !== undefined;
}

/** glslang also reads most HLSL, and stands in where dxc is missing. */
export function findCompiler(language: ShaderLanguage): string | undefined {
  const { SCORIA_DXC, SCORIA_GLSLANG } = process.env;
  const dxc = language === 'hlsl' ? SCORIA_DXC || findTool('dxc') : undefined;
  return dxc ?? (SCORIA_GLSLANG || (findTool('glslang') ?? findTool('glslangValidator')));
}

function compile(language: ShaderLanguage, source: string, options: SourceOptions, target: SourceTarget): Uint32Array {
  const { name = `the ${language.toUpperCase()} kernel`, includeDirs = [] } = options;
  const program = options.compiler ?? findCompiler(language);
  if (program === undefined) {
    const remedy = language === 'glsl' ? 'glslang, or set SCORIA_GLSLANG' : 'dxc or glslang, or set SCORIA_DXC';
    throw new UnsupportedError(`${name} needs a compiler: run \`npm run setup\`, install ${remedy}`);
  }
  const folder = attempt('make a temporary folder', () => mkdtempSync(join(tmpdir(), 'scoria-shader-')));
  try {
    const files: [string, string] = [join(folder, `source.${language}`), join(folder, 'code.spv')];
    const { buildOptions } = options;
    const job = { ...target, program, language, source, buildOptions, files };
    const { text, args } = compilerCall({ ...job, includeDirs: includeDirs.map((each) => resolve(each)) });
    attempt(`write ${files[0]}`, () => writeFileSync(files[0], text));
    const { error, status, stdout, stderr } = spawnSync(program, args, {
      encoding: 'utf8',
      timeout: COMPILE_TIMEOUT_MS,
    });
    if (error) throw new ScoriaError(`cannot run the shader compiler ${program}: ${error.message}`);
    if (status === 0) return spirvOf(readBytes(files[1]));
    const log = (stdout + stderr).replaceAll(files[0], name);
    const first = log.split('\n').find((line) => /error/i.test(line)) ?? `${program} failed`;
    const problem = first
      .replace(/^ERROR: /, '')
      .replace(`${name}:`, 'line ')
      .trim();
    const advice =
      language === 'hlsl' && isGlslang(program) ? ' (glslang reads only part of HLSL: install dxc for the rest)' : '';
    throw new ShaderCompileError(`cannot compile ${name}: ${problem}${advice}`, log);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
