import type { TosaModel } from '../tosa/model.js';
import type { Value } from '../../graph/ir.js';

/**
 * TOSA's integers are signless, but an application should see a UINT format where the model means one. That shows only
 * in RESCALE: on an input that one reads as unsigned, an output that one writes so, or a constant with no other use.
 */
export function findUnsigned({ inputs, outputs, nodes }: TosaModel): Set<Value> {
  const readUnsigned = new Set<Value>();
  const usedOtherwise = new Set(outputs);
  const written = new Set<Value>();
  for (const node of nodes) {
    const flags = node.op === 'RESCALE' ? node.attributes : undefined;
    node.inputs.forEach((value, index) =>
      (index === 0 && flags?.inputUnsigned ? readUnsigned : usedOtherwise).add(value),
    );
    if (flags?.outputUnsigned) written.add(node.outputs[0]);
  }
  return new Set([
    ...inputs.filter((value) => readUnsigned.has(value)),
    ...outputs.filter((value) => written.has(value)),
    ...[...readUnsigned].filter((value) => value.constant && !usedOtherwise.has(value)),
  ]);
}
