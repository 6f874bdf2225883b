/** What a model's file says of its inputs, before their shapes are fixed. */
import type { ElementType } from '../../base/element.js';
import { ScoriaError } from '../../base/errors.js';
import type { Shape } from '../../base/shape.js';
import { npyValues } from '../../formats/npy/array.js';
import { arrayOfTensor } from '../../formats/npy/tensor-proto.js';
import { decodeModel, isOnnx } from '../../formats/onnx/model.js';
import type { InputShapes } from '../../formats/tosa/input-shapes.js';
import { openFileSource } from '../../host/file-source.js';
import type { Quantization } from '../../host/images/mapping.js';
import { onnxPorts, openWorkload } from '../../runtime/model-source.js';
import { portOf } from '../../runtime/ports.js';

/** The shape is absent where even the rank is open. An input that nothing reads may have only its name. */
export interface DeclaredInput {
  readonly name: string;
  readonly shape?: Shape;
  readonly element?: ElementType;
  readonly unsigned?: boolean;
}

export function declaredInputs(path: string, inputShapes: InputShapes | undefined): DeclaredInput[] {
  const ports = onnxPorts(path);
  if (ports) return ports.map((port) => (port.unranked ? { ...port, shape: undefined } : port));
  using workload = openWorkload(path, { inputShapes });
  const used = workload.inputs.map(portOf);
  const { inputNames = [] } = workload.model;
  return inputNames.length <= used.length
    ? used
    : inputNames.map((name) => used.find((port) => port.name === name) ?? { name });
}

/** The scale and zero point with which an ONNX model dequantizes an input. Other formats do not keep them. */
export function declaredQuantization(path: string, input: string): Quantization | undefined {
  using source = openFileSource(path);
  if (!isOnnx(source)) return undefined;
  try {
    const { nodes, initializers } = decodeModel(source.read()).graph;
    const reader = nodes.find(({ op, inputs }) => inputs[0] === input && /^(DequantizeLinear|QLinearConv)$/.test(op));
    const [scale, zeroPoint] = [reader?.inputs[1], reader?.inputs[2]].map((name) => {
      const constant = nodes.find(({ op, outputs }) => op === 'Constant' && outputs[0] === name);
      const tensor = initializers.find((each) => each.name === name) ?? constant?.attributes.get('value')?.tensor;
      return name ? tensor && npyValues(arrayOfTensor(tensor)) : [0];
    });
    return scale?.length === 1 && scale[0] > 0 && zeroPoint?.length === 1
      ? { scale: scale[0], zeroPoint: zeroPoint[0] }
      : undefined;
  } catch (error) {
    // The mapping is then refused, with the option that gives the two numbers.
    if (error instanceof ScoriaError) return undefined;
    throw error;
  }
}
