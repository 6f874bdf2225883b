/** The layers as a C application meets them. The cases themselves are in cases/. */
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { tensorToNpy, writeNpy } from '../../../src/formats/npy/index.js';
import { evaluateGraph } from '../../../src/graph/reference/evaluate.js';
import { EXTRAS } from '../../support/extras.js';
import { fuzzRandom, fuzzRuns, mutateBytes } from '../../support/fuzz.js';
import { tempFolder } from '../../support/paths.js';
import { denseFiles, frameGraph } from './models.js';
import { CaseProgram } from './program.js';
import { describeShipping } from './shipping.js';

const program = new CaseProgram();

/** What validation 1.4.341 forbids or cannot follow when it is above the layers. These cases run with it beneath. */
const BEYOND_VALIDATION = {
  'it forbids asking for the layout, as the specification does': /^layout_of_an_optimal_image/,
  'it allows no unshaped graph': /^neural_graphics_sdk/,
  'it crashes on a template that holds tensors': /^(update_template|push_template|second_forms_of_binding)/,
  'it wants every stage named': /^graph_bindings_without_stages/,
  'it takes array elements for duplicates': /^graph_with_arrays_of_tensors/,
  'it wants resources, which the specification forbids with an identifier': /^pipeline_from_identifier/,
  'it allows no deferred graph': /^deferred_/,
  'it takes a specialized rank for 1': /^specialized_rank/,
};

function describeCases(title, validation, names, variables = {}) {
  describe(title, () => {
    let results;
    beforeAll(() => {
      results = program.run(validation, names, variables);
    });
    test.for(names)('%s', (name, { skip }) => {
      const { verdict, output } = results.get(name);
      // Only a GPU may skip a case, for a feature that its driver lacks.
      if (EXTRAS.gpu) skip(verdict === 'skipped', output.split('\n')[0]);
      expect(verdict, output).toBe('passed');
    });
  });
}

// Validation above the layers judges the application's calls and the answers, and not what a shader becomes.
const elementCases = program.names.filter((name) => name.startsWith('elements_'));
const bufferCases = program.names.filter((name) => name.startsWith('descriptor_buffer'));
const otherCases = program.names.filter(
  (name) =>
    ![...elementCases, ...bufferCases].includes(name) &&
    !Object.values(BEYOND_VALIDATION).some((pattern) => pattern.test(name)),
);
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

const FRAME_CASES = ['frame_in_memory_of_its_own', 'frame_in_pooled_memory'];

if (EXTRAS.gpu) {
  describeCases('on a GPU', 'beneath', ['elements_bfloat16', 'elements_float8', 'opaque_capture_data', ...FRAME_CASES]);
} else {
  const card = program.mockCard();
  const nvidia = { ...card, MOCK_NVIDIA: '1' };
  const aliasing = program.names.filter((name) => /alias|_images?($|_)/.test(name));
  describeCases("over a discrete NVIDIA card's memory types", 'beneath', [...aliasing, ...FRAME_CASES], nvidia);
  describeCases(
    'over that card, beyond what lavapipe validates',
    'none',
    ['opaque_capture_data', 'external_linear_images_need_mappable_memory'],
    nvidia,
  );

  program.addAssets({ ...denseFiles('long', 4, 12), ...denseFiles('short', 3, 12) });
  const sharing = [
    'shapes_share_their_weights',
    'weights_outlive_a_pipeline_that_never_ran',
    'one_changed_byte_repacks_one_tensor',
    'threads_that_race_share_weights_and_kernels',
  ];
  describeCases('sharing, in memory that the host maps', 'beneath', sharing, card);
  describeCases('sharing, on a discrete card', 'beneath', sharing, nvidia);
  describeShipping(program);
}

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

test.for([
  ['{ "version": 1, "choices": {}, }', 'it is not JSON'],
  ['{ "version": 1, "choices": [] }', '"choices" in it must map'],
  ['{ "version": 1, "choices": { "f32": "cpu w8" } }', 'it gives "f32" the tiling "cpu w8"'],
  [Buffer.from('\ufeff{}', 'utf16le'), 'it is not saved as UTF-8'],
] as const)('a damaged tuning table is reported by default, also on a cache hit: %#', ([content, fault]) => {
  const variables = { SCORIA_TUNING: tempFolder(), SCORIA_CACHE: tempFolder() };
  const [, name] = /^table (.*)/m.exec(program.output('print_tuning_name'));
  const path = join(variables.SCORIA_TUNING, name);
  writeFileSync(path, content);
  for (const origin of ['plan compiled', 'found in the disk cache']) {
    const { output, stderr } = program.run('none', ['print_creation_log'], variables).get('print_creation_log');
    expect(output).toContain(origin);
    expect(stderr).toContain(`ignoring the tuning table ${path}: ${fault}`);
  }
});

test('tensors inside a graph are saved by position and by kind, and the application is none the wiser', () => {
  const folder = tempFolder();
  const variables = { MODEL: 'frame', SCORIA_CAPTURE: folder, SCORIA_CAPTURE_TENSORS: '0, rescale, of another graph' };
  const { verdict, output } = program.run('beneath', ['print_model_log'], variables).get('print_model_log');
  expect(verdict, output).toBe('passed');
  const graph = frameGraph();
  const input = { ...graph.inputs[0].type, bytes: readFileSync(join(program.assets, 'frame-input.bin')) };
  const expected = [];
  evaluateGraph(graph, [input], (_, [result]) => expected.push(Buffer.from(writeNpy(tensorToNpy(result)))));
  const capture = join(folder, readdirSync(folder)[0]);
  const names = readdirSync(capture).filter((name) => name.endsWith('.npy'));
  expect(names).toEqual(['operator-0-CONV2D.npy', 'operator-1-RESCALE.npy', 'operator-3-RESCALE.npy']);
  expect(names.map((name) => readFileSync(join(capture, name)))).toEqual([0, 1, 3].map((at) => expected[at]));
  expect(program.output('print_model_log', { ...variables, SCORIA_CAPTURE_TENSORS: '9' })).toContain(
    'names none of its 4 operators',
  );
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
