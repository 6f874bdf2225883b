/** The values between a staged model's graphs, as the importer takes and gives them. */
import { bytesOf } from '../../../base/byte-source.js';
import { decodeElements } from '../../../base/elements.js';
import type { Shape } from '../../../base/shape.js';
import { Call } from '../call.js';
import { GraphEmitter } from '../emitter.js';
import { constantTensor } from '../lower.js';
import type { OnnxNode, OnnxTensor } from '../model.js';
import { operatorOf } from '../nodes.js';
import { RULES } from '../rules/index.js';
import type { ImportedTensor } from '../tensor.js';
import { codeOf, dataTypeOf, INT64 } from '../types.js';

/** A tensor of an ONNX type, whose bytes are as a port has them: 64-bit types take 32. A scalar has rank 0. */
export interface HostValue {
  readonly dataType: number;
  readonly shape: Shape;
  readonly bytes: Uint8Array;
}

export function hostNumbers({ dataType, bytes }: HostValue): Float64Array {
  return decodeElements(dataTypeOf(dataType).element, bytes);
}

export function asInitializer(name: string, value: HostValue): OnnxTensor {
  const type = dataTypeOf(value.dataType);
  const widened = (): Uint8Array =>
    bytesOf(type === INT64 ? BigInt64Array.from(hostNumbers(value), BigInt) : hostNumbers(value));
  return {
    name,
    dataType: value.dataType,
    dims: [...value.shape],
    raw: type.bits === 64 ? widened() : value.bytes.slice(),
  };
}

/** Applies the rule of an operator that counts. On constants, it gives a constant. */
export function evaluateOnHost(node: OnnxNode, inputs: readonly (HostValue | undefined)[]): HostValue {
  const emitter = new GraphEmitter();
  const unavailable = (): never => {
    throw new Error(`internal error: ${node.op} needs more than its inputs`);
  };
  const tensors = inputs.map(
    (x) => x && constantTensor(emitter, x.shape, { type: dataTypeOf(x.dataType), bytes: x.bytes }),
  );
  const context = { emitter, opset: node.opset!, mostSteps: 0, load: unavailable, random: unavailable };
  const y = RULES.get(operatorOf(node))!(
    new Call(node.op, tensors, node.outputs, node.attributes, context),
  ) as ImportedTensor;
  return { dataType: codeOf(y.type), shape: y.shape, bytes: y.value.constant!.read() };
}
