/** A product that leaves its rectangle in shared memory, and then computes its follower's windows from it. */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { ceilDiv, range } from '../../../base/math.js';
import { elementCount, packedStrides } from '../../../base/shape.js';
import type { Stage } from '../../schedule/group.js';
import { FOLLOWER_LANES } from '../../schedule/tiling.js';
import { Index } from '../../../spirv/shader/indexing.js';
import type { SharedArray } from '../../../spirv/shader/memory.js';
import { Bundle } from '../core/bundle.js';
import { boundsOf, type Coordinates, halfOf, meets } from '../core/coordinates.js';
import { joinWords, type TensorStore, WORD_VECTORS, type WordVector } from '../core/stored-tensor.js';
import { placeUnder, ruleFor } from '../windows.js';
import type { Cell } from './engine.js';
import type { Tile } from './tile.js';
import { StagedTile } from './staged.js';

/** The tile's part of the follower's input, in bundles of `FOLLOWER_LANES`. */
function keptRectangle({ kernel, product, corner, columnTile }: Tile): TensorStore {
  const { rectangle, columns } = product.layout;
  const { element } = product.shape.follower!;
  const extents = [...rectangle!.size, columns / FOLLOWER_LANES];
  const type = WORD_VECTORS[(FOLLOWER_LANES * ELEMENT_BYTES[element]) as 4];
  const array = kernel.shader.shared<WordVector>(type, elementCount(extents));
  const position = ([, y, x, channel]: Coordinates): Index => {
    const bundle = channel.add(columnTile, -columns).div(FOLLOWER_LANES);
    return Index.dot([y.add(corner[1], -1), x.add(corner[2], -1), bundle], packedStrides(extents));
  };
  const store = (at: Coordinates, bundle: Bundle): void => {
    if (bundle.count === FOLLOWER_LANES) array.store(position(at), joinWords(bundle.words()));
    else for (const which of [0, 1]) store(halfOf(at, bundle.count, which), bundle.half(which));
  };
  return {
    isKept: true,
    store,
    load: (at) => Bundle.packed(kernel, element, array.load(position(at)).components(), FOLLOWER_LANES),
  };
}

/** A later stage of the kernel, which takes the follower's results. */
interface Successor {
  readonly shared: SharedArray<Cell>;
  /** `pixel` counts through the tile's yield. */
  take(pixel: Index, channel: Index, results: Bundle): void;
}

export function writeWithFollower(tile: Tile, following: Stage<'window'>, successor?: Successor): void {
  const { kernel: k, product, stage: leader } = tile;
  const { layout, shape } = product;
  const { kernel: size, output } = shape.follower!;
  const node = following.anchor;
  const [result] = node.outputs;
  const rule = ruleFor(k, node, FOLLOWER_LANES);

  // A thread keeps its channels, and so its weights, from pixel to pixel.
  const bundles = layout.columns / FOLLOWER_LANES;
  const pixels = elementCount(layout.rectangle!.yield);
  const pixelsAtOnce = Math.floor(layout.threads / bundles);
  const [first, bundle] = [k.thread.div(bundles), k.thread.mod(bundles).add(tile.columnTile, bundles)];
  const channel = Index.lane(FOLLOWER_LANES).add(bundle.clamp(0, shape.columns / FOLLOWER_LANES - 1), FOLLOWER_LANES);
  const placeOf = (round: Index): { at: Coordinates; wanted: Coordinates; number: Index } => {
    const number = first.add(round, pixelsAtOnce);
    const wanted = number
      .clamp(0, pixels - 1)
      .unflatten(layout.rectangle!.yield)
      .map((index, axis) => index.add(tile.yieldCorner[axis]));
    return {
      at: [tile.corner[0], ...wanted.map((index, axis) => index.clamp(0, output[axis] - 1)), channel],
      wanted,
      number,
    };
  };

  k.keep(leader.exits[0].value, keptRectangle(tile));
  new StagedTile(tile, { shared: successor?.shared }).write(() => {
    k.stage = following;
    rule.prefetch?.(channel);
    k.prefetch(placeOf(Index.ZERO).at, FOLLOWER_LANES);
    k.stage = leader;
  });
  k.shader.barrier();

  k.stage = following;
  k.repeat(ceilDiv(pixels, pixelsAtOnce), (round) => {
    const { at, wanted, number } = placeOf(round);
    const taps = range(elementCount(size)).map((tap) => Index.from(tap).unflatten(size));
    const total = taps
      .map((tap) => rule.term(placeUnder(node, at, tap), tap, at))
      .reduce((a, b) => a.map((lane, i) => rule.reducer.combine(lane, b[i])));
    const bounds = boundsOf(
      [...wanted, number, first, bundle],
      [...output, pixels, pixelsAtOnce, shape.columns / FOLLOWER_LANES],
    );
    const results = new Map([[result, Bundle.of(k, result.type.element, rule.finish(total, at))]]);
    const real = meets(k.shader.emitter, bounds, 1)!;
    const stored = k.emit(at, FOLLOWER_LANES, results, real);
    if (successor) k.shader.if(real, () => successor.take(number, bundle.mul(FOLLOWER_LANES), stored!));
  });
}
