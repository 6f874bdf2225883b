/** Compiles a graph for a described device, and checks its kernels with `spirv-val` and against the device's limits. */
import { spawnSync } from 'node:child_process';
import { wordsOf } from '../../../src/base/byte-source.js';
import { formatOfElement } from '../../../src/base/vk-format.js';
import { compileGraph } from '../../../src/compiler/compile-graph.js';
import { readOptions } from '../../../src/compiler/settings.js';
import { bindInOrder } from '../../../src/formats/spirv-graph/write.js';
import type { Graph } from '../../../src/graph/ir.js';
import { findTool } from '../../../src/host/cache.js';
import type { DeviceFeatures, DeviceProfile } from '../../../src/compiler/plan/device.js';
import { PUSH_CONSTANT_BYTES, type Argument } from '../../../src/compiler/plan/plan.js';
import type { GraphRequest } from '../../../src/compiler/plan/request.js';
import { Capability, ExecutionMode, Op, StorageClass } from '../../../src/spirv/generated/grammar.js';
import { SpirvModule } from '../../../src/spirv/module.js';
import { DescriptorType } from '../../../src/gpu/vulkan/generated/constants.js';
import type { Variant } from './guarded-run.js';

const NEEDS: Partial<Record<keyof typeof Capability, keyof DeviceFeatures>> = {
  Int8: 'int8',
  Int16: 'int16',
  Int64: 'int64',
  Float16: 'float16',
  StorageBuffer8BitAccess: 'storage8',
  StorageBuffer16BitAccess: 'storage16',
  DotProduct: 'dotProduct',
  VulkanMemoryModel: 'vulkanMemoryModel',
  GroupNonUniformShuffle: 'subgroupArithmetic',
  GroupNonUniformArithmetic: 'subgroupArithmetic',
  SignedZeroInfNanPreserve: 'preserveSpecials32',
  RoundingModeRTE: 'roundToEven16',
};

/** Shared memory holds arrays of words, or of vectors of them. */
function sharedBytes(module: SpirvModule): number {
  const bytesOf = (id: number): number => {
    const type = module.definition(id);
    if (type.op === Op.TypePointer) return bytesOf(type.operand(1));
    if (type.op === Op.TypeVector) return bytesOf(type.operand(0)) * type.operand(1);
    return type.op === Op.TypeArray ? bytesOf(type.operand(0)) * module.definition(type.operand(1)).operand(0) : 4;
  };
  const shared = module.all(Op.Variable).filter((variable) => variable.operand(0) === StorageClass.Workgroup);
  return shared.reduce((total, variable) => total + bytesOf(variable.type), 0);
}

function kernelProblem(bytes: Uint8Array, device: DeviceProfile) {
  const { features, matrixShapes, maxWorkgroupInvocations, maxSharedBytes } = device;
  const verdict = spawnSync(findTool('spirv-val')!, ['--target-env', 'vulkan1.3', '-'], { input: bytes });
  if (verdict.status !== 0) return `spirv-val says ${verdict.stderr ?? verdict.error}`;
  const module = new SpirvModule(wordsOf(bytes));
  const used = module.all(Op.Capability).map((instruction) => instruction.operand(0));
  const lacking = Object.entries(NEEDS).find(
    ([name, feature]) => used.includes(Capability[name]) && !features[feature],
  );
  if (lacking) return `the device lacks ${lacking[1]}`;
  if (used.includes(Capability.Float64)) return 'it uses fp64';
  if (used.includes(Capability.CooperativeMatrixKHR) && matrixShapes.length === 0) return 'the device lacks matrices';
  if (sharedBytes(module) > maxSharedBytes) return `it takes ${sharedBytes(module)} bytes of shared memory`;
  const size = module.all(Op.ExecutionMode).find((mode) => mode.operand(1) === ExecutionMode.LocalSize)!;
  const threads = size.operands(2).reduce((a, b) => a * b);
  return threads > maxWorkgroupInvocations ? `it has ${threads} threads` : undefined;
}

function pushedBytes(list: readonly Argument[]): number {
  return list.reduce((end, argument) => ('region' in argument ? end + (end % 8) + 8 : end + 4), 0);
}

/** What is wrong with the plan of a graph, if anything. */
export function findInvalidKernel(device: DeviceProfile, graph: Graph, { settings = {} }: Variant): string | undefined {
  const bound = bindInOrder(graph);
  const slots = [...bound.inputSlots, ...bound.outputSlots];
  const resources = [...graph.inputs, ...graph.outputs].map(({ type: { element, shape } }, i) => ({
    ...slots[i],
    descriptorType: DescriptorType.TENSOR_ARM,
    tensor: { format: formatOfElement(element), shape },
  }));
  const options = readOptions({ device, settings } as GraphRequest);
  const { plan, blobs } = compileGraph(bound, resources, options);
  for (const { name, blob } of plan.kernels) {
    const problem = kernelProblem(blobs[blob], options.machine.device);
    if (problem) return `kernel ${name} is invalid on ${device.name}: ${problem}`;
  }
  const excessive = [...plan.setup, ...plan.steps].find(
    (step) =>
      pushedBytes(step.arguments) > PUSH_CONSTANT_BYTES ||
      step.groups.some((count, axis) => count > device.maxWorkgroupCount[axis]),
  );
  return excessive && `a dispatch of ${plan.kernels[excessive.kernel].name} passes the limits of ${device.name}`;
}
