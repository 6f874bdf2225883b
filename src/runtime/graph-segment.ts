/** Makes the pipeline of a graph segment. */
import koffi from 'koffi';
import {
  checkGraphBindings,
  chooseEntryPoint,
  constantBytes,
  readConstant,
} from '../compiler/workload/graph-segment.js';
import type { ExecutableConstant } from '../compiler/workload/plan.js';
import { DeviceObject } from '../gpu/compute/device-object.js';
import type { Device } from '../gpu/compute/device.js';
import { explained, GraphPipeline, type GraphPipelineOptions } from '../gpu/compute/graph-pipeline.js';
import { specializationInfo } from '../gpu/compute/specialization-info.js';
import { specialize, type Specialization } from '../spirv/specialization.js';
import { describeTensor, tensorLayout, type TensorLayout } from '../gpu/compute/tensor.js';
import { SpirvModule } from '../spirv/module.js';
import { PipelineCreate2, TensorUsage } from '../gpu/vulkan/generated/constants.js';
import type { VkDataGraphPipelineConstantARM } from '../gpu/vulkan/generated/types.js';
import type { WorkloadResource } from './resource.js';
import { checkRoom, roomOf } from './room.js';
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
  using request = describeGraph(device, executable, options);
  return new GraphPipeline(device, request);
}

export async function createGraphPipelineAsync(
  device: Device,
  executable: Executable,
  options: GraphSegmentOptions,
): Promise<GraphPipeline> {
  using request = describeGraph(device, executable, options);
  return await GraphPipeline.createAsync(device, request);
}

/** The request holds the shader module and the constants, and must be kept until the pipeline is made. */
function describeGraph(
  device: Device,
  executable: Executable,
  options: GraphSegmentOptions,
): GraphPipelineOptions & Disposable {
  device.assertMl();
  checkGraphBindings(executable.bindings);
  const resources = executable.bindings.map(({ set, binding, access, resource }) => {
    const { name, descriptorType: type } = resource;
    return { set, binding, access, name, type, tensor: options.layoutOf(resource) };
  });
  const { words } = options;
  // An identifier can only be looked up, never compiled.
  const flags = (executable.flags ?? 0n) | (words ? 0n : PipelineCreate2.FAIL_ON_PIPELINE_COMPILE_REQUIRED);
  const request = (chain: GraphPipelineOptions['chain'], end?: () => void): GraphPipelineOptions & Disposable => {
    return { ...options, resources, flags, chain: { ...chain, ...options.chain }, [Symbol.dispose]: () => end?.() };
  };
  if (!words) {
    return request({ VkDataGraphPipelineIdentifierCreateInfoARM: { pIdentifier: [...(executable.identifier ?? [])] } });
  }

  const spirv = new SpirvModule(words);
  const pName = chooseEntryPoint(spirv, options.entryPoint);
  const pSpecializationInfo = specializationInfo(specialize(spirv, options.specialization));
  checkRoom(roomOf(device), executable.constants.map(constantBytes));
  const data = executable.constants.map(readConstant);
  const pConstants = executable.constants.map((constant, index) => describeConstant(constant, data[index]));
  const module = new ShaderModule(device, words);
  const info = { module: module.handle, pName, pSpecializationInfo, pConstants };
  return request({ VkDataGraphPipelineShaderModuleCreateInfoARM: info }, () => {
    module.dispose();
    // Only addresses were passed on, so this is what keeps the constants from being collected before now.
    data.length = 0;
  });
}

class ShaderModule extends DeviceObject {
  readonly handle: bigint;

  constructor(device: Device, words: Uint32Array) {
    const handle = explained(device, () => device.vk.createShaderModule(device.handle, { pCode: words }));
    super('shader module', device);
    this.handle = this.hold(handle, device.vk.destroyShaderModule);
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
