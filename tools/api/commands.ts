/** The package's programs, and each command's arguments and flags. Help texts are left out: they may change freely. */
import { type Argument, Command, Option } from 'commander';
import manifest from '../../package.json' with { type: 'json' };
import { COMMANDS } from '../../src/cli/registry.js';
import type { Section } from './section.js';

function describeParameter(parameter: Argument | Option): string {
  const isOption = parameter instanceof Option;
  const notes = [
    (isOption ? parameter.mandatory : parameter.required) && 'required',
    parameter.argChoices && `one of ${parameter.argChoices.join(', ')}`,
    parameter.defaultValue !== undefined && `default ${JSON.stringify(parameter.defaultValue)}`,
  ].filter(Boolean);
  const name = isOption ? parameter.flags : `<${parameter.name()}${parameter.variadic ? '...' : ''}>`;
  return notes.length > 0 ? `${name} (${notes.join('; ')})` : name;
}

function describeCommand(command: Command, path: string): string[] {
  const parameters = [...command.registeredArguments, ...command.options];
  return [
    path,
    ...parameters.map((parameter) => `${path} ${describeParameter(parameter)}`),
    ...command.commands.flatMap((child) => describeCommand(child, `${path} ${child.name()}`)),
  ];
}

export async function commandReport(): Promise<Section[]> {
  const lines: string[] = [];
  for (const name of Object.keys(COMMANDS).sort()) {
    const command = new Command('scoria').enablePositionalOptions().command(name);
    (await COMMANDS[name].load()).define(command);
    lines.push(...describeCommand(command, `scoria ${name}`));
  }
  return [
    ['Programs', Object.keys(manifest.bin).sort()],
    ['Commands', lines],
  ];
}
