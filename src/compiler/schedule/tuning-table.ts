/** A tuning table holds the tilings that `scoria tune` found best on one device. Users keep these files. */
import { FormatError } from '../../base/errors.js';
import { spellsTiling } from './spelling.js';

export const TUNING_VERSION = 1;

export interface TuningTable {
  readonly version: typeof TUNING_VERSION;
  /** The device's name, for people. */
  readonly device: string;
  /** From product keys to tilings, as `spelling.ts` writes them. */
  readonly choices: Readonly<Record<string, string>>;
}

function parseJson(text: string, what: string): unknown {
  try {
    return JSON.parse(text.replace(/^\ufeff/, ''));
  } catch (error) {
    throw new FormatError(`${what} is not JSON: ${(error as Error).message.replace(/\s+/g, ' ')}`);
  }
}

function checkedChoices(choices: unknown, what: string): Record<string, string> {
  const isRecord = typeof choices === 'object' && choices !== null && !Array.isArray(choices);
  if (isRecord && Object.values(choices).every((choice) => typeof choice === 'string'))
    return choices as Record<string, string>;
  throw new FormatError(`${what} must map product keys to tilings, both as strings`);
}

export function parseChoices(text: string, what: string): Record<string, string> {
  return checkedChoices(parseJson(text, what), what);
}

export function parseTuningTable(text: string, what: string = 'the tuning table'): TuningTable {
  const table = parseJson(text, what) as Partial<TuningTable> | null;
  if (table?.version !== TUNING_VERSION) {
    throw new FormatError(
      `${what} has version ${JSON.stringify(table?.version)}, but this Scoria reads version ${TUNING_VERSION}`,
    );
  }
  const choices = checkedChoices(table.choices, `"choices" in ${what}`);
  const misspelled = Object.keys(choices).find((key) => !key.startsWith('attention ') && !spellsTiling(choices[key]));
  if (misspelled !== undefined) {
    const [key, choice] = [misspelled, choices[misspelled]].map((text) => JSON.stringify(text));
    throw new FormatError(`${what} gives ${key} the tiling ${choice}, which is not spelled as \`scoria tune\` does`);
  }
  return { ...table, version: TUNING_VERSION, device: String(table.device ?? ''), choices };
}
