/** Workers that load a model at once, and end in the given way. Prints what they saw and what they left. */
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import process from 'node:process';
import { URL } from 'node:url';
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads';
import { loadModel } from 'scoria';
import { GraphBuilder } from 'scoria/graph';

const ELEMENTS = 1 << 22;

async function work(ending) {
  const g = new GraphBuilder();
  const x = g.input('f32', [ELEMENTS]);
  const model = loadModel(g.build(g.add(x, x)));
  const input = new Float32Array(ELEMENTS).fill(21);
  const [{ data }] = await model.run([input]);
  parentPort.postMessage([model.device?.supportsMl, data.at(-1)]);
  while (ending === 'terminated') await model.run([input]);
}

async function round(ending) {
  const workers = [1, 2, 3, 4].map(() => new Worker(new URL(import.meta.url), { workerData: ending }));
  const ends = workers.map((worker) => once(worker, 'exit'));
  const answers = await Promise.all(workers.map(async (worker) => (await once(worker, 'message'))[0]));
  if (ending === 'terminated') workers.forEach((worker) => worker.terminate());
  await Promise.all(ends);
  const [threads, descriptors] = ['task', 'fd'].map((folder) => readdirSync(`/proc/self/${folder}`).length);
  return { answers, threads, descriptors, megabytes: process.memoryUsage.rss() >> 20 };
}

if (isMainThread) {
  const before = JSON.stringify(process.env);
  const rounds = [await round('returns'), await round('returns'), await round('terminated')];
  process.stdout.write(JSON.stringify({ rounds, isEnvironmentKept: before === JSON.stringify(process.env) }));
} else await work(workerData);
