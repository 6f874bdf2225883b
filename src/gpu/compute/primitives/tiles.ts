/**
 * What the ready-made kernels share. Each workgroup takes one tile of an array, and none waits for another, since
 * Vulkan promises no forward progress: what crosses tiles goes from one dispatch to the next.
 */
import { ceilDiv, range } from '../../../base/math.js';
import { expectInteger, UsageError } from '../../vulkan/errors.js';
import type { Owned } from '../../vulkan/owned.js';
import { type ArrayType, DeviceArray, type TypedArray } from '../array.js';
import type { Command } from '../batch.js';
import type { Expr } from '../builder/expr.js';
import type { ShaderArray } from '../builder/memory.js';
import { Shader } from '../builder/shader.js';
import type { Storable } from '../builder/types.js';
import { subgroupSupport } from '../capabilities.js';
import type { Device } from '../device.js';
import { overlap } from '../hazard.js';
import type { Program } from '../program.js';

/** The arrays that every ready-made kernel takes. */
export type WordArray = Float32Array | Int32Array | Uint32Array;
export type WordType = 'f32' | 'i32' | 'u32';

export const WORD_TYPES = { Float32Array: 'f32', Int32Array: 'i32', Uint32Array: 'u32' } as const;

/** Elements for each thread. They are unrolled, so that their loads overlap. */
export const ITEMS = 16;

/** Positions are `i32`, and the last tiles of a grid reach past the array. */
const MOST_ELEMENTS = 2 ** 30;
/** The least limit that Vulkan allows on the workgroups along an axis. */
const MOST_GROUPS = 65_535;

/** The ready-made kernels of one device, each compiled at its first use. */
export class Library {
  private static readonly ofDevices = new WeakMap<Device, Library>();
  /** A multiple of every subgroup size that the driver may choose, so subgroups are full. */
  readonly threads: number;
  readonly tileLength: number;
  readonly mostSubgroups: number;
  readonly mostSubgroupSize: number;
  private readonly programs = new Map<string, Program>();

  private constructor(readonly device: Device) {
    const { leastSize, mostSize } = subgroupSupport(device);
    const { maxComputeWorkGroupInvocations: inAll, maxComputeWorkGroupSize: byAxis } = device.limits;
    const allowed = Math.min(inAll, byAxis[0]) >= 256 ? 256 : 128;
    this.threads = Math.min(Math.max(8 * leastSize, mostSize, 64), allowed);
    this.tileLength = this.threads * ITEMS;
    this.mostSubgroups = this.threads / leastSize;
    this.mostSubgroupSize = mostSize;
  }

  static of(device: Device): Library {
    if (!Library.ofDevices.has(device)) Library.ofDevices.set(device, new Library(device));
    return Library.ofDevices.get(device) as Library;
  }

  tilesOf(length: number): number {
    return ceilDiv(length, this.tileLength);
  }

  /** `name` must hold all that `write` depends on. */
  kernel(name: string, write: (k: TileKernel) => void): Program {
    let program = this.programs.get(name);
    if (program === undefined) {
      const kernel = new TileKernel(this);
      kernel.s.if(kernel.tile.lt(kernel.tiles), () => write(kernel));
      this.programs.set(name, (program = this.device.program(kernel.s, { name })));
    }
    return program;
  }

  /** Runs a kernel over the first array. `params` are those that the kernel declared itself. */
  dispatch(
    program: Program,
    bindings: readonly DeviceArray[],
    owner: Owned,
    params: Readonly<Record<string, number>> = {},
    tiles: number = this.tilesOf(bindings[0].length),
  ): Command[] {
    const rows = ceilDiv(tiles, MOST_GROUPS);
    const groups = [ceilDiv(tiles, rows), rows];
    return program.commands({ groups, bindings, params: { ...params, tiles, length: bindings[0].length } }, owner);
  }

  scratch<T extends TypedArray>(type: ArrayType<T>, length: number, owner: Owned): DeviceArray<T> {
    return owner.own(this.device.array(type, length, { uninitialized: true }));
  }
}

/** A kernel that is being written, as one thread of a tile sees it. It keeps inside its arrays by itself. */
export class TileKernel {
  readonly s: Shader;
  readonly length: Expr<'i32'>;
  readonly tiles: Expr<'i32'>;
  readonly tile: Expr<'i32'>;
  readonly lane: Expr<'i32'>;
  /** Counts through each subgroup in turn, which Vulkan does not promise of the local id. */
  readonly thread: Expr<'i32'>;
  private bindings = 0;

  constructor(readonly library: Library) {
    const s = (this.s = new Shader({ workgroupSize: library.threads, boundsChecks: false }));
    this.length = s.parameter('i32', 'length');
    this.tiles = s.parameter('i32', 'tiles');
    this.tile = s.workgroupId(1).mulAdd(s.workgroupCount(0), s.workgroupId(0));
    this.lane = s.subgroupInvocation();
    this.thread = s.subgroupId().mulAdd(s.subgroupSize(), this.lane);
  }

  /** The next binding. */
  buffer<T extends Storable>(type: T, access: 'read' | 'write' | 'readWrite'): ShaderArray<T> {
    return this.s.buffer(type, { binding: this.bindings++, access });
  }

  /** This thread's positions in a tile. Each subgroup has one stretch of it, and reads a row of neighbours at a time. */
  positions(tile: Expr<'i32'> = this.tile): Expr<'i32'>[] {
    const { s } = this;
    const start = s.subgroupId().mul(s.subgroupSize()).mulAdd(ITEMS, tile.mul(this.library.tileLength)).add(this.lane);
    return range(ITEMS).map((row) => s.subgroupSize().mulAdd(row, start));
  }

  /** Past the end of the array, it gives the last element. */
  load<T extends Storable>(array: ShaderArray<T>, position: Expr<'i32'>): Expr<T> {
    return array.load(position.min(this.length.sub(1)));
  }

  /** Shares the numbers below `count` among the threads. */
  forEach(count: number, visit: (index: Expr<'i32'>) => void): void {
    const { threads } = this.library;
    this.s.loop(ceilDiv(count, threads), (round) => {
      const index = round.mulAdd(threads, this.thread);
      if (count % threads === 0) visit(index);
      else this.s.if(index.lt(count), () => visit(index));
    });
  }
}

export function expectArray(array: DeviceArray, what: string): void {
  if (!(array instanceof DeviceArray)) throw new UsageError(`${what} must be on the device: use device.array`);
  array.assertLive();
}

/** The shader type of an array's elements, if it is one of `types`. */
export function elementType<T>(array: DeviceArray, types: Readonly<Record<string, T>>, what: string): T {
  expectArray(array, what);
  expectInteger(array.length, `the length of ${what}`, 1, MOST_ELEMENTS);
  const type = types[array.type.name];
  if (type !== undefined) return type;
  throw new UsageError(`${what} cannot be a ${array.type.name}: use one of ${Object.keys(types).join(', ')}`);
}

export function expectLike(array: DeviceArray, type: { readonly name: string }, length: number, what: string): void {
  if (array instanceof DeviceArray && array.type.name === type.name && array.length === length) return;
  const found = array instanceof DeviceArray ? `, not a ${array.type.name} of ${array.length}` : '';
  throw new UsageError(`${what} must be a ${type.name} of ${length} on the device${found}`);
}

export function expectApart(a: DeviceArray, b: DeviceArray, what: string): void {
  if (overlap(a.span, b.span)) throw new UsageError(`${what} overlap`);
}
