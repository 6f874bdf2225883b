/** Runs Arm's whole TOSA 1.0 conformance suite, and prints a row of the pass table for each operator. */
import { join } from 'node:path';
import { Command } from 'commander';
import { instructionSetOf, OPERATOR_NAMES, TOSA_INSTRUCTIONS } from '../../../src/graph/operators.js';
import { cacheFolder } from '../../../src/install/cache.js';
import { evaluateGraph } from '../../../src/reference/evaluate.js';
import { casesOf, runCase, type ConformanceCase } from './suite.js';
import { tosaTools } from './tools.js';

const command = new Command()
  .argument('[operators...]', 'the operators to test (default: all)')
  .option('--device <device>', 'a Vulkan device by index or name, or "reference"')
  .option('--suite <folder>', 'where the generated cases are kept (2 GB)', join(cacheFolder(), 'tosa-conformance'))
  .option('--match <pattern>', 'only cases whose name matches', '')
  .option('--most <count>', 'at most this many legal cases of each operator, evenly spaced', Number, Infinity)
  .parse();
const options = command.opts<{ device?: string; suite: string; match: string; most: number }>();
const operators =
  command.args.length > 0 ? command.args : OPERATOR_NAMES.filter((op) => instructionSetOf(op) === TOSA_INSTRUCTIONS);

const tools = await tosaTools();
const execute = evaluateGraph;

function sample(cases: ConformanceCase[]): ConformanceCase[] {
  const share = Math.min(options.most / cases.length, 1);
  return cases.filter((_, index) => Math.floor(index * share) !== Math.floor((index - 1) * share));
}

async function tally(cases: ConformanceCase[]): Promise<string> {
  let passed = 0;
  for (const test of cases) {
    try {
      await runCase(tools, test, execute);
      passed++;
    } catch (error) {
      console.error(`FAIL ${test.name}: ${(error as Error).message.replaceAll('\n', ' ')}`);
      process.exitCode = 1;
    }
  }
  return `${passed}/${cases.length}`;
}

for (const operator of operators) {
  const cases = casesOf(tools, operator, options.suite).filter(({ name }) => new RegExp(options.match).test(name));
  const legal = await tally(sample(cases.filter(({ description }) => !description.expected_failure)));
  const illegal = await tally(cases.filter(({ description }) => description.expected_failure));
  console.log(`| ${operator.toUpperCase()} | ${legal} | ${illegal} |`);
}
