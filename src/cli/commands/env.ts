import type { Command } from 'commander';
import { programEnvironment } from '../../gpu/vulkan/program-environment.js';
import { addExamples } from '../frame.js';

export function define(command: Command): void {
  command.option('--json', 'print them as one JSON object').action(printEnvironment);
  addExamples(command, '', '--json');
  command.addHelpText('after', '\nTo enable the layers in this shell:\n  eval "$(scoria env)"');
}

function printEnvironment({ json }: { readonly json?: boolean }): void {
  const variables = programEnvironment();
  const exports = Object.entries(variables).map(
    ([name, value]) => `export ${name}='${value.replaceAll("'", "'\\''")}'`,
  );
  console.log(json ? JSON.stringify(variables, undefined, 2) : exports.join('\n'));
}
