import { accessSync, constants, mkdirSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, parse } from 'node:path';
import { createInterface } from 'node:readline';
import { type Command, Option } from 'commander';
import { ScoriaError } from '../../base/errors.js';
import { CacheMissError } from '../../gpu/compute/pipeline-cache.js';
import { attempt } from '../../host/errors.js';
import { expectFolder } from '../../runtime/scenario/dumps.js';
import {
  extensionsNamed,
  type PipelineCacheOptions,
  type ScenarioLog,
  type ScenarioOptions,
} from '../../runtime/scenario/options.js';
import { loadScenario } from '../../runtime/scenario/scenario.js';
import { scenarioJsonSchema } from '../../runtime/scenario/schema.js';
import type { Severity } from '../../gpu/vulkan/messenger.js';
import { addArmVersion } from '../arm-tools.js';
import { addExamples, printable } from '../frame.js';
import { positiveInteger } from '../options.js';
import { ModelProgress } from '../progress/model-progress.js';

export const failureStatus = 255;

interface Flags {
  readonly scenario?: string;
  readonly output?: string;
  readonly device?: string;
  readonly repeat: number;
  readonly dryRun?: boolean;
  readonly logLevel: Severity;
  readonly pipelineCaching?: boolean;
  readonly cachePath?: string;
  readonly clearPipelineCache?: boolean;
  readonly failOnPipelineCacheMiss?: boolean;
  readonly profilingDumpPath?: string;
  readonly perfCountersDumpPath?: string;
  readonly emulationLayerProfilingDumpDir?: string;
  readonly sessionMemoryDumpDir?: string;
  readonly neuralDebugDatabaseDumpDir?: string;
  readonly neuralStatisticsDumpDir?: string;
  readonly neuralStatisticsMode: string;
  readonly disableExtension?: readonly string[];
  readonly enableGpuDebugMarkers?: boolean;
  readonly enableRobustnessFeatures?: boolean;
  readonly captureFrame?: boolean;
  readonly waitForKeyStrokeBeforeRun?: boolean;
  readonly pauseOnExit?: boolean;
  readonly schema?: boolean;
}

const LEVELS: readonly Severity[] = ['debug', 'info', 'warning', 'error'];
const OPTIONAL_EXTENSIONS = [
  'VK_EXT_custom_border_color',
  'VK_EXT_frame_boundary',
  'VK_ARM_data_graph_neural_accelerator_statistics',
  'VK_KHR_maintenance5',
  'VK_KHR_maintenance_5',
  'VK_KHR_deferred_host_operations',
  'VK_KHR_portability_enumeration',
];

export function define(command: Command): void {
  addArmVersion(command)
    .description('run the shaders and graphs that a JSON scenario describes')
    .option('--scenario <file>', 'the scenario (required)')
    .option('--output <folder>', "where results go (default: the scenario's folder)")
    .option('--device <index|name>', 'the Vulkan device (default: the best)')
    .option('--repeat <count>', 'run the commands this many times', positiveInteger, 1)
    .option('--dry-run', 'make the pipelines, and run nothing')
    .addOption(new Option('--log-level <level>', 'the least that is logged').choices(LEVELS).default('info'))
    .option('--pipeline-caching', 'keep pipelines in a file named after the scenario')
    .option('--cache-path <folder>', 'the folder of that file (default: the temporary one)')
    .option('--clear-pipeline-cache', 'remove that file first')
    .option('--fail-on-pipeline-cache-miss', 'fail rather than compile a pipeline that the file lacks')
    .option('--profiling-dump-path <file>', "write each dispatch's time and memory as JSON")
    .option('--perf-counters-dump-path <file>', "write the host's times as JSON")
    .option('--emulation-layer-profiling-dump-dir <folder>', "write the times of each graph's kernels")
    .option('--session-memory-dump-dir <folder>', "write each graph's working memory in hexadecimal")
    .option('--neural-debug-database-dump-dir <folder>', "write a neural accelerator's debug database")
    .option('--neural-statistics-dump-dir <folder>', "write a neural accelerator's statistics")
    .addOption(new Option('--neural-statistics-mode <mode>', 'which statistics').choices(['0', '1']).default('1'))
    .addOption(new Option('--disable-extension <name...>', 'leave an extension off').choices(OPTIONAL_EXTENSIONS))
    .option('--enable-gpu-debug-markers', 'label each dispatch for frame debuggers')
    .option('--enable-robustness-features', 'bounds-check buffer and image accesses')
    .option('--capture-frame', 'capture each iteration, when started from RenderDoc')
    .option('--wait-for-key-stroke-before-run', 'wait for Enter before running')
    .option('--pause-on-exit', 'wait for Enter before exiting')
    .option('--schema', 'print the JSON Schema of scenarios, and run nothing')
    .action(main);
  addExamples(
    command,
    '--scenario scenario.json --output results',
    '--scenario scenario.json --repeat 100 --profiling-dump-path times.json',
  );
}

/** Lines have the form of Arm's runner, which scripts read. */
function logger(least: Severity, progress: ModelProgress): ScenarioLog {
  return (severity, message) => {
    if (LEVELS.indexOf(severity) < LEVELS.indexOf(least)) return;
    const local = new Date(Date.now() - 60_000 * new Date().getTimezoneOffset());
    const time = local.toISOString().replace('T', ' ').replace('.', ',').replace('Z', '');
    const line = `${time} [Scenario-Runner] ${severity.toUpperCase()}: ${printable(message)}`;
    progress.aside(() => console[severity === 'error' ? 'error' : 'log'](line));
  };
}

async function main(flags: Flags): Promise<void> {
  if (flags.schema) return console.log(JSON.stringify(scenarioJsonSchema(), undefined, 2));
  using progress = new ModelProgress();
  const log = logger(flags.logLevel, progress);
  const input = flags.waitForKeyStrokeBeforeRun || flags.pauseOnExit ? createInterface(process.stdin) : undefined;
  const lines = input?.[Symbol.asyncIterator]();
  const pause = async (): Promise<void> => {
    progress.clear();
    console.log('Press enter to continue...');
    await lines?.next();
  };
  try {
    if (flags.scenario === undefined) throw new ScoriaError('--scenario is required');
    if (flags.dryRun && (flags.repeat > 1 || flags.captureFrame))
      log('warning', 'a dry run is neither repeated nor captured');
    progress.show('making the pipelines');
    using scenario = loadScenario(flags.scenario, optionsOf(flags, flags.scenario, log));
    if (flags.waitForKeyStrokeBeforeRun) await pause();
    progress.show('running');
    scenario.runSync(flags);
  } catch (error) {
    if (!(error instanceof ScoriaError)) throw error;
    log(
      'error',
      error instanceof CacheMissError ? `Pipeline cache miss for pipeline: ${error.pipeline}` : error.message,
    );
    process.exitCode = failureStatus;
  } finally {
    if (flags.pauseOnExit) await pause();
    input?.close();
  }
}

function cacheOptions(flags: Flags, scenario: string): PipelineCacheOptions | undefined {
  if (!flags.pipelineCaching) return undefined;
  const { cachePath = tmpdir(), clearPipelineCache: clear, failOnPipelineCacheMiss: failOnMiss } = flags;
  expectFolder(cachePath, 'cache');
  return { path: join(cachePath, `${parse(scenario).name}.cache`), clear, failOnMiss };
}

function optionsOf(flags: Flags, scenario: string, log: ScenarioLog): ScenarioOptions {
  const { output, profilingDumpPath, perfCountersDumpPath, disableExtension = [] } = flags;
  if (output) attempt(`make the folder ${output}`, () => mkdirSync(output, { recursive: true }));
  for (const path of [profilingDumpPath, perfCountersDumpPath]) {
    if (path) attempt(`write ${path}`, () => accessSync(dirname(path), constants.W_OK));
  }
  const disabledExtensions = extensionsNamed(disableExtension);
  // Scripts pass an empty value for a dump that they do not want.
  return {
    outputDir: output || undefined,
    device: flags.device,
    deviceOptions: { disabledExtensions, robustness: flags.enableRobustnessFeatures },
    log,
    pipelineCache: cacheOptions(flags, scenario),
    debugMarkers: flags.enableGpuDebugMarkers,
    captureFrame: flags.captureFrame && !flags.dryRun,
    profilingPath: profilingDumpPath || undefined,
    perfCountersPath: perfCountersDumpPath || undefined,
    graphProfilingDir: flags.emulationLayerProfilingDumpDir || undefined,
    sessionMemoryDir: flags.sessionMemoryDumpDir || undefined,
    neuralDebugDatabaseDir: flags.neuralDebugDatabaseDumpDir || undefined,
    neuralStatisticsDir: flags.neuralStatisticsDumpDir || undefined,
    neuralStatisticsMode: flags.neuralStatisticsMode === '0' ? 0 : 1,
  };
}
