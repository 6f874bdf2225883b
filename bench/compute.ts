/**
 * The bandwidth of SAXPY beside that of a copy, and what the host pays for one run of a batch:
 *
 *     npx tsx bench/compute.ts [MIB_PER_ARRAY]
 */
import assert from 'node:assert/strict';
import { median } from '../src/base/math.js';
import { Device, Shader, type Batch } from '../src/gpu/compute/index.js';

const bytes = Number(process.argv[2] ?? 256) * 2 ** 20;

function kernel(isCopy: boolean): Shader {
  const s = new Shader({ workgroupSize: 256 });
  const [y, x] = [s.buffer('f32x4', { binding: 0 }), s.buffer('f32x4', { binding: 1, access: 'read' })];
  const i = s.globalId();
  y.store(i, isCopy ? x.load(i) : x.load(i).mulAdd(s.parameter('f32x4', 'a'), y.load(i)));
  return s;
}

using device = Device.open();
const [y, x] = [1, 3].map((value) => device.array(Float32Array, new Float32Array(bytes / 4).fill(value)));
const dispatch = { threads: bytes / 16, bindings: [y, x] };
const saxpy = device.program(kernel(false)).bind({ ...dispatch, params: { a: [2, 2, 2, 2] } });
saxpy.run();
assert(y.readSync().every((value) => value === 7));

function gigabytesPerSecond(batch: Batch, arrays: number): number {
  return (arrays * bytes) / 1e6 / median(batch.measure({ repeat: 51, warmUpMs: 300 }).gpuMs);
}

const speed = gigabytesPerSecond(saxpy, 3);
const copies = [device.batch().copy(x, y), device.program(kernel(true)).bind(dispatch)].map((copy) =>
  gigabytesPerSecond(copy, 2),
);
console.log(`${device.name}, arrays of ${bytes / 2 ** 20} MiB`);
console.log(`vkCmdCopyBuffer ${copies[0].toFixed(0)} GB/s, copy kernel ${copies[1].toFixed(0)} GB/s`);
console.log(`SAXPY ${speed.toFixed(0)} GB/s, ${((100 * speed) / Math.max(...copies)).toFixed(1)}% of the faster copy`);

const tiny = device.batch().fill(y.view(0, 1), 0);
for (const [name, run] of Object.entries({ blocking: () => tiny.runSync(), awaited: () => tiny.run() })) {
  const times: number[] = [];
  for (let count = 0; count < 5000; count++) {
    const start = performance.now();
    await run();
    times.push(performance.now() - start);
  }
  console.log(`A batch of one small fill, ${name}: ${(1000 * median(times)).toFixed(1)} µs`);
}
