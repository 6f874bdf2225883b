/**
 * A stable radix sort, from the lowest digit up. Each pass counts the digits of every tile, scans those counts into
 * offsets, and moves the elements. A tile is sorted in shared memory first, so that it is written in stretches.
 */
import { ceilDiv, range } from '../../../base/math.js';
import type { Owned } from '../../vulkan/owned.js';
import type { DeviceArray } from '../array.js';
import type { Command } from '../batch.js';
import type { Expr } from '../builder/expr.js';
import type { ShaderArray } from '../builder/memory.js';
import { expectFlag, expectOptions } from '../builder/types.js';
import { Combiner } from './combine.js';
import { keyOf, LAST_KEY } from './order.js';
import { scanCommands } from './scan.js';
import {
  elementType,
  expectApart,
  expectLike,
  ITEMS,
  Library,
  type TileKernel,
  WORD_TYPES,
  type WordArray,
  type WordType,
} from './tiles.js';

export interface SortOptions {
  /** An array of the same length, whose elements move with their keys. */
  readonly values?: DeviceArray<WordArray>;
  readonly descending?: boolean;
}

type Int = Expr<'i32'>;

/** Eight bits, where the shared memory holds a tile and a counter of each digit for each subgroup; otherwise four. */
function digitBits({ device, tileLength, mostSubgroups }: Library): number {
  const words = tileLength + 256 * (mostSubgroups + 1) + mostSubgroups;
  return 4 * words <= device.limits.maxComputeSharedMemorySize ? 8 : 4;
}

/** Declares the parameters that choose a pass's digit, and returns the function that takes it. */
function digitReader({ s }: TileKernel, bits: number): (value: Expr<WordType>) => Int {
  const [shift, flip] = [s.parameter('u32', 'shift'), s.parameter('u32', 'flip')];
  return (value) => keyOf(value, LAST_KEY).xor(flip).bits(shift, bits).as('i32');
}

/** The counts are laid out by digit and then by tile, which is the order of the output. */
function writeCount(k: TileKernel, type: WordType, bits: number): void {
  const { s } = k;
  const [keys, counts] = [k.buffer(type, 'read'), k.buffer('i32', 'write')];
  const digitOf = digitReader(k, bits);
  const bins = s.shared('i32', 1 << bits);
  const positions = k.positions();
  const digits = positions.map((at) => digitOf(k.load(keys, at)));
  k.forEach(1 << bits, (digit) => bins.store(digit, 0));
  s.barrier();
  positions.forEach((at, row) => s.if(at.lt(k.length), () => bins.atomic('add', digits[row], 1)));
  s.barrier();
  k.forEach(1 << bits, (digit) => counts.store(digit.mulAdd(k.tiles, k.tile), bins.load(digit)));
}

/** Counts a digit in its subgroup's `counter`, and returns how many equal ones came before it in the subgroup. */
function rankInSubgroup(k: TileKernel, digit: Int, bits: number, counters: ShaderArray<'i32'>, counter: Int): Int {
  const { s, lane } = k;
  const words = range(ceilDiv(k.library.mostSubgroupSize, 32));
  const everyone = s.subgroupBallot(s.constant('bool', true));
  let peers = words.map((word) => everyone.at(word));
  for (let bit = 0; bit < bits; bit++) {
    const isSet = digit.and(1 << bit).ne(0);
    const [ballot, flip] = [s.subgroupBallot(isSet), isSet.select(0, s.constant('u32', LAST_KEY))];
    peers = peers.map((mask, word) => mask.and(ballot.at(word).xor(flip)));
  }
  const count = (masks: Expr<'u32'>[]): Int => masks.map((mask) => mask.bitCount()).reduce((a, b) => a.add(b));
  const earlierLanes = (word: number): Expr<'u32'> =>
    lane.ge(32 * word + 32).select(
      LAST_KEY,
      s
        .constant('u32', 1)
        .shl(lane.sub(32 * word).max(0))
        .sub(1),
    );
  const rank = count(peers.map((mask, word) => mask.and(earlierLanes(word))));
  const leader = peers
    .map((mask, word) =>
      mask
        .lowestBit()
        .or(32 * word)
        .as('u32'),
    )
    .reduce((a, b) => a.min(b));
  // The next row's leader waits for this shuffle, which orders its update after this one.
  const [before] = s.choose(
    rank.eq(0),
    () => [counters.atomic('add', counter, count(peers))],
    () => [rank],
  );
  return s.shuffle(before, leader).add(rank);
}

/**
 * Turns each subgroup's count of a digit into the place in the tile where its run of that digit starts. Returns, for
 * each digit, what to add to a place in the tile to get the place in the output.
 */
function placeDigits(
  k: TileKernel,
  radix: number,
  counters: ShaderArray<'i32'>,
  offsets: ShaderArray<'i32'>,
): ShaderArray<'i32'> {
  const { s } = k;
  const each = ceilDiv(radix, k.library.threads);
  const forOwnCounters = (visit: (counter: Int) => void, first: (digit: Int) => void = () => {}): void =>
    s.if(k.thread.lt(radix / each), () =>
      s.loop(each, (index) => {
        const digit = k.thread.mulAdd(each, index);
        first(digit);
        s.loop(s.subgroupCount(), (subgroup) => visit(subgroup.mulAdd(radix, digit)));
      }),
    );
  const place = s.variable(s.constant('i32', 0));
  forOwnCounters((counter) => place.set(place.get().add(counters.load(counter))));
  const own = place.get();
  const before = new Combiner('add', 'i32').acrossSubgroups(k, s.subgroupReduce('add', own), 'before');
  place.set(s.subgroupExclusiveScan('add', own).add(before.as('i32')));
  const moves = s.shared('i32', radix);
  forOwnCounters(
    (counter) => {
      const [start, count] = [place.get(), counters.load(counter)];
      counters.store(counter, start);
      place.set(start.add(count));
    },
    (digit) => moves.store(digit, offsets.load(digit.mulAdd(k.tiles, k.tile)).sub(place.get())),
  );
  return moves;
}

function writeScatter(k: TileKernel, bits: number, keyType: WordType, valueType: WordType | undefined): void {
  const { s } = k;
  const { threads, tileLength, mostSubgroups } = k.library;
  const radix = 1 << bits;
  const [keys, sortedKeys, offsets] = [k.buffer(keyType, 'read'), k.buffer(keyType, 'write'), k.buffer('i32', 'read')];
  const digitOf = digitReader(k, bits);
  const [counters, staged] = [s.shared('i32', mostSubgroups * radix), s.shared('u32', tileLength)];
  const positions = k.positions();
  const own = positions.map((at) => k.load(keys, at));
  k.forEach(mostSubgroups * radix, (counter) => counters.store(counter, 0));
  s.barrier();

  // Positions past the end of the array take the last digit, and so stay at the end of the tile.
  const digits = positions.map((at, row) => at.lt(k.length).select(digitOf(own[row]), radix - 1));
  const counterOf = (digit: Int): Int => s.subgroupId().mulAdd(radix, digit);
  const ranks = digits.map((digit) => rankInSubgroup(k, digit, bits, counters, counterOf(digit)));
  s.barrier();
  const moves = placeDigits(k, radix, counters, offsets);
  s.barrier();

  const places = digits.map((digit, row) => counters.load(counterOf(digit)).add(ranks[row]));
  const slots = range(ITEMS).map((row) => k.thread.add(row * threads));
  const inOrder = (elements: Expr<WordType>[]): Expr<WordType>[] => {
    elements.forEach((element, row) => staged.store(places[row], element.as('u32')));
    s.barrier();
    return slots.map((slot) => staged.load(slot).as(elements[0].type));
  };
  const ordered = inOrder(own);
  const targets = ordered.map((key, row) => moves.load(digitOf(key)).add(slots[row]));
  const filled = k.length.sub(k.tile.mul(tileLength));
  const write = (array: ShaderArray<WordType>, elements: Expr<WordType>[]): void =>
    elements.forEach((element, row) => s.if(slots[row].lt(filled), () => array.store(targets[row], element)));
  write(sortedKeys, ordered);
  if (valueType === undefined) return;
  const [values, sortedValues] = [k.buffer(valueType, 'read'), k.buffer(valueType, 'write')];
  const ownValues = positions.map((at) => k.load(values, at));
  s.barrier();
  write(sortedValues, inOrder(ownValues));
}

export function sortCommands(keys: DeviceArray, options: SortOptions, owner: Owned): Command[] {
  expectOptions(options, ['values', 'descending'], 'sort');
  const { values, descending = false } = options;
  expectFlag(descending, 'descending');
  const keyType = elementType(keys, WORD_TYPES, 'the keys of a sort');
  const valueType = values === undefined ? undefined : elementType(values, WORD_TYPES, 'the values of a sort');
  if (values) {
    expectLike(values, values.type, keys.length, 'the values of a sort');
    expectApart(keys, values, 'the keys and the values of a sort');
  }
  const library = Library.of(keys.device);
  const bits = digitBits(library);
  const count = library.kernel(`count ${keyType}`, (k) => writeCount(k, keyType, bits));
  const scatter = library.kernel(`scatter ${keyType} ${valueType ?? 'alone'}`, (k) =>
    writeScatter(k, bits, keyType, valueType),
  );
  const offsets = library.scratch(Int32Array, library.tilesOf(keys.length) * 2 ** bits, owner);
  const scan = scanCommands(offsets, offsets, { exclusive: true }, owner);
  const pairs = (values ? [keys, values] : [keys]).map((array: DeviceArray) => [
    array,
    library.scratch(array.type, array.length, owner),
  ]);
  // The number of passes is even, so the last one writes the caller's arrays.
  return range(32 / bits).flatMap((pass) => {
    const [from, to, ...payload] = pairs.flatMap((pair) => (pass % 2 === 0 ? pair : pair.toReversed()));
    const params = { shift: pass * bits, flip: descending ? LAST_KEY : 0 };
    return [
      ...library.dispatch(count, [from, offsets], owner, params),
      ...scan,
      ...library.dispatch(scatter, [from, to, offsets, ...payload], owner, params),
    ];
  });
}
