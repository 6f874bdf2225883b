/** The benchmark's report as text. */
import { sum } from '../src/base/math.js';
import { tabulate } from '../src/cli/report.js';
import type { ComputeReport } from './compute.js';
import type { CaseReport, Figures } from './entry.js';
import { digits, geometricMean, ratio } from './figures.js';
import { type PeerName, PEERS } from './options.js';
import { AGREEMENT } from './workloads/scenes.js';

export interface Report {
  readonly version: 1;
  readonly device: string;
  readonly scale: 'small' | 'full';
  readonly cases: readonly CaseReport[];
  readonly compute?: ComputeReport;
}

/** Scoria under one mask, in one case. */
interface Row extends Pick<CaseReport, 'operations' | 'checkedBy'> {
  readonly label: string;
  readonly ours: Figures;
  readonly peers: Partial<Record<PeerName, Figures>>;
}

const PEER_TITLES: Readonly<Record<PeerName, string>> = {
  arm: 'Arm',
  torch: 'PyTorch',
  'torch-compile': 'torch.compile',
};
const CHECKERS = { reference: 'reference', arm: "Arm's layer", motion: 'known motion' };

function rowsOf({ cases }: Report): Row[] {
  return cases.flatMap(({ name, results, ...facts }) => {
    const peers = Object.fromEntries(results.map((figures) => [figures.contender, figures]));
    const own = results.filter(({ contender }) => contender === 'scoria');
    return own.map((ours) => ({ ...facts, label: ours.mask ? `${name}, no ${ours.mask}` : name, ours, peers }));
  });
}

function table(
  title: string,
  header: readonly string[],
  rows: readonly string[][],
  textColumns: readonly number[] = [0],
): string[] {
  const numeric = [...header.keys()].filter((column) => !textColumns.includes(column));
  return rows.length === 0 ? [] : ['', title, ...tabulate([header, ...rows], numeric)];
}

function kernelTable({ label, ours: { kernels = [] } }: Row): string[] {
  const rows = kernels.map(({ operators, schedule = '', workgroups, ms, floor }, step) => [
    `${step}`,
    digits(1000 * ms),
    digits(1000 * floor.ms),
    floor.bound,
    `${workgroups}`,
    `${operators.slice(0, 4).join(' ')}${operators.length > 4 ? ` +${operators.length - 4}` : ''}`,
    schedule,
  ]);
  const total = (of: readonly number[]): string => digits(1000 * sum(of), ' µs');
  const totals = `${total(kernels.map(({ ms }) => ms))} when timed apart, over a floor of ${total(kernels.map(({ floor }) => floor.ms))}`;
  const header = ['step', 'µs', 'floor', 'bound by', 'workgroups', 'operators', 'schedule'];
  return table(`${label}: ${kernels.length} kernels, ${totals}`, header, rows, [3, 5, 6]);
}

function timeTable(rows: readonly Row[]): string[] {
  const peers = PEERS.filter((peer) => rows.some((row) => row.peers[peer]));
  const time = (figures?: Figures): string =>
    figures?.failure ? 'failed' : digits(figures?.ms, figures?.inexact ? '*' : '');
  const cells = rows.map(({ label, ours, peers: others, operations, checkedBy }) => [
    label,
    time(ours),
    digits(ratio(operations, ours.ms && ours.ms * 1e6)),
    ...peers.flatMap((peer) => [time(others[peer]), digits(ratio(others[peer]?.ms, ours.ms), '×')]),
    ours.error === undefined ? '' : ours.error === 0 ? 'exact' : ours.error.toExponential(1),
    checkedBy ? CHECKERS[checkedBy] : '',
  ]);
  const header = [
    'workload',
    'Scoria',
    'Gop/s',
    ...peers.flatMap((peer) => [PEER_TITLES[peer], 'speed-up']),
    'error',
    'against',
  ];
  return table('Median milliseconds for one run', header, cells, [0, header.length - 1]);
}

function geometricMeans(rows: readonly Row[]): string[] {
  const graphs = rows.filter(({ checkedBy }) => checkedBy !== 'motion');
  return [...new Set(graphs.map(({ ours }) => ours.mask))].flatMap((mask) =>
    PEERS.flatMap((peer) => {
      const masked = graphs.filter(({ ours }) => ours.mask === mask);
      const ratios = masked.flatMap(({ ours, peers }) => ratio(peers[peer]?.ms, ours.ms) ?? []);
      if (ratios.length < 2) return [];
      const mean = digits(geometricMean(ratios), '×');
      const over = `${PEER_TITLES[peer]}${mask ? `, with no ${mask}` : ''}`;
      return `Speed-up over ${over}: geometric mean ${mean} of ${ratios.length} graphs, least ${digits(Math.min(...ratios), '×')}`;
    }),
  );
}

function costTable(rows: readonly Row[]): string[] {
  const columns: readonly [string, (figures?: Figures) => number | undefined][] = [
    ['cold ms', (figures) => figures?.coldStartMs],
    ['warm ms', (figures) => figures?.warmStartMs],
    ['session MB', (figures) => figures?.sessionBytes && figures.sessionBytes / 1e6],
  ];
  const known = columns.filter(([, of]) => rows.some(({ ours }) => of(ours) !== undefined));
  const hasArm = rows.some(({ peers }) => peers.arm);
  const pair = <T>(ours: T, arms: T): T[] => (hasArm ? [ours, arms] : [ours]);
  const cells = rows.map(({ label, ours, peers }) => [
    label,
    ...known.flatMap(([, of]) => pair(ours, peers.arm).map((each) => digits(of(each)))),
  ]);
  const header = ['workload', ...known.flatMap(([title]) => pair(title, 'Arm'))];
  const isTimed = known.some(([title]) => title.endsWith(' ms'));
  const title = isTimed ? 'Start-up, from pipeline creation to the first result, and session memory' : 'Session memory';
  return known.length === 0 ? [] : table(title, header, cells);
}

function flowTable({ label, ours, peers: { arm } }: Row): string[] {
  if (!ours.msByFlags) return [];
  const both = (title: string, of: (figures?: Figures) => number | undefined): string[] => [
    title,
    digits(of(ours)),
    digits(of(arm)),
  ];
  const rows = [
    both('mean endpoint error, pixels', (figures) => figures?.endpointError),
    both(
      `% of vectors within ${AGREEMENT.pixels} pixel of Arm's`,
      (figures) => figures?.agreement && 100 * figures.agreement,
    ),
    both('ms with no flags', (figures) => figures?.ms),
    ...Object.keys(ours.msByFlags).map((flags) => both(`ms with ${flags}`, (figures) => figures?.msByFlags?.[flags])),
  ];
  return table(`${label}, grid 4, MEDIUM`, ['', 'Scoria', arm ? 'Arm' : ''], rows);
}

function computeTable({ length, kernels, submitMicroseconds: { blocking, awaited } }: ComputeReport): string[] {
  const rows = kernels.map(({ name, ms }) => [
    name,
    digits(ms),
    digits(length / ms / 1e6),
    digits(ms / kernels[0].ms, '×'),
  ]);
  return [
    ...table(`Compute, on ${length} elements of 32 bits`, ['kernel', 'ms', 'G elements/s', 'time of a copy'], rows),
    `A batch of one small fill takes ${digits(blocking, ' µs')} blocking, and ${digits(awaited, ' µs')} awaited.`,
  ];
}

function notes({ cases }: Report): string[] {
  return cases.flatMap(({ name, results }) =>
    results.flatMap(({ contender, mask, failure, inexact, error }) => {
      const who = `${name} on ${contender === 'scoria' ? 'Scoria' : PEER_TITLES[contender]}${mask ? `, no ${mask}` : ''}`;
      if (failure !== undefined) return `${who} failed: ${failure}`;
      return inexact ? `* ${who} is beyond the tolerance, with an error of ${error?.toExponential(1)}` : [];
    }),
  );
}

export function describeReport(report: Report): string[] {
  const rows = rowsOf(report);
  const kernels = rows.flatMap(kernelTable);
  return [
    ...(kernels.length > 0 ? ["Floors follow from the device's measured ceilings.", ...kernels, ''] : []),
    `${report.device}, ${report.scale} scale`,
    ...(report.compute ? computeTable(report.compute) : []),
    ...rows.flatMap(flowTable),
    ...costTable(rows),
    ...timeTable(rows),
    '',
    ...geometricMeans(rows),
    ...notes(report),
  ];
}
