/** What published files contain, against ONNX Runtime, through `loadModel`. */
import { expect, test } from 'vitest';
import { ONNX_OPERATORS } from '../../../src/formats/onnx/index.js';
import { Device } from '../../../src/gpu/compute/device.js';
import { EXTRAS } from '../../support/extras.js';
import { generate, loadAndRun, mismatches } from './node-cases.js';

/** Compiling costs ten times what the reference does, so the device gets only one case in this many. */
const SPACING = EXTRAS.soak ? 1 : 9;

test('recurrence, sampling, loops and ONNX Runtime’s own operators agree with it', async () => {
  const cases = await generate('published_cases.py', []);
  using device = Device.open();
  const failures = cases.flatMap((testCase, index) =>
    (index % SPACING === 0 ? (['reference', device] as const) : (['reference'] as const)).flatMap((where) => {
      const label = `${testCase.name} on the ${where === device ? 'device' : 'reference'}`;
      try {
        return mismatches(testCase, loadAndRun(testCase, where)).map((wrong) => `${label}: ${wrong}`);
      } catch (error) {
        return `${label}: ${error}`;
      }
    }),
  );
  expect(failures).toEqual([]);
  const covered = new Set(cases.flatMap(({ operators }) => operators));
  const own = ONNX_OPERATORS.filter((operator) => operator.includes('.') || operator.startsWith('Simplified'));
  expect(own.filter((operator) => !covered.has(operator))).toEqual([]);
}, 600_000);
