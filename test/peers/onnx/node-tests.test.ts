/** The `onnx` package's own node tests, for every operator that imports, on the reference. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ScoriaError } from '../../../src/base/errors.js';
import { ONNX_OPERATORS } from '../../../src/formats/onnx/index.js';
import { evaluateGraph } from '../../../src/reference/evaluate.js';
import { repoPath, tempFolder } from '../../support/paths.js';
import { peer } from '../../support/peers.js';
import { runOk } from '../../support/process.js';
import { importCase, mismatches, type NodeCase } from './node-cases.js';

/** What TOSA cannot express. A case may be refused for nothing else. */
const BEYOND_TOSA = /no element type|integers have 32 bits|no empty tensors|allows at most 6|drops at random/;

/** Cases whose stored answer other implementations miss too. Each must still differ, so that this list stays true. */
const DISPUTED = [
  // They need more precision than their own operators have. ONNX's reference implementation fails them.
  /logsoftmax_small_log_probability_.*_expanded/,
  // The answer was rounded to fp16 at every step, and is two units in the last place from ours.
  /attention_4d_causal_fp16/,
  // It counts the overhang of `ceil_mode` as padding. ONNX Runtime, like Scoria, does not.
  /averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True/,
];

test('every case passes, or is beyond TOSA', async () => {
  const file = join(tempFolder(), 'cases.json');
  runOk((await peer('onnx')).python, [repoPath('test/peers/onnx/node_cases.py'), file, ...ONNX_OPERATORS]);
  const cases = JSON.parse(readFileSync(file, 'utf8')) as NodeCase[];
  const passed: NodeCase[] = [];
  const failures: string[] = [];
  for (const testCase of cases.filter(({ outside }) => !outside)) {
    try {
      const { graph, inputs } = importCase(testCase);
      const wrong = mismatches(testCase, evaluateGraph(graph, inputs));
      const isDisputed = DISPUTED.some((pattern) => pattern.test(testCase.name));
      if (wrong.length > 0 !== isDisputed) failures.push(`${testCase.name}: ${wrong[0] ?? 'passes now'}`);
      if (wrong.length === 0) passed.push(testCase);
    } catch (error) {
      if (!(error instanceof ScoriaError && BEYOND_TOSA.test(error.message)))
        failures.push(`${testCase.name}: ${error}`);
    }
  }
  expect(failures).toEqual([]);
  expect(passed.length).toBeGreaterThanOrEqual(1449);
  const covered = new Set(passed.flatMap(({ operators }) => operators));
  expect(ONNX_OPERATORS.filter((operator) => !covered.has(operator))).toEqual([]);
});
