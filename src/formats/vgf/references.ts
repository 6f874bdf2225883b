import { FormatError } from '../../base/errors.js';
import type { VgfBinding, VgfModel } from './model.js';

/** Checks every index that one entry holds of another, so that users of a model need not. */
export function checkReferences(model: VgfModel): void {
  const check = (owner: string, list: 'modules' | 'resources' | 'constants', index: number): void => {
    if (model[list][index] !== undefined) return;
    throw new FormatError(`VGF ${owner} refers to entry ${index} of the ${list}, but there are ${model[list].length}`);
  };
  const checkBindings = (owner: string, bindings: readonly VgfBinding[]): void => {
    for (const { resource } of bindings) check(owner, 'resources', resource);
  };

  checkBindings('input', model.inputs);
  checkBindings('output', model.outputs);
  model.constants.forEach(({ resource }, index) => check(`constant ${index}`, 'resources', resource));
  model.segments.forEach((segment, index) => {
    const owner = `segment ${index}`;
    check(owner, 'modules', segment.module);
    checkBindings(owner, segment.inputs);
    checkBindings(owner, segment.outputs);
    for (const { bindings } of segment.descriptorSets) checkBindings(owner, bindings);
    for (const { constant } of segment.constants) check(owner, 'constants', constant);
  });
}
