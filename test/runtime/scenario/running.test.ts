import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { bytesOf } from '../../../src/base/byte-source.js';
import { decodeElements } from '../../../src/base/elements.js';
import { Format } from '../../../src/gpu/compute/index.js';
import { convertModel, encodeGraph } from '../../../src/formats/convert/index.js';
import { readNpy } from '../../../src/formats/npy/index.js';
import { encodeVgf } from '../../../src/formats/vgf/index.js';
import { GraphBuilder } from '../../../src/graph/index.js';
import { DYNAMIC, estimateFlow } from '../../../src/index.js';
import { decodeImage, encodeImage } from '../../../src/host/image.js';
import { loadScenario, readDds, ScenarioBuilder, writeDds } from '../../../src/runtime/scenario/index.js';
import { floats, validatedDevice } from '../../support/device.js';
import { affineGraph, MIRROR, SHAPE, THREE_SEGMENTS_INPUT, THREE_SEGMENTS_OUTPUT, threeSegments } from '../models.js';
import { describeExtra } from '../../support/extras.js';
import { repoPath, sharedPath } from '../../support/paths.js';
import { runOk, runProgram, runScoria } from '../../support/process.js';
import { bind, npy, SCALE, SCALE_FILES, SCALED, scaleScenario, stage } from './files.js';

const device = validatedDevice();
const tensor = (uid, dims, more) => ({
  tensor: { uid, dims, format: 'VK_FORMAT_R32_SFLOAT', shader_access: 'readwrite', ...more },
});
const image = (uid, width, height, format, more) => ({
  image: { uid, dims: [1, width, height, 1], format: `VK_FORMAT_${format}`, shader_access: 'readonly', ...more },
});

async function run(staged, options = {}, runOptions = {}) {
  using scenario = loadScenario(staged.path, { device, log() {}, ...options });
  await scenario.run(runOptions);
  return staged;
}

describe('a scenario', () => {
  it('is read as people save it', async () => {
    const text = JSON.stringify(scaleScenario(), undefined, 2)
      .replaceAll('\n', '\r\n')
      .replace('in.npy', 'mes donn\u00e9es\\\\in.npy');
    const staged = stage(Buffer.from(`\ufeff${text}`, 'utf16le'), { ...SCALE_FILES, 'scale.comp': `\ufeff${SCALE}` });
    mkdirSync(join(staged.folder, 'mes donne\u0301es'));
    writeFileSync(join(staged.folder, 'mes donne\u0301es/in.npy'), npy([1, 2, 3]));
    expect((await run(staged)).floats('out.npy')).toEqual(SCALED);
    expect(readNpy(staged.read('out.npy'))).toMatchObject({ dtype: 'int8', shape: [12] });
  });

  it('runs a VGF with a substituted shader, and dumps its profiles', async () => {
    const resources = [
      { graph: { uid: 'model', src: 'm.vgf' } },
      { shader: { uid: 's', src: 's.comp', type: 'GLSL' } },
      { raw_data: { uid: 'half', src: 'half.npy' } },
      tensor('x', SHAPE, { src: 'x.npy' }),
      tensor('y', SHAPE, { dst: 'y.npy' }),
    ];
    const dispatch_vgf = {
      graph_ref: 'model',
      bindings: bind('x', 'y'),
      shader_substitutions: [{ shader_ref: 's', target: 'mirror' }],
      push_constants: [{ push_data_ref: 'half', shader_target: 'mirror' }],
    };
    const files = {
      'm.vgf': encodeVgf(threeSegments()),
      's.comp': MIRROR,
      'half.npy': npy([0.5]),
      'x.npy': npy(THREE_SEGMENTS_INPUT, SHAPE),
    };
    const staged = stage({ resources, commands: [{ dispatch_vgf }, { frame_boundary: { resources: ['y'] } }] }, files);
    const { folder } = staged;
    const dumps = {
      profilingPath: join(folder, 'p.json'),
      perfCountersPath: join(folder, 'c.json'),
      graphProfilingDir: folder,
    };
    await run(staged, { ...dumps, debugMarkers: true }, { repeat: 2 });
    expect(staged.floats('y.npy')).toEqual(THREE_SEGMENTS_OUTPUT);
    const { Timestamps, 'Memory Usage': memory } = staged.json('p.json');
    expect(
      Timestamps.slice(3).map((each) => [each['Command name'], each['Command type'], each.Iteration].join()),
    ).toEqual([
      'model/graph0,DataGraphDispatch,2',
      'model/shader,ComputeDispatch,2',
      'model/graph2,DataGraphDispatch,2',
    ]);
    expect(memory.map(({ Iteration }) => Iteration)).toEqual([0, 0, 1, 1]);
    expect(staged.json('c.json')['Run Scenario'].counters).toHaveLength(4);
    expect(staged.json('Graph_Pipeline_1_EL_Performance.json').samples.length).toBeGreaterThan(0);
    expect(() => loadScenario(staged.path, { device, log() {}, neuralStatisticsDir: folder })).toThrow(
      'need VK_ARM_data_graph_neural',
    );
  });

  it("dumps a graph's working memory", async () => {
    const g = new GraphBuilder();
    const x = g.input('f32', [1, 2, 2]);
    const files = { 'm.vgf': encodeGraph(g.build(g.matmul(g.matmul(x, x), x))), 'x.npy': npy([1, 1, 1, 1], [1, 2, 2]) };
    const resources = [
      { graph: { uid: 'm', src: 'm.vgf' } },
      tensor('x', [1, 2, 2], { src: 'x.npy' }),
      tensor('y', [1, 2, 2]),
    ];
    const staged = stage(
      { resources, commands: [{ dispatch_vgf: { graph_ref: 'm', bindings: bind('x', 'y') } }] },
      files,
    );
    await run(staged, { sessionMemoryDir: staged.folder });
    // The first product is all twos.
    expect(readFileSync(join(staged.folder, 'Graph_Pipeline_0_Session_RAM_0.txt'), 'utf8')).toMatch(
      /^\n00000000: {3}[^]*00 00 00 40 00 00 00 40 /,
    );
  });

  it('infers shapes through a VGF and a SPIR-V graph, with a barrier between them', async () => {
    const { modules, constants } = convertModel(affineGraph([DYNAMIC], 10));
    const files = {
      'm.vgf': encodeGraph(affineGraph([DYNAMIC])),
      'g.spv': bytesOf(modules[0].code.words),
      'x.npy': npy([1, 2, 3]),
      ...Object.fromEntries(constants.map(({ data }, id) => [`c${id}.npy`, npy(floats(data.read()))])),
    };
    const resources = [
      { graph: { uid: 'first', src: 'm.vgf' } },
      { shader: { uid: 'second', src: 'g.spv', type: 'SPIR-V' } },
      ...constants.map((_, id) => ({
        graph_constant: { uid: `c${id}`, dims: [1], format: 'VK_FORMAT_R32_SFLOAT', src: `c${id}.npy` },
      })),
      {
        tensor_barrier: {
          uid: 'b',
          tensor_resource: 'y',
          src_access: 'graph_write',
          dst_access: 'graph_read',
          src_stage: ['graph'],
          dst_stage: ['graph'],
        },
      },
      tensor('x', [3], { src: 'x.npy' }),
      tensor('y', [-1]),
      tensor('z', ['?'], { dst: 'z.npy' }),
    ];
    const commands = [
      { dispatch_graph: { graph_ref: 'first', bindings: bind('x', 'y'), implicit_barrier: false } },
      { dispatch_barrier: { tensor_barrier_refs: ['b'] } },
      {
        dispatch_spirv_graph: {
          graph_ref: 'second',
          bindings: bind('y', 'z'),
          graph_constants: constants.map((_, id) => `c${id}`),
        },
      },
    ];
    expect((await run(stage({ resources, commands }, files))).floats('z.npy')).toEqual([31, 51, 71]);
  });

  it('filters a DDS image through the tensors that share its memory', async () => {
    const [from, to] = [{ memory_group: { id: 'from' } }, { memory_group: { id: 'to' } }];
    const resources = [
      { graph: { uid: 'model', src: 'm.vgf' } },
      image('i', 3, 2, 'R32_SFLOAT', { ...from, src: 'i.dds' }),
      tensor('x', SHAPE, from),
      tensor('y', SHAPE, { ...to, dst: 'y.npy' }),
      image('o', 3, 2, 'R32_SFLOAT', { ...to, dst: 'o.dds' }),
    ];
    const dds = writeDds({ width: 3, height: 2, format: Format.R32_SFLOAT, levels: [bytesOf(THREE_SEGMENTS_INPUT)] });
    const commands = [{ dispatch_vgf: { graph_ref: 'model', bindings: bind('x', 'y') } }];
    const staged = await run(
      stage({ resources, commands }, { 'i.dds': dds, 'm.vgf': encodeGraph(affineGraph(SHAPE)) }),
    );
    expect(staged.floats('y.npy')).toEqual([1, 3, 5, 7, 9, 11]);
    expect(floats(readDds(staged.read('o.dds')).levels[0])).toEqual([1, 3, 5, 7, 9, 11]);
  });

  it('draws from a generated mip level to a PNG', async () => {
    const files = {
      'v.vert':
        '#version 450\nvoid main() { gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4 - 1, 0, 1); }',
      'f.frag':
        '#version 450\nlayout(binding = 0) uniform sampler2D s; layout(location = 0) out vec4 o; void main() { o = texelFetch(s, ivec2(0), 0).bgra; }',
      'i.png': encodeImage({ width: 2, height: 1, pixels: Uint8Array.of(10, 20, 30, 255, 30, 40, 50, 255) }),
    };
    const resources = [
      { shader: { uid: 'v', src: 'v.vert', type: 'GLSL', stage: 'vertex' } },
      { shader: { uid: 'f', src: 'f.frag', type: 'GLSL', stage: 'fragment' } },
      image('i', 2, 1, 'R8G8B8A8_UNORM', { src: 'i.png', mips: 2 }),
      image('o', 1, 1, 'R8G8B8A8_UNORM', { dst: 'o.png', color_attachment: true }),
    ];
    const dispatch_fragment = {
      vertex_shader_ref: 'v',
      fragment_shader_ref: 'f',
      bindings: [{ ...bind('i')[0], lod: 1 }],
      color_attachment_refs: ['o'],
    };
    const staged = await run(stage({ resources, commands: [{ dispatch_fragment }] }, files));
    expect([...decodeImage(staged.read('o.png')).pixels]).toEqual([40, 30, 20, 255]);
  });

  it('finds the optical flow that the library finds', async () => {
    const frame = (shift) => {
      const shade = (at) =>
        at % 4 === 3 ? 255 : 128 + 60 * Math.sin((((at >> 2) % 64) + shift) / 3) + 60 * Math.cos((at >> 8) / 4);
      return { width: 64, height: 64, pixels: Uint8Array.from({ length: 4 * 64 * 64 }, (_, at) => shade(at)) };
    };
    const resources = [
      ...['a', 'b'].map((uid) => image(uid, 64, 64, 'R8G8B8A8_UNORM', { src: `${uid}.png` })),
      image('flow', 16, 16, 'R16G16_SFLOAT', { shader_access: 'writeonly' }),
    ];
    const [search_image, template_image, output_image] = bind('a', 'b', 'flow');
    const commands = [
      {
        dispatch_optical_flow: {
          width: 64,
          height: 64,
          grid_size: '4x4',
          bindings: { search_image, template_image, output_image },
        },
      },
    ];
    using scenario = loadScenario(
      stage({ resources, commands }, { 'a.png': encodeImage(frame(2)), 'b.png': encodeImage(frame(0)) }).path,
      { device },
    );
    await scenario.run();
    const { vectors } = await estimateFlow(frame(2), frame(0), { device });
    expect([...decodeElements('f16', (await scenario.download('flow')).bytes)]).toEqual([...vectors]);
    expect(vectors[2 * (8 * 16 + 8)]).toBeCloseTo(2, 0);
  });

  it('is built in code, and runs again on new data', async () => {
    const builder = new ScenarioBuilder();
    const [source, target, alias] = [0, 1, 2].map(() => builder.addBuffer({ size: 12 }));
    const group = builder.createMemoryGroup();
    builder.addResourceToMemoryGroup(group, target).addResourceToMemoryGroup(group, alias);
    builder.addDispatchCompute({
      shaderRef: builder.addShader({ type: 'GLSL', src: Buffer.from(SCALE), buildOptions: '-DEXTRA=0' }),
      pushDataRef: builder.addRawData({ src: Float32Array.of(1) }),
      bindings: [source, target].map((resourceRef, id) => ({ set: 0, id, resourceRef })),
      rangeND: [3],
    });
    using scenario = builder.build({ device });
    for (const start of [10, 20]) {
      scenario.upload(source, Float32Array.of(start, 0, -1));
      await scenario.run();
      expect(floats((await scenario.download(alias)).bytes)).toEqual([start + 1, 1, 0]);
    }
    expect(() => scenario.upload(source, new Uint8Array(2))).toThrow('cannot write 2 elements');
    expect(() => builder.build({ device })).toThrow('has built its scenario');
  });

  it('writes no result unless it can write them all, and no report over an input', async () => {
    const staged = stage(scaleScenario(), SCALE_FILES);
    const profilingPath = join(staged.folder, 'in.npy');
    await expect(run(staged, { profilingPath })).rejects.toThrow('that would replace the input');
    expect(existsSync(join(staged.folder, 'out.npy'))).toBe(false);
  });

  it('updates a file that one resource names as both src and dst', async () => {
    const scenario = scaleScenario();
    scenario.resources[2].buffer.src = 'out.npy';
    const staged = stage(scenario, { ...SCALE_FILES, 'out.npy': npy([0, 0, 0]) });
    expect((await run(staged)).floats('out.npy')).toEqual(SCALED);
  });

  it('runs the template of an unshaped model', async () => {
    const model = stage({}, { 'm.vgf': encodeGraph(affineGraph([DYNAMIC, 2])) });
    const template = runScoria(['dump', '-i', join(model.folder, 'm.vgf'), '--scenario-template']).stdout;
    expect(template).toContain('"?"');
    const filled = template.replace(/TEMPLATE_PATH_TENSOR_(IN|OUT)PUT_0/g, '$1.npy');
    const staged = stage(filled, { 'm.vgf': model.read('m.vgf'), 'IN.npy': npy([1, 2, 3, 4], [2, 2]) });
    expect((await run(staged)).floats('OUT.npy')).toEqual([3, 5, 7, 9]);
  });
});

describe('the command line', () => {
  const runner = (args, options) =>
    runProgram(process.execPath, [repoPath('dist/cli/bin/scenario-runner.js'), ...args], options);

  it("takes the flags of Arm's runner, and drives RenderDoc", () => {
    const fake = `#include <stdio.h>
      static void start(void *d, void *w) { puts("capture starts"); }
      static int end(void *d, void *w) { return puts("capture ends"); }
      static void *api[22] = {[19] = start, [21] = end};
      int RENDERDOC_GetAPI(int version, void **out) { *out = api; return version == 10000; }`;
    const staged = stage(scaleScenario(), { ...SCALE_FILES, 'fake.c': fake, 'scenario.cache': 'damaged' });
    const { folder, path } = staged;
    runOk('cc', ['-shared', '-fPIC', '-Wl,-soname,librenderdoc.so', 'fake.c', '-o', 'librenderdoc.so'], {
      cwd: folder,
    });
    const flags =
      '--pipeline-caching --capture-frame --pause-on-exit --enable-robustness-features --disable-extension VK_KHR_maintenance_5';
    const options = { input: '\n', env: { LD_PRELOAD: join(folder, 'librenderdoc.so') } };
    const { status, stdout, stderr } = runner(
      [...flags.split(' '), '--scenario', path, '--cache-path', folder, '--output', join(folder, 'new/out')],
      options,
    );
    expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
    expect(stdout).toMatch(
      /WARNING: Pipeline Cache skipped[^]*\[Scenario-Runner\] INFO: Pipeline Cache stored[^]*Press enter/,
    );
    expect(stdout).toContain('capture starts\ncapture ends');
    expect(staged.floats('new/out/out.npy')).toEqual(SCALED);
  });

  it('fails with one line and status 255', () => {
    const { status, stderr } = runScoria(['scenario', '--scenario', stage('{"resources": []}').path]);
    expect(status).toBe(255);
    expect(stderr).toMatch(/^.* ERROR: .*scenario.json: commands: this field is required\n$/);
  });

  it('makes, converts and compares DDS files', () => {
    const { folder, read } = stage('');
    const utils = (args) =>
      runProgram(process.execPath, [repoPath('dist/cli/bin/dds-utils.js'), '--action', ...args.split(' ')], {
        cwd: folder,
      }).status;
    utils('generate --width 3 --height 2 --format DXGI_FORMAT_R16G16_FLOAT --element-dtype fp16 --output a.dds');
    utils('to_npy --input a.dds --output a.npy --element-size 2');
    const picture = readDds(read('a.dds'));
    expect(readNpy(read('a.npy'))).toEqual({ dtype: 'int16', shape: [1, 2, 3, 2], bytes: picture.levels[0] });
    writeFileSync(join(folder, 'b.dds'), writeDds({ ...picture, levels: [new Uint8Array(24)] }));
    expect(['a', 'b'].map((name) => utils(`compare --input a.dds --output ${name}.dds --element-dtype fp16`))).toEqual([
      0, 1,
    ]);
  });
});

describeExtra('shared', 'the template of MobileNetV2', () => {
  it('runs once it is filled in', async () => {
    const inputDir = sharedPath('models/mobilenet-v2');
    const template = runScoria(['dump', '-i', join(inputDir, 'model.vgf'), '--scenario-template']).stdout;
    const staged = stage(
      template
        .replace('TEMPLATE_PATH_TENSOR_INPUT_0', 'cat.npy')
        .replace('TEMPLATE_PATH_TENSOR_OUTPUT_0', 'scores.npy'),
    );
    await run(staged, { inputDir, outputDir: staged.folder });
    expect(readNpy(staged.read('scores.npy'))).toEqual(
      readNpy(new Uint8Array(readFileSync(join(inputDir, 'cat.expected.npy')))),
    );
  });
});
