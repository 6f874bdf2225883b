/** Creates a `VkDevice` with every feature that a shader might ask for, and picks its queues. */
import { UnsupportedError } from '../../base/errors.js';
import { bindCommands, createOnThread, type CommandLookup } from './commands.js';
import { UsageError } from './errors.js';
import { QueueFlags } from './generated/constants.js';
import type { Chain, Chainable, VkDeviceCreateInfo } from './generated/types.js';
import type { Instance } from './instance.js';
import type { EntryPoints } from './loader.js';
import type { PhysicalDevice } from './physical-device.js';

export interface LogicalDeviceOptions {
  /** Device extensions that must be there, besides those that Scoria enables where it can. */
  readonly deviceExtensions?: readonly string[];
  /** Feature structures by name. Their members override Scoria's choice, which is every supported feature. */
  readonly features?: VkDeviceCreateInfo['pNext'];
  /** Bounds-checks every pipeline on the device. Programs are checked without it. */
  readonly robustness?: boolean;
  /** Computes on the most specialised queue family, which may be unable to draw or to generate mips. */
  readonly dedicatedCompute?: boolean;
}

export interface QueueChoice {
  readonly handle: bigint;
  readonly family: number;
}

export interface LogicalDevice {
  readonly handle: bigint;
  readonly compute: QueueChoice;
  /** Present where a queue family is meant for transfers. */
  readonly transfer?: QueueChoice;
  /** A second queue of that family, so that copies in the two directions overlap. */
  readonly upload?: QueueChoice;
  readonly extensions: ReadonlySet<string>;
  /** The enabled features, by member name. */
  readonly features: ReadonlySet<string>;
}

/**
 * A device of the application's. It must support Vulkan 1.3 and have `synchronization2` enabled. The entry points are
 * those through which its commands are found: by default, the loader's.
 */
export interface DeviceHandles extends Partial<EntryPoints> {
  readonly instance: bigint;
  readonly physicalDevice: bigint;
  readonly device: bigint;
  readonly queueFamilyIndex: number;
  readonly queue: bigint;
  /**
   * What the application enabled. By default, all that the device supports is assumed, except device addresses
   * and robustness.
   */
  readonly extensions?: readonly string[];
  readonly features?: readonly string[];
}

/** Extensions that are enabled where they exist, each with its feature structure. */
const EXTENSIONS: Readonly<Record<string, keyof Chainable | undefined>> = {
  VK_ARM_tensors: 'VkPhysicalDeviceTensorFeaturesARM',
  VK_ARM_data_graph: 'VkPhysicalDeviceDataGraphFeaturesARM',
  VK_ARM_data_graph_instruction_set_tosa: undefined,
  VK_ARM_data_graph_optical_flow: 'VkPhysicalDeviceDataGraphOpticalFlowFeaturesARM',
  VK_ARM_data_graph_neural_accelerator_statistics: 'VkPhysicalDeviceDataGraphNeuralAcceleratorStatisticsFeaturesARM',
  VK_EXT_custom_border_color: 'VkPhysicalDeviceCustomBorderColorFeaturesEXT',
  VK_EXT_external_memory_host: undefined,
  VK_EXT_frame_boundary: 'VkPhysicalDeviceFrameBoundaryFeaturesEXT',
  VK_EXT_pipeline_robustness: 'VkPhysicalDevicePipelineRobustnessFeatures',
  VK_EXT_robustness2: 'VkPhysicalDeviceRobustness2FeaturesKHR',
  VK_EXT_shader_float8: 'VkPhysicalDeviceShaderFloat8FeaturesEXT',
  VK_EXT_shader_replicated_composites: 'VkPhysicalDeviceShaderReplicatedCompositesFeaturesEXT',
  VK_KHR_cooperative_matrix: 'VkPhysicalDeviceCooperativeMatrixFeaturesKHR',
  VK_KHR_deferred_host_operations: undefined,
  VK_KHR_maintenance5: 'VkPhysicalDeviceMaintenance5Features',
  VK_KHR_portability_subset: undefined,
  VK_KHR_shader_bfloat16: 'VkPhysicalDeviceShaderBfloat16FeaturesKHR',
};

const CORE_FEATURES: readonly (keyof Chainable)[] = [
  'VkPhysicalDeviceVulkan11Features',
  'VkPhysicalDeviceVulkan12Features',
  'VkPhysicalDeviceVulkan13Features',
];

/** Features that cost time or memory even while unused. */
const COSTLY = /CaptureReplay|MultiDevice|^protected|^sparse|DescriptorBuffer|nullDescriptor/i;
/** Features that check the accesses of every pipeline. */
const DEVICE_WIDE_CHECKS = /^robust/;

type FeatureSet = Record<string, Record<string, unknown>>;

/** The supported features of the core and of `extensions`, by structure. Vulkan 1.0's are under `core`. */
function supportedFeatures(vk: Instance['vk'], physical: PhysicalDevice, extensions: Iterable<string>): FeatureSet {
  const structures = [...CORE_FEATURES, ...[...extensions].flatMap((name) => EXTENSIONS[name] ?? [])];
  const pNext: Chain = Object.fromEntries(structures.map((name) => [name, {}]));
  const supported = vk.getPhysicalDeviceFeatures2(physical.handle, { pNext });
  return { core: supported.features, ...supported.pNext };
}

function featureNames(features: FeatureSet): Set<string> {
  return new Set(Object.values(features).flatMap((set) => Object.keys(set).filter((name) => set[name] === true)));
}

export function createLogicalDevice(
  instance: Instance,
  physical: PhysicalDevice,
  options: LogicalDeviceOptions,
): LogicalDevice {
  const { info, describe } = planDevice(instance, physical, options);
  return describe(instance.vk.createDevice(physical.handle, info));
}

export async function createLogicalDeviceAsync(
  instance: Instance,
  physical: PhysicalDevice,
  options: LogicalDeviceOptions,
): Promise<LogicalDevice> {
  const { info, describe } = planDevice(instance, physical, options);
  return describe(await createOnThread(instance.lookup(), instance.ledger, 'vkCreateDevice', [physical.handle, info]));
}

function planDevice(
  instance: Instance,
  physical: PhysicalDevice,
  options: LogicalDeviceOptions,
): { readonly info: VkDeviceCreateInfo; readonly describe: (handle: bigint) => LogicalDevice } {
  const missing = options.deviceExtensions?.find((name) => !physical.extensions.has(name));
  if (missing !== undefined) throw new UnsupportedError(`${physical.name} lacks the extension ${missing}`);
  const isWanted = (name: string): boolean =>
    physical.extensions.has(name) && !instance.options.disabledExtensions?.includes(name);
  const extensions = new Set([...Object.keys(EXTENSIONS).filter(isWanted), ...(options.deviceExtensions ?? [])]);

  const features = supportedFeatures(instance.vk, physical, extensions);
  // Where a program cannot ask for bounds checks of its own, the whole device has them.
  const checksAll = options.robustness || !featureNames(features).has('pipelineRobustness');
  for (const set of Object.values(features)) {
    for (const name of Object.keys(set)) {
      if (name === 'bufferDeviceAddressCaptureReplay' && physical.compressesLinearImages) continue;
      if (COSTLY.test(name) || (!checksAll && DEVICE_WIDE_CHECKS.test(name))) set[name] = false;
    }
  }
  const { VkPhysicalDeviceFeatures2: coreOverride, ...overrides } = options.features ?? {};
  for (const [name, set] of Object.entries({ ...overrides, core: coreOverride?.features })) {
    features[name] = { ...features[name], ...set };
  }

  const { core, ...chain } = features;
  const families = chooseFamilies(physical, options.dedicatedCompute ?? false);
  const priorities = families.map((family, at) =>
    at > 0 && physical.queueFamilies[family].queueCount > 1 ? [1, 1] : [1],
  );
  const info = {
    pNext: { ...instance.chain.deviceLinks(), VkPhysicalDeviceFeatures2: { features: core }, ...chain },
    pQueueCreateInfos: families.map((queueFamilyIndex, at) => ({ queueFamilyIndex, pQueuePriorities: priorities[at] })),
    ppEnabledExtensionNames: [...extensions],
  };
  const describe = (handle: bigint): LogicalDevice => {
    const vk = bindCommands(instance.lookup(handle));
    const [compute, transfer, upload] = families.flatMap((family, at) =>
      priorities[at].map((_, index) => ({ family, handle: vk.getDeviceQueue(handle, family, index) })),
    );
    return { handle, compute, transfer, upload, extensions, features: featureNames(features) };
  };
  return { info, describe };
}

export function describeWrappedDevice(
  vk: Instance['vk'],
  physical: PhysicalDevice,
  handles: DeviceHandles,
  lookup: CommandLookup,
): LogicalDevice {
  const flags = physical.queueFamilies[handles.queueFamilyIndex]?.queueFlags ?? 0;
  if (!(flags & QueueFlags.COMPUTE)) throw new UsageError(`queue family ${handles.queueFamilyIndex} cannot compute`);
  const hasCommand = (name: string): boolean => lookup(name) !== 0n;
  const isEnabled = (name: string): boolean =>
    physical.extensions.has(name) &&
    (name !== 'VK_EXT_external_memory_host' || hasCommand('vkGetMemoryHostPointerPropertiesEXT')) &&
    (!name.startsWith('VK_ARM') || hasCommand('vkCreateTensorARM'));
  const extensions = new Set(handles.extensions ?? Object.keys(EXTENSIONS).filter(isEnabled));
  const supported = [...featureNames(supportedFeatures(vk, physical, extensions))];
  const features = new Set(handles.features ?? supported.filter((name) => !/^bufferDeviceAddress|robust/i.test(name)));
  const compute = { handle: handles.queue, family: handles.queueFamilyIndex };
  return { handle: handles.device, compute, extensions, features };
}

/** The compute family, and then the transfer family if there is a separate one. */
function chooseFamilies(physical: PhysicalDevice, dedicated: boolean): number[] {
  const flags = physical.queueFamilies.map(({ queueFlags }) => queueFlags);
  const find = (has: number, lacks: number = 0): number =>
    flags.findIndex((family) => (family & has) === has && (family & lacks) === 0);
  const graphs = QueueFlags.COMPUTE | QueueFlags.DATA_GRAPH_ARM;
  const needs = find(graphs) >= 0 ? graphs : QueueFlags.COMPUTE;
  const preferred = dedicated ? find(needs, QueueFlags.GRAPHICS) : find(needs | QueueFlags.GRAPHICS);
  const compute = preferred >= 0 ? preferred : find(needs);
  if (compute < 0) throw new UnsupportedError(`${physical.name} has no compute queue`);
  const transfer = find(QueueFlags.TRANSFER, QueueFlags.COMPUTE | QueueFlags.GRAPHICS);
  return transfer >= 0 ? [compute, transfer] : [compute];
}
