/** A stage of views and elementwise operations alone: each thread computes one bundle of the output. */
import { ceilDiv } from '../../base/math.js';
import { elementCount, type Shape } from '../../base/shape.js';
import { Index } from '../../spirv/shader/indexing.js';
import type { MapForm } from '../schedule/form.js';
import type { Stage } from '../schedule/group.js';
import type { Coordinates } from './core/coordinates.js';
import { Kernel } from './core/kernel.js';
import type { KernelSet } from './core/kernel-set.js';

/** A kernel with a thread for each bundle of `shape`. */
export function writeEach(
  set: KernelSet,
  shape: Shape,
  width: number,
  body: (k: Kernel, at: Coordinates) => void,
): void {
  const elements = elementCount(shape);
  const threads = Math.min(256, set.machine.device.maxWorkgroupInvocations);
  const k = new Kernel(set, { threads, workgroups: ceilDiv(elements / width, threads) });
  const bundle = k.globalThread;
  k.shader.if(bundle.within(k.shader.emitter, elements / width), () => {
    const inBounds = Index.of(bundle.value(k.shader.emitter), elements / width);
    body(k, Index.lane(width).add(inBounds, width).unflatten(shape));
  });
  k.finish();
}

export function writeMap(set: KernelSet, { shape }: Stage<'map'>, { width }: MapForm): void {
  writeEach(set, shape, width, (k, at) => k.emit(at, width, new Map()));
}
