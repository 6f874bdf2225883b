/** Keeps a scenario from saving a result over a file that it reads. */
import { statSync } from 'node:fs';
import { ScoriaError } from '../../base/errors.js';
import { attempt, concerning } from '../../host/errors.js';
import type { Catalog } from './catalog.js';
import { locate } from './data-files.js';
import type { MemoryPlan } from './memory.js';

interface Input {
  readonly path: string;
  /** The JSON path of the resource that reads it. The scenario's own file has none. */
  readonly where?: string;
}

/** What is the same under all the names of one file. A file that does not exist has none. */
function fileIdentity(path: string): string | undefined {
  const found = attempt(`examine ${path}`, () => statSync(path, { throwIfNoEntry: false, bigint: true }));
  return found?.isFile() ? `${found.dev}:${found.ino}` : undefined;
}

/**
 * Refuses a `dst` that is another resource's `src`, or the scenario's file. A resource that names one file as both asks
 * for that file to be updated. Returns the files that nothing may replace.
 */
export function protectInputs({ resources, setting }: Catalog, plans: Iterable<MemoryPlan>): string[] {
  const inputs: Input[] = resources.flatMap((spec) =>
    'src' in spec && typeof spec.src === 'string'
      ? { path: locate(setting.inputDir, spec.src), where: spec.where }
      : [],
  );
  if (setting.file !== undefined) inputs.push({ path: setting.file });
  const readers = new Map<string | undefined, Input[]>();
  for (const input of inputs) {
    const identity = fileIdentity(input.path);
    if (!readers.has(identity)) readers.set(identity, []);
    readers.get(identity)?.push(input);
  }
  readers.delete(undefined);
  const updated = new Set<string | undefined>();
  for (const { output, spec } of plans) {
    if (!output) continue;
    const identity = concerning(`${spec.where}.dst`, () => fileIdentity(output.path));
    const other = readers.get(identity)?.find(({ where }) => where !== spec.where);
    if (other) {
      const role = other.where === undefined ? 'the scenario itself' : `the src of ${other.where}`;
      throw new ScoriaError(`${spec.where}.dst: that would replace the input ${other.path}, which is ${role}`);
    }
    updated.add(identity);
  }
  return [...readers].flatMap(([identity, [{ path }]]) => (updated.has(identity) ? [] : path));
}
