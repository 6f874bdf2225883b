/** Makes the pipeline of a graph segment. */
import koffi from 'koffi';
import { checkGraphBindings, chooseEntryPoint, readConstant } from '../compiler/workload/graph-segment.js';
import type { ExecutableConstant } from '../compiler/workload/plan.js';
import type { Device } from '../gpu/compute/device.js';
import { explained, GraphPipeline, type GraphPipelineOptions } from '../gpu/compute/graph-pipeline.js';
import { specializationInfo } from '../gpu/compute/specialization-info.js';
import { specialize, type Specialization } from '../spirv/specialization.js';
import { describeTensor, tensorLayout, type TensorLayout } from '../gpu/compute/tensor.js';
import { SpirvModule } from '../spirv/module.js';
import { PipelineCreate2, TensorUsage } from '../gpu/vulkan/generated/constants.js';
import type { VkDataGraphPipelineConstantARM } from '../gpu/vulkan/generated/types.js';
import type { WorkloadResource } from './resource.js';
import type { Executable } from './workload.js';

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
  checkGraphBindings(executable.bindings);
  const resources = executable.bindings.map(({ set, binding, access, resource }) => {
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

function describeConstant(constant: ExecutableConstant, bytes: Uint8Array): VkDataGraphPipelineConstantARM {
  const { id, format, shape, sparseAxis } = constant;
  const sparsity = sparseAxis === undefined ? undefined : { dimension: sparseAxis, zeroCount: 2, groupSize: 4 };
  const pNext = {
    VkTensorDescriptionARM: describeTensor({ ...tensorLayout({ format, shape }), usage: TensorUsage.DATA_GRAPH }),
    VkDataGraphPipelineConstantTensorSemiStructuredSparsityInfoARM: sparsity,
  };
  return { pNext, id, pConstantData: koffi.address(bytes) };
}
