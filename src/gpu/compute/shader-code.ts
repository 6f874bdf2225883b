/** The forms in which a kernel may come, and their way to SPIR-V. */
import { execFile, spawnSync } from 'node:child_process';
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

interface SourceText extends SourceOptions {
  readonly language: ShaderLanguage;
  readonly source: string;
}

interface ProcessEnding {
  readonly error?: Error;
  readonly status: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

const PROCESS_OPTIONS = { encoding: 'utf8', timeout: 120_000 } as const;

export function toSpirv(code: ShaderCode, target: SourceTarget = {}): Uint32Array {
  const found = spirvOrSource(code);
  if (ArrayBuffer.isView(found)) return found;
  using run = new CompilerRun(found, target);
  return run.result(spawnSync(run.program, run.args, PROCESS_OPTIONS));
}

/** As `toSpirv`, with the event loop running while the compiler does. */
export async function toSpirvAsync(code: ShaderCode, target: SourceTarget = {}): Promise<Uint32Array> {
  const found = spirvOrSource(code);
  if (ArrayBuffer.isView(found)) return found;
  using run = new CompilerRun(found, target);
  const ending = await new Promise<ProcessEnding>((settle) =>
    execFile(run.program, run.args, PROCESS_OPTIONS, (error, stdout, stderr) => {
      const status = !error ? 0 : typeof error.code === 'number' ? error.code : null;
      settle({ error: error && status === null ? error : undefined, status, stdout, stderr });
    }),
  );
  return run.result(ending);
}

function spirvOrSource(code: ShaderCode): Uint32Array | SourceText {
  if (code instanceof Shader) return code.finish();
  if (ArrayBuffer.isView(code))
    return code.BYTES_PER_ELEMENT === 4 ? (code as Uint32Array) : spirvOf(code as Uint8Array);
  if (typeof code !== 'object' || code === null)
    throw new UsageError('give a kernel as SPIR-V, a Shader, { glsl }, { hlsl } or { path }');
  if ('glsl' in code) return { ...code, language: 'glsl', source: code.glsl };
  if ('hlsl' in code) return { ...code, language: 'hlsl', source: code.hlsl };
  const { path, includeDirs = [] } = code;
  const language =
    code.language ?? ({ '.spv': 'spirv', '.hlsl': 'hlsl' } as const)[extname(path).toLowerCase()] ?? 'glsl';
  if (language === 'spirv') return readSpirv(path);
  return { name: path, ...code, language, source: readText(path), includeDirs: [dirname(path), ...includeDirs] };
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

/** The files and the command line for one run of a compiler, which the caller starts. */
class CompilerRun implements Disposable {
  readonly program: string;
  readonly args: string[];
  private readonly name: string;
  private readonly language: ShaderLanguage;
  private readonly files: [string, string];

  constructor(code: SourceText, target: SourceTarget) {
    const { language, source, buildOptions, name = `the ${language.toUpperCase()} kernel`, includeDirs = [] } = code;
    const program = code.compiler ?? findCompiler(language);
    if (program === undefined) {
      const remedy = language === 'glsl' ? 'glslang, or set SCORIA_GLSLANG' : 'dxc or glslang, or set SCORIA_DXC';
      throw new UnsupportedError(`${name} needs a compiler: run \`npm run setup\`, install ${remedy}`);
    }
    [this.program, this.name, this.language] = [program, name, language];
    const folder = attempt('make a temporary folder', () => mkdtempSync(join(tmpdir(), 'scoria-shader-')));
    const files = (this.files = [join(folder, `source.${language}`), join(folder, 'code.spv')]);
    try {
      const job = { ...target, program, language, source, buildOptions, files: this.files };
      const { text, args } = compilerCall({ ...job, includeDirs: includeDirs.map((each) => resolve(each)) });
      attempt(`write ${files[0]}`, () => writeFileSync(files[0], text));
      this.args = args;
    } catch (error) {
      this[Symbol.dispose]();
      throw error;
    }
  }

  result({ error, status, stdout, stderr }: ProcessEnding): Uint32Array {
    const { program, name, language, files } = this;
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
  }

  [Symbol.dispose](): void {
    rmSync(dirname(this.files[0]), { recursive: true, force: true });
  }
}
