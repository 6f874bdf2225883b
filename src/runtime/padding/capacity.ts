/** Chooses the larger shapes for which a model is compiled, once its inputs have been seen to change. */
import type { Shape } from '../../base/shape.js';

/**
 * How an axis of an input has behaved. The model fixes it, or leaves it free and it has kept one extent so far, or it
 * has changed, or it belongs to state that grows from run to run.
 */
export type Variation = 'fixed' | 'steady' | 'changing' | 'growing';

const LEAST_LENGTH = 32;
const LEAST_STATE = 256;
/** Below this, compiling costs more than padding to twice the length does. */
const LONG = 512;

/** The next multiple of `step` after `extent`. A capacity always leaves room, so that every axis keeps its mask. */
function above(extent: number, step: number): number {
  return (Math.floor(extent / step) + 1) * step;
}

function roundedUp(extent: number, variation: Variation, isBatch: boolean, isImage: boolean): number {
  const power = 2 ** Math.floor(Math.log2(extent));
  // One entry fewer than a power of two, as the entry that a run adds makes up the length that its products see.
  if (variation === 'growing') return Math.max(above(extent + 1, power), LEAST_STATE) - 1;
  if (isBatch) return above(extent, Math.max(power / 2, 2));
  if (isImage) return above(extent, Math.max(power / 8, LEAST_LENGTH));
  return above(extent, Math.max(extent < LONG ? power : power / 4, LEAST_LENGTH));
}

/**
 * The capacities to try, best first. Extents that are equal stay equal, and one that is the sum of two others stays
 * their sum, as an attention mask spans a cache and the new tokens. An extent of 0 or 1 is never padded, since
 * converters treat those differently.
 */
export function capacitiesFor(shapes: readonly Shape[], variations: readonly (readonly Variation[])[]): Shape[][] {
  const isBatch = (input: number, axis: number): boolean => axis === 0 && shapes[input].length > 1;
  const isPadded = (input: number, axis: number): boolean =>
    shapes[input][axis] > 1 && ['changing', 'growing'].includes(variations[input][axis]);
  const lengths = new Map<number, number>();
  const rounded = shapes.map((shape, input) => {
    const isImage = shape.filter((_, axis) => isPadded(input, axis) && !isBatch(input, axis)).length > 1;
    return shape.map((extent, axis) => {
      const variation = variations[input][axis];
      const capacity = isPadded(input, axis) ? roundedUp(extent, variation, isBatch(input, axis), isImage) : extent;
      if (variation !== 'fixed' && !isBatch(input, axis))
        lengths.set(extent, Math.max(lengths.get(extent) ?? 0, capacity));
      return capacity;
    });
  });
  const related = (capacityOf: (extent: number) => number): Shape[] =>
    shapes.map((shape, input) =>
      shape.map((extent, axis) =>
        isPadded(input, axis) && !isBatch(input, axis) ? capacityOf(extent) : rounded[input][axis],
      ),
    );
  const asSum = (extent: number): number => {
    const part = [...lengths.keys()].find((each) => each > 0 && each < extent && lengths.has(extent - each));
    return part === undefined ? lengths.get(extent)! : lengths.get(part)! + lengths.get(extent - part)!;
  };
  const ownOrSum = related(asSum).map((shape, input) =>
    shape.map((capacity, axis) => (variations[input][axis] === 'growing' ? rounded[input][axis] : capacity)),
  );
  const candidates = [ownOrSum, related((extent) => lengths.get(extent)!)];
  const keys = [shapes, ...candidates].map((each) => JSON.stringify(each));
  return candidates.filter((_, at) => keys.indexOf(keys[at + 1]) === at + 1);
}
