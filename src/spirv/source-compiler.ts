/** How glslang and dxc are called to turn GLSL or HLSL into SPIR-V. The caller runs the program. */
import { UsageError } from '../base/errors.js';
import type { EntryStage } from './reflection.js';

export type ShaderLanguage = 'glsl' | 'hlsl';

export interface SourceTarget {
  readonly stage?: EntryStage;
  readonly entryPoint?: string;
}

const STAGES = { compute: ['comp', 'cs'], vertex: ['vert', 'vs'], fragment: ['frag', 'ps'] } as const;

export interface SourceJob extends SourceTarget {
  readonly program: string;
  readonly language: ShaderLanguage;
  readonly source: string;
  readonly buildOptions?: string;
  readonly includeDirs: readonly string[];
  /** The file that the text is written to, and the one that the SPIR-V is read from. */
  readonly files: [string, string];
}

/** The text to write to the first file, and the program's arguments. */
export function compilerCall(job: SourceJob): { text: string; args: string[] } {
  const { program, language, source, buildOptions, includeDirs, files } = job;
  const [text, dialect] = adapt(language, source, program);
  const includes = includeDirs.map((folder) => `-I${folder}`);
  const args = [...macrosOf(buildOptions), ...includes, ...dialect, ...commandLine(program, language, job, files)];
  return { text, args };
}

function macrosOf(buildOptions: string = ''): string[] {
  const options = buildOptions
    .replace(/(^|\s)(-[DU])\s+/g, '$1$2')
    .split(/\s+/)
    .filter(Boolean);
  const stray = options.find((option) => !/^-[DU]\w/.test(option));
  if (stray !== undefined) throw new UsageError(`the build option ${stray} is no macro: only -D and -U are taken`);
  return options;
}

export function isGlslang(program: string): boolean {
  return /glslang[^/\\]*$/i.test(program);
}

/** The source in the form that its compiler needs, and the options that go with that. Line numbers stay as they are. */
function adapt(language: ShaderLanguage, source: string, program: string): [string, string[]] {
  if (language === 'glsl')
    return [source, /^\s*(\/\*.*\*\/\s*)?#\s*version\b/m.test(source) ? [] : ['--glsl-version', '460']];
  if (!isGlslang(program)) return [source, []];
  // glslang takes only a ConstantBuffer as push constants, and knows the 16-bit types by their older names.
  const pushed = source.replace(/(\[\[vk::push_constant\]\]\s*)(\w+)(?=\s+\w+\s*;)/g, '$1ConstantBuffer<$2>');
  // Nor does it drop the mip level that code passes to a storage image's Load, as it would to a sampled one's.
  const images = [...source.matchAll(/\bRWTexture2D\s*<[^;]*?>\s*(\w+)/g)].map(([, name]) => name);
  const loaded = pushed.replace(/\b(\w+)\.Load\((?=\s*u?int3\s*\()/g, (call, name: string) =>
    images.includes(name) ? `${call}(int2)` : call,
  );
  const types = Object.entries({ int16_t: 'min16int', uint16_t: 'min16uint', float16_t: 'half' });
  return [loaded, types.flatMap(([name, old]) => ['', 2, 3, 4].map((width) => `-D${name}${width}=${old}${width}`))];
}

function commandLine(
  program: string,
  language: ShaderLanguage,
  target: SourceTarget,
  files: [string, string],
): string[] {
  const { stage = 'compute', entryPoint = 'main' } = target;
  const [glslangStage, dxcStage] = STAGES[stage];
  const [input, output] = files;
  if (language === 'hlsl' && !isGlslang(program)) {
    return [
      '-spirv',
      '-enable-16bit-types',
      '-Wno-conversion',
      '-T',
      `${dxcStage}_6_2`,
      '-E',
      entryPoint,
      '-Fo',
      output,
      input,
    ];
  }
  const dialect =
    language === 'hlsl'
      ? ['-D', '--hlsl-enable-16bit-types', '--hlsl-offsets', '--auto-map-locations', '-e', entryPoint]
      : ['--source-entrypoint', 'main', '-e', entryPoint, '-P#extension GL_GOOGLE_include_directive : enable'];
  return ['-V', '--target-env', 'vulkan1.3', '--quiet', '-S', glslangStage, ...dialect, '-o', output, input];
}
