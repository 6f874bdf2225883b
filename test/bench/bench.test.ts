import { expect, test } from 'vitest';
import { worstError } from '../../bench/compare.js';
import { chooseCases, type Flags } from '../../bench/options.js';
import { describeReport, type Report } from '../../bench/report.js';
import { tensorOf } from '../../src/base/elements.js';
import { describeExtra } from '../support/extras.js';
import { repoPath } from '../support/paths.js';
import { runOk } from '../support/process.js';

test('errors are absolute for integers, and relative to the element or the tensor for floats', () => {
  const error = (element: 'i8' | 'f16', actual: number[], expected: number[]) =>
    worstError(tensorOf(element, [actual.length], actual), tensorOf(element, [expected.length], expected));
  expect(error('i8', [1, 5], [1, 3])).toBe(2);
  expect(error('f16', [0, 0, 0, 5], [0, 0, 0, 4])).toBe(0.25);
  expect(error('f16', [1, 0, 0, 4], [0, 0, 0, 4])).toBe(0.5);
  expect(error('f16', [NaN, 1], [1, 1])).toBe(Infinity);
  const ones = new Array<number>(70000).fill(1);
  expect(error('f16', [...ones, 1.5], [...ones, 1])).toBe(0.5);
});

test('workloads are chosen by parts of their names, with sizes', () => {
  const names = (...patterns: string[]) => chooseCases(patterns, {} as Flags, false).map(({ name }) => name);
  expect(names('matmul', 'vit@3', 'resnet50-fp16@2x32x48')).toEqual([
    'matmul-fp16',
    'matmul-int8',
    'vit-fp16@3',
    'resnet50-fp16@2x32x48',
  ]);
  expect(names()).toHaveLength(17);
  expect(() => names('alexnet')).toThrow(/alexnet/);
  expect(() => names('vit@0')).toThrow(/no size/);
});

test('the report gives ratios, and names failures', () => {
  const timed = (name: string, ms: number, theirs: number) => ({
    name,
    results: [{ contender: 'scoria', ms } as const, { contender: 'arm', ms: theirs } as const],
  });
  const failed = { name: 'c', results: [{ contender: 'scoria', failure: 'wrong outputs' } as const] };
  const cases = [timed('a', 1, 2), timed('b', 0.5, 4), failed];
  const text = describeReport({ version: 1, device: 'GPU', scale: 'full', cases }).join('\n');
  expect(text).toMatch(/^b +0.500 +4.00 +8.00×$/m);
  expect(text).toContain('geometric mean 4.00× of 2 graphs, least 2.00×');
  expect(text).toContain('c on Scoria failed: wrong outputs');
});

test('a run checks, times and profiles a workload', () => {
  const flags = 'matmul-int8@64x64 --small --peers none --reference --repeat 2 --json'.split(' ');
  const output = runOk(process.execPath, ['--import', 'tsx', repoPath('bench/main.ts'), ...flags], { cwd: repoPath() });
  const [{ checkedBy, operations, results }] = (JSON.parse(output) as Report).cases;
  const [{ error, ms, coldStartMs, warmStartMs, sessionBytes, kernels = [] }] = results;
  expect([checkedBy, operations, error]).toEqual(['reference', 2 * 64 ** 3, 0]);
  expect(kernels.flatMap(({ operators }) => operators)).toContain('MATMUL');
  for (const figure of [ms, coldStartMs, warmStartMs, sessionBytes, kernels[0].ms, kernels[0].floor.ms]) {
    expect(figure).toBeGreaterThan(0);
  }
});

describeExtra('soak', 'the compute kernels', () => {
  test('are checked, and timed beside a copy', () => {
    const flags = 'compute --small --repeat 1'.split(' ');
    const output = runOk(process.execPath, ['--import', 'tsx', repoPath('bench/main.ts'), ...flags], {
      cwd: repoPath(),
    });
    expect(output).toMatch(/^copy \w+ .* 1\.00×$/m);
    for (const name of ['SAXPY', 'reduce', 'scan', 'histogram', 'sort'])
      expect(output).toMatch(RegExp(`^${name}.*\\d×$`, 'm'));
  });
});
