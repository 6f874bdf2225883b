/** The zoo's report, and its tables in Markdown. */
import { printable } from '../../src/cli/frame.js';
import { digits, geometricMean, ratio } from '../figures.js';
import { type Group, GROUPS } from './catalogue.js';
import { type Part, PARTS } from './options.js';
import type { Figures } from './protocol.js';

export interface Failure {
  readonly kind: 'failed' | 'refused' | 'wrong' | 'cut off';
  readonly reason: string;
}

export interface Outcome extends Figures {
  readonly failure?: Failure;
  /** When the run that measured it began. */
  readonly run: string;
}

export interface ModelReport {
  readonly name: string;
  readonly group: Group;
  readonly fileBytes?: number;
  readonly parts: Partial<Record<Part, Outcome>>;
}

/** Each ratio's geometric mean in a group, over the models that have that ratio. */
export type Means = Partial<Record<Group, Partial<Record<RatioName, { mean: number; models: number }>>>>;

export interface ZooReport {
  readonly version: 1;
  readonly device: string;
  readonly versions: Readonly<Record<string, string | undefined>>;
  readonly run: string;
  readonly models: readonly ModelReport[];
  readonly means: Means;
}

type Parts = ModelReport['parts'];

/** What a run may add to its time on the device, apart from copies. */
const OVERHEAD_MS = 0.1;

const RATIOS = {
  fp16: (parts: Parts) => ratio(parts['torch-fp16']?.gpuMs, parts.fp16?.gpuMs),
  f32: (parts: Parts) => ratio(parts['torch-f32']?.gpuMs, parts.f32?.gpuMs),
  error: (parts: Parts) => ratio(parts.fp16?.error, parts['torch-fp16']?.error),
  ncnn: (parts: Parts) => ratio(parts.ncnn?.hostMs, parts.fp16?.hostMs),
  webgpu: (parts: Parts) => ratio(parts.webgpu?.hostMs, parts.fp16?.hostMs),
};
type RatioName = keyof typeof RATIOS;

export function isOurs(part: Part): boolean {
  return part === 'fp16' || part === 'f32' || part === 'startup';
}

export function geometricMeans(models: readonly ModelReport[]): Means {
  const means: Means = {};
  for (const group of GROUPS) {
    for (const name of Object.keys(RATIOS) as RatioName[]) {
      const ratios = models.flatMap((model) => (model.group === group ? (RATIOS[name](model.parts) ?? []) : []));
      if (ratios.length > 0) (means[group] ??= {})[name] = { mean: geometricMean(ratios), models: ratios.length };
    }
  }
  return means;
}

/** The narrowed model where there is one, and else the model as it is. */
function headline(parts: Parts): Outcome | undefined {
  return parts.fp16 ?? parts.f32;
}

/** The copy is the faster of Vulkan's and CUDA's, so that a slow copy of Scoria's own cannot loosen the bound. */
function boundMs(parts: Parts): number | undefined {
  const { gpuMs, copyMs } = headline(parts) ?? {};
  if (gpuMs === undefined || copyMs === undefined) return undefined;
  return gpuMs + OVERHEAD_MS + 2 * Math.min(copyMs, parts['torch-fp16']?.copyMs ?? Infinity);
}

interface Column {
  readonly title: string;
  readonly cell: (model: ModelReport) => string;
  readonly ratio?: RatioName;
}

function figure(title: string, part: Part, name: keyof Figures): Column {
  return { title, cell: ({ parts }) => parts[part]?.failure?.kind ?? digits(parts[part]?.[name]) };
}

function ratioColumn(title: string, name: RatioName): Column {
  return { title, cell: ({ parts }) => digits(RATIOS[name](parts), '×'), ratio: name };
}

function errorColumn(title: string, part: Part): Column {
  const text = ({ error, failure }: Outcome): string =>
    failure ? '' : error === undefined ? 'unchecked' : error === 0 ? 'exact' : error.toExponential(1);
  return { title, cell: ({ parts }) => (parts[part] ? text(parts[part]) : '') };
}

const TABLES: Readonly<Record<string, readonly Column[]>> = {
  'GPU milliseconds for one run': [
    figure('fp16', 'fp16', 'gpuMs'),
    figure('`torch.compile`', 'torch-fp16', 'gpuMs'),
    ratioColumn('Speed-up', 'fp16'),
    figure('No option', 'f32', 'gpuMs'),
    figure('`torch.compile`, f32', 'torch-f32', 'gpuMs'),
    ratioColumn('Speed-up', 'f32'),
  ],
  'Relative error against f32': [
    errorColumn('fp16', 'fp16'),
    errorColumn("PyTorch's fp16", 'torch-fp16'),
    ratioColumn('Ratio', 'error'),
    errorColumn('No option', 'f32'),
  ],
  'Milliseconds from host array to host array': [
    { title: 'Scoria', cell: ({ parts }) => digits(headline(parts)?.hostMs) },
    { title: 'With `into`', cell: ({ parts }) => digits(headline(parts)?.hostIntoMs) },
    { title: 'Bound', cell: ({ parts }) => digits(boundMs(parts)) },
    figure('ncnn', 'ncnn', 'hostMs'),
    ratioColumn('Speed-up', 'ncnn'),
    figure('WebGPU', 'webgpu', 'hostMs'),
    ratioColumn('Speed-up', 'webgpu'),
  ],
  'Size, and seconds to the first result': [
    { title: 'Dispatches', cell: ({ parts }) => `${headline(parts)?.dispatches ?? ''}` },
    { title: 'Kernels', cell: ({ parts }) => `${headline(parts)?.kernels ?? ''}` },
    { title: 'File, MB', cell: ({ fileBytes }) => digits(fileBytes && fileBytes / 1e6) },
    figure('Cold', 'startup', 'coldSeconds'),
    figure('Warm', 'startup', 'warmSeconds'),
  ],
};

const GROUP_TITLES: Readonly<Record<Group, string>> = { zoo: 'Model', 'held-out': 'Held-out model', files: 'File' };

/** File names and peers' messages stay text. */
function escape(text: string): string {
  return printable(text).replace(/[\\`*|<>[\]&~]|\b_|_\b/g, '\\$&');
}

function markdownTable([header, ...rows]: readonly (readonly string[])[]): string[] {
  const widths = header.map((title, at) => Math.max(3, title.length, ...rows.map((row) => row[at].length)));
  const rule = widths.map((width, at) => (at === 0 ? '-'.repeat(width) : ':'.padStart(width, '-')));
  const align = (cell: string, at: number): string => (at === 0 ? cell.padEnd(widths[at]) : cell.padStart(widths[at]));
  return [header, rule, ...rows].map((row) => `| ${row.map(align).join(' | ')} |`);
}

function groupTable(report: ZooReport, group: Group, all: readonly Column[]): string[] {
  const models = report.models.filter((model) => model.group === group);
  const columns = all.filter(({ cell }) => models.some((model) => cell(model) !== ''));
  if (columns.length === 0) return [];
  const rows = models.map((model) => [escape(model.name), ...columns.map(({ cell }) => cell(model))]);
  const means = columns.map((column) => {
    const found = column.ratio && report.means[group]?.[column.ratio];
    if (!found) return '';
    return `**${digits(found.mean, '×')}**${found.models < models.length ? ` of ${found.models}` : ''}`;
  });
  if (means.some(Boolean)) rows.push(['**Geometric mean**', ...means]);
  return ['', ...markdownTable([[GROUP_TITLES[group], ...columns.map(({ title }) => title)], ...rows])];
}

const MOST_REASON_LENGTH = 240;

function notes({ models, run }: ZooReport): string[] {
  const failures = models.flatMap(({ name, parts }) =>
    PARTS.flatMap((part) => {
      const failure = parts[part]?.failure;
      return failure ? `${name}, ${part}: ${failure.kind}: ${failure.reason.slice(0, MOST_REASON_LENGTH)}` : [];
    }),
  );
  const kept = PARTS.filter((part) => models.some(({ parts }) => parts[part] && parts[part].run !== run));
  const startJobs = Math.max(...models.map(({ parts }) => parts.startup?.startJobs ?? 1));
  return [
    ...failures,
    ...(startJobs > 1 ? [`Up to ${startJobs} models started at once, so start-up reads high.`] : []),
    ...(kept.length > 0 ? [`Figures of ${kept.join(', ')} include some from an earlier run.`] : []),
  ].map((note) => `- ${escape(note)}`);
}

export function describeZoo(report: ZooReport): string[] {
  const peers = ['torch', 'ncnn', 'onnxruntime', 'onnxruntime-ep-webgpu'].filter((name) => report.versions[name]);
  const remarks = notes(report);
  return [
    escape([report.device, ...peers.map((name) => `${name} ${report.versions[name]}`)].join(', ')),
    ...Object.entries(TABLES).flatMap(([title, columns]) => {
      const tables = GROUPS.flatMap((group) => groupTable(report, group, columns));
      return tables.length > 0 ? ['', `### ${title}`, ...tables] : [];
    }),
    ...(remarks.length > 0 ? ['', ...remarks] : []),
  ];
}
