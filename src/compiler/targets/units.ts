/** How many multiprocessors the GPUs have whose drivers do not say. The first pattern that matches counts. */
import type { Target } from './target.js';

/** Xe cores, or subslices before them. */
export const INTEL_UNITS: Target['knownUnits'] = [
  [/#(5690|56a0)$/, 32],
  [/#56a1$/, 28],
  [/#(5691|56a2)$/, 24],
  [/#(e20b|e211)$/, 20],
  [/#e20c$/, 18],
  [/#(5692|e212)$/, 16],
  [/#(5693|56a5|7d55|7d51|64a0)$/, 8],
  [/#(5694|56a6)$|Iris/, 6],
  [/HD Graphics/, 2],
];

/** Shader processors. */
export const ADRENO_UNITS: Target['knownUnits'] = [
  [/Adreno\D*(690|X2-85)/, 8],
  [/Adreno\D*(7[45]\d|8[34]\d|X1-85)/, 6],
  [/Adreno\D*(725|730|680|829)/, 4],
  [/Adreno\D*(6[56]\d|735)/, 3],
  [/Adreno\D*(61\d|702|810)/, 1],
];

/** GPU cores, in each chip's largest version. */
export const APPLE_UNITS: Target['knownUnits'] = [
  [/Ultra/, 64],
  [/M1 Max/, 32],
  [/Max/, 40],
  [/M1 Pro/, 16],
  [/M\d+ Pro/, 19],
  [/M1\b/, 8],
  [/M\d/, 10],
];
