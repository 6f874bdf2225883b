/** Long runs of the random trials on any device. Workers are processes, so a driver's crash costs only one trial. */
import { fork } from 'node:child_process';
import { Command, Option } from 'commander';
import { range } from '../../../src/base/math.js';
import { namedDevice } from '../../../src/compiler/targets/devices.js';
import { Device } from '../../../src/gpu/compute/device.js';
import { graphTrial, GRAPHS_IN_A_TRIAL, operatorTrial, trialsInARound } from './campaigns.js';
import { byResults, byValidity, findFaults } from './check.js';
import { PROFILES } from './profiles.js';
import { COMBINATIONS } from './random-graphs.js';

const command = new Command()
  .addOption(new Option('--graphs <count>', 'runs this many random graphs').argParser(Number).conflicts('rounds'))
  .option('--rounds <count>', 'otherwise, runs every operator and type combination this many times', Number, 1)
  .option('--match <pattern>', 'only the combinations whose name matches', '')
  .option('--first <trial>', 'the number of the first trial', Number, 0)
  .option('--only <trials>', 'repeats these trials, given as a comma list')
  .option('--schedule <style>', 'gpu or cpu (default: either, at random)')
  .option('--target <name>', 'schedules kernels as for this named device, or validates them for it')
  .option('--networks', 'only the graphs that resemble models')
  .option('--mask <features>', 'a value of SCORIA_MASK (default: any, at random)')
  .option('--device <device>', 'a Vulkan device by index or name')
  .option('--validate', 'runs nothing, but compiles for several kinds of device and validates the kernels')
  .option('--jobs <count>', 'worker processes', Number, 1)
  .option('--seconds <limit>', 'starts no trial after this long', Number, Infinity)
  .option('--patience <seconds>', 'ends a trial after this long, as a fault', Number, 600)
  .parse();
const options = command.opts();
const combinations = COMBINATIONS.filter(({ name }) => new RegExp(options.match).test(name));
const settings = {
  ...(options.schedule !== undefined && { SCORIA_SCHEDULE: options.schedule }),
  ...(options.target !== undefined && { SCORIA_TARGET: options.target, SCORIA_SCHEDULE: '' }),
  ...(options.mask !== undefined && { SCORIA_MASK: options.mask }),
};

interface Outcome {
  readonly cases: number;
  readonly faults: readonly string[];
}

function serve(): void {
  const device = options.validate ? undefined : Device.open({ device: options.device });
  process.on('message', (index: number) => {
    const { cases, variant } = options.graphs
      ? graphTrial(index, settings, options.networks)
      : operatorTrial(index, settings, combinations);
    const profile = options.target ? namedDevice(options.target) : PROFILES[index % PROFILES.length];
    const judge = device ? byResults(device, variant) : byValidity(profile, variant);
    const faults = findFaults(judge, cases).map((fault) => `${JSON.stringify(variant)}\n${fault}`);
    process.send!({ cases: cases.size, faults });
  });
  process.on('disconnect', () => device?.dispose());
}

async function supervise(): Promise<void> {
  const count = options.graphs ? options.graphs / GRAPHS_IN_A_TRIAL : options.rounds * trialsInARound(combinations);
  const waiting: number[] =
    options.only?.split(',').map(Number) ?? range(Math.ceil(count)).map((i) => options.first + i);
  const total = { cases: 0, faults: 0 };

  const work = async (): Promise<void> => {
    let worker: ReturnType<typeof fork> | undefined;
    while (waiting.length > 0 && process.uptime() < options.seconds) {
      const index = waiting.shift()!;
      const timer = setTimeout(() => worker?.kill('SIGKILL'), 1000 * options.patience);
      const { cases, faults } = await new Promise<Outcome>((resolve) => {
        worker ??= fork(process.argv[1], process.argv.slice(2));
        worker.removeAllListeners('exit').once('message', resolve).send(index);
        worker.once('exit', (status, signal) => {
          worker = undefined;
          resolve({ cases: 0, faults: [`the process ended (${signal ?? status})`] });
        });
      });
      clearTimeout(timer);
      for (const fault of faults) console.log(`trial ${index}, ${fault}\n`);
      total.cases += cases;
      total.faults += faults.length;
      if (index % 50 === 49) console.log(`trial ${index}: ${total.cases} cases so far`);
    }
    worker?.disconnect();
  };
  await Promise.all(range(options.jobs).map(work));
  console.log(`${total.cases} cases, ${total.faults} faults, ${waiting.length} trials left out`);
  process.exitCode = total.faults > 0 ? 1 : 0;
}

if (process.send) serve();
else await supervise();
