/** The files given with `-i`. Their shapes fix the model's, and the opened model then fixes their element types. */
import { existsSync } from 'node:fs';
import { tensorOf, tensorValues } from '../base/elements.js';
import { ScoriaError } from '../base/errors.js';
import { DYNAMIC, elementCount, formatShape, sameShape, type Shape } from '../base/shape.js';
import type { HostTensor } from '../base/tensor.js';
import { isNpy, type NpyArray, npyToTensor, readNpy } from '../formats/npy/index.js';
import { type InputShapes, shapesByPosition } from '../formats/tosa/input-shapes.js';
import { concerning } from '../host/errors.js';
import { imageToTensor, planImage } from '../host/image-tensor.js';
import { decodeImage, type RgbaImage } from '../host/image.js';
import { parseFile } from '../host/read.js';
import { onnxPorts, openWorkload } from '../runtime/model-source.js';
import { type Port, portOf } from '../runtime/ports.js';
import { type ModelFlags, pixelMapping } from './model-options.js';

export interface InputFile {
  readonly path: string;
  readonly content: NpyArray | RgbaImage;
}

export class InputFiles {
  /** For the inputs whose shapes the model leaves free. */
  readonly shapes: InputShapes;
  readonly names: readonly string[];
  /** One for each of `names`, where it was given. */
  readonly files: readonly (InputFile | undefined)[];

  constructor(
    modelPath: string,
    private readonly flags: ModelFlags,
  ) {
    const declared = declaredInputs(modelPath, flags.inputShape);
    this.names = declared.map(({ name }) => name);
    const paths = assignPaths(flags.input ?? [], this.names);
    this.files = paths.map((path) => (path === undefined ? undefined : { path, content: parseFile(path, decode) }));
    const given = shapesByPosition(flags.inputShape, this.names);
    const shapes = new Map<number, Shape>();
    declared.forEach(({ shape: open }, index) => {
      const file = this.files[index];
      const isFree = open?.includes(DYNAMIC) ?? true;
      const shape =
        given[index] ?? (file && isFree ? concerning(file.path, () => this.shapeOf(file, open)) : undefined);
      if (shape) shapes.set(index, shape);
    });
    this.shapes = shapes;
  }

  get paths(): string[] {
    return this.files.flatMap((file) => file?.path ?? []);
  }

  /** The file for each of an opened model's inputs, which leave out those that nothing reads. */
  filesFor(ports: readonly Port[]): (InputFile | undefined)[] {
    return ports.map(({ name }, at) => this.files[ports.length === this.names.length ? at : this.names.indexOf(name)]);
  }

  tensorsFor(ports: readonly Port[]): (HostTensor | undefined)[] {
    return this.filesFor(ports).map((file, at) => file && concerning(file.path, () => this.tensorOf(file, ports[at])));
  }

  private shapeOf({ content }: InputFile, declared: Shape | undefined): Shape {
    if ('dtype' in content) return content.shape;
    if (!declared) throw new ScoriaError('the model leaves the rank of its input open: give --input-shape');
    return planImage(declared, content, { size: this.flags.resize }).shape;
  }

  private tensorOf({ content }: InputFile, port: Port): HostTensor {
    const { resize, fit, typeNarrowing } = this.flags;
    const mismatch = (given: string): ScoriaError =>
      new ScoriaError(`${given}, but the input ${port.name} is ${formatShape(port.shape)}`);
    if ('pixels' in content) {
      const { width, height } = planImage(port.shape, content, {}).frame;
      if (resize && (resize.width !== width || resize.height !== height)) {
        throw mismatch(`--resize asks for ${resize.width}x${resize.height}`);
      }
      return imageToTensor(content, port, pixelMapping(this.flags), fit);
    }
    const isScalar = (shape: Shape): boolean => shape.length <= 1 && elementCount(shape) === 1;
    if (!sameShape(content.shape, port.shape) && !(isScalar(content.shape) && isScalar(port.shape))) {
      throw mismatch(`the array is ${formatShape(content.shape)}`);
    }
    const wasNarrowed = typeNarrowing !== 'none' && port.element === 'f16' && content.dtype !== 'float16';
    if (wasNarrowed) return tensorOf('f16', port.shape, tensorValues(npyToTensor(content, 'f32')));
    return { ...npyToTensor(content, port.element), shape: port.shape };
  }
}

/** The source model's inputs. The shape is absent where even the rank is open, and for an input that nothing reads. */
function declaredInputs(path: string, inputShapes: InputShapes | undefined): { name: string; shape?: Shape }[] {
  const ports = onnxPorts(path);
  if (ports) return ports.map(({ name, shape, unranked }) => (unranked ? { name } : { name, shape }));
  using workload = openWorkload(path, { inputShapes });
  const used = workload.inputs.map(portOf);
  const { inputNames = [] } = workload.model;
  return inputNames.length <= used.length
    ? used
    : inputNames.map((name) => used.find((port) => port.name === name) ?? { name });
}

function decode(bytes: Uint8Array): NpyArray | RgbaImage {
  if (isNpy(bytes)) return readNpy(bytes);
  return decodeImage(bytes);
}

/** Named files go to their inputs, and the others to the rest, in order. */
function assignPaths(specs: readonly string[], names: readonly string[]): (string | undefined)[] {
  const paths = names.map((): string | undefined => undefined);
  const isNamed = (spec: string): boolean => spec.includes('=') && !existsSync(spec);
  const listed = `its inputs are ${names.join(', ') || 'none'}`;
  for (const spec of specs.filter(isNamed)) {
    const at = names.findIndex((name) => spec.startsWith(`${name}=`));
    if (at < 0) throw new ScoriaError(`${spec} is neither a file nor NAME=FILE for this model: ${listed}`);
    if (paths[at] !== undefined) throw new ScoriaError(`the input ${names[at]} is given twice`);
    paths[at] = spec.slice(names[at].length + 1);
  }
  for (const spec of specs.filter((each) => !isNamed(each))) {
    if (!paths.includes(undefined)) throw new ScoriaError(`the model has no input left for ${spec}: ${listed}`);
    paths[paths.indexOf(undefined)] = spec;
  }
  return paths;
}
