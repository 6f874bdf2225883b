/**
 * Streams data through a kernel in tiles. Nothing is awaited until the end: each piece of work waits only for what
 * touched the same memory before it, so one tile's transfers overlap the next tile's kernel. It also logs for itself.
 */
import assert from 'node:assert/strict';
import { Device, Shader } from 'scoria/compute';

const [TILES, TILE] = [8, 1 << 18];

const s = new Shader({ workgroupSize: 256 });
const values = s.buffer('u32', { binding: 0 });
values.store(s.globalId(), values.load(s.globalId()).mul(3).add(1));

using device = Device.open({ log: ({ severity, text }) => console.error(`[${severity}] ${text}`) });
const program = device.program(s);
const input = Uint32Array.from({ length: TILES * TILE }, (_, index) => index);
const output = new Uint32Array(input.length);
const array = device.array(Uint32Array, input.length);

const reads = Array.from({ length: TILES }, (_, index) => {
  const [begin, end] = [index * TILE, (index + 1) * TILE];
  const tile = array.view(begin, end);
  tile.write(input.subarray(begin, end));
  program.run({ threads: TILE, bindings: [tile] });
  return tile.read(output.subarray(begin, end));
});
await Promise.all(reads);

assert(output.every((value, index) => value === 3 * index + 1));
console.log(`${TILES} tiles are right, with ${device.hasSeparateQueues ? 'a transfer queue' : 'one queue'}.`);
