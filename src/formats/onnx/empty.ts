/** TOSA has no empty tensors, so the importer holds them as constants, and no operator ever sees one. */
import { ScoriaError } from '../../base/errors.js';
import { range } from '../../base/math.js';
import type { Call, OnnxRule } from './call.js';
import { ImportedTensor } from './tensor.js';

/** The rule's results where each empty axis has `extent` elements instead. Nothing reads them. */
function withExtent(rule: OnnxRule, call: Call, extent: number): ImportedTensor[] {
  const standIn = (x: ImportedTensor): ImportedTensor => {
    const type = { element: x.type.element, shape: x.shape.map((own) => own || extent) };
    return new ImportedTensor(x.emitter, x.type, { type }, range(x.rank));
  };
  return [rule(call.on(call.inputs.map((x) => (x?.size === 0 ? standIn(x) : x))))].flat();
}

/** Extents follow an empty axis linearly, so two stand-ins show the shapes. Undefined unless every result is empty. */
function emptyResults(rule: OnnxRule, call: Call): ImportedTensor[] | undefined {
  const { guards } = call.context.emitter;
  const before = guards.length;
  try {
    const [small, large] = [2, 4].map((extent) => withExtent(rule, call, extent));
    const shapes = small.map(({ shape }, at) => shape.map((extent, axis) => 2 * extent - large[at].shape[axis]));
    const areEmpty = shapes.every((shape) => shape.includes(0) && shape.every((extent) => extent >= 0));
    return areEmpty ? small.map((y, at) => y.like(shapes[at], [])) : undefined;
  } catch (error) {
    if (error instanceof ScoriaError) return undefined;
    throw error;
  } finally {
    guards.length = before;
  }
}

/** Serves the many rules that have no case of their own for an empty batch, such as that of no detections. */
export function toleratingEmpty(rule: OnnxRule): OnnxRule {
  return (call) => {
    if (!call.inputs.some((x) => x?.size === 0)) return rule(call);
    try {
      return rule(call);
    } catch (error) {
      const results = error instanceof ScoriaError ? emptyResults(rule, call) : undefined;
      if (results) return results;
      throw error;
    }
  };
}
