import { basename } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { bytesOf } from '../../base/byte-source.js';
import { FormatError, ScoriaError, UnsupportedError } from '../../base/errors.js';
import { elementCount, formatShape } from '../../base/shape.js';
import { elementOfFormat } from '../../base/vk-format.js';
import { NPY_TYPES, type NpyType, npyTypeOf } from '../../formats/npy/array.js';
import { writeNpy } from '../../formats/npy/write.js';
import { decodeVgf } from '../../formats/vgf/decode.js';
import { describeVgf, scenarioTemplate, storedCode } from '../../formats/vgf/describe.js';
import { chunksOf } from '../../formats/vgf/encode.js';
import type { Vgf, VgfCode, VgfConstant } from '../../formats/vgf/model.js';
import { vulkanName } from '../../formats/vgf/names.js';
import type { Content } from '../../host/write.js';
import { addArmVersion, STANDARD_STREAM, transform } from '../arm-tools.js';
import { addExamples } from '../frame.js';

interface Flags {
  readonly input: string;
  readonly output: string;
  readonly dumpSpirv?: number;
  readonly dumpGlsl?: number;
  readonly dumpHlsl?: number;
  readonly dumpConstant?: number;
  readonly scenarioTemplate?: boolean;
  readonly scenarioTemplateAddBoundaries?: boolean;
}

export function define(command: Command): void {
  addArmVersion(command)
    .description('print the tables of a VGF as JSON, or extract a part of it')
    .requiredOption('-i, --input <file>', 'the VGF')
    .option('-o, --output <file>', 'where to write', STANDARD_STREAM);
  const modes = [
    new Option('--dump-spirv <index>', "a module's SPIR-V").argParser(parseIndex),
    new Option('--dump-glsl <index>', "a module's GLSL").argParser(parseIndex),
    new Option('--dump-hlsl <index>', "a module's HLSL").argParser(parseIndex),
    new Option('--dump-constant <index>', 'a constant: NumPy if the output ends in .npy, else raw').argParser(
      parseIndex,
    ),
    new Option('--scenario-template', 'a scenario that runs the model, with placeholders for its files'),
  ];
  for (const mode of modes) {
    command.addOption(mode.conflicts(modes.filter((other) => other !== mode).map((other) => other.attributeName())));
  }
  command
    .option('--scenario-template-add-boundaries', 'put frame boundaries around the dispatch in the template')
    .action((flags: Flags) => transform(flags.input, flags.output, (source) => dump(decodeVgf(source), flags)));
  addExamples(
    command,
    '-i model.vgf',
    '-i model.vgf --dump-constant 0 -o weights.npy',
    '-i model.vgf --scenario-template',
  );
}

function parseIndex(text: string): number {
  if (!/^\d{1,10}$/.test(text)) throw new InvalidArgumentError('Expected an index, from 0.');
  return Number(text);
}

function dump(vgf: Vgf, flags: Flags): Content {
  if (flags.dumpSpirv !== undefined) return moduleCode(vgf, flags.dumpSpirv, 'spirv');
  if (flags.dumpGlsl !== undefined) return moduleCode(vgf, flags.dumpGlsl, 'glsl');
  if (flags.dumpHlsl !== undefined) return moduleCode(vgf, flags.dumpHlsl, 'hlsl');
  if (flags.dumpConstant !== undefined) {
    const constant = entry(vgf.constants, flags.dumpConstant, 'constant');
    return flags.output.endsWith('.npy') ? constantAsNpy(vgf, constant) : chunksOf([constant.data]);
  }
  const boundaries = flags.scenarioTemplateAddBoundaries;
  const json = flags.scenarioTemplate
    ? scenarioTemplate(vgf, { path: basename(flags.input), boundaries })
    : describeVgf(vgf);
  // Arm's tool ends without a newline, which only a terminal misses.
  return flags.output === STANDARD_STREAM && process.stdout.isTTY ? `${json}\n` : json;
}

function entry<T>(list: readonly T[], index: number, what: string): T {
  if (index >= list.length) throw new ScoriaError(`${what} index ${index} is out of bounds: there are ${list.length}`);
  return list[index];
}

function moduleCode(vgf: Vgf, index: number, language: VgfCode['language']): Content {
  const { code } = entry(vgf.modules, index, 'module');
  const stored = code?.language === language ? storedCode(code) : undefined;
  if (stored === undefined) throw new ScoriaError(`module ${index} has no stored ${language.toUpperCase()} code`);
  return typeof stored === 'string' ? stored : bytesOf(stored);
}

function npyTypeOfFormat(format: number): NpyType {
  const tensor = elementOfFormat(format);
  if (tensor) return npyTypeOf(tensor.element, tensor.unsigned);
  const name = vulkanName('format', format);
  const [, bits, sign, kind] = /^VK_FORMAT_R(\d+)_([SU])(NORM|FLOAT)$/.exec(name) ?? [];
  const dtype = `${kind === 'FLOAT' ? 'float' : sign === 'U' ? 'uint' : 'int'}${bits}`;
  if (dtype in NPY_TYPES) return dtype as NpyType;
  throw new UnsupportedError(`NumPy has no type for ${name}: dump the constant raw, to a file not named .npy`);
}

function constantAsNpy(vgf: Vgf, { resource, data }: VgfConstant): Uint8Array {
  const { format, shape } = vgf.resources[resource];
  const dtype = npyTypeOfFormat(format);
  const byteLength = elementCount(shape) * NPY_TYPES[dtype].bytes;
  if (shape.some((extent) => extent < 0) || byteLength > data.byteLength) {
    throw new FormatError(`the constant's ${data.byteLength} bytes do not fill ${dtype}${formatShape(shape)}`);
  }
  return writeNpy({ dtype, shape, bytes: data.read(0, byteLength) });
}
