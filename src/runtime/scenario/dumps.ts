/** What the runner writes about a run besides its results, in the forms of Arm's runner. */
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { ScoriaError, UnsupportedError } from '../../base/errors.js';
import { sum } from '../../base/math.js';
import { encodeUtf8 } from '../../base/utf8.js';
import type { Device } from '../../gpu/compute/device.js';
import { LayerProperty, type GraphSession } from '../../gpu/compute/graph-pipeline.js';
import type { Timestamps } from '../../gpu/compute/timestamps.js';
import type { OutputFile } from '../../host/write.js';
import type { SessionOptions } from '../session.js';
import { DataGraphPipelineProperty, DataGraphPipelineSessionBindPoint } from '../../gpu/vulkan/generated/constants.js';
import type { ScenarioLog, ScenarioOptions } from './options.js';
import type { CommandGroup } from './stage.js';

type Dispatch = NonNullable<CommandGroup['dispatch']>;

const NEURAL_STATISTICS = 'VK_ARM_data_graph_neural_accelerator_statistics';
const BYTES_PER_LINE = 16;

export function expectFolder(path: string | undefined, what: string): void {
  if (path !== undefined && !statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
    throw new ScoriaError(`Invalid ${what} directory: ${path} is no folder`);
  }
}

export function checkDumpFolders(options: ScenarioOptions): void {
  expectFolder(options.graphProfilingDir, 'graph profiling dump');
  expectFolder(options.sessionMemoryDir, 'Session Memory dump');
  expectFolder(options.neuralDebugDatabaseDir, 'Neural Debug Database dump');
  expectFolder(options.neuralStatisticsDir, 'Neural Statistics dump');
}

/** What the graphs must be made with, for the dumps that were asked for. */
export function dumpSettings(device: Device, options: ScenarioOptions): SessionOptions {
  const { neuralStatisticsDir, neuralDebugDatabaseDir, neuralStatisticsMode = 1, graphProfilingDir } = options;
  if ((neuralStatisticsDir ?? neuralDebugDatabaseDir) !== undefined && !device.extensions.has(NEURAL_STATISTICS)) {
    throw new UnsupportedError(
      `the neural accelerator's dumps need ${NEURAL_STATISTICS}, which is not enabled on ${device.name}`,
    );
  }
  const settings = graphProfilingDir === undefined ? {} : { VMEL_GRAPH_PROFILING: '1' };
  if (neuralStatisticsDir === undefined) return { settings };
  // `VkNeuralAcceleratorStatisticsModeARM` has DISABLED first.
  const chain = { VkDataGraphPipelineSessionNeuralStatisticsCreateInfoARM: { mode: neuralStatisticsMode + 1 } };
  const graphChain = { VkDataGraphPipelineNeuralStatisticsCreateInfoARM: { allowNeuralStatistics: true } };
  return { settings, graphChain, graphSession: { chain } };
}

export function jsonFile(path: string | undefined, report: () => object): OutputFile[] {
  return path === undefined ? [] : [{ path, content: JSON.stringify(report(), undefined, 4) }];
}

/** `ticks` has the readings of each iteration, two for each dispatch. A dry run has one iteration and no readings. */
export function profilingReport(
  dispatches: readonly Dispatch[],
  clock: Timestamps | undefined,
  ticks: readonly BigUint64Array[],
): object {
  const timestamps = ticks.flatMap((readings, iteration) =>
    dispatches.map(({ type, name }, index) => {
      const [before, after] = readings.subarray(2 * index);
      return {
        'Command name': name,
        'Command type': type,
        'Cycle count after command': Number(after),
        'Cycle count before command': Number(before),
        'Cycle count for command': Number(after - before),
        Iteration: iteration + 1,
        'Time for command [ms]': clock?.milliseconds(before, after),
        'Timestamp Period': clock?.device.limits.timestampPeriod,
      };
    }),
  );
  const memory = (ticks.length > 0 ? ticks : [undefined]).flatMap((_, iteration) =>
    dispatches.flatMap(({ type, name, graph }) => {
      const bytes = sum(graph?.memories.map(({ byteLength }) => byteLength) ?? []);
      return graph
        ? { 'Command name': name, 'Command type': type, Iteration: iteration, 'Session memory [bytes]': bytes }
        : [];
    }),
  );
  const total = sum(ticks.map((readings) => clock?.milliseconds(readings[0], readings[readings.length - 1]) ?? 0));
  return {
    ...(memory.length > 0 && { 'Memory Usage': memory }),
    ...(timestamps.length > 0 && { Timestamps: timestamps, 'Total execution time [ms]': total }),
  };
}

export function graphDumps(graphs: readonly GraphSession[], options: ScenarioOptions, log: ScenarioLog): OutputFile[] {
  const {
    graphProfilingDir,
    sessionMemoryDir,
    neuralDebugDatabaseDir,
    neuralStatisticsDir,
    neuralStatisticsMode = 1,
  } = options;
  return graphs.flatMap(({ pipeline, memories }, index) => {
    const files: OutputFile[] = [];
    const add = (folder: string, suffix: string, content: OutputFile['content']): unknown =>
      files.push({ path: join(folder, `Graph_Pipeline_${index}_${suffix}`), content });
    if (graphProfilingDir !== undefined) {
      if (pipeline.profile())
        add(graphProfilingDir, 'EL_Performance.json', pipeline.textProperty(LayerProperty.PROFILE));
      else log('warning', `graph pipeline ${index} has no profile to dump`);
    }
    if (neuralDebugDatabaseDir !== undefined) {
      add(
        neuralDebugDatabaseDir,
        'Debug_Database.bin',
        pipeline.property(DataGraphPipelineProperty.NEURAL_ACCELERATOR_DEBUG_DATABASE),
      );
    }
    memories.forEach(({ bindPoint, bytes }, position) => {
      if (sessionMemoryDir !== undefined)
        add(sessionMemoryDir, `Session_RAM_${position}.txt`, hexLines(bytes().readSync()));
      if (
        neuralStatisticsDir !== undefined &&
        bindPoint === DataGraphPipelineSessionBindPoint.NEURAL_ACCELERATOR_STATISTICS
      ) {
        add(neuralStatisticsDir, `Statistics_${neuralStatisticsMode}.bin`, bytes().readSync());
      }
    });
    return files;
  });
}

function* hexLines(bytes: Uint8Array): Generator<Uint8Array> {
  let text = '';
  for (let at = 0; at < bytes.length; at += BYTES_PER_LINE) {
    const digits = Buffer.from(bytes.subarray(at, at + BYTES_PER_LINE)).toString('hex');
    text += `\n${at.toString(16).padStart(8, '0')}:   ${digits.replace(/../g, '$& ')}`;
    if (text.length < 1 << 20 && at + BYTES_PER_LINE < bytes.length) continue;
    yield encodeUtf8(text.toUpperCase());
    text = '';
  }
}
