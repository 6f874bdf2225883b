/** Random VGFs that use every field, and the JSON in which they pass to and from Python. */
import { toByteSource, type VgfCode, type VgfModel, type VgfResource } from '../../../src/formats/vgf/index.js';
import type { Random } from '../../support/random.js';

export function randomVgf(random: Random): VgfModel {
  const some = <T>(low: number, high: number, make: (index: number) => T) =>
    Array.from({ length: random.between(low, high) }, (_, index) => make(index));
  const maybe = <T>(fields: T) => (random.chance(0.4) ? fields : {});
  const number = () => random.pick([0, 1, random.below(100), random.below(2 ** 31), 0xfffffffe]);
  const name = () => some(0, 12, () => random.pick([...'abcXYZ_/ 09é漢🙂'])).join('');
  const code = (): VgfCode =>
    random.chance(0.5)
      ? { language: 'spirv', ...maybe({ words: Uint32Array.from(some(1, 40, () => random.uint32())) }) }
      : { language: random.pick(['glsl', 'hlsl'] as const), ...maybe({ source: `// ${name()}\n` }) };
  const tensor = () => {
    const shape = some(0, 6, () => random.pick([-1, 1, random.between(2, 4096), 2 ** 40]));
    const strides = random.chance(0.3) ? shape.map(() => random.between(1, 2 ** 34)) : [];
    return { format: random.pick([0, 13, 14, 76, 100, 1000460000]), shape, strides };
  };
  const sampler = () => {
    const [minFilter, magFilter, addressModeU, addressModeV, borderColor] = some(5, 5, () => random.below(6));
    return { minFilter, magFilter, addressModeU, addressModeV, borderColor };
  };

  const modules = some(1, 4, () => {
    const moduleCode = code();
    const type = moduleCode.language === 'spirv' ? random.pick(['graph', 'compute'] as const) : 'compute';
    return { type, name: name(), entryPoint: name(), code: moduleCode };
  });
  const bound = some(1, 6, (): VgfResource => {
    const descriptorType = random.pick([0, 1, 3, 7, 1000460000]);
    return {
      category: random.pick(['input', 'output', 'intermediate'] as const),
      descriptorType,
      ...tensor(),
      ...(descriptorType === 1 && { sampler: sampler() }),
      ...maybe({ aliasGroup: number() }),
    };
  });
  const constants = some(0, 5, (index) => ({
    resource: bound.length + index,
    ...maybe({ sparseAxis: random.below(4) }),
    data: toByteSource(random.bytes(random.between(1, 70))),
  }));
  const binding = () => ({ binding: number(), resource: random.below(bound.length) });
  const ports = () => {
    const named = random.chance(0.7);
    return some(0, 3, () => ({ ...binding(), ...(named && { name: name() }) }));
  };
  const segments = some(0, 3, () => {
    const module = random.below(modules.length);
    return {
      type: modules[module].type,
      name: name(),
      module,
      descriptorSets: some(0, 3, () => ({ ...maybe({ index: number() }), bindings: some(0, 4, binding) })),
      inputs: some(0, 3, binding),
      outputs: some(0, 3, binding),
      constants: some(0, constants.length, (id) => ({ id: id * 7 + 1, constant: random.below(constants.length) })),
      dispatchShape: [number(), number(), number()] as const,
      pushConstantRanges: some(0, 2, () => ({ stageFlags: number(), offset: number(), size: number() })),
    };
  });
  return {
    vulkanHeaderVersion: random.below(65536),
    modules,
    resources: [...bound, ...constants.map((): VgfResource => ({ category: 'constant', ...tensor() }))],
    constants,
    segments,
    inputs: ports(),
    outputs: ports(),
  };
}

/** The model as plain data, with its arrays spelled out. */
export function toPlain({ vulkanHeaderVersion, modules, resources, constants, segments, inputs, outputs }: VgfModel) {
  const spellOut = (key: string, value: { read?: () => Uint8Array }) => {
    if (key === 'data') return Buffer.from(value.read!()).toString('hex');
    return value instanceof Uint32Array ? [...value] : value;
  };
  const model = { vulkanHeaderVersion, modules, resources, constants, segments, inputs, outputs };
  return JSON.parse(JSON.stringify(model, spellOut));
}

/** What every decoder can tell: the C API gives a set without a number its position. */
export function asDecoded(model: VgfModel) {
  const segments = model.segments.map((segment) => ({
    ...segment,
    descriptorSets: segment.descriptorSets.map((set, index) => ({ index, ...set })),
  }));
  return toPlain({ ...model, segments });
}
