/**
 * Whether all that an ONNX model works out from its shapes is monotonic in them. If so, what two lengths have in common
 * also holds for every length between them. A remainder, or a test for one special length, would break that.
 */
import { storedValues } from '../../base/convert-values.js';
import type { OnnxGraph, OnnxModel, OnnxNode, OnnxTensor } from '../../formats/onnx/model.js';
import { readTensorData } from '../../formats/onnx/tensor-data.js';

/** How a value depends on the shapes. One that depends on an input's elements has no entry. */
const Dependence = {
  NONE: 0,
  LINEAR: 1,
  /** It may repeat with a period, as `n - n / 8 * 8` does. */
  ROUNDED: 2,
} as const;

const ROUNDING = /^(Div|Mod|Floor|Ceil|Round|Sin|Cos|Tan|BitShift|Bitwise\w+)$/;
const DECIDING = /^(Less|Greater|LessOrEqual|GreaterOrEqual|Min|Max|Clip|Sign|Abs|Relu|NonZero)$/;
const BOOL = 9;

export function isRegular({ graph, functions }: OnnxModel): boolean {
  const dependences = new Map<string, number>();
  /** The values whose elements are all one small integer. */
  const uniform = new Map<string, number | undefined>();
  const uniformValue = (tensor: OnnxTensor | undefined): number | undefined => {
    if (!tensor || tensor.external || ![6, 7].includes(tensor.dataType) || tensor.dims.some((extent) => extent > 8))
      return undefined;
    const values = new Set(Array.from(storedValues(readTensorData(tensor).bytes, { element: 'i32' }), Number));
    return values.size === 1 ? [...values][0] : undefined;
  };
  const visitNode = ({ op, inputs, outputs, attributes }: OnnxNode): boolean => {
    if (![...attributes.values()].every((each) => !each.graph || visit(each.graph))) return false;
    const operands = inputs.filter(Boolean).map((name) => dependences.get(name));
    const isShape = op === 'Shape' || op === 'Size';
    if (!isShape && operands.includes(undefined)) return true;
    const own = isShape ? Dependence.LINEAR : Math.max(Dependence.NONE, ...(operands as number[]));
    for (const name of outputs) dependences.set(name, own && ROUNDING.test(op) ? Dependence.ROUNDED : own);
    // PyTorch's `expand` compares a shape with a row of -1, which it makes as ones times -1.
    const [a = NaN, b = NaN] = inputs.map((name) => uniform.get(name));
    if (op === 'Constant' || op === 'ConstantOfShape')
      uniform.set(outputs[0], uniformValue(attributes.get('value')?.tensor));
    if (op === 'Mul') uniform.set(outputs[0], a * b);
    // An extent is never negative, and a padded one is never 0 or 1.
    if (op === 'Equal') return own === Dependence.NONE || [a, b].some((x) => x < (own === Dependence.LINEAR ? 2 : 0));
    const decides = DECIDING.test(op) || (op === 'Cast' && attributes.get('to')?.number === BOOL);
    return own === Dependence.NONE || (op !== 'Mod' && !(decides && own === Dependence.ROUNDED));
  };
  const visit = ({ initializers, nodes }: OnnxGraph): boolean => {
    for (const tensor of initializers) {
      dependences.set(tensor.name, Dependence.NONE);
      uniform.set(tensor.name, uniformValue(tensor));
    }
    const defined = new Set(nodes.flatMap(({ outputs }) => outputs));
    // What a node depends on is known only if the nodes come in order.
    return nodes.every((node) => {
      const isInOrder = node.inputs.every((name) => !name || !defined.has(name));
      for (const name of node.outputs) defined.delete(name);
      return isInOrder && visitNode(node);
    });
  };
  return functions.length === 0 && visit(graph);
}
