/** The weights of an ONNX model as a whole, before it is imported. */
import { UnsupportedError } from '../../base/errors.js';
import { elementCount } from '../../base/shape.js';
import {
  decodeModel,
  type OnnxGraph,
  type OnnxModel,
  type OnnxNode,
  type OnnxTensor,
} from '../../formats/onnx/model.js';
import { readingOnce, readTensorData, supplyTensorData, type ExternalReader } from '../../formats/onnx/tensor-data.js';
import { dataTypeOf, isFloatType, type DataType } from '../../formats/onnx/types.js';
import { shared } from './portable.js';
import { LEAST_SHELVED_BYTES, putOnShelf, readShelf, type Shelf } from './shelf.js';

/** The tensors that some node or output uses, and whose type can be imported. */
export function usedTensors({ graph, functions }: OnnxModel): { tensor: OnnxTensor; type: DataType }[] {
  const [used, initializers, inline] = [new Set<string>(), [] as OnnxTensor[], [] as OnnxTensor[]];
  const visitNode = ({ inputs, attributes }: OnnxNode): void => {
    for (const name of inputs) used.add(name);
    for (const attribute of attributes.values()) {
      if (attribute.tensor) inline.push(attribute.tensor);
      if (attribute.graph) visit(attribute.graph);
    }
  };
  const visit = (each: OnnxGraph): void => {
    for (const tensor of each.initializers) initializers.push(tensor);
    for (const { name } of each.outputs) used.add(name);
    each.nodes.forEach(visitNode);
  };
  visit(graph);
  for (const definition of functions) [definition, ...definition.nodes].forEach(visitNode);
  return [...initializers.filter(({ name }) => used.has(name)), ...inline].flatMap((tensor) => {
    try {
      return { tensor, type: dataTypeOf(tensor.dataType, 'weights') };
    } catch (error) {
      if (error instanceof UnsupportedError) return [];
      throw error;
    }
  });
}

/** The least that each tensor in another file can take on a device. The model's own file is too small to matter. */
export function weightSizes(model: OnnxModel, isNarrowed: boolean): number[] {
  const outside = usedTensors(model).filter(({ tensor }) => tensor.external);
  return outside.map(({ tensor, type }) => {
    return (elementCount(tensor.dims) * Math.min(type.bits, isNarrowed && isFloatType(type) ? 16 : 32)) / 8;
  });
}

export function externalKey(...range: Parameters<ExternalReader>): string {
  return JSON.stringify(range);
}

/** An ONNX model that needs its files no more, in memory that threads share. */
export interface KeptModel {
  /** The model's own file. Where a tensor went to the shelf it has zeros that were never written, and take no memory. */
  readonly content: Uint8Array;
  /** The ranges of other files that the model names, by `externalKey`, unless they went to the shelf. */
  readonly externals: ReadonlyMap<string, Uint8Array>;
  readonly shelf?: Shelf;
  /** The place on the shelf of each tensor that is in use, if it has one. */
  readonly places?: readonly (number | undefined)[];
}

/** `model` is what `bytes` decode to. `openShelf` is called only if there are weights for it. */
export function keepModel(
  bytes: Uint8Array,
  model: OnnxModel,
  read: ExternalReader | undefined,
  openShelf?: () => Shelf | undefined,
): KeptModel {
  const ranges = new Map<string, Uint8Array>();
  const note: ExternalReader = (...range) => {
    const found = (read as ExternalReader)(...range);
    ranges.set(externalKey(...range), found);
    return found;
  };
  const reader = read && readingOnce(note);
  const stored = usedTensors(model).map(({ tensor, type }) => {
    const [{ raw, list, external }, size] = [tensor, (elementCount(tensor.dims) * type.bits) / 8];
    const isWhole = external ?? (raw ?? (list?.encoding === 'float' ? list.pieces[0] : undefined))?.length === size;
    // Elements that must be unpacked stay in memory.
    const isLarge = !!isWhole && type.bits >= 8 && type.bits <= 32 && size >= LEAST_SHELVED_BYTES;
    const data = isLarge || tensor.external ? readTensorData(tensor, reader).bytes : undefined;
    return { data, isLarge };
  });
  const shelf = stored.some(({ isLarge }) => isLarge) ? openShelf?.() : undefined;
  // Tensors may share a range of another file.
  const placed = new Map<Uint8Array, number>();
  let end = 0;
  const places = stored.map(({ data, isLarge }) => {
    if (!data || !isLarge || shelf === undefined) return undefined;
    if (!placed.has(data) && putOnShelf(shelf, end, data)) placed.set(data, (end += data.length) - data.length);
    return placed.get(data);
  });
  const needed = new Set(stored.filter((_, at) => places[at] === undefined).map(({ data }) => data));
  const externals = [...ranges].filter(([, range]) => needed.has(range) || !placed.has(range));
  const outside = new Set(ranges.values());
  const gaps = [...placed.keys()].filter((data) => data.buffer === bytes.buffer && !outside.has(data));
  return {
    content: copyAround(bytes, gaps),
    externals: new Map(externals.map(([key, range]) => [key, shared(range)])),
    shelf,
    places,
  };
}

/** `gaps` are views of `bytes`. */
function copyAround(bytes: Uint8Array, gaps: readonly Uint8Array[]): Uint8Array {
  const copy = new Uint8Array(new SharedArrayBuffer(bytes.length));
  let at = 0;
  for (const { byteOffset, length } of gaps.toSorted((a, b) => a.byteOffset - b.byteOffset)) {
    copy.set(bytes.subarray(at, byteOffset - bytes.byteOffset), at);
    at = byteOffset - bytes.byteOffset + length;
  }
  copy.set(bytes.subarray(at), at);
  return copy;
}

/** The model, whose tensors on the shelf have their places. */
export function decodeKept({ content, places = [] }: KeptModel): OnnxModel {
  const model = decodeModel(content);
  usedTensors(model).forEach(({ tensor }, at) => {
    if (places[at] !== undefined)
      Object.assign(tensor, { place: places[at], raw: undefined, list: undefined, external: undefined });
  });
  return model;
}

/** Lets this thread read a tensor of a kept model, wherever it is. */
export function supplyFromShelf(tensor: OnnxTensor, shelf: Shelf | undefined): void {
  supplyTensorData(tensor, (place, length) => readShelf(shelf as Shelf, place, length));
}
