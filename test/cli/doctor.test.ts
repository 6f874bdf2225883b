import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import type { Finding } from '../../src/cli/doctor/finding.js';
import { describeVerification } from '../../src/cli/doctor/verification-report.js';
import { LAYER_MANIFESTS } from '../../src/host/package.js';
import { workspace } from './fixtures.js';

const { path, report } = workspace();
mkdirSync(path('empty'));

function problems(env: NodeJS.ProcessEnv): Finding[] {
  return report('doctor', env, 1).findings.filter(({ status }: Finding) => status === 'problem');
}

test('a working machine runs the tiny graph', () => {
  const { healthy, findings } = report('doctor');
  expect([healthy, ...findings.map(({ subject }: Finding) => subject)]).toEqual([
    true,
    'loader',
    'driver',
    'layers',
    'device',
    'shaders',
  ]);
  expect(findings[3].details).toEqual([
    expect.stringMatching(/f16 on .*; f32 on .*; i8 on /),
    'a tiny graph agrees with the reference',
  ]);
});

test('--verify runs every family of kernels, times a few, and writes its report', () => {
  const printed = report('doctor --verify --seconds 1', { GALLIVM_PERF: 'nopt' });
  expect(JSON.parse(readFileSync(path('scoria-report.json'), 'utf8'))).toEqual(printed);
  const { families, timings, profile, running } = printed.verification;
  expect(printed.findings.at(-1)).toMatchObject({ subject: 'kernels', status: 'ok' });
  expect(families.length).toBeGreaterThan(40);
  expect(families.filter(({ runs, faults }) => runs === 0 || faults.length > 0)).toEqual([]);
  expect(timings.filter(({ bytesPerSecond }) => bytesPerSecond > 0)).toHaveLength(6);
  expect([profile.subgroupSize > 0, running]).toEqual([true, undefined]);
});

test('a wrong kernel is a problem, and comes with the mask that avoids it', () => {
  const fault = { round: 0, problem: '3 elements differ', mendedBy: 'matrices', kernels: [], graph: '' };
  const families = [{ family: 'convolution', element: 'f16', runs: 1, faults: [fault] }];
  const verification = { device: 'a GPU', driverVersion: 1, settings: {}, families, timings: [] };
  expect(describeVerification(verification, 'report.json')).toMatchObject({
    status: 'problem',
    details: ['convolution, f16: 3 elements differ', 'the report is in report.json'],
    remedy: expect.stringContaining('SCORIA_MASK=matrices'),
  });
});

test('a missing loader', () => {
  // The dynamic linker gives up at the first file of the name, so an empty one hides the machine's own.
  mkdirSync(path('lib'));
  writeFileSync(path('lib/libvulkan.so.1'), '');
  expect(problems({ LD_LIBRARY_PATH: path('lib'), SCORIA_HOME: path('empty') })).toMatchObject([
    { subject: 'loader', remedy: expect.stringContaining('libvulkan1') },
  ]);
});

test('a missing driver', () => {
  const nowhere = Object.fromEntries(
    ['SCORIA_HOME', 'XDG_DATA_DIRS', 'XDG_DATA_HOME', 'XDG_CONFIG_DIRS'].map((name) => [name, path('empty')]),
  );
  expect(problems({ ...nowhere, VK_DRIVER_FILES: undefined, VK_ICD_FILENAMES: undefined })).toMatchObject([
    { subject: 'driver', remedy: expect.stringMatching(/Install .*mesa-vulkan-drivers.*lavapipe/) },
  ]);
});

test('a variable that hides the drivers', () => {
  expect(problems({ VK_DRIVER_FILES: path('gone.json') })).toMatchObject([
    { subject: 'driver', remedy: expect.stringMatching(/VK_DRIVER_FILES names .*gone.json, which does not exist/) },
  ]);
});

test('a missing layer library', () => {
  const manifests = path('layer/share/vulkan/explicit_layer.d');
  cpSync(LAYER_MANIFESTS, manifests, { recursive: true });
  expect(problems({ SCORIA_LAYER_DIR: manifests })).toMatchObject([
    {
      subject: 'layers',
      summary: expect.stringMatching(/libVkLayer_Scoria.so is missing/),
      remedy: expect.stringContaining('SCORIA_LAYER_DIR'),
    },
  ]);
});
