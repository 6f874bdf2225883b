/** Running the `scoria` command and other programs from tests. */
import { spawnSync } from 'node:child_process';
import { findTool } from '../../src/host/cache.js';
import { repoPath } from './paths.js';

export { findChromium } from '../../tools/setup/programs.js';

export interface Outcome {
  /** Null when a signal ended the program. */
  readonly status: number | null;
  readonly signal: NodeJS.Signals | null;
  readonly stdout: string;
  readonly stderr: string;
}

export interface ProgramOptions {
  readonly cwd?: string;
  /** Added to the test's environment; `undefined` removes a variable. */
  readonly env?: NodeJS.ProcessEnv;
  readonly input?: string | Uint8Array;
  readonly timeout?: number;
}

/** Runs a program to its end, whatever its exit status. */
export function runProgram(command: string, args: readonly string[], options: ProgramOptions = {}): Outcome {
  const { status, signal, stdout, stderr, error } = spawnSync(command, args, {
    timeout: process.env.SCORIA_FUZZ_RUNS ? undefined : 300_000,
    ...options,
    env: { ...process.env, ...options.env },
    encoding: 'utf8',
    maxBuffer: 1 << 28,
  });
  if (error) throw error;
  return { status, signal, stdout, stderr };
}

/** Runs a program that must succeed, and returns its standard output. */
export function runOk(command: string, args: readonly string[], options: ProgramOptions = {}): string {
  const { status, signal, stdout, stderr } = runProgram(command, args, options);
  if (status !== 0) throw new Error(`${command} ${args.join(' ')} failed (${signal ?? status})\n${stdout}${stderr}`);
  return stdout;
}

export const CLI: string = repoPath('dist/cli/main.js');

export function runScoria(args: readonly string[], options: ProgramOptions = {}): Outcome {
  return runProgram(process.execPath, [CLI, ...args], options);
}

/** The path of a program that set-up provides, such as `spirv-val` or `glslang`. */
export function tool(name: string): string {
  const path = findTool(name);
  if (!path) throw new Error(`${name} is missing: run \`npm run setup\``);
  return path;
}
