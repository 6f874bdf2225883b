/**
 * An instance is created up to three times: bare, to see what the machine has; with the cached lavapipe, if it has no
 * device; and with the layers, unless the driver has the ML extensions itself.
 */
import { UnsupportedError } from '../../base/errors.js';
import { cachedLavapipe } from '../../host/cache.js';
import { bindCommands } from './commands.js';
import { withEnvironment, type Environment } from './environment.js';
import { NoDeviceError, VulkanError } from './errors.js';
import { InstanceCreate, Result } from './generated/constants.js';
import type { VulkanCommands } from './generated/types.js';
import * as layers from './layers.js';
import { commandLookup } from './loader.js';
import { listen, logToStandardError, type Log, type LogMessage, type Severity } from './messenger.js';
import { orDispose, Owned } from './owned.js';
import {
  describePhysicalDevice,
  hasMlExtensions,
  isUsable,
  selectDevice,
  VULKAN_1_3,
  type DeviceSelector,
  type PhysicalDevice,
} from './physical-device.js';

export interface InstanceOptions {
  /** More layers and instance extensions to enable. Those that are not installed are dropped, with a warning. */
  readonly layers?: readonly string[];
  readonly extensions?: readonly string[];
  /** Instance and device extensions to leave off although they are there. */
  readonly disabledExtensions?: readonly string[];
  readonly application?: { readonly name: string; readonly version?: number };
  /** Enables Khronos's validation layer, beneath the ML layers. By default, `SCORIA_VALIDATION=1` does. */
  readonly validation?: boolean;
  /** Receives the messages of the loader, layers and driver. By default they go to standard error. */
  readonly log?: Log;
  /** The least severity that is logged. The default is `warning`. */
  readonly logLevel?: Severity;
  /** Whether to enable the ML layers. By default they are, unless the driver has their extensions. */
  readonly emulation?: boolean;
  /** A folder with the manifests of other ML layers than Scoria's, such as Arm's. */
  readonly layerDirectory?: string;
  /** The device that will be used, by which `emulation` is decided. By default, the best one. */
  readonly device?: DeviceSelector;
}

const DEBUG_UTILS = 'VK_EXT_debug_utils';
const PORTABILITY = 'VK_KHR_portability_enumeration';

/** The validation layer up to 1.4.341 wrongly reports signed graph constants under this rule. */
const FALSE_ALARM = 'VUID-RuntimeSpirv-pNext-09921';

export class Instance extends Owned {
  readonly handle: bigint;
  /** The raw commands. Those of a device are faster through the device's own `vk`. */
  readonly vk: VulkanCommands;
  readonly layers: readonly string[];
  readonly extensions: ReadonlySet<string>;
  readonly devices: readonly PhysicalDevice[];
  private readonly log: Log;
  /** Keeps the instance until a device that is still being waited on has gone. */
  private readonly holds: Promise<void>[] = [];

  constructor(readonly options: InstanceOptions = {}) {
    super('instance');
    this.log = options.log ?? logToStandardError;
    const validation = options.validation ?? process.env.SCORIA_VALIDATION === '1';
    const machine = surveyMachine(options);
    const found = findLayers(options, validation, machine.devices);
    const environment = { ...machine.environment, ...found.environment };
    const global = bindCommands(commandLookup(0n));

    const installed = withEnvironment(environment, () => ({
      layers: global.enumerateInstanceLayerProperties().map(({ layerName }) => layerName),
      extensions: instanceExtensions(global),
    }));
    if (validation && !installed.layers.includes(layers.VALIDATION_LAYER)) {
      throw new UnsupportedError('the validation layer is not installed: run `npm run setup -- --tests`');
    }
    this.layers = this.keepInstalled(found.layers, installed.layers);
    const always = [PORTABILITY, DEBUG_UTILS].filter((name) => installed.extensions.includes(name));
    const asked = this.keepInstalled(options.extensions ?? [], installed.extensions);
    this.extensions = new Set([...always, ...asked].filter((name) => !options.disabledExtensions?.includes(name)));

    this.handle = withEnvironment(environment, () => createInstance(global, options, this.layers, this.extensions));
    this.vk = bindCommands(commandLookup(this.handle));
    const stopListening = (validation || options.log) && this.extensions.has(DEBUG_UTILS) ? this.listen() : undefined;
    this.onDispose(() => {
      const destroy = (): void => {
        stopListening?.();
        this.vk.destroyInstance(this.handle);
      };
      if (this.holds.length === 0) destroy();
      else void Promise.all(this.holds).then(destroy);
    });
    this.devices = orDispose(this, () => listDevices(this.vk, this.handle));
  }

  /** Sends a message of the application's own to the log. */
  report(message: LogMessage): void {
    this.log(message);
  }

  /** @internal */
  holdUntil(released: Promise<void>): void {
    this.holds.push(released);
  }

  private keepInstalled(wanted: readonly string[], installed: readonly string[]): string[] {
    for (const name of wanted.filter((each) => !installed.includes(each))) {
      this.report({ severity: 'warning', text: `${name} is not installed, and is left out` });
    }
    return [...new Set(wanted)].filter((name) => installed.includes(name));
  }

  private listen(): () => void {
    const forward: Log = (message) => void (message.id === FALSE_ALARM || this.log(message));
    const listener = listen(forward, this.options.logLevel ?? 'warning');
    const messenger = this.vk.createDebugUtilsMessengerEXT(this.handle, listener.createInfo);
    return () => {
      this.vk.destroyDebugUtilsMessengerEXT(this.handle, messenger);
      listener.close();
    };
  }
}

function instanceExtensions(global: VulkanCommands): string[] {
  return global.enumerateInstanceExtensionProperties(undefined).map(({ extensionName }) => extensionName);
}

function listDevices(vk: VulkanCommands, instance: bigint): PhysicalDevice[] {
  return vk.enumeratePhysicalDevices(instance).map((handle, index) => describePhysicalDevice(vk, handle, index));
}

function createInstance(
  global: VulkanCommands,
  { application }: InstanceOptions,
  enabledLayers: readonly string[],
  extensions: ReadonlySet<string>,
): bigint {
  return global.createInstance({
    flags: extensions.has(PORTABILITY) ? InstanceCreate.ENUMERATE_PORTABILITY_KHR : 0,
    pApplicationInfo: {
      pApplicationName: application?.name,
      applicationVersion: application?.version,
      pEngineName: 'Scoria',
      apiVersion: VULKAN_1_3,
    },
    ppEnabledLayerNames: enabledLayers,
    ppEnabledExtensionNames: [...extensions],
  });
}

/** Finds the drivers that give a usable device: the machine's, or else the cached lavapipe. */
function surveyMachine(options: InstanceOptions): { environment: Environment; devices: PhysicalDevice[] } {
  const driversAreChosen = Boolean(process.env.VK_DRIVER_FILES || process.env.VK_ICD_FILENAMES);
  const lavapipe = driversAreChosen ? undefined : cachedLavapipe();
  for (const environment of lavapipe === undefined ? [{}] : [{}, { VK_DRIVER_FILES: lavapipe }]) {
    const devices = withEnvironment(environment, () => probeDevices(options));
    if (devices.some(isUsable)) return { environment, devices };
  }
  const advice = driversAreChosen ? 'check VK_DRIVER_FILES' : 'install a GPU driver, or run `npm run setup`';
  throw new NoDeviceError(`no Vulkan 1.3 device was found: ${advice}`);
}

function probeDevices(options: InstanceOptions): PhysicalDevice[] {
  const global = bindCommands(commandLookup(0n));
  try {
    const extensions = new Set(instanceExtensions(global).filter((name) => name === PORTABILITY));
    const instance = createInstance(global, options, [], extensions);
    const vk = bindCommands(commandLookup(instance));
    try {
      return listDevices(vk, instance);
    } finally {
      vk.destroyInstance(instance);
    }
  } catch (error) {
    const noDriver: readonly number[] = [Result.ERROR_INCOMPATIBLE_DRIVER, Result.ERROR_INITIALIZATION_FAILED];
    if (error instanceof VulkanError && noDriver.includes(error.result)) return [];
    throw error;
  }
}

function findLayers(
  options: InstanceOptions,
  validation: boolean,
  devices: readonly PhysicalDevice[],
): { layers: string[]; environment: Environment } {
  const mlFolder = layers.mlLayerFolder(options.layerDirectory);
  const isNeeded = options.layerDirectory !== undefined || !hasMlExtensions(selectDevice(devices, options.device));
  const emulate = options.emulation ?? (isNeeded && layers.hasMlLayers(mlFolder));
  const folders = [...(emulate ? [mlFolder] : []), ...(validation ? [layers.cachedLayerFolder()] : [])];
  const names = [
    ...(emulate ? layers.ML_LAYERS : []),
    ...(options.layers ?? []),
    ...(validation ? [layers.VALIDATION_LAYER] : []),
  ];
  for (const folder of folders) layers.preloadLayers(folder, names);
  return { layers: names, environment: folders.length > 0 ? layers.layerSearchPath(folders) : {} };
}
