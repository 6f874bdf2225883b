/** An instance on the drivers that `machine.ts` finds, under the ML layers unless the driver has their extensions. */
import { ScoriaError, UnsupportedError } from '../../base/errors.js';
import { bindCommands, type CommandLookup } from './commands.js';
import type { VulkanCommands } from './generated/types.js';
import { LayerChain } from './layer-chain.js';
import * as layers from './layers.js';
import type { LogicalDeviceOptions } from './logical-device.js';
import { commandLookup, type EntryPoints } from './loader.js';
import {
  createInstance,
  instanceExtensions,
  listDevices,
  PORTABILITY,
  surveyMachine,
  type Installation,
} from './machine.js';
import { listen, logToStandardError, type Log, type LogMessage, type Severity } from './messenger.js';
import {
  areStrings,
  checkOptions,
  isBoolean,
  isFunction,
  isRecord,
  isString,
  oneOf,
  type OptionRules,
} from './options.js';
import { orDispose, Owned } from './owned.js';
import { hasMlExtensions, selectDevice, type DeviceSelector, type PhysicalDevice } from './physical-device.js';
import { ledgerFor, type Ledger } from './teardown.js';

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

/** An instance is also made from the options of a device, so this has those too. */
export const DEVICE_OPTIONS: OptionRules<InstanceOptions & LogicalDeviceOptions & { readonly instance: Instance }> = {
  layers: areStrings,
  extensions: areStrings,
  disabledExtensions: areStrings,
  application: isRecord,
  validation: isBoolean,
  log: isFunction,
  logLevel: oneOf(['debug', 'info', 'warning', 'error']),
  emulation: isBoolean,
  layerDirectory: isString,
  device: ['an index or a part of a name', (x: unknown): boolean => typeof x === 'string' || Number.isInteger(x)],
  deviceExtensions: areStrings,
  features: isRecord,
  robustness: isBoolean,
  dedicatedCompute: isBoolean,
  instance: ['an Instance', (x: unknown): boolean => x instanceof Instance],
};

const DEBUG_UTILS = 'VK_EXT_debug_utils';
/** The validation layer offers these commands' old names regardless, but the loader beneath it only if they are on. */
const PROMOTED = ['VK_KHR_get_physical_device_properties2', 'VK_KHR_external_memory_capabilities'];

/** The validation layer up to 1.4.341 wrongly reports signed graph constants under this rule. */
const FALSE_ALARM = 'VUID-RuntimeSpirv-pNext-09921';

/** The live instances of this thread, by handle. */
const instances = new Map<bigint, Instance>();

/** Where to look up an instance's commands, if this thread made it. */
export function entryPointsOf(handle: bigint): EntryPoints | undefined {
  return instances.get(handle)?.chain.top;
}

export class Instance extends Owned {
  readonly handle: bigint;
  /** The raw commands. Those of a device are faster through the device's own `vk`. */
  readonly vk: VulkanCommands;
  readonly layers: readonly string[];
  readonly extensions: ReadonlySet<string>;
  readonly devices: readonly PhysicalDevice[];
  /** @internal */
  readonly chain: LayerChain;
  /** @internal Present in a worker. */
  readonly ledger?: Ledger;
  private readonly log: Log;
  /** Keeps the instance until a device that is still being waited on has gone. */
  private readonly holds: Promise<void>[] = [];

  constructor(readonly options: InstanceOptions = {}) {
    super('instance');
    checkOptions(options, DEVICE_OPTIONS);
    this.log = options.log ?? logToStandardError;
    const validation = options.validation ?? process.env.SCORIA_VALIDATION === '1';
    const machine = surveyMachine();
    const chained = layersToChain(options, validation, machine);
    const global = bindCommands(commandLookup(machine.loader, 0n));
    const installed = global.enumerateInstanceLayerProperties().map(({ layerName }) => layerName);
    const names = chained.map(({ name }) => name);
    if (validation && ![...names, ...installed].includes(layers.VALIDATION_LAYER)) {
      throw new UnsupportedError('the validation layer is not installed: run `npm run setup -- --tests`');
    }
    const wanted = [...(options.layers ?? []), ...(validation ? [layers.VALIDATION_LAYER] : [])];
    const beneath = this.keepInstalled(
      wanted.filter((name) => !names.includes(name)),
      installed,
    );
    this.layers = [...names, ...beneath];
    const offered = instanceExtensions(global);
    const always = [PORTABILITY, DEBUG_UTILS, ...PROMOTED].filter((name) => offered.includes(name));
    const asked = this.keepInstalled(options.extensions ?? [], offered);
    this.extensions = new Set([...always, ...asked].filter((name) => !options.disabledExtensions?.includes(name)));

    this.chain = new LayerChain(machine.loader, chained);
    this.ledger = ledgerFor(this.chain.top);
    this.handle = createInstance(bindCommands(commandLookup(this.chain.top, 0n), this.ledger), machine, {
      application: options.application,
      layers: beneath,
      extensions: [...this.extensions],
      links: this.chain.instanceLinks(),
    });
    instances.set(this.handle, this);
    this.vk = bindCommands(this.lookup(), this.ledger);
    const stopListening = (validation || options.log) && this.extensions.has(DEBUG_UTILS) ? this.listen() : undefined;
    this.onDispose(() => {
      instances.delete(this.handle);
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
  lookup(device?: bigint): CommandLookup {
    return commandLookup(this.chain.top, this.handle, device);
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

/** The layers that lie where the loader does not look. One that the environment has enabled already is left to it. */
function layersToChain(options: InstanceOptions, validation: boolean, machine: Installation): layers.LayerManifest[] {
  const folder = layers.mlLayerFolder(options.layerDirectory);
  const isNeeded =
    options.layerDirectory !== undefined || !hasMlExtensions(selectDevice(machine.devices, options.device));
  const isAsked = layers.ML_LAYERS.some((name) => options.layers?.includes(name));
  const emulate = options.emulation ?? ((isNeeded || isAsked) && layers.hasMlLayers(folder));
  const ml = emulate ? layers.readManifests(folder, layers.ML_LAYERS) : [];
  if (ml.length === 1) throw new ScoriaError(`${folder} holds only one of the two ML layers`);
  const checks = validation ? layers.readManifests(layers.cachedLayerFolder(), [layers.VALIDATION_LAYER]) : [];
  return [...ml, ...checks].filter(({ name }) => !machine.activeLayers.includes(name));
}
