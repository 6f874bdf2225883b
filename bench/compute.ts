/** The compute API's kernels, each checked and then timed beside a copy of the same array. */
import { ScoriaError } from '../src/base/errors.js';
import { median } from '../src/base/math.js';
import { type Batch, Device, type DeviceArray, Shader } from '../src/gpu/compute/index.js';
import { medianMs } from './timing.js';

export interface ComputeReport {
  /** The number of 32-bit elements in each array. */
  readonly length: number;
  /** The first is the faster of the two copies, which the others are compared with. */
  readonly kernels: readonly { readonly name: string; readonly ms: number }[];
  /** What the host pays for one run of a batch that does next to nothing. */
  readonly submitMicroseconds: { readonly blocking: number; readonly awaited: number };
}

export const COMPUTE_LENGTHS = { full: 2 ** 26, small: 2 ** 18 };

const BINS = 256;

function streamingKernel(isCopy: boolean): Shader {
  const s = new Shader({ workgroupSize: 256 });
  const [y, x] = [s.buffer('f32x4', { binding: 0 }), s.buffer('f32x4', { binding: 1, access: 'read' })];
  const i = s.globalId(1).mulAdd(s.workgroupCount().mul(256), s.globalId());
  y.store(i, isCopy ? x.load(i) : x.load(i).mulAdd(s.parameter('f32', 'a'), y.load(i)));
  return s;
}

/** Every word is as likely as any other. */
function randomWords(length: number): Uint32Array {
  const words = new Uint32Array(length);
  for (let at = 0, state = 1; at < length; at++) {
    state ^= state << 13;
    state ^= state >>> 17;
    words[at] = state ^= state << 5;
  }
  return words;
}

function all(length: number, holds: (at: number) => boolean): boolean {
  for (let at = 0; at < length; at++) if (!holds(at)) return false;
  return true;
}

/** A kernel, and the test of its first run. `setUp` is work in the same batch whose time does not count. */
interface Trial {
  readonly batch: Batch;
  isRight(): boolean;
  readonly setUp?: Batch;
}

function streamingTrials(device: Device, length: number): Record<string, () => Trial> {
  const [y, x] = [0, 1].map(() => device.array(Float32Array, length));
  const dispatch = { threads: [length / 64, 16], bindings: [y, x] };
  const giving = (value: number, batch: Batch): Trial => {
    device.batch().fill(y, 1).fill(x, 3).runOnce();
    const isRight = (result: Float32Array = y.readSync()): boolean => all(length, (at) => result[at] === value);
    return { batch, isRight };
  };
  return {
    'copy command': () => giving(3, device.batch().copy(x, y)),
    'copy kernel': () => giving(3, device.program(streamingKernel(true)).bind(dispatch)),
    SAXPY: () => giving(7, device.program(streamingKernel(false)).bind({ ...dispatch, params: { a: 2 } })),
  };
}

function readyMadeTrials(device: Device, length: number): Record<string, () => Trial> {
  const words = randomWords(length);
  const array = (contents: number | Uint32Array): DeviceArray<Uint32Array> =>
    device.array<Uint32Array>(Uint32Array, contents);
  const [input, output, payload, total, counts] = [words, length, length, 1, BINS].map(array);
  const sums = new Uint32Array(length);
  const bins = new Uint32Array(BINS);
  for (let at = 0, sum = 0; at < length; at++) {
    sums[at] = sum = (sum + words[at]) | 0;
    bins[words[at] >>> 24]++;
  }
  const holds = (result: DeviceArray<Uint32Array>, expected: Uint32Array) => (): boolean =>
    Buffer.from(result.readSync().buffer).equals(Buffer.from(expected.buffer));
  // A sort is in place, so each run first brings back the unsorted keys.
  const restore = (): Batch => device.batch().copy(input, output);
  const hasSameElements = (keys: Uint32Array): boolean => keys.reduce((a, b) => (a + b) >>> 0) === sums[length - 1];
  const isSorted = (keys: Uint32Array = output.readSync()): boolean =>
    all(length - 1, (at) => keys[at] <= keys[at + 1]) && hasSameElements(keys);
  return {
    reduce: () => ({ batch: device.batch().reduce(input, total), isRight: holds(total, sums.slice(-1)) }),
    scan: () => ({ batch: device.batch().scan(input, output), isRight: holds(output, sums) }),
    [`histogram, ${BINS} bins`]: () => ({
      batch: device.batch().histogram(input, counts, { range: [0, 2 ** 32] }),
      isRight: holds(counts, bins),
    }),
    sort: () => ({ batch: restore().sort(output), setUp: restore(), isRight: isSorted }),
    'sort, with values': () => {
      payload.write(words);
      const isRight = (keys: Uint32Array = output.readSync()): boolean => isSorted(keys) && holds(payload, keys)();
      return { batch: restore().sort(output, { values: payload }), setUp: restore(), isRight };
    },
  };
}

async function microseconds(run: () => unknown, repeat: number = 2000): Promise<number> {
  const times: number[] = [];
  while (times.length < repeat) {
    const start = performance.now();
    await run();
    times.push(performance.now() - start);
  }
  return 1000 * median(times);
}

export async function timeCompute(
  selector: string | undefined,
  wanted: number,
  repeat?: number,
): Promise<ComputeReport> {
  using device = Device.open({ device: selector, emulation: false });
  const length = Math.min(wanted, 2 ** Math.floor(Math.log2(device.limits.maxStorageBufferRange / 4)));
  const time = (batch: Batch): number => medianMs((options) => batch.measure(options), repeat);
  const trials = { ...streamingTrials(device, length), ...readyMadeTrials(device, length) };
  const kernels = Object.entries(trials).map(([name, prepare]) => {
    const trial = prepare();
    using batch = trial.batch;
    batch.runSync();
    if (!trial.isRight()) throw new ScoriaError(`${name} gave a wrong result on ${device.name}`);
    return { name, ms: time(batch) - (trial.setUp ? time(trial.setUp) : 0) };
  });
  if (kernels[1].ms < kernels[0].ms) kernels.unshift(...kernels.splice(1, 1));
  const tiny = device.batch().fill(device.array(Uint32Array, 1), 0);
  const blocking = await microseconds(() => tiny.runSync(), repeat);
  return { length, kernels, submitMicroseconds: { blocking, awaited: await microseconds(() => tiny.run(), repeat) } };
}
