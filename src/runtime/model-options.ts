/** The options of `loadModel`. Each is checked, since a value that was misread would change results silently. */
import { inspect } from 'node:util';
import { UsageError } from '../base/errors.js';
import type { Shape } from '../base/shape.js';
import type { ConvertOptions } from '../formats/convert/convert.js';
import { TYPE_NARROWINGS } from '../formats/convert/narrow.js';
import type { InputShapes } from '../formats/tosa/input-shapes.js';
import { Device, type DeviceOptions } from '../gpu/compute/device.js';
import { PipelineCache } from '../gpu/compute/pipeline-cache.js';
import {
  checkOptions,
  isBoolean,
  isFunction,
  isRecord,
  isString,
  oneOf,
  type OptionRules,
} from '../gpu/vulkan/options.js';
import type { DeviceSelector } from '../gpu/vulkan/physical-device.js';
import type { ConversionOptions } from './loading/reading.js';
import type { SessionOptions } from './session.js';

export interface ModelOptions
  extends Omit<SessionOptions, 'layouts'>, Pick<ConvertOptions, 'typeNarrowing' | 'readExternal' | 'warn'> {
  /**
   * An open device, the index or a part of the name of one to open, or `reference` for the CPU reference. By default,
   * the best device or, on a machine that has none, the reference.
   */
  readonly device?: Device | DeviceSelector;
  /** The options of the device that the model opens itself. */
  readonly deviceOptions?: Omit<DeviceOptions, 'device'>;
  /** Fixes dynamic inputs now, by name or position. Otherwise each run's inputs do. */
  readonly inputShapes?: InputShapes | Readonly<Record<string, Shape>>;
  /** Compiles every set of shapes for itself, where by default neighbouring ones share a padded graph. */
  readonly exactShapes?: boolean;
  /** The memory, apart from weights, that the graphs for different shapes may hold together. The default is 256 MiB. */
  readonly specializationBytes?: number;
  /** Makes an ONNX model's random operators give the same numbers each time that it is loaded. */
  readonly seed?: number;
}

export interface LoadProgress {
  readonly stage: 'opening' | 'reading' | 'compiling' | 'ready';
  /** While reading a path: the bytes so far, and the size of the model's own file if that is more. */
  readonly bytes?: number;
  readonly totalBytes?: number;
  /**
   * While a large ONNX model is imported, progress counts operators in place of bytes: those so far, and how many it
   * has.
   */
  readonly operators?: number;
  readonly totalOperators?: number;
}

export interface AsyncModelOptions extends ModelOptions {
  readonly signal?: AbortSignal;
  readonly onProgress?: (progress: LoadProgress) => void;
}

const isShape = (value: unknown): boolean => Array.isArray(value) && value.every((extent) => Number.isInteger(extent));

const RULES: OptionRules<ModelOptions> = {
  device: ['a Device, an index or a name', (x) => x instanceof Device || typeof x === 'string' || Number.isInteger(x)],
  deviceOptions: isRecord,
  inputShapes: [
    'lists of extents, by name or position',
    (x) => isRecord[1](x) && (x instanceof Map ? [...x.values()] : Object.values(x as object)).every(isShape),
  ],
  exactShapes: isBoolean,
  specializationBytes: ['a number of bytes', (x) => typeof x === 'number' && x >= 0],
  seed: ['an integer', Number.isInteger],
  typeNarrowing: oneOf(TYPE_NARROWINGS),
  readExternal: isFunction,
  warn: isFunction,
  settings: [
    'strings, by the names of variables',
    (x) => isRecord[1](x) && Object.values(x as object).every((each) => each === undefined || typeof each === 'string'),
  ],
  profile: isBoolean,
  modules: isRecord,
  cache: ['a PipelineCache', (x) => x instanceof PipelineCache],
  failOnCacheMiss: isBoolean,
  graphChain: isRecord,
  graphSession: isRecord,
};

export const isSignal: OptionRules<AsyncModelOptions>['signal'] = [
  'an AbortSignal',
  (x: unknown): boolean => x instanceof AbortSignal,
];

/** Returns a copy, which the caller's later changes do not reach. */
export function checkedModelOptions(source: unknown, options: AsyncModelOptions, isAsync: boolean): AsyncModelOptions {
  const isBytes = source instanceof ArrayBuffer || ArrayBuffer.isView(source);
  const isDecoded = isRecord[1](source) && ['segments', 'nodes', 'read'].some((key) => key in (source as object));
  if (!isString[1](source) && !isBytes && !isDecoded)
    throw new UsageError(
      `a model is a path, the bytes of a file, a decoded VGF or a graph, not ${inspect(source, false, 0)}`,
    );
  checkOptions(options, isAsync ? { ...RULES, signal: isSignal, onProgress: isFunction } : RULES);
  return { ...options };
}

export function inputShapesOf({ inputShapes = {} }: ModelOptions): InputShapes {
  const entries =
    inputShapes instanceof Map ? [...(inputShapes as InputShapes)] : Object.entries<Shape>(inputShapes as never);
  return new Map(entries.map(([key, shape]) => [/^\d+$/.test(`${key}`) ? Number(key) : key, [...shape]]));
}

/** A device works out the weights itself, once. The reference would do so in every run. */
export function conversionOf({ typeNarrowing }: ModelOptions, device: Device | undefined): ConversionOptions {
  return { typeNarrowing, checked: true, deferWeights: device !== undefined };
}
