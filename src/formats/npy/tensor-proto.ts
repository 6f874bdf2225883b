/** ONNX's `TensorProto`, as in the `.pb` files of test data, as an array of the very type that it states. */
import { bytesOf } from '../../base/byte-source.js';
import { FormatError, UnsupportedError } from '../../base/errors.js';
import { elementCount, formatShape } from '../../base/shape.js';
import { decodeTensorProto, type OnnxTensor } from '../onnx/model.js';
import { NPY_TYPES, type NpyArray, type NpyType } from './array.js';

/** The element types, by their numbers in `TensorProto.DataType`. */
const TYPES: Readonly<Record<number, NpyType | undefined>> = {
  1: 'float32',
  2: 'uint8',
  3: 'int8',
  4: 'uint16',
  5: 'int16',
  6: 'int32',
  7: 'int64',
  9: 'bool',
  10: 'float16',
  11: 'float64',
  12: 'uint32',
  13: 'uint64',
  16: 'raw16',
  17: 'raw8',
  19: 'raw8',
};

export function readTensorProto(file: Uint8Array): { name: string; array: NpyArray } {
  const foreign = new FormatError('not an ONNX tensor, or a damaged one');
  let tensor: OnnxTensor;
  try {
    tensor = decodeTensorProto(file);
  } catch (error) {
    throw error instanceof FormatError ? foreign : error;
  }
  if (tensor.dataType === 0) throw foreign;
  return { name: tensor.name, array: arrayOfTensor(tensor) };
}

export function arrayOfTensor({ dataType, dims: shape, raw, list, external }: OnnxTensor): NpyArray {
  const dtype = TYPES[dataType];
  if (!dtype) throw new UnsupportedError(`a tensor of ONNX's type ${dataType} is not read`);
  if (external) throw new UnsupportedError("the tensor's data is in another file");
  const width = NPY_TYPES[dtype].bytes;
  const listed =
    list?.pieces.length === 1 ? list.pieces[0] : Uint8Array.from(list?.pieces.flatMap((piece) => [...piece]) ?? []);
  const bytes = raw ?? (list?.encoding === 'varint' ? unpackVarints(listed, width) : listed);
  if (shape.some((extent) => extent < 0) || bytes.length !== elementCount(shape) * width) {
    throw new FormatError(`the tensor's data does not fill its shape ${formatShape(shape)}`);
  }
  return { dtype, shape, bytes };
}

/** Keeps the low `width` bytes of each. The protobuf library's numbers would round past 2 ** 53. */
function unpackVarints(encoded: Uint8Array, width: number): Uint8Array {
  const values = new BigUint64Array(encoded.reduce((count, byte) => count + (byte < 0x80 ? 1 : 0), 0));
  let [index, shift] = [0, 0n];
  for (const byte of encoded) {
    if (index < values.length && shift < 64n) values[index] |= BigInt(byte & 0x7f) << shift;
    [index, shift] = byte < 0x80 ? [index + 1, 0n] : [index, shift + 7n];
  }
  return bytesOf(values).filter((_, at) => at % 8 < width);
}
