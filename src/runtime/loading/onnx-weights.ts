/** The weights of an ONNX model as a whole, before it is imported. */
import { UnsupportedError } from '../../base/errors.js';
import { elementCount } from '../../base/shape.js';
import type { OnnxGraph, OnnxModel, OnnxNode, OnnxTensor } from '../../formats/onnx/model.js';
import { readingOnce, readTensorData, type ExternalReader } from '../../formats/onnx/tensor-data.js';
import { dataTypeOf, isFloatType, type DataType } from '../../formats/onnx/types.js';
import { shared } from './portable.js';

/** The tensors that some node or output uses, and whose type can be imported. */
function usedTensors({ graph, functions }: OnnxModel): { tensor: OnnxTensor; type: DataType }[] {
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

/** Copies every range of other files that importing the model may read. */
export function readExternals(model: OnnxModel, read: ExternalReader | undefined): Map<string, Uint8Array> {
  const ranges = new Map<string, Uint8Array>();
  const copy: ExternalReader = (...range) => {
    const bytes = shared((read as ExternalReader)(...range));
    ranges.set(externalKey(...range), bytes);
    return bytes;
  };
  const reader = read && readingOnce(copy);
  for (const { tensor } of usedTensors(model)) if (tensor.external) readTensorData(tensor, reader);
  return ranges;
}
