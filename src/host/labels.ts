/** The names of a classifier's classes. */
import { FormatError } from '../base/errors.js';
import { range } from '../base/math.js';
import { concerning } from './errors.js';
import { readText } from './read.js';

export function readLabels(path: string): string[] {
  const text = readText(path);
  return concerning(path, () => parseLabels(text, /\.json$/i.test(path)));
}

/** One name to a line; or JSON: a list, an object keyed by class, or a model's configuration with `id2label`. */
export function parseLabels(text: string, isJson: boolean = false): string[] {
  const labels = isJson || /^\s*(\{|\[\s*["\]])/.test(text) ? fromJson(text) : fromLines(text);
  if (labels.length === 0) throw new FormatError('it holds no labels');
  return labels;
}

function fromLines(text: string): string[] {
  if (/[\0\ufffd]/.test(text)) throw new FormatError('it is not text in UTF-8 or UTF-16');
  // An empty line between names stands for a class that has none.
  return text.trim() === ''
    ? []
    : text
        .trim()
        .split(/\r\n?|\n/)
        .map((line) => line.trim());
}

function fromJson(text: string): string[] {
  let parsed: Record<string, unknown> | null;
  try {
    parsed = JSON.parse(text) as typeof parsed;
  } catch (error) {
    throw new FormatError(`it is not valid JSON: ${(error as Error).message.replace(/\s+/g, ' ')}`);
  }
  const table = (parsed?.id2label ?? parsed ?? {}) as Record<number, unknown>;
  return range(Object.keys(table).length).map((index) => {
    // Keras pairs each name with its WordNet id.
    const name = [table[index]].flat().at(-1);
    if (typeof name !== 'string') throw new FormatError(`it has no name for class ${index}`);
    return name;
  });
}
