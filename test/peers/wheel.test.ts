/** The wheel in a new environment, beside numpy alone, on a machine with no Node and no shader compiler. */
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, it } from 'vitest';
import { encodeGraph } from '../../src/formats/convert/index.js';
import { GraphBuilder } from '../../src/graph/index.js';
import { findTool } from '../../src/host/cache.js';
import { findPython } from '../../tools/setup/programs.js';
import { encodeModel } from '../formats/onnx/encode.js';
import { CLASSIFIER } from '../formats/onnx/models.js';
import { pythonCodec, typescript } from '../native/vgf/codecs.js';
import { clientFixtures } from '../python/fixtures.js';
import { bareMachine, buildPackage } from '../tools/package/installed.js';
import { describeExtra } from '../support/extras.js';
import { repoPath, sharedPath, tempFolder } from '../support/paths.js';
import { peer } from '../support/peers.js';
import { runOk } from '../support/process.js';
import { compileC } from '../support/vulkan.js';

const venv = tempFolder();
const python = join(venv, 'bin/python');
const arm = await peer('arm');
const env = { ...bareMachine(), PYTHONDONTWRITEBYTECODE: '1' };

let fixtures: string;

beforeAll(async () => {
  fixtures = await clientFixtures();
  runOk(findPython()!, ['-m', 'venv', '--without-pip', venv]);
  runOk(arm.python, ['-m', 'pip', '--python', python, 'install', '--no-compile', buildPackage('wheel')]);
});

function samples() {
  const manual = readFileSync(repoPath('docs/python.md'), 'utf8');
  return [...manual.matchAll(/```python\n([^]*?)```/g)].map((match) => match[1]);
}

it('passes the tests of its Python packages', () => {
  runOk(python, ['-m', 'unittest', 'discover', '-s', repoPath('test/python')], { cwd: fixtures, env });
});

it("runs the manual's models and scenarios", () => {
  const script = samples().filter((sample) => !sample.includes('vgfpy'));
  const cwd = tempFolder();
  const inputs = { image: { dims: [1, 3, 224, 224] } };
  writeFileSync(join(cwd, 'classifier.onnx'), encodeModel({ ...CLASSIFIER, inputs }));
  const g = new GraphBuilder();
  const pixel = g.slice(g.input('i8', [1, 224, 224, 3]), [0, 0, 0, 0], [1, 1, 1, 3]);
  writeFileSync(join(cwd, 'model.vgf'), encodeGraph(g.build(g.reshape(pixel, [1, 3]))));
  expect(runOk(python, ['-c', script.join('\n')], { cwd, env })).toBe('(1, 5)\n[[1 1 1]]\n');
});

it("has every name that Arm's scenario_runner has, with the same numbers", () => {
  const script = `
import json, scenario_runner as sr
def names(item):
    members = getattr(item, "__members__", None)
    if members: return {name: int(value) for name, value in members.items()}
    return dict.fromkeys(name for name in [*dir(item), *getattr(item, "__dataclass_fields__", ())] if name[0] != "_")
print(json.dumps({name: names(getattr(sr, name)) for name in dir(sr) if name[0].isupper() or name == "load_scenario"}))`;
  const [ours, theirs] = [python, arm.python].map((each) => JSON.parse(runOk(each, ['-c', script])));
  expect(Object.keys(theirs).length).toBeGreaterThan(50);
  expect(ours).toMatchObject(theirs);
});

it("has Arm's commands, on PATH and where Arm's packages have them", () => {
  const command = (name, ...args) => runOk(join(venv, 'bin', name), args, { cwd: fixtures, env });
  command('model-converter', '-i', 'affine.vgf', '-o', 'shaped.vgf', '--input-shape', '3');
  command('vgf_updater', '-i', 'shaped.vgf', '-o', 'updated.vgf');
  expect(JSON.parse(command('vgf_dump', '-i', 'shaped.vgf')).resources[0].shape).toEqual([3]);
  command('scoria', 'run', 'shaped.vgf', '-i', 'x.npy', '-o', 'results', '--device', '0');
  expect(existsSync(join(fixtures, 'results/output_0.npy'))).toBe(true);
  expect(command('scenario-runner', '--scenario', 'scenario.json', '--output', 'results')).toContain('Results stored');
  command('png_utils', ...'--action generate --width 2 --height 2 --output made.png'.split(' '));
  const packaged = runOk(python, ['-c', 'import model_converter as m; print(m.__path__[0], end="")']);
  expect(runOk(join(packaged, 'binaries/bin/model-converter'), ['--version'], { env })).toContain('0.11.0');
});

it('holds the C++ scenario API, whose server ends with its client', () => {
  const prefix = runOk(python, ['-c', 'import mlworkloadlib as m; print(m.get_cmake_prefix(), end="")']);
  const build = tempFolder();
  const cmake = findTool('cmake')!;
  // Most of the time would go to the parts of vulkan.hpp that the API does not use.
  const unused = ['DISABLE_ENHANCED_MODE', 'NO_TO_STRING', 'NO_SETTERS', 'NO_SMART_HANDLE'];
  const options = `-Wall -Wextra -Werror ${unused.map((part) => `-DVULKAN_HPP_${part}`).join(' ')}`;
  const flags = [`-DCMAKE_PREFIX_PATH=${prefix}`, `-DCMAKE_CXX_FLAGS=${options}`, '-DCMAKE_UNITY_BUILD=ON'];
  // Set-up's own make is not on PATH.
  const make = `-DCMAKE_MAKE_PROGRAM=${findTool('make')}`;
  runOk(cmake, ['-S', repoPath('test/native/scenario'), '-B', build, make, ...flags]);
  runOk(cmake, ['--build', build]);
  const server = runOk(join(build, 'client'), [], { cwd: fixtures, env });
  expect(server).toMatch(/^\d+$/);
  expect(existsSync(`/proc/${server}`)).toBe(false);
});

it("writes, as the manual shows, a VGF that TypeScript and Arm's library read whole", () => {
  const script = samples()
    .filter((sample) => sample.includes('vgfpy'))
    .join('\n');
  const cwd = tempFolder();
  expect(runOk(python, ['-c', script], { cwd, env })).toBe('[0. 1. 2. 3.]\n');

  const paths = [join(cwd, 'add_bias.vgf')];
  const decoded = typescript.read(paths);
  expect(decoded).toMatchObject([{ constants: [{ data: '000000000000803f0000004000004040' }], segments: [{}] }]);
  expect(pythonCodec(arm.python).read(paths)).toEqual(decoded);
});

describeExtra('shared', "the wheel's layers", () => {
  it('pass the probe', () => {
    const layers = JSON.parse(runOk(join(venv, 'bin/emulation_layer'), ['--json'], { env }));
    expect(layers.VK_ADD_LAYER_PATH).toContain(venv);
    const [cases, folder] = [sharedPath('probe/cases.py'), tempFolder()];
    runOk(python, [cases, 'upscaler-int8', folder, '--small'], { env });
    runOk(compileC([sharedPath('probe/graphrun.c')]), [folder], { env: { ...env, ...layers } });
    runOk(python, [cases, '--check', folder, join(folder, 'result')], { env });
  });
});
