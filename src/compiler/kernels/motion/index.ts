/**
 * The Motion Engine's operators. A thread takes one block of the template and some of its candidates. Where a search
 * is shared among threads, to fill the device or to keep loops short, a second kernel picks the best of their winners.
 */
import { ceilDiv, range } from '../../../base/math.js';
import type { Shape } from '../../../base/shape.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { MOST_LOOP_ITERATIONS } from '../../schedule/machine.js';
import { Index } from '../../../spirv/shader/indexing.js';
import { Bundle } from '../core/bundle.js';
import type { Coordinates } from '../core/coordinates.js';
import type { Kernel } from '../core/kernel.js';
import type { KernelSet } from '../core/kernel-set.js';
import { writeEach } from '../map.js';
import type { MotionNode } from './candidates.js';
import { Runs } from './costs.js';

type Word = SpirvExpr<'u32'>;

/** Its cost, its rank, and its x and y as two bytes. */
type Match = readonly Word[];
const MATCH_WORDS = 3;

/** A thread's search leaves room for the kernel's other loops. */
const MOST_ITERATIONS = MOST_LOOP_ITERATIONS >> 1;
const WORST = 0xffffffff;

function blocksOf({ inputs: [template], attributes }: MotionNode): Shape {
  return template.type.shape.map((extent, axis) =>
    axis < 2 ? extent : Math.floor(extent / attributes.inputStrides[axis - 2]),
  );
}

function writeAllCosts(set: KernelSet, node: MotionNode): void {
  const runs = new Runs(node);
  const { rows, columns } = runs.candidates;
  const [result] = node.outputs;
  writeEach(set, [runs.count, ...blocksOf(node)], 1, (k, [run, ...block]) => {
    const [batch, channel, y, x] = block;
    for (const { row, column, exists, cost } of runs.costs(k, block, run)) {
      const at = [batch, column.add(row, columns).add(channel, rows * columns), y, x];
      k.shader.if(exists, () => k.tensor(result).store(at, Bundle.packed(k, result.type.element, [cost], 1)));
    }
  });
}

/** The best of the matches that `count` steps offer. */
function bestOf(k: Kernel, count: number, offer: (step: Index) => Match[]): Match {
  const best = range(MATCH_WORDS).map(() => k.shader.variable(k.shader.constant('u32', WORST)));
  const better = (a: Match, b: Match): Match => {
    const wins = b[0].lt(a[0]).or(b[0].eq(a[0]).and(b[1].lt(a[1])));
    return a.map((word, i) => wins.select(b[i], word));
  };
  const current = (): Match => best.map((word) => word.get());
  k.repeat(count, (step) => {
    const winner = offer(step).reduce(better, current());
    best.forEach((word, i) => word.set(winner[i]));
  });
  return current();
}

function matchesOf(k: Kernel, node: MotionNode, runs: Runs, block: Coordinates, run: Index): Match[] {
  const { emitter } = k.shader;
  const byte = (position: Index, axis: number): Word =>
    position.add(-node.attributes.windowOffsets[axis]).value(emitter).as('u32').and(0xff);
  return runs
    .costs(k, block, run)
    .map(({ row, column, exists, cost }) => [
      exists.select(cost, WORST),
      runs.candidates.rank(emitter, row, column).as('u32'),
      byte(column, 1).or(byte(row, 0).shl(8)),
    ]);
}

function storeMatch(k: Kernel, { outputs: [vectors, costs] }: MotionNode, block: Coordinates, match: Match): void {
  const [cost, , vector] = match;
  k.tensor(vectors).store([...block.slice(0, 3), Index.lane(2).add(block[3], 2)], Bundle.packed(k, 'i8', [vector], 2));
  if (costs) k.tensor(costs).store(block, Bundle.packed(k, 'i16', [cost], 1));
}

function writeSearch(set: KernelSet, node: MotionNode, sharers: number): void {
  const runs = new Runs(node);
  const blocks = blocksOf(node);
  const perThread = Math.max(Math.min(ceilDiv(runs.count, sharers), Math.floor(MOST_ITERATIONS / runs.iterations)), 1);
  const parts = ceilDiv(runs.count, perThread);
  const searchPart = (k: Kernel, block: Coordinates, part: Index): Match =>
    bestOf(k, perThread, (step) => matchesOf(k, node, runs, block, step.add(part, perThread)));
  if (parts === 1) {
    return writeEach(set, blocks, 1, (k, block) => storeMatch(k, node, block, searchPart(k, block, Index.ZERO)));
  }

  const winners = set.temporary({ element: 'i32', shape: [MATCH_WORDS, parts, ...blocks] });
  writeEach(set, [parts, ...blocks], 1, (k, at) => {
    searchPart(k, at.slice(1), at[0]).forEach((word, i) => {
      k.tensor(winners).store([Index.from(i), ...at], Bundle.packed(k, 'i32', [word], 1));
    });
  });
  writeEach(set, blocks, 1, (k, block) => {
    const winnerOf = (part: Index): Match[] => [
      range(MATCH_WORDS).flatMap((i) => k.reader.read(winners, [Index.from(i), part, ...block]).words()),
    ];
    storeMatch(k, node, block, bestOf(k, parts, winnerOf));
  });
}

export function writeMotion(set: KernelSet, node: MotionNode, sharers: number): void {
  if (node.op === 'RAW_SAD') writeAllCosts(set, node);
  else writeSearch(set, node, sharers);
}
