/** `scoria/graph`: build, check and print TOSA graphs. */
export type { ElementType } from '../base/element.js';
export { DYNAMIC, type Shape, type TensorType } from '../base/shape.js';
export type { HostTensor } from '../base/tensor.js';
export type { Attributes, NanMode, OperatorName, ResizeMode, RoundingMode } from './attributes.js';
export {
  GraphBuilder,
  type BinaryOperator,
  type ReduceOperator,
  type ResultOptions,
  type UnaryOperator,
} from './builder.js';
export { inferShapes } from './infer.js';
export type { Graph, Node, Value } from './ir.js';
export { printGraph } from './print.js';
export { verifyGraph } from './verify.js';
