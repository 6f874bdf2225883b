import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { encodeGraph } from '../../src/formats/convert/index.js';
import { tensorToNpy, writeNpy } from '../../src/formats/npy/index.js';
import { GraphBuilder } from '../../src/graph/index.js';
import { Device, DYNAMIC, loadModel, tensorOf, tensorValues } from '../../src/index.js';
import { withEnvironment } from '../../src/gpu/vulkan/environment.js';
import { describeWith, repoPath, tempFolder } from '../support/paths.js';
import { runOk, runScoria } from '../support/process.js';
import { currentStack } from '../../tools/setup/vulkan-stack.js';
import { distributionStack } from '../support/vulkan.js';
import { validatedDevice } from '../support/device.js';
import { affineGraph, threeSegments } from './models.js';

const vulkanDevice = validatedDevice();

describe.each([
  ['a device', vulkanDevice],
  ['the reference', 'reference'],
])('a model on %s', (_, device) => {
  it('takes inputs in every form, and overlapping runs keep their own results', async () => {
    using model = loadModel(encodeGraph(affineGraph([2])), { device });
    expect(model.inputs).toEqual([{ name: 'x', element: 'f32', shape: [2], unsigned: false }]);
    const forms = [
      [[1, 2]],
      [Float32Array.of(3, 4)],
      { x: tensorOf('f32', [2], [5, 6]) },
      [{ data: [7, 8], shape: [2] }],
    ];
    const results = await Promise.all(forms.map((inputs) => model.run(inputs)));
    expect(results.flatMap(([{ data }]) => [...data])).toEqual([3, 5, 7, 9, 11, 13, 15, 17]);
    expect(model.measure([[1, 2]], { repeat: 3 }).wallMs).toHaveLength(3);
  });

  it('is specialized for each input shape, once', () => {
    using model = loadModel(affineGraph([DYNAMIC, 2]), { device });
    expect(model.runSync([[1, 2, 3, 4, 5, 6]])[0].shape).toEqual([3, 2]);
    const specialized = model.workload([[3, 2]]);
    expect([...model.runSync([[1, 2]])[0].data]).toEqual([3, 5]);
    expect(model.workload([[3, 2]])).toBe(specialized);
    expect(() => model.runSync([[1, 2, 3]])).toThrow('x must be f32[?,2], but is 3 elements');
    expect(loadModel(affineGraph([DYNAMIC, 2]), { device, inputShapes: { x: [4, 2] } }).outputs[0].shape).toEqual([
      4, 2,
    ]);
  });

  it('rounds floats for an fp16 input, and skips an unused one', () => {
    const g = new GraphBuilder();
    g.input('i8', [1], 'unused');
    const x = g.input('f16', [2], 'x');
    using model = loadModel(g.build(g.add(x, x)), { device });
    expect([...tensorValues(model.runSync([[0], Float32Array.of(0.5, 1000.1)])[0])]).toEqual([1, 2000]);
  });

  it('refuses wrong inputs, and use after disposal', async () => {
    const model = loadModel(affineGraph([2]), { device });
    expect(() => model.runSync([])).toThrow('the model takes 1 input (x), not 0');
    expect(() => model.runSync({ y: [1, 2] })).toThrow('the model has no input y');
    expect(() => model.runSync([Int32Array.of(1, 2)])).toThrow('x must be f32[2], but is a Int32Array');
    expect(() => model.runSync([tensorOf('f32', [1, 2], [1, 2])])).toThrow('but is f32[1,2]');
    const pending = model.run([[1, 2]]);
    model.dispose();
    expect([...(await pending)[0].data]).toEqual([3, 5]);
    await expect(model.run([[1, 2]])).rejects.toThrow('this model has been disposed');
  });
});

describe('a model', () => {
  it('takes an input that is already on the device', () => {
    using model = loadModel(affineGraph([2]), { device: vulkanDevice });
    expect([...model.runSync([vulkanDevice.array(Float32Array, [1, 2])])[0].data]).toEqual([3, 5]);
  });

  it('keeps the results of a run whose device is disposed under it', async () => {
    const device = Device.open();
    const pending = loadModel(affineGraph([2]), { device }).run([[1, 2]]);
    device.dispose();
    expect([...(await pending)[0].data]).toEqual([3, 5]);
  });

  it('shows its plan, and the time of each step', () => {
    using model = loadModel(affineGraph([64]), { device: vulkanDevice, profile: true });
    model.runSync([new Float32Array(64)]);
    const { pipeline } = model.session().graphs[0];
    expect(pipeline.profile().samples).toHaveLength(pipeline.plan().steps.length);
  });

  it('falls back to the reference only where no device was asked for', () => {
    withEnvironment({ VK_DRIVER_FILES: '/no/such/driver.json' }, () => {
      using model = loadModel(affineGraph([1]));
      expect([model.deviceName, model.fallbackReason]).toEqual([
        'reference',
        expect.stringContaining('no Vulkan 1.3 device'),
      ]);
      expect(() => loadModel(affineGraph([1]), { device: 0 })).toThrow('no Vulkan 1.3 device');
      expect(() => loadModel(threeSegments())).toThrow('the reference cannot run a compute shader');
    });
  });
});

describeWith(distributionStack(), "the distribution's own lavapipe", 'an older driver and loader', () => {
  it('run a model through the layers', () => {
    const folder = tempFolder();
    const npy = (...values) => writeNpy(tensorToNpy(tensorOf('f32', [2], values)));
    writeFileSync(join(folder, 'model.vgf'), encodeGraph(affineGraph([2])));
    writeFileSync(join(folder, 'x.npy'), npy(1, 2));
    const args = 'run model.vgf -i x.npy -o . --device llvmpipe'.split(' ');
    expect(runScoria(args, { cwd: folder, env: distributionStack() })).toMatchObject({ status: 0, stderr: '' });
    expect([...readFileSync(join(folder, 'output_0.npy'))]).toEqual([...npy(3, 5)]);
  });

  it("give way to set-up's lavapipe if that is newer, blocking or not", () => {
    const folder = tempFolder();
    writeFileSync(join(folder, 'model.vgf'), encodeGraph(affineGraph([2])));
    cpSync(distributionStack().VK_DRIVER_FILES, join(folder, 'vulkan/icd.d/lavapipe.json'));
    const script = `
      import { loadModel, loadModelAsync } from 'scoria';
      const model = await (process.env.BLOCKS ? loadModel : loadModelAsync)(${JSON.stringify(join(folder, 'model.vgf'))});
      console.log(model.deviceName, (await model.run([[1, 2]]))[0].data.join());`;
    const ranUnder = (env) => runOk(process.execPath, ['--input-type=module', '-e', script], { cwd: repoPath(), env });
    const own = { VK_DRIVER_FILES: undefined, LD_LIBRARY_PATH: '', XDG_DATA_DIRS: folder, XDG_CONFIG_DIRS: folder };
    const newest = ranUnder(currentStack());
    expect(newest).toMatch(/^llvmpipe .* 3,5/);
    expect([ranUnder({ ...own, BLOCKS: '1' }), ranUnder(own)]).toEqual([newest, newest]);
  });

  it('refuse a graph with more tensors than they can bind', () => {
    const g = new GraphBuilder();
    const x = g.input('f32', [2]);
    const outputs = Array.from({ length: 40 }, (_, i) => g.add(x, g.scalar(i + 1, x)));
    const folder = tempFolder();
    writeFileSync(join(folder, 'model.vgf'), encodeGraph(g.build(...outputs)));
    const { stderr } = runScoria('inspect model.vgf --device llvmpipe'.split(' '), {
      cwd: folder,
      env: distributionStack(),
    });
    expect(stderr).toMatch(/the graph has 41 inputs and outputs, and the driver of .* allows 32/);
  });
});
