/** Small models for the tests of the workload library and of the scenario runner. */
import { Format, vulkan } from '../../src/gpu/compute/index.js';
import { convertModel } from '../../src/formats/convert/index.js';
import { GraphBuilder } from '../../src/graph/index.js';

const { TENSOR_ARM, STORAGE_BUFFER, STORAGE_IMAGE, COMBINED_IMAGE_SAMPLER } = vulkan.DescriptorType;

/** `x * factor + 1`. */
export function affineGraph(shape, factor = 2) {
  const g = new GraphBuilder();
  const x = g.input('f32', shape, 'x');
  return g.build(g.add(g.mul(x, g.scalar(factor, x)), g.scalar(1, x)));
}

export const SHAPE = [1, 2, 3, 1];

/** Reverses each row of a sampled image into a buffer, and adds a push constant. */
export const MIRROR = `#version 450
  layout(push_constant) uniform P { float offset; };
  layout(binding = 0) uniform sampler2D source;
  layout(set = 1, binding = 0) writeonly buffer B { float target[]; };
  void main() {
    uvec2 at = gl_WorkGroupID.xy;
    // One whole image to the left, which only a repeating sampler brings back.
    target[3 * at.y + at.x] = offset + textureLod(source, vec2((2.5 - at.x) / 3 - 1, (at.y + 0.5) / 2), 0).r;
  }`;

export const resource = (category, descriptorType, more = {}) => ({
  category,
  descriptorType,
  format: Format.R32_SFLOAT,
  shape: SHAPE,
  strides: [],
  ...more,
});

/**
 * Graph, shader, graph. The first graph's result is also an image, which the placeholder `mirror` samples. That writes
 * a buffer, which is also the second graph's input.
 */
export function threeSegments() {
  const [first, second] = [2, 10].map((factor) => convertModel(affineGraph(SHAPE, factor)));
  const { REPEAT } = vulkan.SamplerAddressMode;
  const sampler = { minFilter: 0, magFilter: 0, addressModeU: REPEAT, addressModeV: REPEAT, borderColor: 0 };
  const resources = [
    resource('input', TENSOR_ARM),
    resource('intermediate', TENSOR_ARM, { aliasGroup: 0 }),
    resource('intermediate', COMBINED_IMAGE_SAMPLER, { aliasGroup: 0, sampler }),
    resource('intermediate', STORAGE_BUFFER, { aliasGroup: 1 }),
    resource('intermediate', TENSOR_ARM, { aliasGroup: 1 }),
    resource('output', TENSOR_ARM),
  ];
  const constants = [];
  const graph = (part, module, from, to) => {
    const [inputs, outputs] = [[{ binding: 0, resource: from }], [{ binding: 1, resource: to }]];
    const own = part.segments[0].constants.map(({ id, constant }) => {
      const { resource: index, data } = part.constants[constant];
      return { id, constant: constants.push({ resource: resources.push(part.resources[index]) - 1, data }) - 1 };
    });
    return {
      ...part.segments[0],
      name: `graph${module}`,
      module,
      inputs,
      outputs,
      constants: own,
      descriptorSets: [{ bindings: [...inputs, ...outputs] }],
    };
  };
  const [inputs, outputs] = [[{ binding: 0, resource: 2 }], [{ binding: 0, resource: 3 }]];
  const shader = {
    type: 'compute',
    name: 'shader',
    module: 1,
    descriptorSets: [{ bindings: inputs }, { bindings: outputs }],
    inputs,
    outputs,
    constants: [],
    dispatchShape: [3, 2, 1],
    pushConstantRanges: [{ stageFlags: vulkan.ShaderStage.COMPUTE, offset: 0, size: 4 }],
  };
  return {
    modules: [
      first.modules[0],
      { type: 'compute', name: 'mirror', entryPoint: 'main', code: { language: 'spirv' } },
      { ...second.modules[0], name: 'last' },
    ],
    segments: [graph(first, 0, 0, 1), shader, graph(second, 2, 4, 5)],
    resources,
    constants,
    inputs: [{ name: 'x', binding: 0, resource: 0 }],
    outputs: [{ name: 'y', binding: 1, resource: 5 }],
  };
}

export const THREE_SEGMENTS_INPUT = Float32Array.of(0, 1, 2, 3, 4, 5);
/** With an offset of 0.5. */
export const THREE_SEGMENTS_OUTPUT = [56, 36, 16, 116, 96, 76];

/** A graph that reads its input through the tensor that lies on the caller's image. */
export function imageInput() {
  const model = convertModel(affineGraph(SHAPE));
  const [{ resource }] = model.inputs;
  const resources = model.resources.with(resource, {
    ...model.resources[resource],
    category: 'intermediate',
    aliasGroup: 0,
  });
  const image = resources.push({ ...resources[resource], category: 'input', descriptorType: STORAGE_IMAGE }) - 1;
  return { ...model, resources, inputs: [{ name: 'picture', binding: 0, resource: image }] };
}
