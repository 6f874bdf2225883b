/** A verification in words. The file holds all of it. */
import { sum } from '../../base/math.js';
import { formatMs, formatNumber, tabulate } from '../report.js';
import type { Finding } from './finding.js';
import { hasFaults, type Verification } from './verify.js';

export function describeVerification(verification: Verification, path: string): Finding {
  const { device, target, families, timings } = verification;
  const runs = `${sum(families.map((each) => each.runs))} graphs on ${device}${target ? ` (target: ${target})` : ''}`;
  const giga = (rate: number, unit: string): string => `${formatNumber(rate / 1e9)} G${unit}/s`;
  const times = timings.map(({ name, ms, operationsPerSecond, bytesPerSecond }) => [
    name,
    formatMs(ms),
    giga(operationsPerSecond, 'op'),
    giga(bytesPerSecond, 'B'),
  ]);
  const faults = families.flatMap(({ family, element, faults }) =>
    faults.map((fault) => ({ ...fault, name: `${family}, ${element}` })),
  );
  const details = [
    ...faults.map(({ name, problem }) => `${name}: ${problem}`),
    ...tabulate(times, [1, 2, 3]),
    `the report is in ${path}`,
  ];
  if (!hasFaults(verification))
    return { subject: 'kernels', status: 'ok', summary: `${runs} agree with the reference`, details };
  const masks = new Set(faults.map(({ mendedBy }) => mendedBy));
  const workaround = masks.has(undefined) ? '' : ` Until that is mended, set SCORIA_MASK=${[...masks].join(',')}.`;
  return {
    subject: 'kernels',
    status: 'problem',
    summary: `${faults.length} of ${runs} FAILED`,
    details,
    remedy: `Update the driver, and attach the report to a bug.${workaround}`,
  };
}
