/** The layers as a C application meets them. The cases themselves are in cases/. */
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { fuzzRandom, fuzzRuns, mutateBytes } from '../../support/fuzz.js';
import { tempFolder } from '../../support/paths.js';
import { CaseProgram } from './program.js';

const program = new CaseProgram();

function describeCases(title, validation, names, variables = {}) {
  describe(title, () => {
    let results;
    beforeAll(() => {
      results = program.run(validation, names, variables);
    });
    test.for(names)('%s', (name, { skip }) => {
      const { verdict, output } = results.get(name);
      skip(verdict === 'skipped', output.split('\n')[0]);
      expect(verdict, output).toBe('passed');
    });
  });
}

// Validation above the layers judges the application's calls and the answers, and not what a shader becomes.
const elementCases = program.names.filter((name) => name.startsWith('elements_'));
const bufferCases = program.names.filter((name) => name.startsWith('descriptor_buffer'));
const otherCases = program.names.filter((name) => ![...elementCases, ...bufferCases].includes(name));
describeCases('with validation above the layers', 'above', [...otherCases, 'elements_int8']);
// Validation 1.4.341 wraps tensor views, and passes its wrappers on to vkGetDescriptorEXT.
describeCases('with validation above, wrapping no handles', 'above', bufferCases, { VK_LAYER_UNIQUE_HANDLES: '0' });
describeCases('with validation beneath the layers', 'beneath', program.names);
describeCases(
  'without 8-bit and 16-bit storage, or int64',
  'beneath',
  ['elements_bool', 'elements_int8', 'elements_float16', 'random_copies'],
  {
    SCORIA_MASK: 'storage8,storage16,int64',
  },
);

// The times mean something on a GPU: name its driver in VK_DRIVER_FILES.
test('tensor shaders give the same bytes as their twins on storage buffers', () => {
  const table = program.output('print_shader_times');
  console.log(table);
  expect(table.match(/x$/gm)).toHaveLength(9);
});

test('the graph layer alone says what to add', () => {
  expect(program.output('graph_layer_alone')).toContain('VK_LAYER_ML_Tensor_Emulation');
});

describe('a faulty graph is refused, in the log and in the creation log', () => {
  let lines;
  beforeAll(() => {
    lines = program.output('print_refusals').split('\n');
  });
  test.each([
    ['format', 'the input at set 0, binding 0 is i32[8] in the graph, but is described as VK_FORMAT_R32_SFLOAT [8]'],
    ['rank', 'is i32[8] in the graph, but is described as VK_FORMAT_R32_SINT [1,8]'],
    ['shape', 'the output at set 0, binding 1 is i32[8] in the graph, but is described as VK_FORMAT_R32_SINT [9]'],
    ['inferred', 'is i8[1,2,3,4] in the graph, but is described as VK_FORMAT_R8_SINT [1,3,2,4]'],
    ['constant', "constant 0, i32[8], is not among the pipeline's constants"],
    ['resource', 'the output at set 0, binding 1, i32[8], has no tensor description'],
    ['entry', 'there is no graph entry point "absent": the module has "main"'],
    ['unset', 'output 0 (set 0, binding 1) is never set'],
    ['rule', /ADD\(i32\[8\], i32\[3\]\) at %\d+: the extents of each axis must be equal, or 1/],
  ])('%s', (label, message) => {
    const at = lines.findIndex((line) => line.startsWith(`refused ${label}: `));
    expect(lines[at]).toMatch(message);
    expect(lines[at - 1]).toMatch(message);
  });
});

test("profiling gives Arm's JSON, and a fused kernel lists its operators", () => {
  const profile = JSON.parse(program.output('print_profile', { VMEL_GRAPH_PROFILING: '1' }));
  expect(profile.timestamp_period_ns).toBeGreaterThan(0);
  expect(new Set(profile.samples.map((sample) => sample.submission)).size).toBe(2);
  for (const sample of profile.samples) {
    expect(sample).toMatchObject({
      pipeline_kind: 'tosa',
      graph_dispatch: expect.any(Number),
      pipeline_index: expect.any(Number),
    });
    expect(sample.cycle_count_delta).toBe(sample.cycle_count_after - sample.cycle_count_before);
    expect(sample.time_ms).toBeCloseTo((sample.cycle_count_delta * profile.timestamp_period_ns) / 1e6, 5);
  }
  const names = profile.by_operator.map((row) => row.operator_name);
  expect(names.length).toBeLessThan(3);
  for (const op of ['MUL', 'REDUCE_SUM', 'ADD']) expect(names.join()).toContain(op);
  for (const row of profile.by_operator) {
    expect(row.dispatch_count).toBe(2);
    expect(row.total_time_ms).toBeCloseTo(row.min_time_ms + row.max_time_ms, 5);
    expect(row.total_time_ms).toBeCloseTo(2 * row.average_time_ms, 5);
  }
});

test('the disk cache serves a second start, and a damaged entry is a miss', () => {
  const folder = tempFolder();
  const isHit = () => /disk cache/.test(program.output('print_creation_log', { SCORIA_CACHE: folder }));
  expect([isHit(), isHit()]).toEqual([false, true]);
  const files = readdirSync(folder, { recursive: true }).map((name) => join(folder, String(name)));
  for (const file of files.filter((path) => statSync(path).isFile())) {
    writeFileSync(
      file,
      readFileSync(file).map((byte, i) => (i % 97 === 96 ? ~byte : byte)),
    );
  }
  expect([isHit(), isHit()]).toEqual([false, true]);
});

test.each([
  ['graphs', ['scale.spv', 'shift.spv']],
  ['shaders', ['add.spv', 'functions.spv', 'specialized.spv']],
])('damaged %s never crash the application', (kind, names) => {
  const random = fuzzRandom();
  const corpus = names.map((name) => readFileSync(join(program.assets, name)));
  const modules = Array.from({ length: fuzzRuns(100) }, () => {
    const bytes = mutateBytes(random.pick(corpus), random);
    return [Buffer.from(Uint32Array.of(bytes.length >> 2).buffer), bytes.subarray(0, bytes.length & ~3)];
  });
  writeFileSync(join(program.assets, `damaged-${kind}.bin`), Buffer.concat(modules.flat()));
  const output = program.output(`damaged_${kind}`);
  const [accepted, refused] = ['accepted', 'refused'].map(
    (word) => output.split('\n').filter((line) => line === word).length,
  );
  console.log(`${kind} through the layer:`, { accepted, refused });
  expect(accepted + refused).toBe(modules.length);
  expect(Math.min(accepted, refused)).toBeGreaterThan(0);
  expect(output.match(/.*(internal error|TypeError|RangeError|panicked).*/)?.[0]).toBeUndefined();
});
