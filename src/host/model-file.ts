/** `scoria/convert/file`: model files of any format, on disk. */
import { convertModel, type ConvertOptions } from '../formats/convert/convert.js';
import type { VgfModel } from '../formats/vgf/model.js';
import { externalReader } from './external.js';
import { withOpenFile } from './file-source.js';

/** Its constants can be read until it is closed. */
export interface ModelFile extends VgfModel, Disposable {
  close(): void;
}

/** Opens a VGF, or converts TOSA, MLIR or ONNX to one in memory. Weights stay on disk where the format allows. */
export function openModel(path: string, options: ConvertOptions = {}): ModelFile {
  return withOpenFile(path, (source) => convertModel(source, { readExternal: externalReader(path), ...options }));
}
