/** The files given with `-i`. Their shapes fix the model's, and the opened model then fixes their element types. */
import { isFloat } from '../../base/element.js';
import { ScoriaError } from '../../base/errors.js';
import { DYNAMIC, formatShape, type Shape } from '../../base/shape.js';
import type { HostTensor } from '../../base/tensor.js';
import type { NpyArray } from '../../formats/npy/array.js';
import { convertArray } from '../../formats/npy/convert.js';
import { type InputShapes, shapesByPosition } from '../../formats/tosa/input-shapes.js';
import { decodeArrays, isRawFile } from '../../host/array-file.js';
import { concerning, concerningAsync } from '../../host/errors.js';
import { decodeTensor, type InputImagePlan, planInputImage, type Preprocessing } from '../../host/image-tensor.js';
import { describeImage, type ImageInfo } from '../../host/images/codec.js';
import { NotImageError } from '../../host/images/formats.js';
import { formatSize, sameSize } from '../../host/images/framing.js';
import { pixelReading } from '../../host/images/layout.js';
import { isForFloats, type Quantization } from '../../host/images/mapping.js';
import { readBytes } from '../../host/read.js';
import type { Port } from '../../runtime/ports.js';
import { preprocessingOf } from '../image-options.js';
import type { ModelFlags } from '../model-options.js';
import { rawInput, suitsShape, withBatchAxis } from './arrays.js';
import { type DeclaredInput, declaredInputs, declaredQuantization } from './declared.js';
import { describeNames, type GivenPath, type Item, listItems } from './items.js';

export interface ArrayFile {
  readonly path: string;
  readonly array: NpyArray;
}

export interface ImageFile {
  readonly path: string;
  /** Still encoded: only its header is read until the input's type is known. */
  readonly bytes: Uint8Array;
  readonly info: ImageInfo;
  readonly plan: InputImagePlan;
}

export type InputFile = ArrayFile | ImageFile;

/** Reads the files of a command that runs the model on one set of inputs. */
export function openInputs(modelPath: string, flags: ModelFlags): Promise<InputFiles> {
  const reader = new InputReader(modelPath, flags);
  const { items } = listItems(flags.input ?? [], reader.names);
  if (items.length > 1)
    throw new ScoriaError(`only scoria run takes many files for one input: ${describeNames(reader.names)}`);
  return reader.read(items[0]);
}

/** What all the items of a job share. */
export class InputReader {
  readonly names: readonly string[];
  readonly preprocessing: Preprocessing;
  private readonly declared: readonly DeclaredInput[];
  private readonly givenShapes: readonly (Shape | undefined)[];
  private readonly quantizations = new Map<string, Quantization | undefined>();

  constructor(
    private readonly modelPath: string,
    readonly flags: ModelFlags,
  ) {
    this.declared = declaredInputs(modelPath, flags.inputShape);
    this.names = this.declared.map(({ name }) => name);
    this.givenShapes = shapesByPosition(flags.inputShape, this.names);
    this.preprocessing = preprocessingOf(flags);
  }

  /** Named files go to their inputs, and the others to the rest, in order. */
  async read({ paths, problem }: Item): Promise<InputFiles> {
    if (problem) throw new ScoriaError(problem);
    const files = this.names.map((): InputFile | undefined => undefined);
    const isNamed = ({ input }: GivenPath): number => Number(input !== undefined);
    for (const given of paths.toSorted((a, b) => isNamed(b) - isNamed(a))) await this.readInto(files, given);
    const shapes = new Map<number, Shape>();
    this.declared.forEach(({ shape: open }, index) => {
      const [file, isFree] = [files[index], open?.includes(DYNAMIC) ?? true];
      const shape =
        this.givenShapes[index] ?? (file && isFree ? ('plan' in file ? file.plan : file.array).shape : undefined);
      if (shape) shapes.set(index, shape);
    });
    return new InputFiles(this, files, shapes);
  }

  /** A mapping that gives floats takes an integer input's scale and zero point from the model, where it has them. */
  preprocessingFor({ name, element }: Port): Preprocessing {
    const { preprocessing, quantizations } = this;
    if (isFloat(element) || preprocessing.quantization || !isForFloats(preprocessing)) return preprocessing;
    if (!quantizations.has(name)) quantizations.set(name, declaredQuantization(this.modelPath, name));
    return { ...preprocessing, quantization: quantizations.get(name) };
  }

  private async readInto(files: (InputFile | undefined)[], { path, input }: GivenPath): Promise<void> {
    const { names } = this;
    const claim = (wanted: number = files.indexOf(undefined)): number => {
      if (wanted < 0) throw new ScoriaError(`the model has no input left for it: ${describeNames(names)}`);
      if (files[wanted]) throw new ScoriaError(`the input ${names[wanted]} is given twice`);
      return wanted;
    };
    const bytes = readBytes(path);
    await concerningAsync(path, async () => {
      const arrays = isRawFile(path, bytes)
        ? new Map([['', rawInput(bytes, this.inputAt(claim(input)), this.flags.binDtype)]])
        : decodeArrays(path, bytes);
      if (!arrays) {
        const at = claim(input);
        const info = await describeImage(bytes).catch((error: unknown) => {
          if (error instanceof NotImageError) error.message += '; nor an array in .npy, .npz, .pb or .bin';
          throw error;
        });
        files[at] = { path, bytes, info, plan: this.planFor(at, info) };
        return;
      }
      for (const [wanted, array] of this.assign(arrays, input)) {
        const at = claim(wanted);
        files[at] = {
          path,
          array: { ...array, shape: withBatchAxis(array.shape, this.inputAt(at).shape ?? array.shape) },
        };
      }
    });
  }

  /** The arrays of one file go to the inputs of their names. One alone, or NumPy's `arr_0` and on, go to the next. */
  private assign(arrays: ReadonlyMap<string, NpyArray>, input: number | undefined): [number | undefined, NpyArray][] {
    const all = [...arrays];
    const matched = all.filter(([name]) =>
      input === undefined ? this.names.includes(name) : name === this.names[input],
    );
    if (matched.length > 0) return matched.map(([name, array]) => [this.names.indexOf(name), array]);
    const areInOrder = input === undefined && all.every(([name], at) => name === `arr_${at}`);
    if (all.length === 1 || areInOrder) return all.map(([, array]) => [input, array]);
    throw new ScoriaError(
      `its arrays are ${[...arrays.keys()].join(', ')}, but ${describeNames(this.names).replace('its', "the model's")}`,
    );
  }

  private inputAt(index: number): DeclaredInput {
    return { ...this.declared[index], shape: this.givenShapes[index] ?? this.declared[index].shape };
  }

  private planFor(index: number, image: ImageInfo): InputImagePlan {
    const { name, shape } = this.inputAt(index);
    if (!shape) throw new ScoriaError('the model leaves the rank of its input open: give --input-shape');
    // Free extents show the layout, which is lost once an image 4 pixels wide has filled them.
    const { shape: open = [] } = this.declared[index];
    const { layout = open.slice(-3).includes(DYNAMIC) ? pixelReading(open)?.layout : undefined, size } =
      this.preprocessing;
    const plan = planInputImage(shape, image, { ...this.preprocessing, layout });
    if (!size || sameSize(size, plan.frame)) return plan;
    const option = this.flags.resize ? '--resize' : '--preprocess';
    throw new ScoriaError(`${option} asks for ${formatSize(size)}, but the input ${name} is ${formatShape(shape)}`);
  }
}

/** The files of one run, read. */
export class InputFiles {
  constructor(
    private readonly reader: InputReader,
    /** One for each input of the source model, where it was given. */
    private readonly files: readonly (InputFile | undefined)[],
    /** The shapes of the inputs that the model leaves free. */
    readonly shapes: InputShapes,
  ) {}

  /** Every file that was read, which a command must not write over. */
  get paths(): string[] {
    return [...this.files.flatMap((file) => file?.path ?? []), ...[this.reader.flags.preprocess ?? []].flat()];
  }

  /** The file for each of an opened model's inputs, which leave out those that nothing reads. */
  filesFor(ports: readonly Port[]): (InputFile | undefined)[] {
    const { names } = this.reader;
    return ports.map(({ name }, at) => this.files[ports.length === names.length ? at : names.indexOf(name)]);
  }

  tensorsFor(ports: readonly Port[]): Promise<(HostTensor | undefined)[]> {
    return Promise.all(this.filesFor(ports).map((file, at) => file && this.tensorOf(file, ports[at])));
  }

  private async tensorOf(file: InputFile, port: Port): Promise<HostTensor & { unsigned: boolean }> {
    if ('plan' in file) {
      const preprocessing = this.reader.preprocessingFor(port);
      return concerningAsync(file.path, () => decodeTensor(file.bytes, file.info, port, file.plan, preprocessing));
    }
    return concerning(file.path, () => {
      const { element, unsigned, name } = port;
      const shape = withBatchAxis(file.array.shape, port.shape);
      if (!port.unranked && !suitsShape(shape, port.shape)) {
        throw new ScoriaError(
          `the array is ${formatShape(shape)}, but the input ${name} is ${formatShape(port.shape)}`,
        );
      }
      const wasNarrowed = this.reader.flags.typeNarrowing !== 'none' && element === 'f16';
      return { element, unsigned, shape, bytes: convertArray(file.array, port, wasNarrowed) };
    });
  }
}
