/** Running other programs from the build and set-up scripts. */
import { spawn, spawnSync } from 'node:child_process';
import { basename } from 'node:path';
import { ScoriaError } from '../../src/base/errors.js';
import { PACKAGE_ROOT } from '../../src/host/package.js';

export interface RunOptions {
  readonly cwd?: string;
  /** Added to this process's environment. */
  readonly env?: NodeJS.ProcessEnv;
  /** Returns the standard output instead of showing it. */
  readonly capture?: boolean;
}

/** Runs a program to its end. Its output goes to standard error, which keeps `npm pack --json` readable. */
export function run(command: string, args: readonly string[], options: RunOptions = {}): Promise<string> {
  const child = spawn(command, args, {
    cwd: options.cwd ?? PACKAGE_ROOT,
    env: { ...process.env, ...options.env },
    stdio: ['inherit', options.capture ? 'pipe' : process.stderr, 'inherit'],
  });
  let output = '';
  child.stdout?.setEncoding('utf8').on('data', (text: string) => (output += text));
  return new Promise((resolve, reject) => {
    child.on('error', (error) => reject(new ScoriaError(`cannot run ${command}: ${error.message}`)));
    child.on('close', (status, signal) => {
      if (status === 0) resolve(output);
      else reject(new ScoriaError(`\`${[basename(command), ...args].join(' ')}\` failed (${signal ?? status})`));
    });
  });
}

/** The output of a quick query, or nothing if the program is absent or fails. */
export function query(command: string | undefined, args: readonly string[]): string | undefined {
  if (command === undefined) return undefined;
  const { status, stdout } = spawnSync(command, args, { encoding: 'utf8' });
  return status === 0 ? stdout : undefined;
}

/** Runs a script's body, and reports a fault that the user can mend as one line. */
export async function runScript(name: string, body: () => Promise<void> | void): Promise<void> {
  try {
    await body();
  } catch (error) {
    const isUsageError = (error as NodeJS.ErrnoException).code?.startsWith('ERR_PARSE_ARGS');
    if (!(error instanceof ScoriaError || isUsageError)) throw error;
    console.error(`${name}: ${(error as Error).message}`);
    process.exitCode = 1;
  }
}
