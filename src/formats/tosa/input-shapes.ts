import { GraphError } from '../../base/errors.js';
import type { Shape } from '../../base/shape.js';

/** Shapes for a model's inputs, each under its name or its position. */
export type InputShapes = ReadonlyMap<string | number, Shape>;

/** The shape given for each input, if any. An input answers to its position, its name and its alias. */
export function shapesByPosition(
  shapes: InputShapes | undefined,
  names: readonly string[],
  aliases: readonly (string | undefined)[] = [],
): (Shape | undefined)[] {
  const positioned = names.map((): Shape | undefined => undefined);
  for (const [key, shape] of shapes ?? []) {
    const position = names.findIndex((name, index) => [index, name, aliases[index]].includes(key));
    if (position < 0) throw new GraphError(`the model has no input ${key}; its inputs are ${names.join(', ')}`);
    positioned[position] = shape;
  }
  return positioned;
}
