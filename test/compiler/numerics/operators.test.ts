import { test } from 'vitest';
import { range } from '../../../src/base/math.js';
import { graphTrial, operatorTrial, trialsInARound } from './campaigns.js';
import { expectToPass } from './on-device.js';

test.for(range(trialsInARound()))('every operator and type combination, trial %i', (index) => {
  expectToPass(operatorTrial(index));
});

test.for(range(20))('random graphs, trial %i', (index) => {
  expectToPass(graphTrial(index));
});
