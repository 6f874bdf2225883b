import type { Device, DeviceOptions } from '../../gpu/compute/device.js';
import type { Severity } from '../../gpu/vulkan/messenger.js';
import type { DeviceSelector } from '../../gpu/vulkan/physical-device.js';

export type ScenarioLog = (severity: Severity, message: string) => void;

export interface PipelineCacheOptions {
  /** The file that it is loaded from and saved to. */
  readonly path: string;
  readonly clear?: boolean;
  /** Where a cache was loaded, throws a `CacheMissError` rather than compile. The cache is then not saved. */
  readonly failOnMiss?: boolean;
}

/** The runner's flags. Folders for dumps must exist. */
export interface ScenarioOptions {
  /** What `src` is relative to. By default the scenario's folder, or the working folder for a built one. */
  readonly inputDir?: string;
  /** What `dst` is relative to. By default `inputDir`. */
  readonly outputDir?: string;
  readonly device?: Device | DeviceSelector;
  /** The options of the device that the scenario opens itself: `robustness`, `disabledExtensions`, `validation`. */
  readonly deviceOptions?: Omit<DeviceOptions, 'device'>;
  /** By default, warnings go to standard error and all else is dropped. */
  readonly log?: ScenarioLog;
  readonly pipelineCache?: PipelineCacheOptions;
  readonly debugMarkers?: boolean;
  /** Captures each run, where the process was started from RenderDoc. */
  readonly captureFrame?: boolean;
  readonly profilingPath?: string;
  readonly perfCountersPath?: string;
  readonly graphProfilingDir?: string;
  readonly sessionMemoryDir?: string;
  readonly neuralDebugDatabaseDir?: string;
  readonly neuralStatisticsDir?: string;
  /** The default is 1. */
  readonly neuralStatisticsMode?: 0 | 1;
}

/** Arm's runner also takes a misspelling of one extension's name. */
export function extensionsNamed(names: readonly string[]): string[] {
  return names.map((name) => name.replace('maintenance_5', 'maintenance5'));
}

export function logWarnings(severity: Severity, message: string): void {
  if (severity === 'warning' || severity === 'error') console.error(`${severity}: ${message}`);
}
