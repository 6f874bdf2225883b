import type { CommandModule } from './frame.js';

export interface CommandEntry {
  readonly summary: string;
  load(): Promise<CommandModule>;
}

/** The commands of `scoria`, in the order that `--help` lists them. */
export const COMMANDS: Readonly<Record<string, CommandEntry>> = {
  // A row: run: { summary: 'run a model', load: () => import('./commands/run.js') },
};
