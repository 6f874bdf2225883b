/** The command line of `npm run bench -- zoo`. */
import { statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { type Command, InvalidArgumentError } from 'commander';
import { ScoriaError } from '../../src/base/errors.js';
import { addExamples } from '../../src/cli/frame.js';
import { positiveInteger } from '../../src/cli/options.js';
import { WORKLOAD_NAMES } from '../workloads/index.js';
import { CATALOGUE, type ZooModel } from './catalogue.js';

export const PARTS = ['fp16', 'f32', 'torch-fp16', 'torch-f32', 'ncnn', 'webgpu', 'startup'] as const;
export type Part = (typeof PARTS)[number];

const PART_SETS = new Map<string, readonly Part[]>([
  ...PARTS.map((part) => [part, [part]] as const),
  ['scoria', ['fp16', 'f32', 'startup']],
  ['torch', ['torch-fp16', 'torch-f32']],
  ['none', []],
]);

export interface ZooFlags {
  readonly parts?: readonly Part[];
  readonly folder?: string;
  readonly keep?: boolean;
  readonly python?: string;
  readonly device?: string;
  readonly jobs: number;
  readonly startJobs: number;
  readonly limit?: number;
  readonly json?: boolean;
  readonly save?: string;
}

const COMMAND = 'zoo';
const isModelFile = (word: string): boolean => /\.(onnx|vgf)$/i.test(word);

function modelsNamed(word: string): ZooModel[] {
  return CATALOGUE.filter(({ name, group }) => word === 'all' || word === name || word === group);
}

/** A name that also selects the layer's workloads, as `resnet50` does, needs `zoo` before it. */
export function choosesZoo([first = '']: readonly string[]): boolean {
  const isWorkload = first === 'all' || WORKLOAD_NAMES.some((name) => name.includes(first));
  return isModelFile(first) || (!isWorkload && modelsNamed(first).length > 0);
}

export function chooseModels(words: readonly string[]): { models: ZooModel[]; files: string[] } {
  const wanted = words[0] === COMMAND ? words.slice(1) : words;
  const files = [...new Set(wanted.filter(isModelFile))];
  const missing = files.find((file) => !statSync(file, { throwIfNoEntry: false })?.isFile());
  if (missing !== undefined) throw new ScoriaError(`there is no model file ${missing}`);
  const names = wanted.length === 0 ? ['all'] : wanted.filter((word) => !isModelFile(word));
  const unknown = names.find((name) => modelsNamed(name).length === 0);
  if (unknown !== undefined) {
    const known = CATALOGUE.map(({ name }) => name).join(', ');
    throw new ScoriaError(`the zoo has no model "${unknown}": give an ONNX or VGF file, or some of ${known}`);
  }
  return { models: CATALOGUE.filter((model) => names.some((name) => modelsNamed(name).includes(model))), files };
}

function partList(text: string): Part[] {
  return text.split(',').flatMap((name) => {
    const parts = PART_SETS.get(name);
    if (!parts) throw new InvalidArgumentError(`Expected some of ${[...PART_SETS.keys()].join(',')}.`);
    return parts;
  });
}

export function defineZooOptions(command: Command): Command {
  command
    .usage('zoo [options] [models...]')
    .description(
      'Races Scoria against torch.compile, ncnn and ONNX Runtime on exported models, after checking their outputs.\n' +
        `Models: ${CATALOGUE.map(({ name }) => name).join(', ')}.`,
    )
    .argument('[models...]', 'names, the groups zoo, held-out and all, or ONNX and VGF files (default: all)')
    .option('--parts <list>', `some of ${[...PART_SETS.keys()].join(',')} (default: all that can run)`, partList)
    .option('--folder <folder>', "where exports, logs and results are kept (default: zoo in Scoria's cache)")
    .option('--keep', "keep the folder's earlier figures for whatever does not run now")
    .option('--python <command>', "a Python with PyTorch and the peers (default: set-up's, or the one on the path)")
    .option('--device <index|name>', 'the Vulkan device (default: the best)')
    .option('--jobs <n>', 'processes that prepare at once; timing is alone', positiveInteger, availableParallelism())
    .option('--start-jobs <n>', 'models whose start-up is timed at once', positiveInteger, 1)
    .option('--limit <seconds>', 'when to cut off a step (default: 40, or 1200 on a CPU driver)', positiveInteger)
    .option('--json', 'print the report as JSON')
    .option('--save <file>', 'also write the report there as JSON, and beside it as Markdown, as it grows');
  return addExamples(
    command,
    'zoo',
    'zoo resnet50 held-out --parts fp16,torch-fp16',
    'zoo --parts scoria --keep',
    'zoo net.onnx net.vgf',
  );
}
