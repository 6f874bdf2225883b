/**
 * An inverted bottleneck in one kernel: a product, its follower, and a 1×1 product of the follower's result. A tile must
 * hold all the widened channels, so that pays where they are few and the image is large enough to fill the device.
 */
import { ceilDiv, gcd, range } from '../../../base/math.js';
import { elementCount, sameShape } from '../../../base/shape.js';
import type { BlockForm } from '../../schedule/form.js';
import type { Stage } from '../../schedule/group.js';
import type { Machine } from '../../schedule/machine.js';
import { depthOf, hasFewRows, type ProductShape } from '../../schedule/product-shape.js';
import { isStaged, type StagedTiling, type Unit } from '../../schedule/tiling.js';
import type { TileChooser } from './choose.js';
import { estimateCycles } from './cost.js';
import { followerOf, nodesOfOperand } from './needs.js';
import { type Candidate, laddersFor, tryStaged, unitOf } from './space.js';

export type BlockStages = readonly [Stage<'product'>, Stage<'window'>, Stage<'product'>];

const MOST_COLUMN_FRAGMENTS = 24;
const [MOST_FRAGMENTS_ACROSS, FEWEST_SUBGROUPS] = [4, 2];
/** The workers down a tile, and the fragments of each. */
const HEIGHTS = [
  [1, 2],
  [1, 3],
  [1, 4],
  [2, 2],
  [2, 3],
  [2, 4],
  [4, 2],
];
/** The best few tilings of the first product are completed, and compared as blocks. */
const FINALISTS = 6;

function divisorsOf(count: number): number[] {
  return range(count).flatMap((i) => (count % (i + 1) === 0 ? i + 1 : []));
}

export function isBlock(stages: readonly Stage[]): stages is BlockStages {
  const isTiled = stages.every((stage) => stage.kind !== 'product' || !hasFewRows(stage.anchor.attributes.shape));
  return isTiled && stages.map(({ kind }) => kind).join() === 'product,window,product';
}

/** Tilings of the first product in which one tile has all its columns. */
function wideningTiles(shape: ProductShape, unit: Unit, machine: Machine): Candidate[] {
  const fragments = ceilDiv(shape.columns, unit.n);
  if (fragments > MOST_COLUMN_FRAGMENTS) return [];
  const common = {
    engine: 'matrix',
    workersK: 1,
    steps: ceilDiv(depthOf(shape), unit.k),
    stageWeights: false,
  } as const;
  const tilings = divisorsOf(fragments).flatMap((fragmentsN) =>
    HEIGHTS.flatMap(([workersM, fragmentsM]) =>
      (laddersFor('matrix', shape).patchWidth as number[]).map((patchWidth): StagedTiling => ({
        ...common,
        workersM,
        fragmentsM,
        workersN: fragments / fragmentsN,
        fragmentsN,
        patchWidth,
      })),
    ),
  );
  return tilings
    .filter(
      ({ workersM, workersN, fragmentsN }) =>
        fragmentsN <= MOST_FRAGMENTS_ACROSS && workersM * workersN >= FEWEST_SUBGROUPS,
    )
    .flatMap((tiling) => tryStaged(shape, tiling, machine, 0, unit) ?? []);
}

/** Tilings of the last product in which the same subgroups take the first one's whole yield as a single slab. */
function narrowingTiles(shape: ProductShape, { tiling, layout }: Candidate, machine: Machine): Candidate[] {
  const { unit, rowTiles, keptBytes } = layout;
  const { yield: size, tiles } = layout.rectangle!;
  const rectangle = { size, rowsPerLine: size[1], yield: size, tiles, stacked: false };
  const subgroups = tiling.workersM * tiling.workersN;
  const counts = divisorsOf(subgroups).flatMap((workersK) =>
    divisorsOf(subgroups / workersK).map((workersN) => {
      const workersM = subgroups / workersK / workersN;
      const [fragmentsM, fragmentsN] = [
        ceilDiv(elementCount(size), workersM * unit.m),
        ceilDiv(shape.columns, workersN * unit.n),
      ];
      return {
        workersM,
        workersN,
        workersK,
        fragmentsM,
        fragmentsN,
        steps: ceilDiv(shape.channels, workersK * unit.k),
      };
    }),
  );
  return (
    counts
      .flatMap(
        (each) =>
          tryStaged(
            shape,
            { engine: 'matrix', ...each, stageWeights: false, patchWidth: 0 },
            machine,
            keptBytes,
            unit,
          ) ?? [],
      )
      // Nothing writes the slab beyond the channels, and only integers are sure to give zero there.
      .filter((each) => each.layout.slab === shape.channels || shape.operand === 'i8')
      .map((each) => ({
        ...each,
        cells: { input: 0, weights: 0 },
        layout: { ...each.layout, rectangle, rowTiles, keptBytes },
      }))
  );
}

function isPointwise(stage: Stage<'product'>): boolean {
  const { shape, padBefore } = stage.anchor.attributes;
  const { type } = stage.anchor.inputs[0];
  const isPlain = [...shape.kernel, ...shape.stride].join() === '1,1,1,1' && padBefore.every((pad) => pad === 0);
  const readsInPlace = nodesOfOperand(stage, 0).length === 0 && sameShape(type.shape.slice(1, 3), shape.output);
  return isPlain && readsInPlace && shape.groups === 1 && !shape.batched && type.element === shape.operand;
}

/** Undefined where the stages cannot share a kernel, or would lose by it. */
export function blockForm([first, window, last]: BlockStages, tiles: TileChooser): BlockForm | undefined {
  const { machine } = tiles;
  const shapes = [
    { ...first.anchor.attributes.shape, follower: followerOf(window.anchor) },
    last.anchor.attributes.shape,
  ];
  const unit = unitOf('matrix', shapes[0], machine);
  const apart = shapes.map((shape) => tiles.choose(shape));
  if (
    !unit ||
    !isPointwise(last) ||
    shapes[0].operand !== shapes[1].operand ||
    !apart.every((each) => each && isStaged(each))
  )
    return undefined;

  const cycles = (products: readonly Candidate[]): number =>
    products.reduce((total, product) => total + estimateCycles(product, machine), 0);
  const cheapest = (lists: Candidate[][], count: number): Candidate[][] =>
    lists
      .map((list) => [cycles(list), list] as const)
      .sort(([a], [b]) => a - b)
      .slice(0, count)
      .map(([, list]) => list);
  const finalists = cheapest(
    wideningTiles(shapes[0], unit, machine).map((each) => [each]),
    FINALISTS,
  );
  const [best] = cheapest(
    finalists.flatMap(([wide]) => narrowingTiles(shapes[1], wide, machine).map((narrow) => [wide, narrow])),
    1,
  );
  if (!best?.[0].layout.inLaneOrder || cycles(best) >= cycles(apart as Candidate[]) + machine.target.dispatchCycles)
    return undefined;

  const widths = best.map(({ shape, layout }) =>
    gcd(shape.columns, layout.spilledRows * layout.columns >= 8 * layout.threads ? 8 : 4),
  );
  return {
    kind: 'block',
    products: best.map(({ engine, shape, tiling, layout }) => ({ engine, shape, tiling, layout })),
    widths,
  };
}
