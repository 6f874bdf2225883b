/** `scoria/convert`: turns models into VGF. It uses no Node API. */
export type { ExternalReader } from '../onnx/index.js';
export type { InputShapes } from '../tosa/input-shapes.js';
export type { AssembleOptions } from './assemble.js';
export {
  convertModel,
  type ConvertOptions,
  convertToTosa,
  convertToTosaJson,
  encodeGraph,
  graphToVgf,
} from './convert.js';
export type { ModelSource } from './import.js';
export type { TypeNarrowing } from './narrow.js';
