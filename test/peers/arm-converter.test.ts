/** The converter, `dump` and `update` beside Arm's tools, in both directions. */
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { tensorValues } from '../../src/base/elements.js';
import { DYNAMIC } from '../../src/base/shape.js';
import type { HostTensor } from '../../src/base/tensor.js';
import { elementOfFormat } from '../../src/base/vk-format.js';
import { Device } from '../../src/gpu/compute/device.js';
import { convertModel, type ConvertOptions } from '../../src/formats/convert/index.js';
import { npyToTensor, readNpy, tensorToNpy, writeNpy } from '../../src/formats/npy/index.js';
import { writeTosa } from '../../src/formats/tosa/index.js';
import { decodeVgf, describeVgf, encodeVgf, scenarioTemplate } from '../../src/formats/vgf/index.js';
import { VGF_VERSIONS } from '../../src/formats/vgf/layout.js';
import { type Graph, GraphBuilder } from '../../src/graph/index.js';
import { evaluateGraph } from '../../src/graph/reference/evaluate.js';
import { loadModel } from '../../src/runtime/model.js';
import { inputsFor, port, quantizedModel, SHADER_MODELS, withShaders } from '../formats/convert/models.js';
import { randomVgf, toPlain } from '../native/vgf/random-vgf.js';
import { describeExtra } from '../support/extras.js';
import { sharedPath, tempFolder } from '../support/paths.js';
import { armLayerEnvironment, peer } from '../support/peers.js';
import { runOk, runScoria } from '../support/process.js';
import { Random } from '../support/random.js';

const arm = await peer('arm');
const folder = tempFolder();
const device = Device.open();
afterAll(() => device.dispose());

/** The commands in `bin` start Python only to find these programs. */
const program = (pack: string, name: string) => (args: readonly string[], env?: NodeJS.ProcessEnv) =>
  runOk(join(arm.sitePackages, pack, 'binaries/bin', name), args, { cwd: folder, env });
const [converter, runner] = [
  program('model_converter', 'model-converter'),
  program('scenario_runner', 'scenario-runner'),
];
const [dump, updater] = [program('vgf_lib', 'vgf_dump'), program('vgf_lib', 'vgf_updater')];

const read = (name: string) => readFileSync(join(folder, name));
function write(name: string, content: string | Uint8Array): string {
  writeFileSync(join(folder, name), content);
  return name;
}

function convertWithArm(tosa: Uint8Array, flags: readonly string[] = []): Uint8Array {
  converter(['-i', write('model.tosa', tosa), '-o', 'arm.vgf', ...flags]);
  return read('arm.vgf');
}

/** Fills in the scenario that Arm's `vgf_dump` makes for the file, and runs it with Arm's runner and layers. */
function runWithArm(bytes: Uint8Array, inputs: readonly HostTensor[]): HostTensor[] {
  const vgf = decodeVgf(bytes);
  const typeOf = (resource: number) => elementOfFormat(vgf.resources[resource].format)!;
  const scenario = JSON.parse(dump(['-i', write('run.vgf', bytes), '--scenario-template']));
  // The shaders are in the file.
  scenario.resources = scenario.resources.filter((resource: object) => !('shader' in resource));
  scenario.commands[0].dispatch_graph.shader_substitutions = [];
  vgf.inputs.forEach(({ binding, resource }, index) =>
    write(`INPUT_${index}.npy`, writeNpy(tensorToNpy(inputs[binding], typeOf(resource).unsigned))),
  );
  const text = JSON.stringify(scenario).replace(/TEMPLATE_PATH_TENSOR_(\w+)/g, `${folder}/$1.npy`);
  runner(['--scenario', join(folder, write('scenario.json', text))], armLayerEnvironment(arm));
  return vgf.outputs.map(({ resource }, i) => npyToTensor(readNpy(read(`OUTPUT_${i}.npy`)), typeOf(resource).element));
}

function expectResults([output]: readonly HostTensor[], graph: Graph) {
  const [expected] = evaluateGraph(graph, inputsFor(graph));
  expect([...tensorValues(output)]).toEqual([...tensorValues(expected)].map((value) => expect.closeTo(value, 4)));
}

const MODELS = Object.entries({ 'a quantized convolution': quantizedModel(), ...SHADER_MODELS });

test.for(MODELS)("Arm's runner and layers run our VGF of %s", ([, graph]) => {
  const vgf = encodeVgf(convertModel(withShaders(graph), { replicatedComposites: true, debugInfo: true }));
  expectResults(runWithArm(vgf, inputsFor(graph)), graph);
});

test.for(MODELS)("we run Arm's VGF of %s", ([, graph]) => {
  using model = loadModel(convertWithArm(withShaders(graph), ['--emit-debug-info']), { device });
  expectResults(model.runSync(inputsFor(graph)), graph);
});

const [, convolutions] = MODELS[3];
test.for<[string, Uint8Array, ConvertOptions]>([
  ['unsigned ports and a folded weight', writeTosa(quantizedModel()), {}],
  ['dynamic extents', writeTosa(quantizedModel(DYNAMIC)), {}],
  ['shaders and an unused input', withShaders(convolutions), {}],
  ['full narrowing', writeTosa(convolutions), { typeNarrowing: 'full' }],
  ['partial narrowing', writeTosa(convolutions), { typeNarrowing: 'partial' }],
  ['narrowing inside', writeTosa(convolutions), { typeNarrowing: 'full_preserve_io' }],
])("the tables and constants are those of Arm's converter: %s", ([, tosa, options]) => {
  const theirs = decodeVgf(convertWithArm(tosa, ['--type-narrowing', options.typeNarrowing ?? 'none']));
  const ours = decodeVgf(encodeVgf(convertModel(tosa, options)));
  expect(describeVgf(ours)).toBe(describeVgf(theirs));
  expect(toPlain(ours).constants).toEqual(toPlain(theirs).constants);
});

function expectSameDump(path: string) {
  const vgf = decodeVgf(readFileSync(path));
  expect(describeVgf(vgf)).toBe(dump(['-i', path]));
  expect(scenarioTemplate(vgf, { path: basename(path) })).toBe(dump(['-i', path, '--scenario-template']));
}

test.for(VGF_VERSIONS)('vgf_dump reads our %s, and prints what we print', (version) => {
  expectSameDump(join(folder, write('old.vgf', encodeVgf(convertModel(quantizedModel(DYNAMIC)), { version }))));
});

test.for([
  ['buffers', { vkdescriptortype: 'VK_DESCRIPTOR_TYPE_STORAGE_BUFFER', vkformat: 'VK_FORMAT_R32_SFLOAT' }, {}],
  ['a placeholder', undefined, { shader_language: undefined, shader_code: undefined }],
  ['HLSL', undefined, { shader_language: 'HLSL' }],
] as const)('a shader with %s is dumped as by vgf_dump', ([, view, keys]) => {
  const g = new GraphBuilder();
  const graph = g.build(g.negate(g.input('f32', [3, 5])));
  const tosa = withShaders(graph, () => ({ ...port('input_0', 0, view), ...port('output_0', 1, view), ...keys }));
  expect(describeVgf(decodeVgf(encodeVgf(convertModel(tosa))))).toBe(describeVgf(decodeVgf(convertWithArm(tosa))));
  expectSameDump(join(folder, 'arm.vgf'));
});

test('dump prints random files as vgf_dump does', () => {
  const random = new Random(3);
  for (let count = 0; count < 60; count++) {
    const bytes = encodeVgf(randomVgf(random));
    // Arm's tool follows a name with its aliases.
    const expected = dump(['-i', write('random.vgf', bytes)]).replace(/ \/ VK_\w+/g, '');
    expect(describeVgf(decodeVgf(bytes))).toBe(expected);
  }
});

test.for([
  '--dump-spirv 0 -o out.spv',
  '--dump-glsl 1 -o out.comp',
  '--dump-constant 0 -o out.bin',
  '--dump-constant 0 -o out.npy',
  '--scenario-template --scenario-template-add-boundaries -o out.json',
])('dump %s writes what vgf_dump writes', (line) => {
  const args = ['-i', write('dumped.vgf', encodeVgf(convertModel(withShaders(convolutions)))), ...line.split(' ')];
  const content = () => (line.endsWith('.npy') ? readNpy(new Uint8Array(read('out.npy'))) : read(args.at(-1)!));
  dump(args);
  const expected = content();
  write(args.at(-1)!, '');
  expect(runScoria(['dump', ...args], { cwd: folder }).stderr).toBe('');
  expect(content()).toEqual(expected);
});

describeExtra('shared', 'real VGFs', () => {
  const paths = readdirSync(sharedPath('models'), { recursive: true, encoding: 'utf8' }).filter((name) =>
    name.endsWith('.vgf'),
  );

  test.for(paths)("%s is dumped and updated as by Arm's tools", (name) => {
    const path = sharedPath('models', name);
    expectSameDump(path);
    updater(['-i', path, '-o', 'updated.vgf']);
    const [theirs, ours] = [read('updated.vgf'), encodeVgf(decodeVgf(readFileSync(path)))];
    expect(dump(['-i', write('ours.vgf', ours)])).toBe(dump(['-i', 'updated.vgf']));
    const payload = (bytes: Uint8Array) => Buffer.concat(decodeVgf(bytes).constants.map(({ data }) => data.read()));
    expect(Buffer.compare(payload(ours), payload(theirs))).toBe(0);
  });
});
