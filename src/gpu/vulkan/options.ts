/** Checks the options that JavaScript callers give, for whom no compiler has. */
import { inspect } from 'node:util';
import { closest } from 'fastest-levenshtein';
import { UsageError } from './errors.js';

/** What a value must be, in words and as a test. */
export type OptionRule = readonly [string, (value: unknown) => boolean];
export type OptionRules<Options> = { readonly [Key in keyof Options]-?: OptionRule };

export const isBoolean: OptionRule = ['true or false', (x: unknown): boolean => typeof x === 'boolean'];
export const isString: OptionRule = ['a string', (x: unknown): boolean => typeof x === 'string'];
export const isFunction: OptionRule = ['a function', (x: unknown): boolean => typeof x === 'function'];
export const isRecord: OptionRule = [
  'an object',
  (x: unknown): boolean => typeof x === 'object' && x !== null && !Array.isArray(x),
];
export const areStrings: OptionRule = [
  'a list of strings',
  (x: unknown): boolean => Array.isArray(x) && x.every(isString[1]),
];

export function oneOf(values: readonly string[]): OptionRule {
  return [
    `one of ${values.map((each) => `'${each}'`).join(', ')}`,
    (x: unknown): boolean => values.includes(x as string),
  ];
}

/** An option that is `undefined` counts as left out. */
export function checkOptions(options: unknown, rules: Readonly<Record<string, OptionRule>>): void {
  if (!isRecord[1](options)) throw new UsageError(`the options must be an object, not ${inspect(options, false, 0)}`);
  for (const [name, value] of Object.entries(options as object)) {
    if (value === undefined) continue;
    if (!Object.hasOwn(rules, name))
      throw new UsageError(`there is no option ${name}: the nearest is ${closest(name, Object.keys(rules))}`);
    const [wanted, test] = rules[name];
    if (!test(value)) throw new UsageError(`the option ${name} must be ${wanted}, not ${inspect(value, false, 1)}`);
  }
}
