/** What happens before there is a device. */
import { linkSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { bytesOf } from '../../../src/base/byte-source.js';
import { Format } from '../../../src/gpu/compute/index.js';
import { toSpirv } from '../../../src/gpu/compute/shader-code.js';
import { DDS_FORMATS, readDds, writeDds } from '../../../src/formats/dds/index.js';
import { encodeVgf } from '../../../src/formats/vgf/index.js';
import { Counters } from '../../../src/runtime/scenario/counters.js';
import { loadScenario } from '../../../src/runtime/scenario/index.js';
import { scenarioJsonSchema } from '../../../src/runtime/scenario/schema.js';
import { MAX_SCENARIO_ITEMS, parseScenario } from '../../../src/runtime/scenario/parse.js';
import { planScenario } from '../../../src/runtime/scenario/plan.js';
import { formatInfo } from '../../../src/gpu/vulkan/format.js';
import { Owned } from '../../../src/gpu/vulkan/owned.js';
import { MIRROR, SHAPE, threeSegments } from '../models.js';
import { fuzzBytes, fuzzText } from '../../support/fuzz.js';
import { repoPath } from '../../support/paths.js';
import { bind, npy, SCALE, SCALE_FILES, scaleScenario, stage } from './files.js';

const files = { ...SCALE_FILES, 'scale.comp': bytesOf(toSpirv({ glsl: SCALE, buildOptions: '-DEXTRA=0' })) };
const base = JSON.stringify(scaleScenario()).replace('GLSL', 'SPIR-V');
const withImage = (fields) => [
  '"resources":[',
  `"resources":[${JSON.stringify({ image: { uid: 'i', dims: [1, 2, 2, 1], format: 'VK_FORMAT_R8_UNORM', shader_access: 'readonly', ...fields } })},`,
];

describe('a faulty scenario', () => {
  it.each([
    ['"size":12', '"size":12,', /not JSON: line 1, column \d+/],
    ['"buffer"', '"bufer"', 'resources[1]: there is no kind of resource "bufer"; the nearest is "buffer"'],
    ['"dst"', '"dts"', 'resources[2].buffer: there is no field "dts"; the nearest is "dst"'],
    [
      '"readonly"',
      '"read_only"',
      'resources[1].buffer.shader_access: there is no value "read_only"; the nearest is "readonly"',
    ],
    ['"size":12,', '', 'resources[1].buffer.size: this field is required'],
    ['"rangeND":[3]', '"rangeND":["3"]', 'commands[0].dispatch_compute.rangeND[0]: expected number'],
    [
      '"resource_ref":"out"',
      '"resource_ref":"ouT"',
      'bindings[1].resource_ref: there is no buffer or tensor or image "ouT"; the nearest is "out"',
    ],
    ['"shader_ref":"scale"', '"shader_ref":"in"', 'shader_ref: "in" is a buffer, and a shader is needed'],
    ['"uid":"out"', '"uid":"in"', 'resources[2].buffer.uid: "in" is also the uid of resources[1].buffer'],
    ['"id":1', '"id":2', 'uses set 0, binding 1 (target), which is not bound'],
    ['"id":1', '"id":0', 'set 0, id 0 is bound twice'],
    [',"push_data_ref":"offset"', '', 'push_data_ref is needed'],
    ['"size":12', '"size":16', 'resources[1].buffer.src: the data has 12 bytes, but must have 16'],
    ['in.npy', 'gone.npy', /buffer.src: cannot read .*gone.npy/],
    ['in.npy', 'data\\nin.npy', 'write \\\\ for a backslash'],
    [
      'out.npy',
      './in.npy',
      /resources\[2\].buffer.dst: that would replace .*in.npy, which is the src of resources\[1\]/,
    ],
    ['out.npy', 'offset.npy', 'which is the src of resources[3].raw_data'],
    ['out.npy', 'scale.comp', 'which is the src of resources[0].shader'],
    ['out.npy', 'scenario.json', 'which is the scenario itself'],
    ['"dst"', '"alias_target":{},"dst"', 'use memory_group'],
    [...withImage({ dst: 'i.png' }), 'image.dst: PNG holds R8G8B8A8_UNORM, not R8_UNORM'],
    [...withImage({ mips: 3 }), 'image.mips: a 2x2 image has at most 2 levels'],
    [...withImage({ src: 'in.npy' }), 'the array is [3], but must be [1,2,2,1]'],
    [...withImage({ format: 'R8_UNORM' }), 'there is no value "R8_UNORM"; the nearest is "VK_FORMAT_R8_UNORM"'],
  ])('is refused with its place: %s as %s', (from, to, message) => {
    const { path } = stage(base.replace(from, to), files);
    // Were the fault missed, the complaint would be about this device.
    const load = () => loadScenario(path, { device: 'none such', log() {} });
    expect(load).toThrow(message);
    expect(load).toThrow(`${path}: `);
  });

  it('may not reach an input under another name', () => {
    const { path, folder } = stage(base, files);
    linkSync(join(folder, 'in.npy'), join(folder, 'out.npy'));
    expect(() => loadScenario(path, { device: 'none such', log() {} })).toThrow('that would replace the input');
  });

  it('is only warned of a field that resembles none', () => {
    const warnings = [];
    parseScenario(base.replace('"dst"', '"comment":"mine","dst"'), (message) => warnings.push(message));
    expect(warnings).toEqual(['resources[2].buffer: the unknown field "comment" is ignored']);
  });

  it('is refused past the limits, however deeply it nests', () => {
    const commands = `[${'{},'.repeat(MAX_SCENARIO_ITEMS)}{}]`;
    expect(() => parseScenario(`{"resources":[],"commands":${commands}}`, () => {})).toThrow(
      'may have 100000 commands',
    );
    expect(() => parseScenario(' '.repeat(33 << 20), () => {})).toThrow('characters');
    expect(() => parseScenario(`{"commands":[],"resources":${'['.repeat(1e5)}${']'.repeat(1e5)}}`, () => {})).toThrow(
      'resources[0]: a resource is',
    );
  });

  it('is planned or refused, however damaged', () => {
    const tensor = (uid, more) => ({
      tensor: { uid, dims: SHAPE, format: 'VK_FORMAT_R32_SFLOAT', shader_access: 'readwrite', ...more },
    });
    const image = {
      uid: 'i',
      dims: [1, 2, 2, 1],
      format: 'VK_FORMAT_R8_UNORM',
      shader_access: 'readonly',
      src: 'i.dds',
      dst: 'o.dds',
      mips: 2,
    };
    const [search_image, template_image, output_image] = bind('i', 'i', 'i');
    const rich = {
      resources: [
        tensor('x', { src: 'x.npy', memory_group: { id: 'g', offset: 0 } }),
        tensor('y', { dims: [1, -1, 0, 1], dst: 'y.npy', memory_group: { id: 'g', offset: 256 } }),
        { image },
        { graph: { uid: 'g', src: 'm.vgf', shader_substitutions: [{ shader_ref: 's', target: 'mirror' }] } },
        { shader: { uid: 's', src: 's.spv', type: 'SPIR-V' } },
        { tensor_barrier: { uid: 'b', src_access: 'graph_write', dst_access: 'graph_read', tensor_resource: 'y' } },
      ],
      commands: [
        { dispatch_graph: { graph_ref: 'g', bindings: bind('x', 'y') } },
        { pipeline_barrier: { tensor_barrier_refs: ['b'] } },
        {
          dispatch_optical_flow: {
            width: 2,
            height: 2,
            grid_size: '1x1',
            bindings: { search_image, template_image, output_image },
          },
        },
        { mark_boundary: { resources: ['y'] } },
      ],
    };
    const dds = writeDds({ width: 2, height: 2, format: Format.R8_UNORM, levels: [new Uint8Array(4)] });
    const more = {
      'x.npy': npy([0, 1, 2, 3, 4, 5], SHAPE),
      'i.dds': dds,
      'm.vgf': encodeVgf(threeSegments()),
      's.spv': bytesOf(toSpirv({ glsl: MIRROR })),
    };
    const { folder } = stage('', { ...files, ...more });
    const plan = (text) => {
      using owner = new Owned('test');
      const warn = () => {};
      return planScenario(parseScenario(text, warn), {
        inputDir: folder,
        outputDir: folder,
        owner,
        counters: new Counters(),
        warn,
      });
    };
    expect(plan(JSON.stringify(rich)).groups[0][1].shape).toEqual(SHAPE);
    const counts = fuzzText([base, JSON.stringify(rich)], plan);
    expect(Math.min(counts.accepted, counts.refused)).toBeGreaterThan(0);
  });
});

it('the published JSON Schema is the current one', () => {
  expect(JSON.parse(readFileSync(repoPath('docs/scenario.schema.json'), 'utf8'))).toEqual(scenarioJsonSchema());
});

describe('DDS', () => {
  const levels = [8 * 3 * 2, 8, 8].map((length, level) => Uint8Array.from({ length }, (_, at) => at + level));
  const image = { width: 3, height: 2, format: Format.R16G16B16A16_SFLOAT, levels: levels.slice(0, 2) };

  it('has the sizes of Vulkan, for every format without stencil', () => {
    for (const { name, format, bytes, blockSide } of DDS_FORMATS.filter((each) => !each.name.includes('S8'))) {
      expect({ name, ...formatInfo(format) }).toMatchObject({ name, bytes, blockWidth: blockSide });
    }
  });

  it('holds mip levels, and compressed blocks', () => {
    const file = writeDds(image);
    expect([...new Uint32Array(file.buffer, 0, 8)]).toEqual([0x20534444, 124, 0x2100f, 2, 3, 24, 1, 2]);
    expect(readDds(file)).toEqual(image);
    const compressed = {
      width: 5,
      height: 4,
      format: Format.BC1_RGBA_UNORM_BLOCK,
      levels: [new Uint8Array(16), levels[1], levels[2]],
    };
    expect(readDds(writeDds(compressed))).toEqual(compressed);
  });

  it('refuses what it cannot read', () => {
    const changed = (at, value) => () => readDds(writeDds(image).fill(value, at, at + 1));
    expect(changed(84, 0)).toThrow('save it with a DX10 header');
    expect(changed(136, 4)).toThrow('cube map');
    expect(changed(28, 3)).toThrow('cannot have 3 mip levels');
    expect(changed(19, 127)).toThrow('truncated');
    const counts = fuzzBytes([writeDds(image)], readDds);
    expect(Math.min(counts.accepted, counts.refused)).toBeGreaterThan(0);
  });
});
