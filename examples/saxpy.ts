/** y = a * x + y, with the kernel written in TypeScript. */
import { Device, Shader } from 'scoria/compute';

const s = new Shader({ workgroupSize: 64 });
const [ys, xs] = [s.buffer('f32', { binding: 0 }), s.buffer('f32', { binding: 1, access: 'read' })];
const [a, i] = [s.parameter('f32', 'a'), s.globalId()];
s.if(i.lt(ys.length()), () => ys.store(i, xs.load(i).mulAdd(a, ys.load(i))));

using device = Device.open();
const [y, x] = [device.array(Float32Array, [1, 2, 3, 4]), device.array(Float32Array, [10, 20, 30, 40])];
await device.program(s).run({ threads: y.length, bindings: [y, x], params: { a: 0.5 } });
console.log([...(await y.read())].join(' '));
