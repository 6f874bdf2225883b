/** SCATTER: one kernel copies the base tensor, and a second writes the updates over it. Indices are clamped. */
import { elementCount } from '../../../base/shape.js';
import type { Node } from '../../../graph/ir.js';
import type { Expr } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import type { Program } from '../core/program.js';
import { bundleWidth } from '../core/width.js';
import { writeEach } from '../map.js';

export function writeScatter(
  program: Program,
  { inputs: [base, indices, updates], outputs: [result] }: Node<'SCATTER'>,
): void {
  const { shape } = result.type;
  const [, rows, channels] = shape;
  const copyWidth = bundleWidth(program, elementCount(shape), elementCount(shape));
  writeEach(program, shape, copyWidth, (k, at) => k.tensor(result).store(at, k.reader.read(base, at, copyWidth)));

  const width = bundleWidth(program, channels, elementCount(updates.type.shape));
  writeEach(program, updates.type.shape, width, (k, at) => {
    const [batch, position, channel] = at;
    const [index] = k.reader.read(indices, [batch, position]).lanes() as Expr<'i32'>[];
    const row = Index.of(index.clamp(0, rows - 1), rows);
    k.tensor(result).store([batch, row, channel], k.reader.read(updates, at, width));
  });
}
