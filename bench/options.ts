/** The benchmark's command line. */
import { existsSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { resolve } from 'node:path';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { ScoriaError } from '../src/base/errors.js';
import { addExamples } from '../src/cli/frame.js';
import { collect, positiveInteger } from '../src/cli/options.js';
import type { CaseSource } from './case-folder.js';
import type { FlowRequest } from './flow-trial.js';
import { WORKLOAD_NAMES, type WorkloadSize } from './workloads/index.js';

export const PEERS = ['arm', 'torch', 'torch-compile'] as const;
export type PeerName = (typeof PEERS)[number];

export interface Flags {
  readonly small?: boolean;
  readonly full?: boolean;
  readonly batch?: number;
  readonly size?: readonly number[];
  readonly model?: readonly string[];
  readonly mask?: readonly string[];
  readonly peers?: readonly PeerName[];
  readonly armLayers?: string;
  readonly python?: string;
  readonly device?: string;
  readonly repeat?: number;
  readonly jobs: number;
  readonly reference?: boolean;
  readonly startup: boolean;
  readonly kernels: boolean;
  readonly json?: boolean;
  readonly save?: string;
}

export type Case = { readonly name: string } & ({ readonly source: CaseSource } | { readonly flow: FlowRequest });

/** The compute API's kernels. They are no case of their own, as no peer runs them. */
const COMPUTE = 'compute';
const FLOW = 'optical-flow';
const FLOW_SIZES = { full: { height: 1080, width: 1920 }, small: { height: 144, width: 256 } };
const LARGE_BATCH = 'resnet50-fp16@32';

function extents(text: string): number[] {
  return text.split('x').map(positiveInteger);
}

function imageSize(text: string): number[] {
  if (extents(text).length !== 2) throw new InvalidArgumentError('Expected HEIGHTxWIDTH.');
  return extents(text);
}

function peerList(text: string): PeerName[] {
  const names = text === 'none' ? [] : text.split(',');
  if (names.every((name) => PEERS.includes(name as PeerName))) return names as PeerName[];
  throw new InvalidArgumentError(`Expected none, or some of ${PEERS.join(',')}.`);
}

export function defineOptions(command: Command): Command {
  command
    .description(
      "Times Scoria's layer beside Arm's and PyTorch, on the same graphs and data, after checking their outputs.\n" +
        `Workloads: ${[...WORKLOAD_NAMES, FLOW, COMPUTE].join(', ')}.\n` +
        '`bench zoo` races exported models instead: see `bench zoo --help`.',
    )
    .argument(
      '[workloads...]',
      'names or parts of names, such as resnet50 or int8, each with an optional @BATCH, @HxW or @BATCHxHxW (default: all)',
    )
    .addOption(new Option('--small', 'a scale that suits CPU drivers, and the default on them').conflicts('full'))
    .option('--full', 'the real scale, and the default on GPUs')
    .option('--batch <n>', 'the batch size (default: 1)', positiveInteger)
    .option('--size <HxW>', 'the size of the input image', imageSize)
    .option('--model <file>', 'also time this model, on random inputs; may be repeated', collect)
    .option('--mask <features>', 'time Scoria under this SCORIA_MASK, or `none`; may be repeated', collect)
    .option('--peers <list>', `none, or some of ${PEERS.join(',')} (default: all that can run)`, peerList)
    .addOption(
      new Option('--arm-layers <folder>', "Arm's layers (default: those of `npm run setup -- --bench`)").env(
        'ARM_LAYERS',
      ),
    )
    .option('--python <command>', 'a Python with PyTorch (default: the one on the path)')
    .option('--device <index|name>', 'the Vulkan device (default: the best)')
    .option('--repeat <n>', 'timed runs (default: as many as fit in 0.3 s, from 3 to 200)', positiveInteger)
    .option(
      '--jobs <n>',
      'processes that prepare at once; timing is always alone',
      positiveInteger,
      availableParallelism(),
    )
    .option('--reference', "check even large cases against the CPU reference, not against Arm's layer")
    .option('--no-startup', 'skip the start-up times, which are taken one at a time')
    .option('--no-kernels', 'skip the time of each kernel')
    .option('--json', 'print the report as JSON')
    .option('--save <file>', 'also write the report there, as JSON');
  return addExamples(
    command,
    '',
    'resnet50-fp16 resnet50-fp16@3 resnet50-fp16@232x312 --peers arm',
    'int8 --mask matrices --no-startup',
    'none --model net.vgf',
  );
}

function sizeOf(suffix: string | undefined, { batch, size = [] }: Flags): WorkloadSize {
  if (suffix !== undefined && !/^[1-9]\d*(x[1-9]\d*){0,2}$/.test(suffix)) {
    throw new ScoriaError(`"@${suffix}" is no size: give @BATCH, @HxW or @BATCHxHxW`);
  }
  const given = suffix === undefined ? [] : extents(suffix);
  const [height, width] = given.length > 1 ? given.slice(-2) : size;
  return { batch: given.length % 2 === 1 ? given[0] : batch, height, width };
}

function casesMatching(pattern: string, flags: Flags, small: boolean): Case[] {
  const [part, suffix] = pattern.split('@');
  const known = [...WORKLOAD_NAMES, FLOW];
  const names = known.filter((name) => part === 'all' || name.includes(part));
  if (names.length === 0) throw new ScoriaError(`no workload is named like "${part}": choose from ${known.join(', ')}`);
  const { batch, height, width } = sizeOf(suffix, flags);
  const label = (...parts: (number | undefined)[]): string => parts.filter(Boolean).join('x').replace(/^./, '@$&');
  return names.map((workload) => {
    if (workload !== FLOW) {
      return {
        name: workload + label(batch, height, width),
        source: { workload, size: { small, batch, height, width } },
      };
    }
    const flow = height && width ? { height, width } : FLOW_SIZES[small ? 'small' : 'full'];
    return { name: FLOW + label(flow.height, flow.width), flow };
  });
}

export function choosesCompute(patterns: readonly string[]): boolean {
  return patterns.length === 0 || patterns.includes(COMPUTE);
}

export function chooseCases(patterns: readonly string[], flags: Flags, small: boolean): Case[] {
  const usual = small || flags.batch || flags.size ? ['all'] : ['all', LARGE_BATCH];
  const wanted =
    patterns.length === 0 ? usual : patterns.filter((pattern) => pattern !== 'none' && pattern !== COMPUTE);
  const files = (flags.model ?? []).map((file): Case => {
    if (!existsSync(file)) throw new ScoriaError(`there is no model file ${file}`);
    return { name: file.split(/[\\/]/).slice(-2).join('/'), source: { file: resolve(file) } };
  });
  const cases = [...files, ...wanted.flatMap((pattern) => casesMatching(pattern, flags, small))];
  if (cases.length === 0 && !patterns.includes(COMPUTE))
    throw new ScoriaError('there is nothing to time: name a workload, or give --model');
  return [...new Map(cases.map((each) => [JSON.stringify(each), each])).values()];
}
