/** The cases' files. Each model comes with its inputs, and with what the Node runtime makes of them in two runs. */
import { bytesOf } from '../../../src/base/byte-source.js';
import { DYNAMIC } from '../../../src/base/shape.js';
import { convertModel } from '../../../src/formats/convert/index.js';
import { writeSpirvGraph } from '../../../src/formats/spirv-graph/write.js';
import { encodeVgf } from '../../../src/formats/vgf/index.js';
import { Format, vulkan } from '../../../src/gpu/compute/index.js';
import { toSpirv } from '../../../src/gpu/compute/shader-code.js';
import { GraphBuilder } from '../../../src/graph/index.js';
import { Session, Workload } from '../../../src/index.js';
import { affineGraph, imageInput, MIRROR, resource, SHAPE, threeSegments } from '../../runtime/models.js';

const { TENSOR_ARM, STORAGE_BUFFER, STORAGE_IMAGE, COMBINED_IMAGE_SAMPLER } = vulkan.DescriptorType;

const SCALE = `
  layout(constant_id = 3) const int factor = FACTOR;
  layout(push_constant) uniform P { int addend; };
  layout(binding = 0) readonly buffer S { int source[]; };
  layout(set = 2, binding = 1) writeonly buffer T { int target[]; };
  void main() { target[gl_WorkGroupID.x] = source[gl_WorkGroupID.x] * factor + addend; }`;

const DECLARATIONS = {
  sampled: ['uniform sampler2D NAME', 'texelFetch(NAME, at, 0).r'],
  image: ['uniform image2D NAME', 'imageLoad(NAME, at).r', 'imageStore(NAME, at, vec4(value))'],
  buffer: ['buffer NAME_ { float NAME[]; }', 'NAME[3 * at.y + at.x]', 'NAME[3 * at.y + at.x] = value'],
};

/** Shaders in a row. Each is `[result, ...operands]` as indices of resources, and writes `10 * sum + x`. */
function shaderChain(resources, shaders) {
  const declare = (index, binding) => {
    const type = resources[index].descriptorType;
    const kind = type === STORAGE_BUFFER ? 'buffer' : type === STORAGE_IMAGE ? 'image' : 'sampled';
    const [declaration, read, write] = DECLARATIONS[kind].map((text) => text.replaceAll('NAME', `r${binding}`));
    return { text: `layout(binding = ${binding}${kind === 'image' ? ', r32f' : ''}) ${declaration};`, read, write };
  };
  const modules = shaders.map((indices, position) => {
    const [result, ...operands] = indices.map(declare);
    const glsl = `#version 450
      ${[result, ...operands].map(({ text }) => text).join('\n')}
      void main() {
        ivec2 at = ivec2(gl_WorkGroupID.xy);
        float value = 10 * (${operands.map(({ read }) => read).join(' + ')}) + at.x;
        ${result.write};
      }`;
    const code = { language: 'spirv', words: toSpirv({ glsl }) };
    return { type: 'compute', name: `shader${position}`, entryPoint: 'main', code };
  });
  const segments = shaders.map((indices, module) => {
    const bindings = indices.map((index, binding) => ({ binding, resource: index }));
    const sides = { outputs: bindings.slice(0, 1), inputs: bindings.slice(1), descriptorSets: [{ bindings }] };
    return { ...segmentOf(module), ...sides };
  });
  const ports = (side) =>
    resources.flatMap(({ category }, index) =>
      category === side ? { binding: index, resource: index, name: `r${index}` } : [],
    );
  return { modules, segments, resources, constants: [], inputs: ports('input'), outputs: ports('output') };
}

function segmentOf(module) {
  const empty = { descriptorSets: [], inputs: [], outputs: [], constants: [], pushConstantRanges: [] };
  return { ...empty, type: 'compute', name: `segment${module}`, module, dispatchShape: [3, 2, 1] };
}

/** A graph whose result the caller gets as an image. */
function imageOutput() {
  const model = convertModel(affineGraph(SHAPE));
  const [{ resource: index }] = model.outputs;
  const resources = model.resources.with(index, resource('intermediate', TENSOR_ARM, { aliasGroup: 0 }));
  const image = resources.push(resource('output', STORAGE_IMAGE, { aliasGroup: 0 })) - 1;
  return { ...model, resources, outputs: [{ name: 'picture', binding: 1, resource: image }] };
}

/** Every way in which an alias group's bytes get from one member to another. */
function aliasingModels() {
  const [a, b] = [{ aliasGroup: 0 }, { aliasGroup: 1 }];
  const [input, output] = ['input', 'output'].map((side) => resource(side, STORAGE_BUFFER));
  const inner = (type, group) => resource('intermediate', type, group);
  const sampler = { minFilter: 0, magFilter: 0, addressModeU: 0, addressModeV: 0, borderColor: 0 };
  return {
    'image-input': imageInput(),
    'image-output': imageOutput(),
    'image-to-image': shaderChain(
      [input, inner(STORAGE_IMAGE, a), inner(COMBINED_IMAGE_SAMPLER, { ...a, sampler }), output],
      [
        [1, 0],
        [3, 2],
      ],
    ),
    'in-callers-memory': shaderChain(
      [
        resource('input', STORAGE_BUFFER, a),
        inner(STORAGE_BUFFER, a),
        inner(STORAGE_BUFFER, b),
        resource('output', STORAGE_BUFFER, b),
      ],
      [[2, 1]],
    ),
    'buffers-as-images': shaderChain(
      [
        resource('input', STORAGE_BUFFER, a),
        inner(STORAGE_IMAGE, a),
        inner(STORAGE_IMAGE, b),
        resource('output', STORAGE_BUFFER, b),
      ],
      [[2, 1]],
    ),
    'two-outputs-alike': shaderChain(
      [
        resource('input', COMBINED_IMAGE_SAMPLER),
        resource('output', STORAGE_BUFFER, a),
        resource('output', STORAGE_BUFFER, a),
      ],
      [[1, 0]],
    ),
    // The first shader reads what the second wrote in the run before.
    'image-history': shaderChain(
      [input, inner(STORAGE_IMAGE), output],
      [
        [2, 0, 1],
        [1, 2],
      ],
    ),
  };
}

/** `x` plus a row that is no part of the module, but graph constant 0. */
function addModel(rows) {
  const g = new GraphBuilder();
  const [shape, addends] = [[rows, 4], Int32Array.of(10, 20, 30, 40)];
  const graph = g.build(g.add(g.input('i32', shape), g.constant('i32', [1, 4], [...addends])));
  const [inputSlots, outputSlots] = [0, 1].map((binding) => [{ set: 0, binding, arrayElement: 0 }]);
  return Workload.fromDataGraph({
    code: writeSpirvGraph({ graph, inputSlots, outputSlots }, { maxInlineElements: 0 }).words,
    resources: [
      { name: 'x', binding: 0, access: 'read', element: 'i32', shape },
      { name: 'sum', binding: 1, access: 'write', element: 'i32', shape },
    ],
    constants: [{ element: 'i32', shape: [1, 4], data: addends }],
  }).model;
}

/** Resources that can be inspected, although some cannot be made. The model lists no ports. */
function oddModel() {
  const texels = { format: Format.R8G8B8A8_SNORM };
  const strided = { shape: [2, 3], strides: [16, 4] };
  const resources = [
    resource('output', TENSOR_ARM, { aliasGroup: 4 }),
    resource('input', STORAGE_BUFFER, strided),
    resource('input', TENSOR_ARM, strided),
    resource('input', COMBINED_IMAGE_SAMPLER, { ...texels, shape: [1, 3, 5, 4] }),
    resource('output', STORAGE_IMAGE, { ...texels, shape: [5, 3, 2] }),
    resource('input', STORAGE_IMAGE, { ...texels, shape: [2, 3, 5, 4] }),
    resource('input', TENSOR_ARM, { shape: [DYNAMIC, 3] }),
  ];
  const bindings = resources.map((_, index) => ({ binding: index, resource: index }));
  const segments = [{ ...segmentOf(0), descriptorSets: [{ bindings }], outputs: bindings.slice(0, 1) }];
  const modules = [{ type: 'compute', name: 'odd', entryPoint: 'main' }];
  return { modules, resources, constants: [], segments, inputs: [], outputs: [] };
}

function placeholderModel() {
  const model = shaderChain([resource('input', STORAGE_BUFFER), resource('output', STORAGE_BUFFER)], []);
  const [inputs, outputs] = [[{ binding: 0, resource: 0 }], [{ binding: 1, resource: 1 }]];
  const descriptorSets = [{ bindings: inputs }, { index: 2, bindings: outputs }];
  const modules = [{ type: 'compute', name: 'scale', entryPoint: 'main' }];
  return { ...model, modules, segments: [{ ...segmentOf(0), descriptorSets, inputs, outputs }] };
}

/** `vgf` with its inputs, and the outputs of two runs in the Node runtime. */
function modelFiles(device, name, vgf, pushed?) {
  const workload = Workload.fromVgf(vgf);
  const modules = workload.placeholders.length > 0 ? { mirror: { code: { glsl: MIRROR } } } : {};
  using session = new Session(device, workload, { modules });
  const bindings = session.allocate();
  const files = { [`${name}.vgf`]: vgf, ...(pushed && { [`${name}.push`]: bytesOf(pushed) }) };
  if (pushed) bindings.bindPushConstants(pushed);
  const batch = session.prepare(bindings);
  for (const run of [0, 1]) {
    for (const input of workload.inputs) {
      const bytes = (files[`${name}.${input.name}.in`] = bytesOf(
        Float32Array.from({ length: input.elementCount }, (_, i) => i + 1),
      ));
      bindings.get(input).write(bytes);
    }
    batch.runSync();
    for (const output of workload.outputs)
      files[`${name}.${output.name}.${run}`] = bytesOf(bindings.get(output).readSync());
  }
  return files;
}

export function caseFiles(device) {
  const vgfs = {
    'three-segments': encodeVgf(threeSegments()),
    ...Object.fromEntries(Object.entries(aliasingModels()).map(([name, model]) => [name, encodeVgf(model)])),
    ...Object.fromEntries(
      ['0.3.0', '0.4.0'].map((version) => [`version-${version}`, encodeVgf(addModel(2), { version })]),
    ),
  };
  const [shaped, unshaped] = [2, DYNAMIC].map(addModel);
  const files = {
    'scale.glsl': SCALE,
    'scale.spv': bytesOf(toSpirv({ glsl: `#version 450\n#define FACTOR 2\n${SCALE}` })),
    'mirror.spv': bytesOf(toSpirv({ glsl: MIRROR })),
    'add.spv': bytesOf(shaped.modules[0].code.words),
    'add-unshaped.spv': bytesOf(unshaped.modules[0].code.words),
    'add-unshaped.vgf': encodeVgf(unshaped),
    'odd.vgf': encodeVgf(oddModel()),
    'placeholder.vgf': encodeVgf(placeholderModel()),
  };
  for (const [name, vgf] of Object.entries(vgfs))
    Object.assign(files, modelFiles(device, name, vgf, name === 'three-segments' ? Float32Array.of(0.5) : undefined));
  return { files, models: Object.keys(vgfs) };
}
