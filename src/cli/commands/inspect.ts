import { type Command, Option } from 'commander';
import { ScoriaError } from '../../base/errors.js';
import { sum } from '../../base/math.js';
import { formatType } from '../../base/shape.js';
import { NAMED_DEVICES, namedDevice } from '../../compiler/targets/devices.js';
import { Device } from '../../gpu/compute/device.js';
import { concerning } from '../../host/errors.js';
import { writeAllAtomically } from '../../host/write.js';
import { portOf } from '../../runtime/ports.js';
import { readSegmentGraph } from '../../runtime/reference-runner.js';
import type { WorkloadResource } from '../../runtime/resource.js';
import { NoDeviceError } from '../../gpu/vulkan/errors.js';
import { addExamples } from '../frame.js';
import { execute, planFor } from '../inspect/execution.js';
import { describeGraph, type Inspection, type PortSummary } from '../inspect/inspection.js';
import { writePage } from '../inspect/page.js';
import { summarize } from '../inspect/summary.js';
import { writeTrace } from '../inspect/trace.js';
import { givenTensors, openShaped, knownInputs, withSamples } from '../model-graphs.js';
import { type InputFiles, openInputs } from '../inputs/files.js';
import { addModelOptions, type ModelFlags } from '../model-options.js';
import { jsonOption, positiveInteger } from '../options.js';
import { ModelProgress } from '../progress/model-progress.js';
import { printReport, warn } from '../report.js';

interface Flags extends ModelFlags {
  readonly target?: string;
  readonly html?: string;
  readonly trace?: string;
  readonly repeat?: number;
}

export function define(command: Command): void {
  addModelOptions(command.argument('<model>', 'a VGF, ONNX, TOSA or MLIR file'))
    .addOption(
      new Option(
        '--target <name>',
        `compile for a device that is not there: ${Object.keys(NAMED_DEVICES).join(', ')}`,
      ).conflicts(['device', 'trace', 'repeat']),
    )
    .option('--html <file>', 'write a page with the graph, its kernels, their times and the arena')
    .option('--trace <file>', 'write the kernels as a trace for Perfetto')
    .option('--repeat <count>', 'how many runs to time', positiveInteger)
    .addOption(jsonOption())
    .action(inspect);
  addExamples(
    command,
    'model.vgf',
    'model.onnx --html model.html --trace model.json',
    'model.onnx --target nvidia-h100',
  );
}

async function inspect(path: string, flags: Flags): Promise<void> {
  const given = await openInputs(path, flags);
  const sources = new Set([path, ...given.paths]);
  const inspection = await examine(path, given, flags, (file) => sources.add(file));
  const files = [
    ...(flags.html === undefined ? [] : [{ path: flags.html, content: writePage(inspection) }]),
    ...(flags.trace === undefined ? [] : [{ path: flags.trace, content: writeTrace(inspection) }]),
  ];
  writeAllAtomically(files, { inputs: [...sources] });
  printReport(inspection, flags.json, (report) => [...summarize(report), ...files.map((file) => `Wrote ${file.path}`)]);
}

async function examine(
  path: string,
  given: InputFiles,
  flags: Flags,
  onRead: (file: string) => void,
): Promise<Inspection> {
  const target = flags.target === undefined ? undefined : namedDevice(flags.target);
  using progress = new ModelProgress();
  using workload = openShaped(path, given, flags, progress, onRead);
  using device = target ? undefined : openDevice(flags);
  const known = await givenTensors(workload, given);
  const names = (resources: readonly WorkloadResource[]): string[] => resources.map(({ name }) => name);
  const graphs = workload.executables
    .filter(({ type }) => type === 'graph')
    .map((segment) =>
      concerning(path, () => {
        progress.show(`compiling ${device ? 'and timing ' : ''}${segment.name}`);
        const part = readSegmentGraph(segment);
        const execution = target
          ? planFor(part.graph, target, (done, total) => progress.show('compiling kernels', done, total))
          : device && execute(part.graph, withSamples(part.graph, knownInputs(part, known)), device, flags.repeat);
        const withWeights = flags.html !== undefined || flags.json;
        return {
          ...describeGraph(segment.name, part.graph, names(part.inputs), names(part.outputs), withWeights),
          execution,
        };
      }),
    );
  const ports = (resources: readonly WorkloadResource[]): PortSummary[] =>
    resources.map((resource) => ({ name: resource.name, type: formatType(portOf(resource)) }));
  const shaders = workload.executables.filter(({ type }) => type !== 'graph').map(({ name }) => name);
  // A driver with the extensions of its own keeps its kernels to itself.
  const isPlanned = (target ?? device) && graphs.every(({ execution }) => target ?? execution!.ceilings);
  return {
    model: path,
    device: (target ?? device)?.name,
    dispatches: isPlanned ? shaders.length + sum(graphs.map(({ execution }) => execution!.kernels.length)) : undefined,
    inputs: ports(workload.inputs),
    outputs: ports(workload.outputs),
    graphs,
    shaders,
  };
}

/** The graph alone needs none. */
function openDevice({ device, trace }: Flags): Device | undefined {
  if (device === 'reference' && trace !== undefined) throw new ScoriaError('a trace needs a Vulkan device');
  try {
    return device === 'reference' ? undefined : Device.open({ device });
  } catch (error) {
    if (!(error instanceof NoDeviceError) || device !== undefined || trace !== undefined) throw error;
    warn(`there are no kernels or times to show: ${error.message}`);
    return undefined;
  }
}
