/** The C++ workload library, as a CMake project gets it from the archive's files. */
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { beforeAll, describe, expect, it } from 'vitest';
import { findTool } from '../../../src/host/cache.js';
import { archiveFiles } from '../../../tools/package/archive.js';
import { buildLibraries } from '../../../tools/package/libraries.js';
import { validationLayerFolder } from '../../../tools/setup/vulkan-stack.js';
import { writeTree } from '../../../tools/support/files.js';
import { buildCompiler } from '../../../tools/build/javascript.js';
import { floats, validatedDevice } from '../../support/device.js';
import { describeExtra, EXTRAS } from '../../support/extras.js';
import { fuzzRandom, fuzzRuns, mutateBytes } from '../../support/fuzz.js';
import { describeWith, repoPath, sharedPath, tempFolder } from '../../support/paths.js';
import { runOk, runProgram, tool } from '../../support/process.js';
import { layerEnvironment } from '../../support/vulkan.js';
import { bareMachine, buildWithCmake, expectSameFile, smallCase } from '../../tools/package/installed.js';
import { caseFiles } from './assets.js';

const device = validatedDevice();

/** Validation up to 1.4.341 wrongly objects to signed graph constants. */
const FALSE_ALARM = { VK_LAYER_MESSAGE_ID_FILTER: 'VUID-RuntimeSpirv-pNext-09921' };

describeWith(findTool('cmake') && findTool('c++'), 'CMake and a C++ compiler', 'the workload library', () => {
  const [prefix, assets] = [tempFolder(), tempFolder()];
  const manifests = join(prefix, 'share/vulkan/explicit_layer.d');
  const bare = { ...bareMachine(), SCORIA_CACHE: 'off', SCORIA_GLSLANG: tool('glslang') };
  /** This checks the library's calls. */
  const validatedAbove = {
    ...layerEnvironment({ validation: true, manifests }),
    VK_INSTANCE_LAYERS: ['KHRONOS_validation', 'ML_Graph_Emulation', 'ML_Tensor_Emulation']
      .map((name) => `VK_LAYER_${name}`)
      .join(delimiter),
    VK_ADD_LAYER_PATH: [validationLayerFolder(), manifests].join(delimiter),
    ...FALSE_ALARM,
  };
  /** This sees graphs as the kernels that they become, and so can check the barriers. */
  const validatedBeneath = { ...layerEnvironment({ validation: true, manifests }), VK_LAYER_VALIDATE_SYNC: '1' };
  let build: string;
  let models: string[];

  function expectSilence(command: readonly string[], names: readonly string[], env: NodeJS.ProcessEnv) {
    const [program, ...args] = command;
    const { status, stdout, stderr } = runProgram(program, [...args, assets, ...names], {
      env: { ...bare, ...env },
      timeout: 3_600_000,
    });
    const verdicts = names.map((name) => `${name} passed\n`).join('');
    expect({ status, output: stdout + stderr }).toEqual({ status: 0, output: verdicts });
  }
  const cases = () => [join(build, 'cases')];
  const plainCases = () =>
    runOk(cases()[0], [])
      .trim()
      .split('\n')
      .filter((name) => !/^(model|unvalidated)_/.test(name));
  const inBothContexts = (model: string) => [`model_in_own_context:${model}`, `model_in_wrapped_context:${model}`];

  beforeAll(async () => {
    await buildCompiler();
    writeTree(prefix, await archiveFiles(await buildLibraries(undefined, true)));
    build = buildWithCmake(repoPath('test/native/workload'), prefix);
    const made = caseFiles(device);
    writeTree(assets, made.files);
    models = made.models;
  });

  it('is compared with right answers', () => {
    const floatsIn = (file: string) => floats(new Uint8Array(readFileSync(join(assets, file))));
    for (const file of [
      'buffers-as-images.r3.0',
      'in-callers-memory.r3.0',
      'two-outputs-alike.r2.0',
      'image-history.r2.0',
    ])
      expect(floatsIn(file)).toEqual([10, 21, 32, 40, 51, 62]);
    expect(floatsIn('image-history.r2.1')).toEqual([1010, 2131, 3252, 4040, 5161, 6282]);
    expect(floatsIn('image-to-image.r3.0')).toEqual([100, 211, 322, 400, 511, 622]);
    expect(floatsIn('image-output.picture.0')).toEqual([3, 5, 7, 9, 11, 13]);
  });

  it('passes the cases of every class, with validation silent', () => {
    expect(plainCases().length).toBeGreaterThan(15);
    expectSilence(cases(), plainCases(), validatedAbove);
  });

  it("gives the Node runtime's bytes in its own context, for mixed segments, alias groups and older files", () => {
    expectSilence(
      cases(),
      models.map((model) => `model_in_own_context:${model}`),
      validatedAbove,
    );
  });

  it("gives them in a wrapped context and the application's command buffer, with no hazard", () => {
    expectSilence(
      cases(),
      models.map((model) => `model_in_wrapped_context:${model}`),
      validatedBeneath,
    );
  });

  it('finds the layers beside its shared form, and otherwise says how to name them', () => {
    const names = ['model_in_own_context:three-segments', 'unvalidated_gives_the_layers_reason'];
    const shared = runProgram(join(build, 'cases_shared'), [assets, ...names], { env: bare });
    const lines = shared.stdout.trimEnd().split('\n');
    expect([shared.status, lines.filter((line) => !line.startsWith('[Scoria]'))]).toEqual([
      0,
      names.map((name) => `${name} passed`),
    ]);
    expect(lines.filter((line) => line.startsWith('[Scoria]'))).toEqual([expect.stringContaining(' in the graph')]);
    const { stdout } = runProgram(cases()[0], [assets, names[0]], { env: bare });
    expect(stdout).toMatch(/threw: no device has VK_ARM_data_graph.* layerFolder/);
  });

  it('reads or refuses a damaged VGF through the C API', () => {
    const [random, folder] = [fuzzRandom(), tempFolder()];
    const corpus = ['three-segments', 'odd', 'version-0.3.0'].map((name) => readFileSync(join(assets, `${name}.vgf`)));
    const damaged = Array.from({ length: fuzzRuns(150) }, () => mutateBytes(random.pick(corpus), random));
    const files = [corpus[0], ...damaged].map(
      (bytes, index) => (writeFileSync(join(folder, `${index}`), bytes), `${index}`),
    );
    const [whole, ...answers] = runOk(join(build, 'inspect'), files, { cwd: folder }).split('\0');
    expect(whole).toBe('x=24 y=24 ');
    expect(answers.filter((answer) => /^refused.*(planner|internal error)/.test(answer))).toEqual([]);
    expect(answers.filter((answer) => answer.startsWith('refused')).length).toBeGreaterThan(10);
  });

  function addMobileNet() {
    const read = (file: string) => readFileSync(sharedPath('models/mobilenet-v2', file));
    const [input, output] = [read('cat.npy').subarray(-224 * 224 * 3), read('cat.expected.npy').subarray(-1001)];
    const result = 'net.MobilenetV2/Predictions/Reshape_11';
    const files = {
      'net.vgf': read('model.vgf'),
      'net.tfl.quantize.in': input,
      [`${result}.0`]: output,
      [`${result}.1`]: output,
    };
    writeTree(assets, files);
  }

  describeExtra('shared', 'on MobileNetV2', () => {
    it('gives the expected bytes in both contexts', () => {
      addMobileNet();
      expectSilence(cases(), inBothContexts('net'), { ...validatedAbove, SCORIA_CACHE: tempFolder() });
    });
  });

  describeExtra('soak', 'under Valgrind', () => {
    it('is clean', { timeout: 3_600_000 }, () => {
      if (EXTRAS.shared) addMobileNet();
      const suppressions = `--suppressions=${repoPath('test/native/workload/drivers.supp')}`;
      // Rust's global tables are reached by pointers into their middles, which Valgrind calls possibly lost.
      const leaks = ['show-leak-kinds', 'errors-for-leak-kinds'].map((flag) => `--${flag}=definite,indirect`);
      const flags = [
        '-q',
        '--error-exitcode=9',
        '--leak-check=full',
        ...leaks,
        '--keep-debuginfo=yes',
        '--num-callers=40',
        suppressions,
      ];
      expectSilence(
        [tool('valgrind'), ...flags, ...cases()],
        ['three-segments', ...(EXTRAS.shared ? ['net'] : [])].flatMap(inBothContexts),
        layerEnvironment({ manifests }),
      );
    });
  });

  describe('the engine example', () => {
    const source = join(prefix, 'share/scoria/examples/engine');
    const model = join(source, 'assets/sharpen.vgf');
    let engine: string;
    beforeAll(() => void (engine = join(buildWithCmake(source, prefix), 'engine')));

    it('sharpens its scene at each resolution, and renders while it builds the next', () => {
      const folder = tempFolder();
      const env = { ...bare, ...validatedBeneath };
      const { status, stdout, stderr } = runProgram(engine, [model, folder, '40x24', '75x33'], { env });
      expect(stdout + stderr).toMatch(/^changed to 75x33, with [1-9]\d* frames rendered meanwhile\n$/);
      const files = readdirSync(folder).sort();
      expect([status, files.map((file) => file.split('-')[0])]).toEqual([0, ['40x24', '75x33']]);
      for (const file of files) {
        const [width, height, frame] = file.match(/\d+/g).map(Number);
        expect([...readFileSync(join(folder, file)).subarray(-3 * width * height)]).toEqual(
          sharpenedScene(width, height, frame),
        );
      }
    });

    it('has a smaller program beside it, which runs a model on files with no variable set', () => {
      const { model: small, input, expected } = smallCase();
      const [infer, output] = [join(engine, '../infer'), join(tempFolder(), 'output.npy')];
      const { stderr } = runProgram(infer, [small, expected, output], { env: bare });
      expect(stderr).toMatch(/^infer: .* does not have the input's shape and type\n$/);
      runOk(infer, [small, input, output], { env: bare });
      expectSameFile(output, expected);
    });

    it('refuses bad files and sizes in one line', () => {
      const folder = join(tempFolder(), 'frames');
      const refusal = (file: string, size: string) => {
        const { status, stderr } = runProgram(engine, [file, folder, size], { env: bare });
        expect(status).toBe(1);
        return stderr;
      };
      expect(refusal(`${model}.absent`, '8x8')).toMatch(/^engine: .*absent: cannot open it: .*\n$/);
      expect(refusal(model, '8by8')).toBe('engine: 8by8 is no size such as 1280x720\n');
      expect(existsSync(folder)).toBe(false);
      expect(refusal(join(assets, 'add-unshaped.vgf'), '8x8')).toMatch(/^engine: the model must take .*\n$/);
    });
  });
});

/** What `scene.comp` draws, after the model. */
function sharpenedScene(width: number, height: number, frame: number): number[] {
  const scene = (x: number, y: number, channel: number) =>
    x < 0 || y < 0 || x >= width || y >= height ? 0 : [x % 256, y % 256, (x + frame) % 64 < 8 ? 160 : 96][channel];
  return Array.from({ length: 3 * width * height }, (_, at) => {
    const [c, x, y] = [at % 3, Math.floor(at / 3) % width, Math.floor(at / 3 / width)];
    const around = scene(x - 1, y, c) + scene(x + 1, y, c) + scene(x, y - 1, c) + scene(x, y + 1, c);
    return Math.min(255, Math.max(0, 5 * scene(x, y, c) - around));
  });
}
