/**
 * How the time and memory of creating a pipeline grow with the graph. Each size needs a process of its own:
 *
 *     for n in 1000 10000; do npx tsx bench/scaling.ts $n; done
 */
import { range } from '../src/base/math.js';
import { byteSize, type Shape } from '../src/base/shape.js';
import { Device } from '../src/gpu/compute/index.js';
import { convertModel } from '../src/formats/convert/index.js';
import { GraphBuilder } from '../src/graph/builder.js';
import type { Value } from '../src/graph/ir.js';
import { loadModel } from '../src/runtime/model.js';
import { RandomData } from './workloads/random-data.js';

const CHANNELS = 64;
const OPERATORS_IN_A_BLOCK = 5;

const g = new GraphBuilder();
const pool = new RandomData(1).normalTensor('f16', [2 ** 18]).bytes;
let taken = 0;

/** Each starts one element further into the pool, so no two are equal, and none takes time to make. */
function constant(shape: Shape): Value {
  const type = { element: 'f16', shape } as const;
  const start = 2 * taken++;
  return g.tensor({ ...type, bytes: pool.subarray(start, start + byteSize(type)) });
}

function residualBlock(x: Value): Value {
  const convolve = (input: Value): Value =>
    g.conv2d(input, constant([CHANNELS, 3, 3, CHANNELS]), constant([CHANNELS]), { pad: [1, 1, 1, 1] });
  return g.clamp(g.add(x, convolve(g.clamp(convolve(x), 0, 6))), 0, 6);
}

const blocks = range(Math.ceil(Number(process.argv[2] ?? 10_000) / OPERATORS_IN_A_BLOCK));
const graph = g.build(blocks.reduce(residualBlock, g.input('f16', [1, 8, 8, CHANNELS])));
const vgf = convertModel(graph);
using device = Device.open();

const [startUsage, startBytes] = [process.cpuUsage(), process.memoryUsage.rss()];
using model = loadModel(vgf, { device, settings: { SCORIA_CACHE: 'off' } });
const { user, system } = process.cpuUsage(startUsage);
const mebibytes = process.resourceUsage().maxRSS / 1024 - startBytes / 2 ** 20;
console.log(
  `${graph.nodes.length} operators on ${model.deviceName}: ` +
    `${((user + system) / 1e6).toFixed(2)} s of processor time, ${mebibytes.toFixed(0)} MiB more at the peak`,
);
