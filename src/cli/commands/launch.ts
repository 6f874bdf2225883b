import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { resolve } from 'node:path';
import type { Command } from 'commander';
import { UsageError } from '../../base/errors.js';
import { programEnvironment } from '../../gpu/vulkan/program-environment.js';
import { addExamples, printable } from '../frame.js';

/** Each option names a folder, and sets the layer's variable for it. */
const FOLDER_OPTIONS = {
  capture: ['SCORIA_CAPTURE', 'save each graph with its constants and first inputs, for `scoria check`'],
  profile: ['SCORIA_PROFILE', "save each kernel's times"],
  dump: ['SCORIA_DUMP', "save the compiler's passes, kernels and plans"],
} as const;

const FORWARDED = ['SIGTERM', 'SIGHUP'] as const;
/** A terminal sends these to the program too, which alone should decide what they mean. */
const FROM_KEYBOARD = ['SIGINT', 'SIGQUIT'] as const;

export function define(command: Command): void {
  command.argument('<program>').argument('[arguments...]').passThroughOptions().action(launch);
  for (const [name, [, help]] of Object.entries(FOLDER_OPTIONS)) command.option(`--${name} <folder>`, help);
  command.option('--tensors <list>', 'with --capture, also save the results of these operators: names or positions');
  addExamples(command, '-- ./my-application --fullscreen', '--capture captures -- python3 infer.py');
}

async function launch(program: string, args: string[], flags: Readonly<Record<string, string>>): Promise<void> {
  const env = { ...process.env, ...programEnvironment() };
  for (const [name, [variable]] of Object.entries(FOLDER_OPTIONS))
    if (flags[name]) env[variable] = resolve(flags[name]);
  if (flags.tensors && !env.SCORIA_CAPTURE) throw new UsageError('--tensors needs --capture, which says where they go');
  if (flags.tensors) env.SCORIA_CAPTURE_TENSORS = flags.tensors;
  // Listening comes first, or an early signal would leave the program running alone.
  for (const signal of FORWARDED) process.on(signal, () => child.kill(signal));
  for (const signal of FROM_KEYBOARD) process.on(signal, () => process.stdin.isTTY || child.kill(signal));
  const child = spawn(program, args, { env, stdio: 'inherit' });
  // Statuses follow the shell's: 127 for a missing program, 126 for an unusable one, and 128 plus a fatal signal.
  try {
    const [status, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
    if (status === null && signal !== 'SIGINT') console.error(printable(`scoria: ${program} was ended by ${signal}`));
    process.exitCode = status ?? 128 + constants.signals[signal];
  } catch (error) {
    const isMissing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    console.error(
      printable(`scoria: error: cannot run ${program}: it ${isMissing ? 'was not found' : 'is not executable'}`),
    );
    process.exitCode = isMissing ? 127 : 126;
  }
}
