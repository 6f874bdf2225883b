/** The names of a model's classes, in the forms in which they are published. */
import { extname } from 'node:path';
import { parse as parseCsv } from 'csv-parse/sync';
import { parse as parseYaml } from 'yaml';
import { FormatError } from '../base/errors.js';
import { range } from '../base/math.js';
import { concerning } from './errors.js';
import { readText } from './read.js';

type Table = Readonly<Record<string, unknown>>;

/** Where configurations keep their labels: Hugging Face, YOLO, torchvision, timm and others. */
const TABLE_KEYS = ['id2label', 'names', 'class_to_idx', 'label_names', 'labels', 'classes', 'class_names', 'label2id'];
/** Headings of the column of names, the most telling first, and of the column of class numbers. */
const NAME_COLUMNS = [/^display.?name$/i, /^(class|label|category)?.?name$/i, /^(label|class|category|description)$/i];
const NUMBER_COLUMN = /^((class|label|category).?)?(index|idx|id|number)$/i;

const isNumber = (value: unknown): boolean => typeof value === 'string' && /^\d+$/.test(value);
const isTable = (value: unknown): value is Table => typeof value === 'object' && value !== null;

export function readLabels(path: string): string[] {
  const text = readText(path);
  return concerning(path, () => parseLabels(text, extname(path)));
}

/** One name to a line, numbered or not; CSV; or a list or map in JSON, YAML or Python, alone or in a configuration. */
export function parseLabels(content: string, extension: string = ''): string[] {
  const text = content.replace(/\r\n?/g, '\n');
  if (/[\0\ufffd]/.test(text)) throw new FormatError('it is not text in UTF-8 or UTF-16');
  if (/^\s*<(!doctype|html)/i.test(text)) throw new FormatError('this is a web page: download the raw file');
  const isStructured = /\.(json|ya?ml)$/i.test(extension) || /^\s*(\{|\[\s*["'\]])/.test(text) || /^names:/m.test(text);
  const labels = isStructured ? fromStructure(text) : /\.[ct]sv$/i.test(extension) ? fromCsv(text) : fromLines(text);
  if (labels.every((label) => label === '')) throw new FormatError('it holds no labels');
  return labels;
}

function fromLines(text: string): string[] {
  // An empty line between names stands for a class that has none.
  const lines = text.trim() === '' ? [] : text.trim().split('\n');
  const pairs = lines.flatMap((line) => {
    const [, index, name] = /^\s*(\d+)(?:\s*[:,;]\s*|\s+)(\S.*)$/.exec(line) ?? [];
    return name ? [[index, name.trim()] as const] : [];
  });
  const isNumbered =
    pairs.length === lines.filter((line) => line.trim()).length && pairs.some(([index]) => index === '0');
  return isNumbered ? byNumber(pairs) : lines.map((line) => line.trim());
}

function fromCsv(text: string): string[] {
  const delimiter = ['\t', ';'].find((each) => /^.*/.exec(text.trimStart())![0].includes(each)) ?? ',';
  const options = {
    delimiter,
    trim: true,
    relax_column_count: true,
    relax_quotes: true,
    skip_records_with_empty_values: true,
  };
  const rows = parsing('CSV', () => parseCsv(text, options) as string[][]);
  const heading = rows.findIndex((row, at) => at < 5 && columnOfNames(row) >= 0);
  const body = rows.slice(heading + 1);
  if (body.length === 0) return [];
  const columns = range(rows[Math.max(heading, 0)]?.length ?? 0);
  const numeric = columns.filter((column) => body.every((row) => isNumber(row[column])));
  if (body.length === 1 && heading < 0 && numeric.length === 0) return body[0];
  const textual = columns.filter((column) => !numeric.includes(column));
  const headed = heading < 0 ? -1 : columnOfNames(rows[heading], numeric);
  const names = headed >= 0 ? [headed] : textual;
  const numbers =
    numeric.length > 1 ? numeric.filter((column) => NUMBER_COLUMN.test(rows[heading]?.[column])) : numeric;
  if (
    names.length !== 1 ||
    numbers.length !== Math.min(numeric.length, 1) ||
    body.some((row) => row.length > columns.length)
  ) {
    throw new FormatError('its columns are unclear: head the names "name" and their numbers "index", and quote commas');
  }
  return byNumber(body.map((row, at) => [numbers.length > 0 ? row[numbers[0]] : String(at), row[names[0]]]));
}

function columnOfNames(heading: readonly string[], numeric: readonly number[] = []): number {
  const found = NAME_COLUMNS.map((pattern) =>
    heading.findIndex((cell, at) => pattern.test(cell) && !numeric.includes(at)),
  );
  return found.find((column) => column >= 0) ?? -1;
}

/** YAML reads JSON and Python's dictionaries too. Every scalar stays text, so that "no" and "1.0" are names. */
function fromStructure(text: string): string[] {
  const parsed = parsing('JSON or YAML', () => parseYaml(text, { schema: 'failsafe', logLevel: 'error' }) as unknown);
  if (!isTable(parsed)) return [];
  const table = TABLE_KEYS.map((key) => parsed[key]).find(isTable) ?? parsed;
  const entries = Object.entries(table);
  // Keras pairs each name with its WordNet id.
  if (entries.every(([key]) => isNumber(key)))
    return byNumber(entries.map(([key, name]) => [key, [name].flat().at(-1)]));
  if (entries.every(([, value]) => isNumber(value)))
    return byNumber(entries.map(([name, key]) => [key as string, name]));
  const numbered = entries.filter(([, value]) => isNumber(value));
  if (numbered.length > entries.length / 2) {
    const [name, value] = entries.find((entry) => !numbered.includes(entry))!;
    throw new FormatError(`the class of ${JSON.stringify(name)} must be a whole number, not ${JSON.stringify(value)}`);
  }
  throw new FormatError(`it is no list or map of classes, and has none under ${TABLE_KEYS.slice(0, 3).join(', ')}`);
}

function parsing<T>(format: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw new FormatError(`it is not valid ${format}: ${(error as Error).message.split('\n')[0].replace(/:$/, '')}`);
  }
}

/** Numbers may count from 0 or from 1, and leave no gap. */
function byNumber(pairs: readonly (readonly [string, unknown])[]): string[] {
  const names = new Map<number, unknown>();
  for (const [key, name] of pairs) {
    if (names.has(Number(key))) throw new FormatError(`it names class ${key} twice`);
    names.set(Number(key), name);
  }
  return range(names.size).map((at) => {
    const index = names.has(0) ? at : at + 1;
    const name = names.get(index);
    if (typeof name !== 'string') throw new FormatError(`it has no name for class ${index}`);
    return name;
  });
}
