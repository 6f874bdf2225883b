/**
 * The layer under faults and load, and its cache under abuse. `SCORIA_SOAK=1` runs the full repetitions that
 * docs/testing.md reports, and Valgrind.
 */
import { execFile } from 'node:child_process';
import {
  chmodSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { cargo } from '../../../tools/build/cargo.js';
import { EXTRAS } from '../../support/extras.js';
import { tempFolder } from '../../support/paths.js';
import { tool } from '../../support/process.js';
import { LoadProgram } from './program.js';

const timeout = EXTRAS.soak ? 3_600_000 : 300_000;
const program = new LoadProgram();

const matches = (text, pattern) => [...text.matchAll(pattern)].map((match) => match[1]);
const filesIn = (folder) => readdirSync(folder).map((name) => join(folder, name));

describe('faults beneath the layer', { timeout }, () => {
  test('each failed call gives its error once, leaks nothing, and can be retried', () => {
    const env = { VMEL_GRAPH_PROFILING: '1', VMEL_TENSOR_SEVERITY: 'warning' };
    const output = program.output('each_call_fails_in_turn', { beneath: 'faults', env });
    const reported = matches(output, /^reported (.*)/gm);
    const absorbed = matches(output, /^absorbed (.*)/gm);
    if (EXTRAS.soak) console.log({ reported: reported.length, absorbed });
    expect(reported).toEqual(
      expect.arrayContaining([
        'AllocateMemory: vkCreateTensorARM',
        'AllocateMemory: vkCreateDataGraphPipelinesARM',
        'CreateComputePipelines: vkCreateDataGraphPipelinesARM',
        'CreateShaderModule: vkCreateComputePipelines',
        'CreateBuffer: vkCreateDataGraphPipelineSessionARM',
        'CreateQueryPool: record',
        'CreateCommandPool: vkQueueSubmit',
        'QueueSubmit2: vkQueueSubmit',
      ]),
    );
    // Only what the layer can do without may fail unreported: queries, and the kernel for strided copies.
    const creations = absorbed.filter((call) => /^Create/.test(call));
    expect(creations).toHaveLength(matches(output, /(strided copies will be slow)/g).length);
    expect(absorbed.filter((call) => !/^(Create|Get|AllocateMemory)/.test(call))).toEqual([]);
    expect(output).not.toContain('panicked');
  });

  test('a lost device is reported by every later submission, and everything can be destroyed', () => {
    const env = { VMEL_GRAPH_PROFILING: '1' };
    const output = program.output('the_device_is_lost_at_each_point', { beneath: 'faults', env });
    expect(new Set(matches(output, /^lost at (\w+)/gm))).toEqual(
      new Set(['QueueSubmit', 'QueueSubmit2', 'GetSemaphoreCounterValue', 'GetQueryPoolResults']),
    );
  });
});

describe('load', { timeout }, () => {
  test('eight threads, one on a 128 KiB stack, compile, run and destroy at once', () => {
    const env = { REPEATS: EXTRAS.soak ? '25' : '2', SCORIA_CACHE: tempFolder() };
    expect(program.output('eight_threads', { env })).not.toContain('[error]');
  });

  test.each([
    ['inferences', 1000, 100_000],
    ['pipeline_lifetimes', 20, 1000],
    ['instance_lifetimes', 4, 200],
  ])("%s leave the layer's memory flat", (name, quick, full) => {
    const repeats = EXTRAS.soak ? full : quick;
    const use = JSON.parse(/{.*}/.exec(program.output(name, { env: { REPEATS: String(repeats) } }))[0]);
    if (EXTRAS.soak) console.log(repeats, name, use);
    expect(use.allocations).toBeGreaterThanOrEqual(repeats);
    // A side table may have moved to a new block.
    expect(use.blocksKept).toBeLessThan(3);
    expect(use.bytesKept).toBeLessThan(1024);
  });

  if (!EXTRAS.soak) return;
  test('Valgrind finds nothing in the layer', () => {
    const checks = ['--leak-check=full', '--show-leak-kinds=definite,indirect', '--keep-debuginfo=yes'];
    const env = {
      SCORIA_CACHE: tempFolder(),
      SCORIA_PROFILE: tempFolder(),
      SCORIA_CAPTURE: tempFolder(),
      REPEATS: '1',
    };
    const { status, stderr } = program.attempt('instance_lifetimes', { under: [tool('valgrind'), ...checks], env });
    expect(status, stderr).toBe(0);
    expect(stderr).toContain('ERROR SUMMARY');
    // The dynamic loader and lavapipe's LLVM have findings of their own, some of them on the layer's behalf.
    const isOurs = (report) => /VkLayer_Scoria/.test(report) && !/dl-load\.c|libLLVM/.test(report);
    expect(stderr.split(/^==\d+== \n/m).filter(isOurs)).toEqual([]);
  });
});

describe('the disk cache', { timeout }, () => {
  const run = (folder, variables = {}, name = 'one_lifetime') =>
    program.output(name, {
      env: { SCORIA_CACHE: folder, VMEL_GRAPH_SEVERITY: 'info', VMEL_COMMON_SEVERITY: 'warning', ...variables },
    });
  const [MISS, HIT] = ['plan compiled', 'plan found in the disk cache'];

  test('is private, and trusts no entry that is damaged, misplaced or open to others', () => {
    const folder = join(tempFolder(), 'new/cache');
    expect(run(folder)).toContain(MISS);
    expect([folder, ...filesIn(folder)].filter((path) => statSync(path).mode & 0o077)).toEqual([]);
    const sound = readFileSync(filesIn(folder)[0]);
    for (const spoil of [
      (file) => truncateSync(file, statSync(file).size - 1),
      (file) => writeFileSync(file, file === filesIn(folder)[0] ? '' : sound),
      (file) => chmodSync(file, 0o666),
    ]) {
      filesIn(folder).forEach(spoil);
      expect(run(folder)).toMatch(new RegExp(`ignoring cache entry[^]*${MISS}`));
    }
    expect(run(folder)).toContain(HIT);
  });

  test('a full disk or a killed process leaves no half-written entry', () => {
    const folder = tempFolder();
    const limited = { SCORIA_CACHE: folder, FILE_LIMIT: '20' };
    expect(run(folder, { ...limited, SURVIVE: '1' }, 'rewrite_with_small_files')).toContain(
      'cannot write to the cache',
    );
    expect(readdirSync(folder)).toEqual([]);

    const killed = program.attempt('rewrite_with_small_files', { env: limited });
    expect(killed.signal).toBe('SIGXFSZ');
    const [remains, ...others] = filesIn(folder);
    expect([remains, others]).toEqual([expect.stringMatching(/\.scoria-partial$/), []]);
    utimesSync(remains, 0, 0);
    expect(run(folder)).not.toContain('ignoring');
    expect(filesIn(folder)).not.toContain(remains);
  });

  test('processes share it', async () => {
    const folder = tempFolder();
    const {
      program: path,
      args,
      env,
    } = program.command('one_lifetime', { env: { SCORIA_CACHE: folder, VMEL_COMMON_SEVERITY: 'warning' } });
    const runs = await Promise.all(
      [0, 1, 2].map(() => promisify(execFile)(path, args, { env: { ...process.env, ...env } })),
    );
    expect(runs.map(({ stdout }) => stdout)).toEqual(Array(3).fill('begin one_lifetime\nend passed\n'));
    expect(run(folder)).toContain(HIT);
  });

  test('drops its oldest entries to keep to its size, and no other files', () => {
    const folder = tempFolder();
    const names = ['notes.txt', 'oldest.scoria-cache', 'older.scoria-cache', 'old.scoria-cache'];
    names.forEach((name, age) => {
      writeFileSync(join(folder, name), Buffer.alloc(500_000));
      utimesSync(join(folder, name), age, age);
    });
    run(folder, { SCORIA_CACHE_MB: '1' });
    expect(readdirSync(folder).filter((name) => names.includes(name))).toEqual(['notes.txt', 'old.scoria-cache']);
  });

  test('lives in the home folder, unless it is off or cannot be made', () => {
    const home = tempFolder();
    expect(run('off', { SCORIA_HOME: home })).toContain(MISS);
    expect(readdirSync(home)).toEqual([]);
    writeFileSync(join(home, 'pipelines'), '');
    expect(run(undefined, { SCORIA_HOME: home })).toContain(`cannot write to the cache in ${join(home, 'pipelines')}`);
  });
});

test('a capture holds the inputs of the first dispatch', { timeout }, () => {
  const folder = join(tempFolder(), 'captures');
  mkdirSync(folder);
  program.output('one_lifetime', { beneath: 'validation', env: { SCORIA_CAPTURE: folder, SCORIA_PROFILE: folder } });
  const [capture, profile] = filesIn(folder);
  const integers = (name) => [...new Int32Array(new Uint8Array(readFileSync(join(capture, name))).buffer)];
  expect(integers('tensor-0-0-0.bin')).toEqual(Array.from({ length: 64 }, (_, i) => i));
  expect(integers('constant-0.bin')).toEqual(Array.from({ length: 64 }, (_, i) => i + 2));
  expect(readFileSync(join(capture, 'module.spv'))).toEqual(readFileSync(join(program.folder, 'graph.spv')));
  expect(JSON.parse(readFileSync(profile, 'utf8')).steps[0].dispatch_count).toBe(2);
});

test("damaged plans and cache archives are refused, and the layer's modules form no circle", { timeout }, async () => {
  const output = await cargo(['test', '--release', '--package', 'scoria-layer', '--', '--nocapture'], {
    capture: true,
  });
  console.log(matches(output, /([\w ]+: \d+ accepted.*)/g).join('\n'));
  expect(output).toContain('5 passed; 0 failed');
  expect(output).toContain('modules_use_only_those_beneath_them ... ok');
});
