/**
 * A map that moves the innermost axis. Each thread loads a small block as vectors along one axis and stores it as
 * vectors along the other, and neighbouring threads lie along both, so that loads and stores both coalesce.
 */
import { ceilDiv, range } from '../../base/math.js';
import { elementCount } from '../../base/shape.js';
import type { Node } from '../../graph/ir.js';
import type { TranspositionForm } from '../schedule/form.js';
import type { Stage } from '../schedule/group.js';
import { isPlacingView } from '../schedule/operation.js';
import { Index } from '../../spirv/shader/indexing.js';
import { Bundle } from './core/bundle.js';
import { sourceOf } from './core/coordinates.js';
import { Kernel } from './core/kernel.js';
import type { KernelSet } from './core/kernel-set.js';

const THREADS = 128;

function elementsOf(bundle: Bundle): Bundle[] {
  return bundle.count === 1 ? [bundle] : [0, 1].flatMap((which) => elementsOf(bundle.half(which)));
}

export function writeTransposition(set: KernelSet, stage: Stage, form: TranspositionForm): void {
  const { loaded, stored, neighbours } = form;
  const node = stage.nodes[form.node] as Node<'TRANSPOSE'>;
  const [result] = node.outputs;
  const { shape } = result.type;
  const [storedAxis, loadedAxis] = [shape.length - 1, node.attributes.perms.indexOf(shape.length - 1)];
  const blocks = elementCount(shape) / stored / loaded;
  // Only views and casts follow the transposition.
  const exits = [{ value: stage.exits[0].value, path: stage.nodes.slice(form.node + 1).filter(isPlacingView) }];
  const k = new Kernel(set, { threads: THREADS, workgroups: ceilDiv(blocks, THREADS) }, { ...stage, exits });

  const outer = shape.map((extent, axis) =>
    axis === loadedAxis ? 1 : axis === storedAxis ? extent / stored / neighbours : extent,
  );
  const corner = k.globalThread.clamp(0, blocks - 1).unflatten([...outer, shape[loadedAxis] / loaded, neighbours]);
  const [along, neighbour] = corner.splice(-2);
  const place = (inLoad: Index, inStore: Index): Index[] =>
    corner.map((index, axis) => {
      if (axis === loadedAxis) return inLoad.add(along, loaded);
      return axis === storedAxis ? inStore.add(neighbour.add(index, neighbours), stored) : index;
    });

  const block = range(stored).map((i) =>
    elementsOf(k.reader.read(node.inputs[0], sourceOf(node, place(Index.lane(loaded), Index.from(i))), loaded)),
  );
  const active = k.globalThread.within(k.shader.emitter, blocks);
  for (const i of range(loaded)) {
    const bundle = Bundle.join(block.map((line) => line[i]));
    k.emit(place(Index.from(i), Index.lane(stored)), stored, new Map([[result, bundle]]), active);
  }
  k.finish();
}
