import { join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { CacheMissError, Format, vulkan } from '../../src/gpu/compute/index.js';
import { convertModel } from '../../src/formats/convert/index.js';
import { encodeVgf } from '../../src/formats/vgf/index.js';
import { CompiledWorkload, Device, PipelineCache, Session, Workload } from '../../src/index.js';
import { saveVgf } from '../../src/host/vgf-file.js';
import { fuzzBytes } from '../support/fuzz.js';
import { tempFolder } from '../support/paths.js';
import { floats, glsl, validatedDevice } from '../support/device.js';
import {
  affineGraph,
  imageInput,
  MIRROR,
  SHAPE,
  THREE_SEGMENTS_INPUT,
  THREE_SEGMENTS_OUTPUT,
  threeSegments,
} from './models.js';

const device = validatedDevice();
const modules = { mirror: { code: { glsl: MIRROR } } };
const file = join(tempFolder(), 'three.vgf');
saveVgf(file, threeSegments());

describe('a VGF of graph, shader and graph', () => {
  const workload = Workload.fromVgf(file);

  it('compiles its shader off the event loop too, and names a fault in its source', async () => {
    using blocking = vi.spyOn(device.vk, 'createComputePipelines');
    const broken = { mirror: { code: { glsl: MIRROR.replace('offset +', 'unknown +') } } };
    await expect(CompiledWorkload.compile(device, workload, { modules: broken })).rejects.toThrow(/line 8.*unknown/);
    using compiled = await CompiledWorkload.compile(device, workload, { modules });
    expect(blocking).not.toHaveBeenCalled();
    using session = new Session(device, compiled);
    const bindings = session.allocate().bindPushConstants({ offset: 0.5 });
    bindings.tensor('x').write(THREE_SEGMENTS_INPUT);
    session.prepare(bindings).runSync();
    expect(floats(await bindings.tensor('y').read())).toEqual(THREE_SEGMENTS_OUTPUT);
  });

  it('is inspected with no device', () => {
    expect(workload.resources).toMatchObject([
      { name: 'x', kind: 'tensor', access: 'read', byteLength: 24, elementCount: 6 },
      { name: 'y', access: 'write', shape: SHAPE },
    ]);
    expect(workload.intermediates.map(({ kind, aliasGroup }) => `${kind} ${aliasGroup}`)).toEqual([
      'tensor 0',
      'image 0',
      'buffer 1',
      'tensor 1',
    ]);
    expect(workload.intermediates[1].image).toMatchObject({ width: 3, height: 2, use: 'sampled' });
    expect(workload.executables.map(({ type }) => type)).toEqual(['graph', 'compute', 'graph']);
    expect(workload.placeholders.map(({ name }) => name)).toEqual(['mirror']);
  });

  it('runs in its own context, and each prepared run keeps its bindings', async () => {
    using session = new Session(device, workload, { modules });
    const bindings = session.allocate().bindPushConstants({ offset: 0.5 });
    const [first, y] = [session.prepare(bindings), bindings.tensor('y')];
    const other = device.tensor({ element: 'f32', shape: SHAPE });
    const second = session.prepare(bindings.bind('y', other).bindPushConstants(Float32Array.of(1.5), 'shader'));
    bindings.tensor('x').write(THREE_SEGMENTS_INPUT);
    await Promise.all([first.run(), second.run()]);
    expect(floats(await y.read())).toEqual(THREE_SEGMENTS_OUTPUT);
    expect(floats(await other.read())).toEqual(THREE_SEGMENTS_OUTPUT.map((value) => value + 10));
  });

  it("runs in a wrapped context, on the application's tensors and in its command buffer", () => {
    const [x, y] = [0, 1].map(() => device.tensor({ element: 'f32', shape: SHAPE }));
    x.writeSync(THREE_SEGMENTS_INPUT);
    const { instance, physicalDevice, device: handle, queueFamilyIndex, queue } = device.handles;
    {
      using wrapped = Device.wrap({ instance, physicalDevice, device: handle, queueFamilyIndex, queue });
      const session = new Session(wrapped, workload, { modules });
      const borrowed = [x, y].map((tensor) =>
        wrapped.wrapTensor({ tensor: tensor.handle, element: 'f32', shape: SHAPE }),
      );
      const prepared = session.prepare(session.createBindingSet(borrowed).bindPushConstants([0.5]));
      using own = device.batch().record([], (commandBuffer) => prepared.recordInto(commandBuffer));
      own.runSync();
    }
    expect(floats(y.readSync())).toEqual(THREE_SEGMENTS_OUTPUT);
  });

  it('checks code, bindings and the order of calls', () => {
    expect(() => new Session(device, workload)).toThrow('the module mirror is a placeholder');
    expect(() => new Session(device, workload, { modules: { ...modules, other: {} } })).toThrow(
      'there is no module other',
    );
    const session = new Session(device, workload, { modules });
    const bindings = session.createBindingSet();
    expect(() => bindings.bind('z', device.array(Uint8Array, 24))).toThrow('there is no input or output z');
    expect(() => bindings.bind('x', device.tensor({ element: 'i32', shape: SHAPE }))).toThrow(
      'x is a tensor of R32_SFLOAT[1,2,3,1]',
    );
    expect(() => bindings.bind(Workload.fromVgf(threeSegments()).inputs[0], device.array(Uint8Array, 1))).toThrow(
      'of this workload',
    );
    expect(() => session.prepare(bindings)).toThrow('x is not bound');
    expect(() => session.prepare(session.allocate())).toThrow('shader: params is missing');
    const prepared = session.prepare(session.allocate().bindPushConstants([0]));
    session.dispose();
    expect(() => prepared.run()).toThrow('disposed');
  });

  it('is read or refused, however damaged', () => {
    const counts = fuzzBytes([encodeVgf(threeSegments())], (bytes) => Workload.fromVgf(bytes));
    expect(Math.min(counts.accepted, counts.refused)).toBeGreaterThan(0);
  });
});

describe('an input that is aliased inside the model', () => {
  const spec = { width: 3, height: 2, format: Format.R32_SFLOAT };
  const wrappedImage = () => {
    const [image] = device.aliased([{ image: spec }]);
    const { memory } = image.placement;
    return [
      image,
      device.wrapImage({
        ...spec,
        image: image.handle,
        tiling: 'linear',
        memory: { handle: memory.handle, offset: memory.offset, size: memory.byteLength },
      }),
    ];
  };

  it.each([
    ['is used in place when the session made it', () => [], 0],
    ['is used in place when it is wrapped with its memory', wrappedImage, 0],
    ['is copied when its layout differs', () => [device.image(spec)], 1],
  ])('%s', (_, make, copies) => {
    using session = new Session(device, Workload.fromVgf(imageInput()));
    const [image, bound = image] = make();
    const bindings = session.allocate(bound ? [bound] : []);
    (image ?? bindings.image('picture')).write(THREE_SEGMENTS_INPUT);
    session.prepare(bindings).run();
    expect(floats(bindings.tensor(1).readSync())).toEqual([1, 3, 5, 7, 9, 11]);
    expect(session.runCommands(bindings, session).before).toHaveLength(copies);
  });
});

describe('a lone shader or graph', () => {
  it('runs as a workload, from a description', () => {
    const workload = Workload.fromComputeShader({
      code: glsl(
        'layout(constant_id = 3) const int k = 0; layout(set = 1, binding = 2) buffer B { int v[]; };',
        'v[i] *= k;',
      ),
      groups: 3,
      specialization: { k: -2 },
      resources: [{ name: 'v', set: 1, binding: 2, access: 'readWrite', kind: 'buffer', element: 'i32', shape: [3] }],
    });
    const v = device.array(Int32Array, [1, 2, 3]);
    new Session(device, workload).prepare({ v }).run();
    expect([...v.readSync()]).toEqual([-2, -4, -6]);
    expect(() => Workload.fromComputeShader({ groups: [1, 0], resources: [] })).toThrow('a workgroup count');
  });

  it('takes graph constants, and shares its pipelines between sessions and through a cache', () => {
    const {
      modules: [{ code }],
      constants,
      resources,
    } = convertModel(affineGraph([4], 3));
    const tensor = { element: 'f32', shape: [4] };
    const ports = ['read', 'write'].map((access, binding) => ({ ...tensor, binding, access }));
    const workload = Workload.fromDataGraph({
      code: code.words,
      resources: ports,
      constants: constants.map(({ resource, data }) => ({ ...resources[resource], data: data.read() })),
    });
    using cache = new PipelineCache(device);
    using compiled = new CompiledWorkload(device, workload, { cache });
    const outputs = [1, 2].map((value) => {
      const session = new Session(device, compiled);
      const bindings = session.allocate();
      bindings.tensor(0).write(new Float32Array(4).fill(value));
      session.prepare(bindings).run();
      expect(session.graphs[0].pipeline).toBe(compiled.pipelines[0]);
      return floats(bindings.tensor(1).readSync())[3];
    });
    expect(outputs).toEqual([4, 7]);

    const identifier = compiled.pipelines[0].property(vulkan.DataGraphPipelineProperty.IDENTIFIER);
    const known = Workload.fromDataGraph({ identifier, resources: ports });
    expect(() => new Session(device, known)).toThrow(CacheMissError);
    const session = new Session(device, known, { cache: new PipelineCache(device, cache.data()) });
    const bindings = session.allocate();
    session.prepare(bindings).run();
    expect(floats(bindings.tensor(1).readSync())).toEqual([1, 1, 1, 1]);
  });

  it("gives the compiler's reason for refusing a graph", () => {
    const {
      modules: [{ code }],
    } = convertModel(affineGraph([4]));
    const resources = [0, 1].map((binding) => ({
      element: 'i8',
      shape: [4],
      binding,
      access: binding ? 'write' : 'read',
    }));
    expect(() => new Session(device, Workload.fromDataGraph({ code: code.words, resources }))).toThrow(
      /constant \d|described as VK_FORMAT_R8_SINT/,
    );
  });
});
