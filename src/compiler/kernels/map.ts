/** A group of views and elementwise operations alone: each thread computes one bundle of the output. */
import { ceilDiv } from '../../base/math.js';
import { elementCount, type Shape } from '../../base/shape.js';
import { Index } from '../../spirv/shader/indexing.js';
import type { Coordinates } from './core/coordinates.js';
import { Kernel } from './core/kernel.js';
import type { Program } from './core/program.js';
import { bundleWidth } from './core/width.js';

/** A kernel with a thread for each bundle of `shape`. */
export function writeEach(
  program: Program,
  shape: Shape,
  width: number,
  body: (k: Kernel, at: Coordinates) => void,
): void {
  const elements = elementCount(shape);
  const threads = Math.min(256, program.machine.device.maxWorkgroupInvocations);
  const k = new Kernel(program, { threads, workgroups: ceilDiv(elements / width, threads) });
  const bundle = k.globalThread;
  k.shader.if(bundle.within(k.shader.emitter, elements / width), () => {
    const inBounds = Index.of(bundle.value(k.shader.emitter), elements / width);
    body(k, Index.lane(width).add(inBounds, width).unflatten(shape));
  });
  k.finish();
}

export function writeMap(program: Program): void {
  const { shape } = program.group.outputs[0].type;
  const width = bundleWidth(program, elementCount(shape), elementCount(shape));
  writeEach(program, shape, width, (k, at) => k.emit(at, width, new Map()));
}
