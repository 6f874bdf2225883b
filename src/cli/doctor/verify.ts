/** Runs each family of kernels against the reference, and times a few. The report tells of a device that we cannot try. */
import { ScoriaError } from '../../base/errors.js';
import { median, sum } from '../../base/math.js';
import type { HostTensor } from '../../base/tensor.js';
import type { DeviceProfile } from '../../compiler/plan/device.js';
import type { Step } from '../../compiler/plan/plan.js';
import { machineFor } from '../../compiler/settings.js';
import type { Device } from '../../gpu/compute/device.js';
import { deviceProfile } from '../../gpu/compute/graph-pipeline.js';
import { printGraph } from '../../graph/print.js';
import { evaluateGraph } from '../../graph/reference/evaluate.js';
import type { Model } from '../../runtime/model.js';
import { compareTensors, toleranceOf } from '../check/compare.js';
import { loadNumbered } from '../model-graphs.js';
import { warmUpFor } from '../warm-up.js';
import { makeSample, type Recipe, type Sample, samplesOf } from './samples.js';

export interface Fault {
  readonly round: number;
  readonly problem: string;
  /** The first value of `SCORIA_MASK` under which the result is right. */
  readonly mendedBy?: string;
  readonly kernels: readonly string[];
  readonly graph: string;
}

export interface FamilyResult {
  readonly family: string;
  readonly element: string;
  runs: number;
  readonly faults: Fault[];
}

export interface Timing {
  readonly name: string;
  readonly ms: number;
  readonly operationsPerSecond: number;
  readonly bytesPerSecond: number;
  readonly kernels: readonly string[];
}

export interface Verification {
  readonly device: string;
  readonly driverVersion: number;
  /** Both are absent where the driver runs graphs itself. */
  readonly target?: string;
  readonly profile?: DeviceProfile;
  readonly settings: Readonly<Record<string, string>>;
  readonly families: FamilyResult[];
  readonly timings: Timing[];
  /** What was under way. It stays in the file only if the process ended there, as it does when a driver crashes. */
  running?: string;
}

const SETTINGS = ['SCORIA_MASK', 'SCORIA_TARGET', 'SCORIA_SCHEDULE', 'SCORIA_DISABLE'];
const MASKS = ['matrices', 'dotProduct', 'packedHalves', 'subgroupArithmetic', 'all'];
/** After this many rounds, the samples' sizes repeat. */
const MOST_ROUNDS = 420;
const TIMED_RUNS = 10;
/** These plans will never be wanted again, so they must not push others out of the cache. */
const UNCACHED = { SCORIA_CACHE: 'off' };

function stepsOf(model: Model): readonly Step[] {
  return model.session().graphs[0].pipeline.plan()?.steps ?? [];
}

function kernelsOf(model: Model): string[] {
  return stepsOf(model).map(({ info }) => `${info.operators.join('+')} ${info.tuning?.choice ?? ''}`.trim());
}

function tryOnce(
  device: Device,
  { graph, inputs }: Sample,
  expected: readonly HostTensor[],
  mask?: string,
): Pick<Fault, 'problem' | 'kernels'> | undefined {
  try {
    const settings = { ...UNCACHED, ...(mask && { SCORIA_MASK: mask }) };
    using model = loadNumbered(graph, device, { settings });
    const outputs = model.runSync(inputs);
    for (const [at, tensor] of expected.entries()) {
      const { first, differing, elements } = compareTensors(tensor, outputs[at], toleranceOf(graph.nodes));
      if (!first) continue;
      const example = `[${first.at.join(', ')}] is ${first.actual}, not ${first.expected}`;
      return {
        problem: `${differing} of ${elements} elements of output ${at} differ: ${example}`,
        kernels: kernelsOf(model),
      };
    }
    return undefined;
  } catch (error) {
    if (!(error instanceof ScoriaError)) throw error;
    return { problem: error.message, kernels: [] };
  }
}

function findFault(device: Device, sample: Sample, round: number): Fault | undefined {
  const expected = evaluateGraph(sample.graph, sample.inputs);
  const fault = tryOnce(device, sample, expected);
  const mendedBy =
    fault && device.usesOwnLayers ? MASKS.find((mask) => !tryOnce(device, sample, expected, mask)) : undefined;
  return fault && { round, ...fault, mendedBy, graph: printGraph(sample.graph) };
}

/** A CPU driver gets sides a quarter as long. */
function timedSamples({ kind }: Device): Sample[] {
  const side = kind === 'cpu' ? 32 : 128;
  const convolution: Recipe = (g) => g.layer(g.given([1, side, side, 64]), 64, 3);
  const product: Recipe = (g) => g.layer(g.given([8 * side, 1, 1, 8 * side]), 8 * side, 1);
  return [
    ...(['f32', 'f16', 'i8'] as const).map((element) =>
      makeSample(`3×3 convolution of ${side}×${side}×64`, element, convolution),
    ),
    makeSample(`product of ${8 * side}³`, 'f16', product),
    makeSample(`depthwise convolution of ${side}×${side}×128`, 'f16', (g) =>
      g.depthwise(g.given([1, side, side, 128]), 3),
    ),
    makeSample(`map of ${side}×${side}×256`, 'f32', (g) => g.unary('ABS', g.given([1, side, side, 256]))),
  ];
}

function time(device: Device, { family, element, graph, inputs }: Sample): Timing {
  using model = loadNumbered(graph, device, { settings: UNCACHED });
  const { wallMs, gpuMs } = model.measure(inputs, { repeat: TIMED_RUNS, warmUpMs: warmUpFor(model) });
  const ms = median(gpuMs.length > 0 ? gpuMs : wallMs);
  const infos = stepsOf(model).map(({ info }) => info);
  const rate = (amounts: number[]): number => Math.round((1000 * sum(amounts)) / ms);
  return {
    name: `${family}, ${element}`,
    ms,
    operationsPerSecond: rate(infos.map(({ operations = 0 }) => operations)),
    bytesPerSecond: rate(infos.map(({ bytes = 0 }) => bytes)),
    kernels: kernelsOf(model),
  };
}

/** Every family runs once, and then again until `seconds` have passed. `onStep` is called before each trial. */
export function verifyDevice(device: Device, seconds: number, onStep: (sofar: Verification) => void): Verification {
  const deadline = performance.now() + 1000 * seconds;
  const profile = deviceProfile(device);
  const settings = Object.fromEntries(
    SETTINGS.flatMap((name) => (process.env[name] ? [[name, process.env[name]]] : [])),
  );
  const result: Verification = {
    device: device.name,
    driverVersion: device.physical.properties.driverVersion,
    target: profile && machineFor({ device: profile, settings }).target.family,
    profile,
    settings,
    families: [],
    timings: [],
  };
  const runRound = (round: number): void => {
    let position = 0;
    for (const sample of samplesOf(round)) {
      if (round > 0 && performance.now() > deadline) return;
      const { family, element } = sample;
      onStep({ ...result, running: `${family}, ${element}, round ${round}` });
      const own = (result.families[position++] ??= { family, element, runs: 0, faults: [] });
      // One fault tells enough, and finding its remedy is slow.
      if (own.faults.length > 0) continue;
      const fault = findFault(device, sample, round);
      own.runs++;
      if (fault) own.faults.push(fault);
    }
  };
  runRound(0);
  // A device that has failed may be lost, and the times of wrong kernels mean nothing.
  for (const sample of hasFaults(result) ? [] : timedSamples(device)) {
    onStep({ ...result, running: `timing the ${sample.family}, ${sample.element}` });
    result.timings.push(time(device, sample));
  }
  for (let round = 1; round < MOST_ROUNDS && performance.now() < deadline; round++) runRound(round);
  return result;
}

export function hasFaults({ families }: Verification): boolean {
  return families.some(({ faults }) => faults.length > 0);
}
