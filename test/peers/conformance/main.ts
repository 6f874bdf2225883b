/** Runs Arm's TOSA 1.0 conformance suite, and prints a row of the pass table for each operator. */
import { join } from 'node:path';
import { Command } from 'commander';
import { Device } from '../../../src/gpu/compute/device.js';
import { instructionSetOf, OPERATOR_NAMES, TOSA_INSTRUCTIONS } from '../../../src/graph/operators.js';
import { cacheFolder } from '../../../src/host/cache.js';
import { evaluateGraph } from '../../../src/graph/reference/evaluate.js';
import { runGuarded } from '../../compiler/numerics/guarded-run.js';
import { casesOf, runCase, sample, type ConformanceCase, type Execute } from './suite.js';
import { tosaTools } from './tools.js';

const command = new Command()
  .argument('[operators...]', 'the operators to test (default: all)')
  .option('--on <list>', 'the reference, and the schedules to run on the device', 'reference,gpu,cpu')
  .option('--device <device>', 'a Vulkan device by index or name')
  .option('--suite <folder>', 'where the generated cases are kept (3 GB)', join(cacheFolder(), 'tosa-conformance'))
  .option('--match <pattern>', 'only cases whose name matches', '')
  .option('--each <count>', 'at most this many cases for each type combination and data set', Number, Infinity)
  .parse();
const options = command.opts<{ on: string; device?: string; suite: string; match: string; each: number }>();
const operators =
  command.args.length > 0 ? command.args : OPERATOR_NAMES.filter((op) => instructionSetOf(op) === TOSA_INSTRUCTIONS);

const tools = await tosaTools();
let device: Device | undefined;

function executor(name: string): Execute {
  if (name === 'reference') return evaluateGraph;
  const opened = (device ??= Device.open({ device: options.device }));
  const variant = { settings: { SCORIA_SCHEDULE: name }, poisons: [0xff] };
  return (graph, inputs) => runGuarded(opened, graph, inputs, variant);
}

function tally(cases: ConformanceCase[], on: string): string {
  let passed = 0;
  for (const test of cases) {
    try {
      runCase(tools, test, executor(on));
      passed++;
    } catch (error) {
      console.error(`FAIL ${on} ${test.name}: ${(error as Error).message.replaceAll('\n', ' ')}`);
      process.exitCode = 1;
    }
  }
  return `${passed}/${cases.length}`;
}

for (const operator of operators) {
  const cases = casesOf(tools, operator, options.suite).filter(({ name }) => new RegExp(options.match).test(name));
  const legal = cases.filter(({ description }) => !description.expected_failure);
  const illegal = cases.filter(({ description }) => description.expected_failure);
  const results = options.on.split(',').map((on) => tally(sample(legal, options.each), on));
  console.log(`| ${[operator.toUpperCase(), legal.length, ...results, tally(illegal, 'reference')].join(' | ')} |`);
}
device?.dispose();
