/** The f32 model that finds an overflow of f16. Making it takes as long as loading did, so it may happen on a helper. */
import type { ElementType } from '../../base/element.js';
import type { TensorType } from '../../base/shape.js';
import { convertModel } from '../../formats/convert/convert.js';
import { overflowProbe, type WatchedGraph } from '../../formats/convert/overflow-probe.js';
import type { VgfModel } from '../../formats/vgf/model.js';

export interface ProbeModel {
  readonly model: VgfModel;
  readonly inputs: readonly TensorType[];
  /** After those of the model's own outputs comes that of the suspects' ranges, if there are any. */
  readonly outputs: readonly ElementType[];
  readonly suspects: readonly string[];
}

export function probeModelOf(watched: WatchedGraph): ProbeModel {
  const { graph, suspects } = overflowProbe(watched);
  return {
    model: convertModel(graph, { deferWeights: true }),
    inputs: graph.inputs.map(({ type }) => type),
    outputs: graph.outputs.map(({ type }) => type.element),
    suspects,
  };
}
