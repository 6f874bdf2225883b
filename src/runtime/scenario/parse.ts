/** Turns JSON into a scenario whose every field has its type. Errors give the JSON path. */
import * as z from 'zod';
import { FormatError, LimitError } from '../../base/errors.js';
import { nearest, quote, unknownName } from './names.js';
import {
  SCENARIO_COMMANDS,
  OLD_NAMES,
  RESOURCES,
  type CommandSpec,
  type ResourceSpec,
  type ScenarioSpec,
} from './schema.js';

export const MAX_SCENARIO_CHARACTERS = 32 << 20;
/** The most resources that a scenario may have, and the most commands. */
export const MAX_SCENARIO_ITEMS = 100_000;

/** An unknown field this close to one that is absent is a slip, and an error. Any other is only warned of. */
const MOST_EDITS_OF_A_SLIP = 2;

type Warn = (message: string) => void;
type Json = Readonly<Record<string, unknown>>;

const ROOT = z.object({
  $schema: z.unknown().optional(),
  resources: z.array(z.unknown()),
  commands: z.array(z.unknown()),
});

export function parseScenario(text: string, warn: Warn): ScenarioSpec {
  if (text.length > MAX_SCENARIO_CHARACTERS)
    throw new LimitError(`a scenario may have ${MAX_SCENARIO_CHARACTERS} characters`);
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    throw new FormatError(`not JSON: ${syntaxProblem(text, (error as Error).message)}`);
  }
  return checkScenario(json, warn);
}

function syntaxProblem(text: string, message: string): string {
  const [, problem, position] = /^(.*?)(?: in JSON)? at position (\d+)/s.exec(message) ?? [];
  if (position === undefined) return message.replace(/\s+/g, ' ');
  const lines = text.slice(0, Number(position)).split(/\r\n|\r|\n/);
  return `line ${lines.length}, column ${lines[lines.length - 1].length + 1}: ${problem.replace(/\s+/g, ' ')}`;
}

export function checkScenario(json: unknown, warn: Warn): ScenarioSpec {
  const root = checkFields(ROOT, json, '', warn);
  for (const list of ['resources', 'commands'] as const) {
    if (root[list].length > MAX_SCENARIO_ITEMS)
      throw new LimitError(`a scenario may have ${MAX_SCENARIO_ITEMS} ${list}`);
  }
  return {
    resources: root.resources.map((item, at) => checkItem('resource', item, at, warn) as ResourceSpec),
    commands: root.commands.map((item, at) => checkItem('command', item, at, warn) as CommandSpec),
  };
}

function isObject(value: unknown): value is Json {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function checkItem(what: 'resource' | 'command', item: unknown, position: number, warn: Warn): object {
  const [schemas, oldNames]: [Readonly<Record<string, z.ZodType>>, typeof OLD_NAMES] =
    what === 'resource' ? [RESOURCES, {}] : [SCENARIO_COMMANDS, OLD_NAMES];
  const place = `${what}s[${position}]`;
  if (!isObject(item) || Object.keys(item).length !== 1) {
    throw new FormatError(`${place}: a ${what} is an object with one key, such as ${Object.keys(schemas)[0]}`);
  }
  const [[name, fields]] = Object.entries(item);
  const kind = Object.hasOwn(oldNames, name) ? oldNames[name] : name;
  if (!Object.hasOwn(schemas, kind)) {
    throw new FormatError(
      `${place}: ${unknownName(`kind of ${what}`, name, Object.keys({ ...schemas, ...oldNames }))}`,
    );
  }
  const where = `${place}.${name}`;
  if (isObject(fields) && 'alias_target' in fields)
    throw new FormatError(`${where}.alias_target: this field is gone: use memory_group`);
  return { ...(checkFields(schemas[kind], fields, where, warn) as object), kind, where };
}

function join(where: string, key: PropertyKey): string {
  return typeof key === 'number' ? `${where}[${key}]` : `${where}${where && '.'}${String(key)}`;
}

function checkFields<T>(schema: z.ZodType<T>, value: unknown, where: string, warn: Warn): T {
  findStrays(schema, value, where, warn);
  const { data, error } = schema.safeParse(value, { reportInput: true });
  if (!error) return data;
  const [issue] = error.issues;
  throw new FormatError(`${issue.path.reduce(join, where) || 'the scenario'}: ${describe(issue)}`);
}

function describe(issue: z.core.$ZodIssue): string {
  if (issue.input === undefined) return 'this field is required';
  if (issue.code === 'invalid_value' && typeof issue.input === 'string') {
    return unknownName('value', issue.input, issue.values.map(String));
  }
  return issue.message
    .replace(/^Invalid input$/, 'it has the wrong type')
    .replace(/^Invalid input: /, '')
    .slice(0, 200);
}

function findStrays(schema: z.core.$ZodType, value: unknown, where: string, warn: Warn): void {
  if (schema instanceof z.ZodOptional) findStrays(schema.unwrap(), value, where, warn);
  if (schema instanceof z.ZodUnion) for (const option of schema.options) findStrays(option, value, where, warn);
  if (schema instanceof z.ZodArray && Array.isArray(value)) {
    value.forEach((item, at) => findStrays(schema.element, item, join(where, at), warn));
  }
  if (!(schema instanceof z.ZodObject) || !isObject(value)) return;
  const shape = schema.shape as Readonly<Record<string, z.ZodType>>;
  for (const key of Object.keys(value)) {
    if (Object.hasOwn(shape, key)) {
      findStrays(shape[key], value[key], join(where, key), warn);
      continue;
    }
    const absent = Object.keys(shape).filter((name) => !(name in value));
    const place = where || 'the scenario';
    const isSlip = (nearest(key, absent)?.edits ?? Infinity) <= MOST_EDITS_OF_A_SLIP;
    if (isSlip) throw new FormatError(`${place}: ${unknownName('field', key, absent)}`);
    warn(`${place}: the unknown field ${quote(key)} is ignored`);
  }
}
