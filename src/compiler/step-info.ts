/** What profiles say of a group: its operators, and the least work that they take. */
import { sum } from '../base/math.js';
import { byteSize, elementCount } from '../base/shape.js';
import { OPERATORS } from '../graph/operators.js';
import type { StepInfo } from './plan/plan.js';
import type { Group } from './schedule/group.js';
import { type Operation, operatorName, roleOf, sourcesOf, windowSize } from './schedule/operation.js';
import { formatTiling, productKey } from './schedule/spelling.js';

function operationsOf(node: Operation): number {
  const results = elementCount(node.outputs[0].type.shape);
  switch (node.op) {
    case 'PRODUCT':
      return 2 * results * node.attributes.shape.channels * elementCount(node.attributes.shape.kernel);
    case 'ATTENTION':
      return 2 * node.inputs[1].type.shape[1] * (elementCount(node.inputs[0].type.shape) + results);
    case 'DEPTHWISE_CONV2D':
      return 2 * results * elementCount(windowSize(node));
    case 'AVG_POOL2D':
    case 'MAX_POOL2D':
      return results * elementCount(windowSize(node));
    case 'MIN_SAD':
    case 'MIN_SAD_COST':
    case 'RAW_SAD':
      return (
        2 *
        results *
        elementCount(node.attributes.kernelSizes) *
        (node.op === 'RAW_SAD' ? 1 : elementCount(node.attributes.searchWindowSizes))
      );
    default:
      return roleOf(node) === 'view' ? 0 : Math.max(results, elementCount(node.inputs[0].type.shape));
  }
}

export function describeGroup(group: Group): StepInfo {
  const { anchor, rows, inputs, outputs } = group;
  const computing = group.nodes.filter((node) => roleOf(node) !== 'view');
  const main = anchor ?? rows?.reductions[0] ?? computing[0] ?? group.nodes[0];
  // Lowering adds views of its own, which have no place in the model, or share their operator's.
  const isNamed = (node: Operation): boolean =>
    roleOf(node) !== 'view' || (node.location !== undefined && node.location !== main.location);
  const nodes = [main, ...group.nodes.filter((node) => node !== main && isNamed(node))].flatMap(sourcesOf);
  const product = main.op === 'PRODUCT' ? main.attributes : undefined;
  return {
    kind: OPERATORS[operatorName(main)].category === 'motion' ? 'motion_engine' : 'tosa',
    operators: nodes.map((node) => node.op),
    locations: nodes.map((node) => node.location ?? ''),
    operations: product ? operationsOf(main) : sum(computing.map(operationsOf)),
    bytes: sum([...inputs, ...outputs].map(({ type }) => byteSize(type))),
    element: product?.shape.operand ?? (main.op === 'ATTENTION' ? 'f16' : 'f32'),
    tuning: product && { key: productKey(product.shape), choice: formatTiling(product.tiling) },
  };
}
