/** What profiles say of a group: its operators, and the least work that they take. */
import { sum } from '../base/math.js';
import { byteSize } from '../base/shape.js';
import { sourcesOf } from '../graph/idioms/index.js';
import { OPERATORS } from '../graph/operators.js';
import { operandFor } from './passes/lower/product.js';
import type { StepInfo } from './plan/plan.js';
import type { TiledGroup } from './schedule/form.js';
import { nodesOf } from './schedule/group.js';
import { roleOf, rowOf } from './schedule/operation-table.js';
import type { Operation } from './schedule/operation.js';
import { formatTiling, productKey } from './schedule/spelling.js';

function mainNode({ stages }: TiledGroup, nodes: readonly Operation[]): Operation {
  const stage = stages.findLast(({ kind }) => kind === 'product') ?? stages[0];
  if ('anchor' in stage) return stage.anchor;
  return stage.kind === 'rows' ? stage.reductions[0] : (nodes.find((node) => roleOf(node) !== 'view') ?? nodes[0]);
}

export function describeGroup(group: TiledGroup): StepInfo {
  const { form, inputs, outputs } = group;
  const nodes = nodesOf(group);
  const main = mainNode(group, nodes);
  // Lowering adds views of its own, which have no place in the model, or share their operator's.
  const isNamed = (node: Operation): boolean =>
    roleOf(node) !== 'view' || (node.location !== undefined && node.location !== main.location);
  const sources = [main, ...nodes.filter((node) => node !== main && isNamed(node))].flatMap((node) =>
    sourcesOf([node]),
  );
  const product = 'product' in form ? form.product : undefined;
  const counted = main.op === 'PRODUCT' ? nodes.filter(({ op }) => op === 'PRODUCT') : nodes;
  return {
    kind: OPERATORS[sources[0].op].category === 'motion' ? 'motion_engine' : 'tosa',
    operators: sources.map(({ op }) => op),
    locations: sources.map(({ location }) => location ?? ''),
    operations: sum(counted.map((node) => rowOf(node).work(node))),
    bytes: sum([...inputs, ...outputs].map(({ type }) => byteSize(type))),
    element:
      (main.op === 'PRODUCT' ? main.attributes.shape.operand : undefined) ??
      (main.op === 'ATTENTION' ? operandFor(main.inputs[0].type.element) : 'f32'),
    tuning: product && { key: productKey(product.shape), choice: formatTiling(product.tiling) },
  };
}
