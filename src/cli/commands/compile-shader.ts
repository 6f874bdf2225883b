/** `glslc` and `hlslc`, the shader compilers that come with Arm's scenario runner. */
import { type Command, Option } from 'commander';
import { bytesOf } from '../../base/byte-source.js';
import type { EntryStage } from '../../spirv/reflection.js';
import { ShaderCompileError, toSpirv, type ShaderLanguage } from '../../gpu/compute/shader-code.js';
import { writeAtomically } from '../../host/write.js';
import { addArmVersion } from '../arm-tools.js';
import { addExamples, type CommandModule } from '../frame.js';
import { collect } from '../options.js';

interface Flags {
  readonly input: string;
  readonly output: string;
  readonly buildOpts?: string;
  readonly include?: readonly string[];
  readonly stage: EntryStage;
  readonly entry?: string;
}

export function shaderCompiler(language: ShaderLanguage): CommandModule {
  const define = (command: Command): void => {
    addArmVersion(command)
      .description(`compile ${language.toUpperCase()} to SPIR-V as the scenario runner does`)
      .requiredOption('--input <file>', 'the source')
      .requiredOption('--output <file>', 'where to write the module')
      .option('--build-opts <macros>', 'macros, as in "-DWIDTH=4 -DFAST"; +D does as well')
      .option('--include <folder>', 'a folder of included files (repeatable)', collect)
      .addOption(
        new Option('--stage <stage>', 'the stage').choices(['compute', 'vertex', 'fragment']).default('compute'),
      )
      .option('--entry <name>', 'the entry point (default: main)')
      .action((flags: Flags) => compile(language, flags));
    addExamples(command, `--input add.${language} --output add.spv`);
  };
  return { define };
}

function compile(language: ShaderLanguage, { input, output, buildOpts, include, stage, entry }: Flags): void {
  const source = {
    path: input,
    language,
    includeDirs: include,
    buildOptions: buildOpts?.replace(/(^|\s)\+D/g, '$1-D'),
  };
  try {
    writeAtomically(output, bytesOf(toSpirv(source, { stage, entryPoint: entry })), { inputs: [input] });
  } catch (error) {
    if (error instanceof ShaderCompileError) console.error(error.log.trim());
    throw error;
  }
}
