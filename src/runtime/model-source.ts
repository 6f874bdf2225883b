/** Opens a model of any format as a workload, as often as there are sets of input shapes to open it with. */
import { toByteSource, type ByteSource } from '../base/byte-source.js';
import { convertModel, type ConvertOptions } from '../formats/convert/convert.js';
import { isOnnxSource, type ModelSource } from '../formats/convert/import.js';
import { shapeVgf } from '../formats/convert/shape-vgf.js';
import { onnxInputs } from '../formats/onnx/index.js';
import { isVgf } from '../formats/vgf/decode.js';
import type { VgfModel } from '../formats/vgf/model.js';
import { concerning } from '../host/errors.js';
import { openFileSource } from '../host/file-source.js';
import { openModel } from '../host/model-file.js';
import type { Port } from './ports.js';
import { Workload } from './workload.js';

/** A path, the contents of a file (VGF, TOSA, MLIR or ONNX), a decoded VGF, or a graph. */
export type AnyModel = string | ModelSource | VgfModel;

export function openWorkload(source: AnyModel, options: ConvertOptions): Workload {
  if (typeof source === 'string') return Workload.fromFile(source, openModel(source, options));
  if (!('segments' in source)) return Workload.fromVgf(convertModel(source, options));
  return Workload.fromVgf(options.inputShapes?.size ? shapeVgf(source, options.inputShapes) : source);
}

/** The inputs of an ONNX model, which cannot be converted until their shapes are known. Undefined for any other. */
export function onnxPorts(source: AnyModel): Port[] | undefined {
  if (typeof source !== 'string' && ('segments' in source || 'nodes' in source)) return undefined;
  using file = typeof source === 'string' ? openFileSource(source) : undefined;
  const bytes = file ?? toByteSource(source as ByteSource);
  if (isVgf(bytes) || !isOnnxSource(bytes)) return undefined;
  return concerningModel(source, () => onnxInputs(bytes.read())).map(({ name, type, unsigned }) => ({
    ...type,
    name,
    unsigned: Boolean(unsigned),
  }));
}

/** Names the file, if there is one, in the errors of `work`. */
export function concerningModel<T>(source: AnyModel, work: () => T): T {
  return typeof source === 'string' ? concerning(source, work) : work();
}
