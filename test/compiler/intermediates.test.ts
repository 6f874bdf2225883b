import { expect, test } from 'vitest';
import { DescriptorType, Format } from '../../src/base/generated/vulkan.js';
import { planIntermediates } from '../../src/compiler/intermediates.js';
import { PUSH_CONSTANT_BYTES } from '../../src/compiler/plan/plan.js';
import { namedDevice } from '../../src/compiler/targets/devices.js';
import { bindInOrder, writeSpirvGraph } from '../../src/formats/spirv-graph/write.js';
import { GraphBuilder } from '../../src/graph/index.js';

test('saving every result of a long chain gives no kernel more addresses than it can take', () => {
  const g = new GraphBuilder();
  let x = g.input('f32', [64]);
  for (let i = 0; i < 40; i++) x = g.unary('TANH', x);
  const tensor = { format: Format.R32_SFLOAT, shape: [64] };
  const resources = [0, 1].map((binding) => ({
    set: 0,
    binding,
    arrayElement: 0,
    descriptorType: DescriptorType.TENSOR_ARM,
    tensor,
  }));
  const { plan } = planIntermediates(
    {
      kind: 'intermediates',
      operators: 'all',
      entryPoint: 'main',
      specialization: [],
      constants: [],
      resources,
      device: namedDevice('lavapipe'),
      settings: {},
    },
    { module: writeSpirvGraph(bindInOrder(g.build(x))).words, readConstant: () => new Uint8Array() },
  );
  expect(new Set(plan.unboundOutputs.map(({ offset }) => offset)).size).toBe(40);
  expect(Math.max(...plan.steps.map((step) => 8 * step.arguments.length))).toBeLessThanOrEqual(PUSH_CONSTANT_BYTES);
});
