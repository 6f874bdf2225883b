/** The short way: load a model, and run it on host data. */
import { GraphError, UnsupportedError } from '../base/errors.js';
import { DYNAMIC, formatShape, type Shape } from '../base/shape.js';
import type { MeasureOptions, Timings } from '../gpu/compute/batch.js';
import { Device, type DeviceOptions } from '../gpu/compute/device.js';
import type { ConvertOptions } from '../formats/convert/convert.js';
import { shapesByPosition, type InputShapes } from '../formats/tosa/input-shapes.js';
import { NoDeviceError, UsageError } from '../gpu/vulkan/errors.js';
import { orDispose, Owned } from '../gpu/vulkan/owned.js';
import type { DeviceSelector } from '../gpu/vulkan/physical-device.js';
import { checkedRunner } from './checks/checked-runner.js';
import { visibleOutputs } from './checks/guards.js';
import { DeviceRunner } from './device-runner.js';
import { concerningModel, onnxPorts, openWorkload, type AnyModel } from './model-source.js';
import { outputOf, portOf, takeInput, type ModelInput, type ModelOutput, type Port } from './ports.js';
import { ReferenceRunner } from './reference-runner.js';
import type { Runner, RunnerInput } from './runner.js';
import type { Session, SessionOptions } from './session.js';
import type { Workload } from './workload.js';

export interface ModelOptions
  extends Omit<SessionOptions, 'layouts'>, Pick<ConvertOptions, 'typeNarrowing' | 'readExternal' | 'warn'> {
  /**
   * An open device, the index or a part of the name of one to open, or `reference` for the CPU reference. By default,
   * the best device or, on a machine that has none, the reference.
   */
  readonly device?: Device | DeviceSelector;
  /** For the device that the model opens itself. */
  readonly deviceOptions?: Omit<DeviceOptions, 'device'>;
  /** Fixes dynamic inputs now, by name or position. Otherwise each run's inputs do. */
  readonly inputShapes?: InputShapes | Readonly<Record<string, Shape>>;
}

/** By position, or by name. */
export type ModelInputs = readonly ModelInput[] | Readonly<Record<string, ModelInput>>;

/** An unshaped model keeps the pipelines of this many sets of input shapes. */
const MOST_SPECIALIZATIONS = 16;

/** Reads a VGF, TOSA, MLIR or ONNX model and, if its shapes are known, compiles it. */
export function loadModel(source: AnyModel, options: ModelOptions = {}): Model {
  return new Model(source, options);
}

export class Model extends Owned {
  /** A dynamic extent is -1. */
  readonly inputs: readonly Port[];
  /** Undefined where the reference runs the model. */
  readonly device?: Device;
  /** Why the reference is used although it was not asked for. */
  readonly fallbackReason?: string;
  /** The least recently used is first. */
  private readonly runners = new Map<string, Runner>();
  private latest?: Workload;
  /** The names of all inputs of the source model, of which a VGF leaves out those that nothing uses. */
  private readonly sourceNames: readonly string[];

  /** @internal */
  constructor(
    private readonly source: AnyModel,
    private readonly options: ModelOptions,
  ) {
    super('model');
    const opened = orDispose(this, () => this.open());
    this.inputs = opened.inputs;
    this.latest = opened.workload;
    this.sourceNames = opened.workload?.model.inputNames ?? this.inputs.map(({ name }) => name);
    [this.device, this.fallbackReason] = orDispose(this, () => this.chooseDevice());
    if (!this.inputs.some(({ shape }) => shape.includes(DYNAMIC))) orDispose(this, () => this.runnerFor());
  }

  /** Where the inputs are dynamic, these are as the latest run had them, and before that perhaps unknown. */
  get outputs(): Port[] {
    return this.latest ? visibleOutputs(this.latest).map(portOf) : [];
  }

  get deviceName(): string {
    return this.device?.name ?? 'reference';
  }

  /** The inputs are taken at once. Runs may overlap, and each gets outputs of its own. */
  async run(inputs: ModelInputs): Promise<ModelOutput[]> {
    const { runner, data } = this.take(inputs);
    return outputsOf(runner, await runner.start(data));
  }

  runSync(inputs: ModelInputs): ModelOutput[] {
    const { runner, data } = this.take(inputs);
    return outputsOf(runner, runner.start(data).result());
  }

  /** Times the model alone, blocking: the inputs are uploaded once. Only `firstMs` includes the transfers. */
  measure(inputs: ModelInputs, options: MeasureOptions = {}): Timings {
    const { runner, data } = this.take(inputs);
    return runner.measure(data, options);
  }

  /** The workload for these input shapes, which a model of fixed shapes does not need. */
  workload(shapes?: readonly Shape[]): Workload {
    return this.runnerFor(shapes).workload;
  }

  /** Its session: for the graphs' plans and profiles, and to run on device resources with no copy. */
  session(shapes?: readonly Shape[]): Session {
    const { session } = this.runnerFor(shapes);
    if (!session) throw new UsageError('a model on the reference has no session');
    return session;
  }

  /** A model that cannot be converted until its shapes are known waits for the first run. */
  private open(): { inputs: Port[]; workload?: Workload } {
    const given = this.options.inputShapes ?? {};
    const entries =
      given instanceof Map ? [...(given as InputShapes)] : Object.entries<Shape>(given as Record<string, Shape>);
    const inputShapes = new Map(entries.map(([key, shape]) => [/^\d+$/.test(`${key}`) ? Number(key) : key, shape]));
    try {
      const workload = this.own(openWorkload(this.source, { ...conversionFor(this.options), inputShapes }));
      return { workload, inputs: workload.inputs.map(portOf) };
    } catch (error) {
      const declared =
        error instanceof GraphError || error instanceof UnsupportedError ? onnxPorts(this.source) : undefined;
      const shapes =
        declared &&
        shapesByPosition(
          inputShapes,
          declared.map(({ name }) => name),
        );
      const inputs = declared?.map((port, at) => ({ ...port, shape: shapes?.[at] ?? port.shape }));
      if (!inputs?.some(({ shape }) => shape.includes(DYNAMIC))) throw error;
      return { inputs };
    }
  }

  private chooseDevice(): [Device?, string?] {
    const { device, deviceOptions } = this.options;
    if (device === 'reference') return [];
    try {
      const chosen = device instanceof Device ? device : this.own(Device.open({ ...deviceOptions, device }));
      if (chosen === device) device.own(this);
      return [chosen];
    } catch (error) {
      if (device === undefined && error instanceof NoDeviceError) return [undefined, error.message];
      throw error;
    }
  }

  private take(inputs: ModelInputs): { runner: Runner; data: RunnerInput[] } {
    this.assertLive();
    const listed = this.inOrder(inputs);
    const taken = this.inputs.map((port, index) => takeInput(port, listed[index]));
    const runner = this.runnerFor(taken.map(({ shape }) => shape));
    const used = runner.workload.inputs;
    if (used.length === taken.length) return { runner, data: taken.map(({ data }) => data) };
    return { runner, data: used.map(({ name }) => taken[this.inputs.findIndex((port) => port.name === name)].data) };
  }

  private inOrder(inputs: ModelInputs): readonly ModelInput[] {
    const names = this.inputs.map(({ name }) => name);
    if (Array.isArray(inputs)) {
      if (inputs.length === names.length) return inputs as ModelInput[];
      if (inputs.length === this.sourceNames.length)
        return names.map((name) => inputs[this.sourceNames.indexOf(name)] as ModelInput);
      throw new UsageError(
        `the model takes ${names.length} input${names.length === 1 ? '' : 's'} (${names.join(', ')}), not ${inputs.length}`,
      );
    }
    if (typeof inputs !== 'object' || inputs === null || ArrayBuffer.isView(inputs)) {
      throw new UsageError('give the inputs as a list, or by name');
    }
    const stray = Object.keys(inputs).find((name) => !names.includes(name) && !this.sourceNames.includes(name));
    if (stray !== undefined) throw new UsageError(`the model has no input ${stray}: it has ${names.join(', ')}`);
    return names.map((name) => (inputs as Record<string, ModelInput>)[name]);
  }

  private runnerFor(shapes: readonly Shape[] = this.inputs.map(({ shape }) => shape)): Runner {
    this.assertLive();
    const key = shapes.map(formatShape).join();
    const runner = this.runners.get(key) ?? this.createRunner(shapes);
    this.runners.delete(key);
    this.runners.set(key, runner);
    for (const [oldKey, old] of [...this.runners].slice(0, -MOST_SPECIALIZATIONS)) {
      this.runners.delete(oldKey);
      old.workload.dispose();
    }
    this.latest = runner.workload;
    return runner;
  }

  private createRunner(shapes: readonly Shape[]): Runner {
    const { source, options, device, inputs } = this;
    const open = shapes.findIndex((shape) => shape.includes(DYNAMIC));
    if (open >= 0)
      throw new UsageError(`${inputs[open].name} is ${formatShape(shapes[open])}: give the shapes of the inputs`);
    const isReady = this.latest?.isShaped && !inputs.some(({ shape }) => shape.includes(DYNAMIC));
    const byName =
      new Set(inputs.map(({ name }) => name)).size === inputs.length && inputs.length < this.sourceNames.length;
    const inputShapes = new Map(shapes.map((shape, index) => [byName ? inputs[index].name : index, shape]));
    const workload = isReady
      ? (this.latest as Workload)
      : this.own(openWorkload(source, { ...conversionFor(options), warn: undefined, inputShapes }));
    const runnerOf = (each: Workload): Runner =>
      device ? new DeviceRunner(device, each, options) : new ReferenceRunner(each);
    const create = (): Runner => checkedRunner(workload, runnerOf);
    const runner = orDispose(workload, () => concerningModel(source, create));
    if (runner.session) workload.own(runner.session);
    return runner;
  }
}

function conversionFor(options: ModelOptions): Omit<ConvertOptions, 'inputShapes'> {
  return { ...options, checked: true, deferWeights: options.device !== 'reference' };
}

function outputsOf({ workload }: Runner, results: readonly Uint8Array[]): ModelOutput[] {
  return visibleOutputs(workload).map((resource, index) => outputOf(portOf(resource), results[index]));
}
