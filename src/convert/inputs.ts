import { type ByteSource, toByteSource } from '../base/byte-source.js';
import type { Shape } from '../base/shape.js';
import { onnxInputs } from '../formats/onnx/index.js';
import { decodeVgf, isVgf } from '../formats/vgf/decode.js';
import { isOnnxSource, readProgram } from './import.js';

export interface ModelInput {
  readonly name: string;
  /** An extent is -1 where the model leaves it open. Absent where it leaves even the rank open. */
  readonly shape?: Shape;
}

/** The inputs that a model file declares, without converting it: what `inputShapes` has to fill in. */
export function declaredInputs(data: Uint8Array | ArrayBuffer | ByteSource): ModelInput[] {
  const source = toByteSource(data);
  if (isVgf(source)) {
    const { inputs, resources } = decodeVgf(source);
    return inputs.map(({ name, resource }, i) => ({ name: name ?? `input_${i}`, shape: resources[resource].shape }));
  }
  if (isOnnxSource(source)) {
    return onnxInputs(source.read()).map(({ name, type }) => (type.unranked ? { name } : { name, shape: type.shape }));
  }
  const { inputs, inputNames } = readProgram(source);
  return inputs.map(({ type }, index) => ({
    name: inputNames?.[index] ?? `input_${index}`,
    ...(!type.unranked && { shape: type.shape }),
  }));
}
