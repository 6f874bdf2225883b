/** Files that people mistake for models that the converter takes, each with the way forward. */
import type { ByteSource } from '../../base/byte-source.js';

const EXPORT = 'export the model to ONNX';
const PROBED_BYTES = 512;

/** Each pattern is tried on the file's first bytes, read as Latin-1. */
/* eslint-disable no-control-regex -- Signatures hold control characters. */
const FOREIGN_FORMATS: readonly (readonly [RegExp, string])[] = [
  [/^.{4}TFL3/s, 'a TensorFlow Lite model: turn it into TOSA with tosa-converter-for-tflite'],
  [/^.{4}ET12/s, 'an ExecuTorch program: give the TOSA or VGF that its exporter made'],
  [/^.{4}ORTM/s, 'an .ort file, which only ONNX Runtime reads: give the .onnx that it was made from'],
  [/^GGUF/, `a GGUF file, which holds weights for llama.cpp and no graph: ${EXPORT}, or download its ONNX edition`],
  [
    /^.{4}\0{4}\{\s*"/s,
    `a safetensors file, which holds weights and no graph: ${EXPORT}, as optimum-cli export onnx does`,
  ],
  [/^PK\x03\x04/, `a zip archive, perhaps a PyTorch or Keras checkpoint: ${EXPORT} or TOSA`],
  [/^\x80[\x02-\x05]/, `a Python pickle, perhaps a PyTorch checkpoint: ${EXPORT} with torch.onnx.export`],
  [/^\x89HDF/, `an HDF5 file, perhaps a Keras model: ${EXPORT}`],
  [/^\x1f\x8b\x08/, 'a gzip archive: unpack it first'],
  [/^\x03\x02\x23\x07/, 'a SPIR-V module, which lacks the weights of a model'],
  [/^version https:\/\/git-lfs/, 'a Git LFS pointer: fetch the model with git lfs pull'],
  [
    /^(\xef\xbb\xbf)?\s*<(!doctype html|html|head|!--)/i,
    'a web page, not the model that it shows: download the raw file (on Hugging Face, /resolve/ in place of /blob/)',
  ],
  [
    /^(\xef\xbb\xbf)?\s*<(\?xml|net )/,
    `XML, perhaps an OpenVINO model or a server's error page: give the model as ONNX`,
  ],
  [/^(\xef\xbb\xbf)?\s*\{\s*"/, "JSON, perhaps a model's configuration or a scenario: give the model's own file"],
  [
    /^(\x89PNG|\xff\xd8\xff|\x93NUMPY)/,
    'an image or an array, not a model: the model comes first, and inputs after -i',
  ],
];
/* eslint-enable no-control-regex */

/** What the file is and what to do about it, to follow "this is". */
export function foreignFormat(source: ByteSource): string | undefined {
  const start = String.fromCharCode(...source.read(0, Math.min(source.byteLength, PROBED_BYTES)));
  return FOREIGN_FORMATS.find(([pattern]) => pattern.test(start))?.[1];
}
