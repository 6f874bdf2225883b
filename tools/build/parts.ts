/** The parts of a build, in the order that they depend on each other. Each does nothing when it is fresh. */
import { ScoriaError } from '../../src/base/errors.js';
import { buildCompiler, buildDist, buildTypes } from './javascript.js';
import { buildLayer } from './layer.js';

const PARTS: Readonly<Record<string, () => Promise<void>>> = {
  dist: buildDist,
  types: buildTypes,
  compiler: buildCompiler,
  layer: buildLayer,
};

export const DEFAULT_PARTS: readonly string[] = ['dist', 'compiler', 'layer'];

export async function buildParts(names: readonly string[]): Promise<void> {
  const unknown = names.find((name) => !Object.hasOwn(PARTS, name));
  if (unknown) throw new ScoriaError(`there is no part "${unknown}"; choose from ${Object.keys(PARTS).join(', ')}`);
  for (const [name, build] of Object.entries(PARTS)) {
    if (names.includes(name)) await build();
  }
}
