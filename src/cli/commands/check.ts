import { statSync } from 'node:fs';
import { type Command, InvalidArgumentError } from 'commander';
import { ScoriaError } from '../../base/errors.js';
import { formatType } from '../../base/shape.js';
import type { HostTensor } from '../../base/tensor.js';
import { Device } from '../../gpu/compute/device.js';
import type { Graph } from '../../graph/ir.js';
import { concerning } from '../../host/errors.js';
import { readSegmentGraph } from '../../runtime/reference-runner.js';
import { type Capture, findCaptures, readCapture } from '../check/capture.js';
import { describeCheck, type GraphReport, reportDivergence } from '../check/report.js';
import { type CheckedRun, Search } from '../check/search.js';
import { addExamples } from '../frame.js';
import { givenTensors, loadNumbered, openShaped, knownInputs, positionsIn, withSamples } from '../model-graphs.js';
import { openInputs } from '../inputs/files.js';
import { addModelOptions, type ModelFlags } from '../model-options.js';
import { jsonOption } from '../options.js';
import { ModelProgress } from '../progress/model-progress.js';
import { printReport, warn } from '../report.js';

interface Flags extends ModelFlags {
  readonly tolerance?: number;
  readonly everyOperator?: boolean;
}

/** Checks one graph, and gives the reference's outputs. */
type CheckGraph = (name: string, subject: Capture) => readonly HostTensor[];

/** As with `diff`, 1 means a difference and 2 means trouble. */
export const failureStatus = 2;

export function define(command: Command): void {
  addModelOptions(command.argument('<model>', 'a VGF, ONNX, TOSA or MLIR file, or a folder of captures'))
    .option('--tolerance <share>', "the error allowed in floats, in place of each type's own", parseTolerance)
    .option('--every-operator', 'try each operator alone, even if the outputs agree')
    .addOption(jsonOption())
    .action(check);
  addExamples(command, 'model.onnx -i photo.jpg --imagenet', 'model.vgf --every-operator', 'captures');
}

function parseTolerance(text: string): number {
  if (text.trim() === '' || !(Number(text) >= 0)) throw new InvalidArgumentError('Expected a number such as 1e-3.');
  return Number(text);
}

async function check(path: string, flags: Flags): Promise<void> {
  if (flags.device === 'reference')
    throw new ScoriaError('check compares a Vulkan device with the reference: name a device');
  using progress = new ModelProgress();
  using device = Device.open({ device: flags.device });
  const graphs: GraphReport[] = [];
  const checkGraph: CheckGraph = (name, { graph, inputs, settings }) =>
    concerning(name, () => {
      const run = (part: Graph, operands: readonly HostTensor[]): CheckedRun => runOn(device, part, operands, settings);
      const search = new Search(graph, withSamples(graph, inputs), { run, progress, tolerance: flags.tolerance });
      const outputs = search
        .compareOutputs()
        .map((each, at) => ({ type: formatType(graph.outputs[at].type), ...each }));
      const differ = outputs.some(({ differing }) => differing > 0);
      const found = differ || flags.everyOperator ? search.firstDivergence(differ) : undefined;
      const sampledInputs = inputs.filter((input) => !input).length;
      graphs.push({
        name,
        operators: graph.nodes.length,
        sampledInputs,
        outputs,
        divergence: found && reportDivergence(graph, found),
      });
      return search.expected;
    });
  const isFolder = statSync(path, { throwIfNoEntry: false })?.isDirectory();
  if (isFolder) checkCaptures(path, flags, checkGraph);
  else await checkModel(path, flags, checkGraph, progress);
  progress.clear();

  const agrees = graphs.every(
    ({ outputs, divergence }) => !divergence && outputs.every(({ differing }) => differing === 0),
  );
  printReport({ device: device.name, agrees, graphs }, flags.json, describeCheck);
  if (!agrees) process.exitCode = 1;
}

function runOn(device: Device, graph: Graph, inputs: readonly HostTensor[], settings: Capture['settings']): CheckedRun {
  using model = loadNumbered(graph, device, { settings });
  const outputs = model.runSync(inputs);
  const steps = model.session().graphs[0].pipeline.plan()?.steps ?? [];
  return { outputs, kernels: positionsIn(steps, graph) };
}

function checkCaptures(folder: string, flags: Flags, checkGraph: CheckGraph): void {
  if (flags.input || flags.inputShape || flags.typeNarrowing !== 'none') {
    throw new ScoriaError('a capture has its own inputs, shapes and types');
  }
  for (const each of findCaptures(folder)) checkGraph(each, readCapture(each));
}

/** Each graph gets the reference's results of those before it, so that one fault is reported once. */
async function checkModel(path: string, flags: Flags, checkGraph: CheckGraph, progress: ModelProgress): Promise<void> {
  const given = await openInputs(path, flags);
  using workload = openShaped(path, given, flags, progress);
  const known = await givenTensors(workload, given);
  const segments = workload.executables.filter(({ type }) => type === 'graph');
  if (segments.length === 0) throw new ScoriaError(`${path} has no graph, and the reference cannot run shaders`);
  if (segments.length < workload.executables.length)
    warn('shaders are not checked, and sample data stands in for their results');
  for (const segment of segments) {
    const part = concerning(path, () => readSegmentGraph(segment));
    const results = checkGraph(segments.length > 1 ? `${path}, ${segment.name}` : path, {
      graph: part.graph,
      inputs: knownInputs(part, known),
      settings: {},
    });
    part.outputs.forEach((output, index) => known.set(output, results[index]));
  }
}
