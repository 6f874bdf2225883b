/**
 * What every command shares. A command is a module that exports `define`, which adds its options and action to a
 * commander `Command`. Only the module of the command in use is loaded.
 */
import { Command, CommanderError } from 'commander';
import { ScoriaError } from '../base/errors.js';

export interface CommandModule {
  define(command: Command): void;
  /** The exit status of a failure, where it is not 1: some of Arm's tools use 255. */
  readonly failureStatus?: number;
}

/** A program whose usage errors reach `runProgram`, as do those of the commands added to it. */
export function newProgram(name: string): Command {
  return new Command(name).exitOverride().configureOutput({
    outputError: (text: string, write: (text: string) => void): void =>
      write(`${name}: ${text.trim().replace(/\s*\n\s*/g, ' ')}\n`),
  });
}

/** Runs a program on the process's arguments. A `ScoriaError` becomes one line; anything else is a bug, with a stack. */
export async function runProgram(program: Command, failureStatus: number = 1): Promise<void> {
  process.stdout.on('error', (error: NodeJS.ErrnoException) => {
    // The reader has seen enough, as in `scoria dump … | head`.
    if (error.code === 'EPIPE') process.exit();
    console.error(`${program.name()}: error: cannot write to standard output: ${error.message}`);
    process.exit(failureStatus);
  });
  try {
    await program.parseAsync();
  } catch (error) {
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? 0 : failureStatus;
      return;
    }
    if (error instanceof ScoriaError) console.error(`${program.name()}: error: ${printable(error.message)}`);
    else console.error(`${program.name()}: this is a bug in Scoria; please report it.\n`, error);
    process.exitCode = failureStatus;
  }
}

/** The whole of a `bin` entry that is one command under another name, such as `model-converter`. */
export async function runAs(name: string, module: CommandModule): Promise<void> {
  const program = newProgram(name);
  module.define(program);
  await runProgram(program, module.failureStatus);
}

/** Names come from other people's files: keeps them to one line, and away from the terminal's controls. */
export function printable(text: string): string {
  return text.replace(/\s*\n\s*/g, ' ').replace(/\p{Cc}/gu, '\ufffd');
}

/** Ends the command's `--help` with examples. Each is given as its arguments alone. */
export function addExamples(command: Command, ...examples: readonly string[]): Command {
  const name = command.parent ? `${command.parent.name()} ${command.name()}` : command.name();
  const lines = examples.map((example) => `  ${name} ${example}`.trimEnd());
  return command.addHelpText('after', `\nExample${lines.length > 1 ? 's' : ''}:\n${lines.join('\n')}`);
}
