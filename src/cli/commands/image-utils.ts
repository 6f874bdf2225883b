/** `dds_utils` and `png_utils`, with which scripts around Arm's scenario runner make, convert and compare images. */
import { randomInt } from 'node:crypto';
import { type Command, Option } from 'commander';
import { bytesOf } from '../../base/byte-source.js';
import { decodeElements } from '../../base/elements.js';
import { LimitError, ScoriaError } from '../../base/errors.js';
import { DDS_FORMATS, ddsHeader, readDds } from '../../formats/dds/index.js';
import { writeNpy, type NpyType } from '../../formats/npy/index.js';
import { decodeImage, encodeImage } from '../../host/image.js';
import { parseFile } from '../../host/read.js';
import { writeAtomically } from '../../host/write.js';
import { unknownName } from '../../runtime/scenario/names.js';
import { addArmVersion } from '../arm-tools.js';
import { addExamples, type CommandModule } from '../frame.js';
import { positiveInteger } from '../options.js';

interface Flags {
  readonly action: 'generate' | 'to_npy' | 'compare';
  readonly input?: string;
  readonly output: string;
  readonly width?: number;
  readonly height?: number;
  readonly format?: string;
  readonly elementSize?: number;
  readonly elementDtype?: string;
  readonly headerOnly?: boolean;
}

interface Picture {
  readonly width: number;
  readonly height: number;
  readonly format?: number;
  readonly levels: readonly Uint8Array[];
}

interface Codec {
  readonly name: 'DDS' | 'PNG';
  decode(file: Uint8Array): Picture;
  generate(width: number, height: number, flags: Flags): Uint8Array[];
  /** The type of the array's elements, and their size. */
  elements(flags: Flags): [NpyType, number];
}

const MAX_GENERATED_TEXELS = 2 ** 27;
const F16_INFINITY = 0x7c00;

function required<Name extends keyof Flags>(flags: Flags, name: Name): NonNullable<Flags[Name]> {
  const flag = name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  if (flags[name] === undefined) throw new ScoriaError(`--action ${flags.action} needs --${flag}`);
  return flags[name] as NonNullable<Flags[Name]>;
}

const DDS: Codec = {
  name: 'DDS',
  decode: readDds,
  generate(width, height, flags) {
    const name = required(flags, 'format');
    const format = DDS_FORMATS.find((each) => each.name === name);
    if (!format)
      throw new ScoriaError(
        unknownName(
          'format',
          name,
          DDS_FORMATS.map((each) => each.name),
        ),
      );
    const header = ddsHeader(format, width, height);
    if (flags.headerOnly) return [header];
    const size = Math.ceil(width / format.blockSide) * Math.ceil(height / format.blockSide) * format.bytes;
    if (flags.elementDtype !== 'fp16') return [header, new Uint8Array(size)];
    const finite = Uint16Array.from(
      { length: Math.ceil(size / 2) },
      () => (randomInt(2) << 15) | randomInt(F16_INFINITY),
    );
    return [header, bytesOf(finite).subarray(0, size)];
  },
  elements(flags) {
    const size = required(flags, 'elementSize');
    if (![1, 2, 4, 8].includes(size)) throw new ScoriaError('--element-size must be 1, 2, 4 or 8');
    return [`int${8 * size}` as NpyType, size];
  },
};

const PNG: Codec = {
  name: 'PNG',
  decode(file) {
    const { pixels, ...size } = decodeImage(file);
    return { ...size, levels: [pixels] };
  },
  generate: (width, height) => [encodeImage({ width, height, pixels: new Uint8Array(4 * width * height) })],
  elements: () => ['uint8', 1],
};

function run(codec: Codec, flags: Flags): void {
  if (flags.action === 'generate') {
    const [width, height] = [required(flags, 'width'), required(flags, 'height')];
    if (width * height > MAX_GENERATED_TEXELS) throw new LimitError(`an image may have ${MAX_GENERATED_TEXELS} texels`);
    return writeAtomically(flags.output, codec.generate(width, height, flags));
  }
  const input = required(flags, 'input');
  const picture = parseFile(input, codec.decode);
  if (flags.action === 'compare') {
    if (!areEqual(picture, parseFile(flags.output, codec.decode), flags))
      throw new ScoriaError(`the ${codec.name} files differ`);
    return console.log(`${codec.name} files match.`);
  }
  const { width, height, levels } = picture;
  const [dtype, size] = codec.elements(flags);
  const components = levels[0].length / (width * height * size);
  if (!Number.isInteger(components))
    throw new ScoriaError(`the texels of ${input} are not made of ${size}-byte elements`);
  writeAtomically(flags.output, writeNpy({ dtype, shape: [1, height, width, components], bytes: levels[0] }), {
    inputs: [input],
  });
}

/** Compares two pictures. Where their elements are `fp16`, one NaN equals another. */
function areEqual(a: Picture, b: Picture, { elementDtype }: Flags): boolean {
  if (a.width !== b.width || a.height !== b.height || a.format !== b.format || a.levels.length !== b.levels.length)
    return false;
  const values = (bytes: Uint8Array): Float64Array | Uint8Array =>
    elementDtype === 'fp16' ? decodeElements('f16', bytes) : bytes;
  return a.levels.every((level, index) => {
    const other = values(b.levels[index]);
    return values(level).every((value, at) => Object.is(value, other[at]));
  });
}

function moduleOf(codec: Codec): CommandModule {
  const define = (command: Command): void => {
    addArmVersion(command)
      .description(`make, convert or compare ${codec.name} images`)
      .addOption(
        new Option('--action <action>', 'what to do').choices(['generate', 'to_npy', 'compare']).makeOptionMandatory(),
      )
      .option('--input <file>', 'the image to convert or compare')
      .requiredOption('--output <file>', 'the file to write, or to compare with')
      .option('--width <texels>', 'of a generated image', positiveInteger)
      .option('--height <texels>', 'of a generated image', positiveInteger)
      .action((flags: Flags) => run(codec, flags));
    if (codec === DDS) {
      command
        .option('--format <name>', 'of a generated image, such as DXGI_FORMAT_R16G16_FLOAT')
        .option('--element-size <bytes>', "of the array's elements", positiveInteger)
        .option('--element-dtype <type>', 'fp16 generates random values in place of zeros, and compares as floats')
        .option('--header-only', 'generate no texels');
    }
    const extension = codec.name.toLowerCase();
    addExamples(command, `--action compare --input a.${extension} --output b.${extension}`);
  };
  return { define };
}

export const ddsUtils: CommandModule = moduleOf(DDS);
export const pngUtils: CommandModule = moduleOf(PNG);
