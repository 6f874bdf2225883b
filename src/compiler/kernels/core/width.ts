/** How many neighbouring elements a thread takes at once. */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { gcd } from '../../../base/math.js';
import { elementCount } from '../../../base/shape.js';
import type { Program } from './program.js';

const VECTOR_BYTES = 16;
const MOST_COMPUTED_LANES = 8;

/**
 * The widest bundle that divides `extent`. Narrower ones give more threads, which wins while the `elements` in all
 * do not fill the device, but a thread never moves less than a word.
 */
export function bundleWidth({ group, machine }: Program, extent: number, elements: number): number {
  const large = [...group.inputs, ...group.outputs].filter(({ type }) => elementCount(type.shape) * 4 >= elements);
  const bytes = Math.min(4, ...large.map(({ type }) => ELEMENT_BYTES[type.element]));
  let width = gcd(extent, Math.min(VECTOR_BYTES / bytes, MOST_COMPUTED_LANES));
  while (width * bytes > 4 && (machine.style === 'cpu' || elements / width < machine.threadsToFill)) width /= 2;
  return width;
}
