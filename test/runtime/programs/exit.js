/** Exits while a first run is in flight: a short one, or one of many seconds. */
import process from 'node:process';
import { setTimeout } from 'node:timers';
import { loadModel } from 'scoria';
import { GraphBuilder } from 'scoria/graph';

const [delayMs, side, products] = process.argv.slice(2).map(Number);
const g = new GraphBuilder();
const x = g.input('f32', [1, side, side]);
let y = x;
for (let i = 0; i < products; i++) y = g.unary('TANH', g.matmul(y, x));
void loadModel(g.build(y)).run([new Float32Array(side * side)]);
setTimeout(() => process.exit(7), delayMs);
