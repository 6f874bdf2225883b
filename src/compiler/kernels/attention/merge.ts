/** Where several workgroups share the keys of a query, each stores a partial result, and a second kernel merges them. */
import { largestFinite } from '../../../base/float.js';
import { range, roundUp } from '../../../base/math.js';
import type { TensorType } from '../../../base/shape.js';
import type { Value } from '../../../graph/ir.js';
import { Index } from '../../../spirv/shader/indexing.js';
import { attentionShape } from '../../schedule/attention.js';
import type { Teams, Workgroup } from '../../schedule/form.js';
import type { AttentionNode } from '../../schedule/operation.js';
import type { Lane } from '../arithmetic/lane.js';
import { Bundle } from '../core/bundle.js';
import { Kernel } from '../core/kernel.js';
import type { KernelSet } from '../core/kernel-set.js';
import { type Fold, gridFor, Team } from '../core/team.js';
import { type Float, softmaxTerm, ScoreRow } from './row.js';

/** A partial result starts with its largest logit and the sum of its powers. Its sums follow, at a whole vector. */
export const PARTIAL_HEAD = 4;

export function partialsType(node: AttentionNode, parts: number): TensorType {
  const { batches, queries, width } = attentionShape(node);
  return { element: 'f32', shape: [batches, queries, parts, PARTIAL_HEAD + roundUp(width, PARTIAL_HEAD)] };
}

export function writeMerging(set: KernelSet, node: AttentionNode, partials: Value, teams: Workgroup & Teams): void {
  const k = new Kernel(set, gridFor(teams, teams));
  const team = new Team(k, teams);
  const [result] = node.outputs;
  const [batches, queries, columns] = result.type.shape;
  const { width } = teams;
  const [batch, query, bundle] = team.task.unflatten([batches, queries, columns / width]);
  const column = Index.lane(width).add(bundle, width);
  const merged: Fold = {
    identity: [-largestFinite('f32'), ...range(1 + width).map(() => 0)].map((start) => k.shader.constant('f32', start)),
    combine(...states) {
      const [[first, ...mine], [second, ...theirs]] = states as readonly (readonly Lane[])[] as Float[][];
      const largest = first.max(second);
      return [
        largest,
        ...mine.map((sum, i) => sum.mulAdd(softmaxTerm(first, largest), theirs[i].mul(softmaxTerm(second, largest)))),
      ];
    },
  };
  const [, total, ...sums] = team.fold(merged, (part) => [
    ...k
      .tensor(partials)
      .load([batch, query, part, Index.lane(2)], 2)
      .lanes(),
    ...k
      .tensor(partials)
      .load([batch, query, part, column.add(PARTIAL_HEAD)], width)
      .lanes(),
  ]) as Float[];
  const lanes = new ScoreRow(k, node, [batch, query]).normalized(sums, total);
  k.emit([batch, query, column], width, new Map([[result, Bundle.of(k, result.type.element, lanes)]]), team.leads);
  k.finish();
}
