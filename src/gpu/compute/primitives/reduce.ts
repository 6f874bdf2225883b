/** Reduces an array as a tree: each dispatch leaves one value for each tile. The order is fixed, so floats repeat. */
import type { Owned } from '../../vulkan/owned.js';
import type { DeviceArray } from '../array.js';
import type { Command } from '../batch.js';
import type { SubgroupOperation } from '../builder/subgroup.js';
import { Combiner } from './combine.js';
import { elementType, expectApart, expectLike, Library, type TileKernel, WORD_TYPES } from './tiles.js';

function writeReduce(k: TileKernel, combiner: Combiner): void {
  const { s } = k;
  const [input, totals] = [k.buffer(combiner.element, 'read'), k.buffer(combiner.element, 'write')];
  const mine = k
    .positions()
    .map((at) => at.lt(k.length).select(combiner.enter(k.load(input, at)), combiner.neutral(k)))
    .reduce((a, b) => combiner.apply(a, b));
  const total = combiner.acrossSubgroups(k, s.subgroupReduce(combiner.operation, mine), 'all');
  s.if(k.thread.eq(0), () => totals.store(k.tile, combiner.leave(total)));
}

/** Writes the total of each tile of `input`. */
export function reduceTiles(input: DeviceArray, totals: DeviceArray, combiner: Combiner, owner: Owned): Command[] {
  const library = Library.of(input.device);
  const program = library.kernel(`reduce ${combiner.operation} ${combiner.element}`, (k) => writeReduce(k, combiner));
  return library.dispatch(program, [input, totals], owner);
}

export function reduceCommands(
  input: DeviceArray,
  result: DeviceArray,
  operation: SubgroupOperation,
  owner: Owned,
): Command[] {
  const combiner = new Combiner(operation, elementType(input, WORD_TYPES, 'the input of a reduction'));
  expectLike(result, input.type, 1, 'the result of a reduction');
  expectApart(input, result, 'the input and the result of a reduction');
  const library = Library.of(input.device);
  const tiles = library.tilesOf(input.length);
  if (tiles === 1) return reduceTiles(input, result, combiner, owner);
  const totals = library.scratch(input.type, tiles, owner);
  return [...reduceTiles(input, totals, combiner, owner), ...reduceCommands(totals, result, operation, owner)];
}
