/** What Scoria does to the process that it is in, and gives to the programs that it starts. */
import { describe, expect, it } from 'vitest';
import { cachedLavapipe } from '../../src/host/cache.js';
import { describeWith, repoPath } from '../support/paths.js';
import { runProgram, runScoria } from '../support/process.js';

const program = (name, args = [], env = {}) =>
  runProgram(process.execPath, [repoPath('test/runtime/programs', name), ...args.map(String)], { env });

describeWith(process.platform === 'linux', 'Linux', 'workers', () => {
  it('open devices at once, and leave nothing however they end', () => {
    // Freed memory then goes back to the system at once, so that what stays resident is what leaked.
    const { status, stdout, stderr } = program('workers.js', [], { MALLOC_MMAP_THRESHOLD_: '65536' });
    expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
    const { rounds, isEnvironmentKept } = JSON.parse(stdout);
    expect(isEnvironmentKept).toBe(true);
    for (const { answers, threads, descriptors, megabytes } of rounds) {
      expect(answers).toEqual(Array(4).fill([true, 42]));
      expect([threads, descriptors]).toEqual([rounds[0].threads, rounds[0].descriptors]);
      // Each round's devices hold 256 MB.
      expect(megabytes - rounds[0].megabytes).toBeLessThan(100);
    }
  });
});

it.each([
  [0, 64, 2],
  [30, 64, 2],
  [0, 2048, 40],
])('process.exit keeps its status %i ms into a run of side %i', (...args) => {
  expect(program('exit.js', args)).toMatchObject({ status: 7, stderr: '' });
});

it('lending enough memory to start a collection in that very call does not crash', () => {
  expect(program('loans.js')).toMatchObject({ status: 0, stderr: '', stdout: 'lent' });
});

describe('scoria env', () => {
  it('prints the variables for a shell, and as JSON', () => {
    const env = { VK_ADD_LAYER_PATH: "/it's here", VK_INSTANCE_LAYERS: undefined };
    const variables = JSON.parse(runScoria(['env', '--json'], { env }).stdout);
    expect(variables.VK_INSTANCE_LAYERS).toBe('VK_LAYER_ML_Graph_Emulation:VK_LAYER_ML_Tensor_Emulation');
    expect(variables.VK_ADD_LAYER_PATH).toMatch(/explicit_layer\.d:\/it's here$/);
    expect(runScoria(['env'], { env }).stdout).toMatch(/^export VK_ADD_LAYER_PATH='.*:\/it'\\''s here'$/m);
  });
});

describeWith(cachedLavapipe(), "set-up's lavapipe", 'on a machine whose own drivers give no device', () => {
  it('a launched program gets the loader and driver that doctor calls ready', () => {
    const env = { VK_DRIVER_FILES: undefined, LD_LIBRARY_PATH: undefined, XDG_DATA_DIRS: '/no/such/folder' };
    const summaries = (...prefix) => {
      const { findings } = JSON.parse(runScoria([...prefix, 'doctor', '--json'], { env }).stdout);
      return findings.filter(({ subject }) => /loader|driver|device/.test(subject)).map(({ summary }) => summary);
    };
    expect(JSON.parse(runScoria(['env', '--json'], { env }).stdout).VK_DRIVER_FILES).toBe(cachedLavapipe());
    // With a driver named, doctor has no fallback of its own, and so reports what any program would find.
    const launched = summaries('launch', '--', process.execPath, repoPath('dist/cli/main.js'));
    expect(launched).toEqual(summaries());
    expect(launched.join()).toContain('llvmpipe');
  });
});
