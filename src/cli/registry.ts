import type { CommandModule } from './frame.js';

export interface CommandEntry {
  readonly summary: string;
  load(): Promise<CommandModule>;
}

/** The commands of `scoria`, in the order that `--help` lists them. */
export const COMMANDS: Readonly<Record<string, CommandEntry>> = {
  convert: { summary: 'convert a model to VGF', load: () => import('./commands/convert.js') },
  dump: { summary: 'print or extract the contents of a VGF', load: () => import('./commands/dump.js') },
  flow: { summary: 'find the motion between two images', load: () => import('./commands/flow.js') },
  update: { summary: 'write a VGF in another version of the format', load: () => import('./commands/update.js') },
  env: { summary: 'print the variables that enable the layers', load: () => import('./commands/env.js') },
};
