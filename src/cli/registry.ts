import type { CommandModule } from './frame.js';

export interface CommandEntry {
  readonly summary: string;
  load(): Promise<CommandModule>;
}

/** The commands of `scoria`, in the order that `--help` lists them. */
export const COMMANDS: Readonly<Record<string, CommandEntry>> = {
  run: { summary: 'run a model on arrays or images', load: () => import('./commands/run.js') },
  tune: { summary: "find and store a model's fastest tilings", load: () => import('./commands/tune.js') },
  launch: { summary: 'start a Vulkan program under the layers', load: () => import('./commands/launch.js') },
  doctor: { summary: 'examine this machine, and tell how to mend it', load: () => import('./commands/doctor.js') },
  check: { summary: 'find the first operator that a device gets wrong', load: () => import('./commands/check.js') },
  compare: { summary: 'measure how near two arrays or images are', load: () => import('./commands/compare.js') },
  inspect: { summary: "show a model's graph, kernels, times and memory", load: () => import('./commands/inspect.js') },
  convert: { summary: 'convert a model to VGF', load: () => import('./commands/convert.js') },
  precompile: { summary: 'compile plans to ship with an application', load: () => import('./commands/precompile.js') },
  dump: { summary: 'print or extract the contents of a VGF', load: () => import('./commands/dump.js') },
  flow: { summary: 'find the motion between two images', load: () => import('./commands/flow.js') },
  update: { summary: 'write a VGF in another version of the format', load: () => import('./commands/update.js') },
  scenario: { summary: 'run a JSON scenario of shaders and graphs', load: () => import('./commands/scenario.js') },
  env: { summary: 'print the variables that enable the layers', load: () => import('./commands/env.js') },
};
