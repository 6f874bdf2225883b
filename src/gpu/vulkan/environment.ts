/** The loader and the layers take their settings from the environment of the process. */
import { isMainThread } from 'node:worker_threads';
import koffi from 'koffi';

export type Environment = Readonly<Record<string, string | undefined>>;

/** Runs `work` with the given variables set, or unset where they are `undefined`, and then restores them. */
export function withEnvironment<T>(variables: Environment, work: () => T): T {
  const before = Object.keys(variables).map((name) => [name, process.env[name]] as const);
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
  // A worker's `process.env` is a copy that native code does not see.
  if (!isMainThread) setNativeVariable(name, value);
}

function setNativeVariable(name: string, value: string | undefined): void {
  if (process.platform === 'win32') {
    koffi.load('kernel32.dll').func('int SetEnvironmentVariableW(str16, str16)')(name, value ?? null);
  } else if (value === undefined) koffi.load(null).func('int unsetenv(str)')(name);
  else koffi.load(null).func('int setenv(str, str, int)')(name, value, 1);
}
