/** Stores a product's weights in the order in which its tiles read them. */
import { ceilDiv, range } from '../../../base/math.js';
import { elementCount } from '../../../base/shape.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import type { PackingForm, Walk } from '../../schedule/form.js';
import type { Stage } from '../../schedule/group.js';
import { constantLane } from '../arithmetic/formats.js';
import type { Lane } from '../arithmetic/lane.js';
import { Bundle } from '../core/bundle.js';
import { Kernel } from '../core/kernel.js';
import type { KernelSet } from '../core/kernel-set.js';
import { inLaneOrder } from './lane-order.js';

const THREADS = 128;

/** Every size is an argument here, so that the weights of all layers share the kernel. */
function walked(
  k: Kernel,
  { inputs: [source], nodes }: Stage,
  walk: Walk,
  first: SpirvExpr<'u32'>,
  width: number,
): Lane[] {
  const parts = walk.parts.map((part) => k.argument(part));
  const [columns, depth, inner] = [walk.columns, walk.depth, walk.inner].map((size) => k.argument(size));
  const strides = walk.strides.map((stride) => k.argument(stride));
  let batch = first;
  const [element, within, step, tap, slab, tile] = parts.toReversed().map((part) => {
    const digit = batch.rem(part);
    batch = batch.div(part);
    return digit;
  });
  const [, , , steps, tileColumns, stepDepth] = parts;
  const column = tile.mul(tileColumns).add(within);
  const start = slab.mul(steps).add(step).mul(stepDepth).add(element);

  const casts = nodes.filter((node) => node.op === 'CAST');
  return range(width).map((lane) => {
    const along = start.add(lane);
    const isReal = column.lt(columns).and(along.lt(depth));
    const place = [batch, column, tap, along.div(inner), along.rem(inner)];
    const offset = place.map((index, axis) => index.mul(strides[axis])).reduce((a, b) => a.add(b));
    const [stored] = k.tensor(source).loadElement(isReal.select(offset, 0)).lanes();
    const value = isReal.select<Lane['type']>(stored, constantLane(k, source.type.element, 0)) as Lane;
    return casts.reduce((each, cast) => k.reader.ruleOf(cast)([each]), value);
  });
}

export function writePacking(set: KernelSet, stage: Stage<'map'>, { width, unit, walk }: PackingForm): void {
  const [{ value }] = stage.exits;
  const bundles = elementCount(stage.shape) / width;
  const threads = unit ? set.machine.device.subgroupSize : THREADS;
  const k = new Kernel(set, { threads, workgroups: ceilDiv(bundles, threads), subgroups: !!unit, matrices: !!unit });
  // Addresses come before other arguments.
  const [target] = [value, ...stage.inputs].map((each) => k.tensor(each));
  const number = k.globalThread.value(k.shader.emitter).as('u32');
  const at = [Index.lane(width).add(k.globalThread, width)];
  k.shader.if(unit ? k.shader.constant('bool', 1) : number.lt(k.argument(bundles)), () => {
    const bundle = walk
      ? Bundle.of(k, value.type.element, walked(k, stage, walk, number.mul(width), width))
      : k.reader.read(value, at, width);
    target.store(at, unit ? inLaneOrder(k, unit, bundle) : bundle);
  });
  k.finish();
}
