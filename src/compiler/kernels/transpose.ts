/**
 * A map that moves the innermost axis. Each thread loads a small block as vectors along one axis and stores it as
 * vectors along the other, and neighbouring threads lie along both, so that loads and stores both coalesce.
 */
import { ELEMENT_BYTES } from '../../base/element.js';
import { ceilDiv, gcd, range } from '../../base/math.js';
import { elementCount } from '../../base/shape.js';
import type { Node } from '../../graph/ir.js';
import type { Group } from '../schedule/group.js';
import { isPlacingView, type PlacingView, producersOf } from '../schedule/operation.js';
import { Index } from '../../spirv/shader/indexing.js';
import { Bundle } from './core/bundle.js';
import { sourceOf } from './core/coordinates.js';
import { Kernel } from './core/kernel.js';
import type { Program } from './core/program.js';

const THREADS = 128;
const STORED_BYTES = 16;
const LOADED_ELEMENTS = 4;
/** Threads side by side along the stored axis. */
const STORING_NEIGHBOURS = 2;
/** In a smaller tensor, more threads are worth more than fewer loads. */
const FEWEST_ELEMENTS = 2 ** 20;

export interface Transposition {
  readonly node: Node<'TRANSPOSE'>;
  /** From its result to the group's output. */
  readonly path: readonly PlacingView[];
}

/** The large transposition that a map's output follows from, through nothing but views and casts. */
export function findTransposition({ nodes, outputs }: Group): Transposition | undefined {
  const producers = producersOf(nodes);
  const path: PlacingView[] = [];
  for (let node = producers.get(outputs[0]); node && node.op !== 'SLICE'; node = producers.get(node.inputs[0])) {
    const [from, to] = [node.inputs[0].type.shape, node.outputs[0].type.shape];
    if (node.op === 'TRANSPOSE' && node.attributes.perms.at(-1) !== to.length - 1) {
      const isWorthIt = elementCount(to) >= FEWEST_ELEMENTS && from.at(-1)! % 2 === 0 && to.at(-1)! % 2 === 0;
      return isWorthIt ? { node, path } : undefined;
    }
    if (isPlacingView(node)) path.unshift(node);
    else if (node.op !== 'CAST') break;
  }
  return undefined;
}

function elementsOf(bundle: Bundle): Bundle[] {
  return bundle.count === 1 ? [bundle] : [0, 1].flatMap((which) => elementsOf(bundle.half(which)));
}

export function writeTransposition(program: Program, { node, path }: Transposition): void {
  const [result] = node.outputs;
  const { element, shape } = result.type;
  const [storedAxis, loadedAxis] = [shape.length - 1, node.attributes.perms.indexOf(shape.length - 1)];
  const stored = gcd(shape[storedAxis], STORED_BYTES / ELEMENT_BYTES[element]);
  const loaded = gcd(shape[loadedAxis], LOADED_ELEMENTS);
  const neighbours = gcd(shape[storedAxis] / stored, STORING_NEIGHBOURS);
  const blocks = elementCount(shape) / stored / loaded;
  const k = new Kernel(program, { threads: THREADS, workgroups: ceilDiv(blocks, THREADS) });
  k.group = { ...program.group, path };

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
