/** Makes the pipeline of a graph segment. */
import koffi from 'koffi';
import { FormatError, GraphError } from '../base/errors.js';
import { elementCount, formatShape } from '../base/shape.js';
import type { Device } from '../gpu/compute/device.js';
import { explained, GraphPipeline, type GraphPipelineOptions } from '../gpu/compute/graph-pipeline.js';
import { specializationInfo, specialize, type Specialization } from '../gpu/compute/specialization.js';
import { describeTensor, tensorLayout, type TensorLayout } from '../gpu/compute/tensor.js';
import { entryPointNames } from '../formats/spirv-graph/ports.js';
import { SpirvModule } from '../spirv/module.js';
import { formatInfo } from '../gpu/vulkan/format.js';
import { PipelineCreate2, TensorUsage } from '../gpu/vulkan/generated/constants.js';
import type { VkDataGraphPipelineConstantARM } from '../gpu/vulkan/generated/types.js';
import type { WorkloadResource } from './resource.js';
import type { Executable, ExecutableConstant } from './workload.js';

export interface GraphSegmentOptions extends Omit<GraphPipelineOptions, 'resources'> {
  /** Absent where the executable has an identifier. */
  readonly words?: Uint32Array;
  readonly entryPoint?: string;
  readonly specialization?: Specialization;
  layoutOf(resource: WorkloadResource): TensorLayout;
}

export function createGraphPipeline(
  device: Device,
  executable: Executable,
  options: GraphSegmentOptions,
): GraphPipeline {
  device.assertMl();
  const resources = executable.bindings.map(({ set, binding, access, resource }) => {
    if (resource.kind !== 'tensor') throw new GraphError(`a graph takes only tensors, and ${resource.name} is none`);
    return {
      set,
      binding,
      access,
      name: resource.name,
      type: resource.descriptorType,
      tensor: options.layoutOf(resource),
    };
  });
  const { words } = options;
  // An identifier can only be looked up, never compiled.
  const flags = (executable.flags ?? 0n) | (words ? 0n : PipelineCreate2.FAIL_ON_PIPELINE_COMPILE_REQUIRED);
  const create = (chain: GraphPipelineOptions['chain']): GraphPipeline =>
    new GraphPipeline(device, { ...options, resources, flags, chain: { ...chain, ...options.chain } });
  if (!words) {
    return create({ VkDataGraphPipelineIdentifierCreateInfoARM: { pIdentifier: [...(executable.identifier ?? [])] } });
  }

  const spirv = new SpirvModule(words);
  const pName = chooseEntryPoint(spirv, options.entryPoint);
  const pSpecializationInfo = specializationInfo(specialize(spirv, options.specialization));
  const data = executable.constants.map(readConstant);
  const pConstants = executable.constants.map((constant, index) => describeConstant(constant, data[index]));
  const module = explained(device, () => device.vk.createShaderModule(device.handle, { pCode: words }));
  try {
    return create({ VkDataGraphPipelineShaderModuleCreateInfoARM: { module, pName, pSpecializationInfo, pConstants } });
  } finally {
    device.vk.destroyShaderModule(device.handle, module);
    // Only addresses were passed on, so this is what keeps the constants from being collected before now.
    data.length = 0;
  }
}

/** Arm's tools write files whose entry point is misnamed, since their layer ignores the name of an only one. */
export function chooseEntryPoint(module: SpirvModule, name: string | undefined): string {
  const names = entryPointNames(module);
  if (names.length === 0) throw new GraphError('the SPIR-V module has no graph entry point');
  if (names.length === 1) return names[0];
  if (names.includes(name ?? 'main')) return name ?? 'main';
  throw new GraphError(
    `there is no graph entry point ${JSON.stringify(name ?? 'main')}: the module has ${JSON.stringify(names)}`,
  );
}

/** The driver reads as much as the description says, so a shorter constant must never reach it. */
export function readConstant({ id, format, shape, data }: ExecutableConstant): Uint8Array {
  const size = elementCount(shape) * formatInfo(format).bytes;
  if (data.byteLength < size || shape.some((extent) => extent < 1)) {
    throw new FormatError(`constant ${id} is ${formatShape(shape)}, of ${size} bytes, but has ${data.byteLength}`);
  }
  return data.read(0, size);
}

function describeConstant(constant: ExecutableConstant, bytes: Uint8Array): VkDataGraphPipelineConstantARM {
  const { id, format, shape, sparseAxis } = constant;
  const sparsity = sparseAxis === undefined ? undefined : { dimension: sparseAxis, zeroCount: 2, groupSize: 4 };
  const pNext = {
    VkTensorDescriptionARM: describeTensor({ ...tensorLayout({ format, shape }), usage: TensorUsage.DATA_GRAPH }),
    VkDataGraphPipelineConstantTensorSemiStructuredSparsityInfoARM: sparsity,
  };
  return { pNext, id, pConstantData: koffi.address(bytes) };
}
