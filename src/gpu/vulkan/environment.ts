/** Layers take their settings from the environment of the process. Only Scoria's own can be given them otherwise. */
import { isMainThread } from 'node:worker_threads';
import { UsageError } from './errors.js';

export type Environment = Readonly<Record<string, string | undefined>>;

/** Runs `work` with the given variables set, or unset where they are `undefined`, and then restores them. */
export function withEnvironment<T>(variables: Environment, work: () => T): T {
  const before = Object.keys(variables).map((name) => [name, process.env[name]] as const);
  // A worker's `process.env` is a copy that native code does not see.
  if (before.length > 0 && !isMainThread)
    throw new UsageError(`a worker cannot give ${before[0][0]} to another layer than Scoria's: set it for the process`);
  for (const [name, value] of Object.entries(variables)) setVariable(name, value);
  try {
    return work();
  } finally {
    for (const [name, value] of before) setVariable(name, value);
  }
}

function setVariable(name: string, value: string | undefined): void {
  if (value === undefined) delete process.env[name];
  else process.env[name] = value;
}
