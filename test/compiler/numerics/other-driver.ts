/** The numeric trials, for a test file that has chosen its own driver. A driver's variables are read once in a process. */
import { expect, test } from 'vitest';
import { range } from '../../../src/base/math.js';
import { deviceProfile } from '../../../src/gpu/compute/graph-pipeline.js';
import { graphTrial, operatorTrial, type Settings, trialsInARound } from './campaigns.js';
import { device, expectToPass } from './on-device.js';
import { EXTRAS } from '../../support/extras.js';

/** Of the operators' trials, every `step`th runs. With `SCORIA_SOAK` all do, and more graphs. */
export function testNumerics(name: RegExp, subgroupSize: number, settings: Settings, step: number): void {
  test('the driver is the one meant', () => {
    expect(deviceProfile(device)).toMatchObject({ name: expect.stringMatching(name), subgroupSize });
  });

  const trials = range(trialsInARound()).filter(
    (index) => EXTRAS.soak || (index + Math.log2(subgroupSize) / 2) % step === 0,
  );
  test.for(trials)('operators, trial %i', (index) => expectToPass(operatorTrial(index, settings)));
  test.for(range(EXTRAS.soak ? 40 : 2))('random graphs, trial %i', (index) =>
    expectToPass(graphTrial(index, settings)),
  );
}
