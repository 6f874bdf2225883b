/** The importer against the `onnx` package's own node tests, and against ONNX Runtime, on the reference. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ScoriaError } from '../../../src/base/errors.js';
import { ONNX_OPERATORS } from '../../../src/formats/onnx/index.js';
import { evaluateGraph } from '../../../src/graph/reference/evaluate.js';
import { fuzzRuns } from '../../support/fuzz.js';
import { repoPath, tempFolder } from '../../support/paths.js';
import { peer } from '../../support/peers.js';
import { runOk } from '../../support/process.js';
import { importCase, mismatches, type NodeCase } from './node-cases.js';

/** What TOSA cannot express. A case may be refused for nothing else. */
const BEYOND_TOSA = /no element type|integers have 32 bits|no empty tensors|allows at most 6|drops at random/;

/** Cases whose stored answer Scoria misses. Each must still differ, so that this list stays true. */
const KNOWN_DIFFERENCES = [
  // It needs doubles.
  /log1p_near_negative_one_float64/,
];

async function generate(script: string, args: readonly string[]): Promise<NodeCase[]> {
  const file = join(tempFolder(), 'cases.json');
  runOk((await peer('onnx')).python, ['-B', repoPath('test/peers/onnx', script), file, ...args]);
  return JSON.parse(readFileSync(file, 'utf8')) as NodeCase[];
}

test('random chains of operators agree with ONNX Runtime', async () => {
  const cases = await generate('random_cases.py', [String(fuzzRuns(150)), process.env.SCORIA_FUZZ_SEED ?? '1']);
  expect(cases).toHaveLength(fuzzRuns(150));
  for (const testCase of cases) {
    const { graph, inputs } = importCase(testCase);
    expect(mismatches(testCase, evaluateGraph(graph, inputs)), testCase.name).toEqual([]);
  }
});

test('every node test passes, or is beyond TOSA', async () => {
  const cases = await generate('node_cases.py', ONNX_OPERATORS);
  const passed: NodeCase[] = [];
  const failures: string[] = [];
  for (const testCase of cases.filter(({ outside }) => !outside)) {
    try {
      const { graph, inputs } = importCase(testCase);
      const wrong = mismatches(testCase, evaluateGraph(graph, inputs));
      const isKnown = KNOWN_DIFFERENCES.some((pattern) => pattern.test(testCase.name));
      if (wrong.length > 0 !== isKnown) failures.push(`${testCase.name}: ${wrong[0] ?? 'passes now'}`);
      if (wrong.length === 0) passed.push(testCase);
    } catch (error) {
      if (!(error instanceof ScoriaError && BEYOND_TOSA.test(error.message)))
        failures.push(`${testCase.name}: ${error}`);
    }
  }
  console.log(`${passed.length} of ${cases.length} node tests pass`);
  expect(failures).toEqual([]);
  expect(passed.length).toBeGreaterThanOrEqual(1540);
  const covered = new Set(passed.flatMap(({ operators }) => operators));
  expect(ONNX_OPERATORS.filter((operator) => !covered.has(operator))).toEqual([]);
});
