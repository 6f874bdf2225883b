/**
 * `npm run bench`. Cases go in waves: all of a wave are prepared and checked at once, on every core, and then each
 * contender is timed while the others wait.
 */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { newProgram, runProgram } from '../src/cli/frame.js';
import { printReport } from '../src/cli/report.js';
import { writeAtomically } from '../src/host/write.js';
import { serve } from './child.js';
import { COMPUTE_LENGTHS, timeCompute } from './compute.js';
import { findContenders } from './contenders.js';
import { throttle, type Trial } from './entry.js';
import { FlowCase } from './flow-case.js';
import { GraphCase } from './graph-case.js';
import { announce, findDevice, fitting } from './machine.js';
import { chooseCases, choosesCompute, defineOptions, type Flags } from './options.js';
import { describeReport, type Report } from './report.js';
import { WORKER, WORKER_FLAG } from './worker.js';
import { raceZoo } from './zoo/main.js';
import { choosesZoo, defineZooOptions } from './zoo/options.js';

/** A generous allowance, on the host and on the device, for all the processes of one case. */
const BYTES_PER_CASE = 3.5e9;

async function runWave(trials: readonly Trial[], { startup }: Flags): Promise<void> {
  const names = trials.map((trial) => trial.report().name);
  try {
    announce(`preparing and checking ${names.join(', ')}`);
    await Promise.all(trials.map((trial) => trial.load()));
    for (const [index, trial] of trials.entries()) {
      announce(`timing ${names[index]}`);
      await trial.time();
    }
  } finally {
    await Promise.all(trials.map((trial) => trial.close()));
  }
  for (const [index, trial] of trials.entries()) {
    if (!startup || !trial.timeStartUp) continue;
    announce(`starting ${names[index]} cold and warm`);
    await trial.timeStartUp();
  }
}

async function benchmark(patterns: readonly string[], flags: Flags): Promise<void> {
  const device = findDevice(flags.device);
  const small = flags.small ?? (!flags.full && device.kind === 'cpu');
  const cases = chooseCases(patterns, flags, small);
  const field = findContenders(cases.length > 0 ? flags : { ...flags, peers: [] }, device.properties.vendorID);
  const setting = { flags, field, throttle: throttle(flags.jobs) };

  const folder = mkdtempSync(join(tmpdir(), 'scoria-bench-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => process.exit(1));
  const trials = cases.map((each, index): Trial =>
    'flow' in each
      ? new FlowCase(each.name, each.flow, setting)
      : new GraphCase(each.name, each.source, join(folder, `${index}`), setting),
  );
  const wave = fitting(device, BYTES_PER_CASE, BYTES_PER_CASE);
  for (let first = 0; first < trials.length; first += wave) await runWave(trials.slice(first, first + wave), flags);

  const scale = small ? 'small' : 'full';
  if (choosesCompute(patterns)) announce('checking and timing the compute kernels');
  const compute = choosesCompute(patterns)
    ? await timeCompute(flags.device, COMPUTE_LENGTHS[scale], flags.repeat)
    : undefined;
  const report: Report = {
    version: 1,
    device: device.name,
    scale,
    cases: trials.map((trial) => trial.report()),
    compute,
  };
  printReport(report, flags.json, describeReport);
  if (flags.save !== undefined) writeAtomically(flags.save, `${JSON.stringify(report, undefined, 2)}\n`);
  const ours = report.cases.flatMap(({ results }) => results.filter(({ contender }) => contender === 'scoria'));
  if (ours.some(({ failure }) => failure !== undefined)) process.exitCode = 1;
}

if (process.argv[2] === WORKER_FLAG) await serve(WORKER);
else if (choosesZoo(process.argv.slice(2))) await runProgram(defineZooOptions(newProgram('bench')).action(raceZoo));
else await runProgram(defineOptions(newProgram('bench')).action(benchmark));
