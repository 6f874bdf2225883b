import { existsSync, statSync } from 'node:fs';
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { ByteSource } from '../../base/byte-source.js';
import { ScoriaError } from '../../base/errors.js';
import { convertModel, type ConvertOptions, convertToTosa, convertToTosaJson } from '../../formats/convert/convert.js';
import { TYPE_NARROWINGS, type TypeNarrowing } from '../../formats/convert/narrow.js';
import type { ExternalReader } from '../../formats/onnx/index.js';
import type { InputShapes } from '../../formats/tosa/input-shapes.js';
import { encodeVgfChunks } from '../../formats/vgf/encode.js';
import { VGF_VERSIONS, type VgfVersionName } from '../../formats/vgf/layout.js';
import { readText } from '../../host/read.js';
import type { Content } from '../../host/write.js';
import { addArmVersion, STANDARD_STREAM, transform } from '../arm-tools.js';
import { addExamples, printable } from '../frame.js';
import { inputShapeOption } from '../input-shape.js';
import { Progress } from '../progress/progress.js';
import { warn } from '../report.js';

interface Flags {
  readonly input: string;
  readonly output: string;
  readonly inputShape?: InputShapes;
  readonly typeNarrowing: TypeNarrowing;
  readonly requireStaticShape?: boolean;
  readonly vgfVersion?: VgfVersionName;
  readonly tosaFlatbuffer?: boolean;
  readonly tosaFlatbufferSchema?: string;
  readonly emitDebugInfo?: boolean;
  readonly disableReplicatedComposites?: boolean;
  readonly customOpDomainToOpcode?: ReadonlyMap<string, number>;
  readonly enableBespoke?: boolean;
  readonly dumpMlir?: boolean;
  readonly experimentalAnalysis?: boolean;
}

export const failureStatus = 255;

const BESPOKE_DOMAIN = 'com.arm.bespoke';

export function define(command: Command): void {
  addArmVersion(command)
    .description('convert a TOSA, MLIR or ONNX model to VGF')
    .option(
      '-i, --input <file>',
      'a TOSA FlatBuffer, MLIR text or bytecode, ONNX, or a VGF to reshape',
      STANDARD_STREAM,
    )
    .option('-o, --output <file>', 'where to write', STANDARD_STREAM)
    .addOption(inputShapeOption())
    .addOption(new Option('--type-narrowing <mode>', 'narrow f32 to f16').choices(TYPE_NARROWINGS).default('none'))
    .option('--require-static-shape', 'fail if any tensor has a dynamic shape')
    .addOption(new Option('--vgf-version <version>', 'write an older VGF, for an older reader').choices(VGF_VERSIONS))
    .option('--tosa-flatbuffer', 'write a TOSA FlatBuffer instead of a VGF')
    .option('--tosa-flatbuffer-schema <file>', 'with --tosa-flatbuffer, write the JSON of this schema instead')
    .option('--emit-debug-info', 'keep source locations in the SPIR-V')
    .option('--disable-replicated-composites', 'do without VK_EXT_shader_replicated_composites')
    .option(
      '--custom-op-domain-to-opcode <domain:opcode>',
      "keep a domain's custom operators as calls (repeatable)",
      addOpcode,
    )
    .option('--enable-bespoke', `give ${BESPOKE_DOMAIN} the opcode 0`)
    .option('--dump-mlir', 'print the model to standard error after each pass')
    .option('--experimental-analysis', 'print to standard error whether each operator converts')
    .action(convert);
  addExamples(command, '-i model.tosa -o model.vgf', '-i model.mlirbc -o model.vgf --input-shape 1,540,960,3');
}

function addOpcode(text: string, previous: ReadonlyMap<string, number> = new Map()): Map<string, number> {
  const [, domain, opcode] = /^(.+):(\d+)$/.exec(text) ?? [];
  if (domain === undefined || Number(opcode) >= 2 ** 31) {
    throw new InvalidArgumentError('Expected DOMAIN:OPCODE, with an opcode from 0 to 2147483647.');
  }
  if (domain === BESPOKE_DOMAIN) throw new InvalidArgumentError(`${domain} is reserved: use --enable-bespoke.`);
  return new Map(previous).set(domain, Number(opcode));
}

async function convert(flags: Flags): Promise<void> {
  const { input, output } = flags;
  if (input === STANDARD_STREAM && process.stdin.isTTY) warn('reading the model from the terminal; -i names a file');
  if (flags.tosaFlatbuffer && flags.tosaFlatbufferSchema) checkSchema(flags.tosaFlatbufferSchema);
  const isFile = output !== STANDARD_STREAM;
  const replaces = isFile && existsSync(output) && statSync(output).isFile();
  await transform(input, output, (source, readExternal) => outputOf(source, flags, readExternal));
  if (replaces) warn(`overwrote the existing output file ${output}`);
  if (isFile) console.log(`Successfully saved ${flags.tosaFlatbuffer ? 'tosa' : 'vgf'} output to "${output}"`);
}

/** The JSON is the same for every TOSA 1.x schema, so the file only has to be one. */
function checkSchema(path: string): void {
  if (!/\broot_type\s+TosaGraph\b/.test(readText(path)))
    throw new ScoriaError(`${path} is not the TOSA schema, tosa.fbs`);
}

function outputOf(source: ByteSource, flags: Flags, readExternal?: ExternalReader): Content {
  const customOpcodes = new Map(flags.customOpDomainToOpcode);
  if (flags.enableBespoke) customOpcodes.set(BESPOKE_DOMAIN, 0);
  using progress = new Progress();
  const options: ConvertOptions = {
    inputShapes: flags.inputShape,
    readExternal,
    typeNarrowing: flags.typeNarrowing,
    requireStaticShape: flags.requireStaticShape,
    debugInfo: flags.emitDebugInfo,
    replicatedComposites: !flags.disableReplicatedComposites,
    customOpcodes,
    warn,
    onImport: flags.dumpMlir ? undefined : (done, total) => progress.show('importing operators', done, total),
    dump: flags.dumpMlir
      ? (pass, mlir) => console.error(`// -----// IR Dump After ${pass} //----- //\n${mlir}`)
      : undefined,
    analyze: flags.experimentalAnalysis ? printAnalysis : undefined,
  };
  if (!flags.tosaFlatbuffer) return encodeVgfChunks(convertModel(source, options), { version: flags.vgfVersion });
  return flags.tosaFlatbufferSchema ? convertToTosaJson(source, options) : convertToTosa(source, options);
}

function printAnalysis(operator: string, location: string, failure?: string): void {
  const name = operator.includes('.') ? operator : `tosa.${operator.toLowerCase()}`;
  const line =
    failure === undefined ? `Successfully lowered: ${name} at ${location}` : `Failed to lower: ${name}: ${failure}`;
  console.error(printable(line));
}
