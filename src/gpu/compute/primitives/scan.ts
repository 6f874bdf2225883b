/** Scans in three steps: reduce each tile, scan those totals, and scan each tile from its carry. */
import type { Owned } from '../../vulkan/owned.js';
import type { DeviceArray } from '../array.js';
import type { Command } from '../batch.js';
import type { SubgroupOperation } from '../builder/subgroup.js';
import { expectFlag, expectOptions } from '../builder/types.js';
import { Combiner } from './combine.js';
import { reduceTiles } from './reduce.js';
import { elementType, expectApart, expectLike, Library, type TileKernel, WORD_TYPES } from './tiles.js';

export interface ScanOptions {
  /** The default is `add`. */
  readonly operation?: SubgroupOperation;
  /** Leaves each element out of its own result, so that sums start at zero. */
  readonly exclusive?: boolean;
}

function writeScan(k: TileKernel, combiner: Combiner): void {
  const { s } = k;
  const { element, operation } = combiner;
  const [input, output, carries] = [k.buffer(element, 'read'), k.buffer(element, 'write'), k.buffer(element, 'read')];
  const isExclusive = s.parameter('i32', 'exclusive').ne(0);
  const positions = k.positions();
  // What is read past the end of the array reaches only results that are past it too.
  const values = positions.map((at) => combiner.enter(k.load(input, at)));
  let total = combiner.neutral(k);
  const inSubgroup = values.map((value) => {
    const before = combiner.apply(total, s.subgroupExclusiveScan(operation, value));
    const through = combiner.apply(before, value);
    total = s.shuffle(through, s.subgroupSize().sub(1));
    return isExclusive.select(before, through);
  });
  const [ofTiles] = s.choose(
    k.tile.gt(0),
    () => [combiner.enter(carries.load(k.tile.sub(1)))],
    () => [combiner.neutral(k)],
  );
  const carry = combiner.apply(ofTiles, combiner.acrossSubgroups(k, total, 'before'));
  positions.forEach((at, row) =>
    s.if(at.lt(k.length), () => output.store(at, combiner.leave(combiner.apply(carry, inSubgroup[row])))),
  );
}

/** `output` may be `input`. */
export function scanCommands(input: DeviceArray, output: DeviceArray, options: ScanOptions, owner: Owned): Command[] {
  expectOptions(options, ['operation', 'exclusive'], 'scan');
  const { operation = 'add', exclusive = false } = options;
  expectFlag(exclusive, 'exclusive');
  const combiner = new Combiner(operation, elementType(input, WORD_TYPES, 'the input of a scan'));
  expectLike(output, input.type, input.length, 'the output of a scan');
  const isInPlace = input.span.space === output.span.space && input.span.start === output.span.start;
  if (!isInPlace) expectApart(input, output, 'the input and the output of a scan');

  const library = Library.of(input.device);
  const carries = library.scratch(input.type, library.tilesOf(input.length), owner);
  const program = library.kernel(`scan ${operation} ${combiner.element}`, (k) => writeScan(k, combiner));
  const last = library.dispatch(program, [input, output, carries], owner, { exclusive: Number(exclusive) });
  if (carries.length === 1) return last;
  return [
    ...reduceTiles(input, carries, combiner, owner),
    ...scanCommands(carries, carries, { operation }, owner),
    ...last,
  ];
}
