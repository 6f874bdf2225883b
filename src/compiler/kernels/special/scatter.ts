/** SCATTER: one kernel copies the base tensor, and a second writes the updates over it. Indices are clamped. */
import type { Node } from '../../../graph/ir.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import type { KernelSet } from '../core/kernel-set.js';
import { writeEach } from '../map.js';

export function writeScatter(
  set: KernelSet,
  { inputs: [base, indices, updates], outputs: [result] }: Node<'SCATTER'>,
  copyWidth: number,
  width: number,
): void {
  const { shape } = result.type;
  const [, rows] = shape;
  writeEach(set, shape, copyWidth, (k, at) => k.tensor(result).store(at, k.reader.read(base, at, copyWidth)));

  writeEach(set, updates.type.shape, width, (k, at) => {
    const [batch, position, channel] = at;
    const [index] = k.reader.read(indices, [batch, position]).lanes() as SpirvExpr<'i32'>[];
    const row = Index.of(index.clamp(0, rows - 1), rows);
    k.tensor(result).store([batch, row, channel], k.reader.read(updates, at, width));
  });
}
