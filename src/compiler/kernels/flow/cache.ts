/**
 * A session's cache: a header, then two slots that each hold one frame's luma pyramid. A frame that the execute flags
 * say was seen in the previous dispatch keeps its slot, so nothing is copied. The header says which frame is where.
 * It lives on the device, because command buffers may run in any order, and many times, after they are recorded.
 */
import { roundUp } from '../../../base/math.js';
import { REGION_ALIGNMENT } from '../../plan/plan.js';
import type { SpirvExpr, ExprOrNumber } from '../../../spirv/shader/expr.js';
import type { AddressedArray } from '../../../spirv/shader/memory.js';
import type { ShaderWriter } from '../../../spirv/shader/shader.js';
import type { FlowConfiguration } from './configuration.js';
import type { FlowAddress } from './parameters.js';
import { clamped, type FlowExtent, type FlowPoint } from './tile.js';

type Int = SpirvExpr<'i32'>;

export const CACHE: FlowAddress = { region: 'persistent', offset: 0 };
export const FRAME = { input: 0, reference: 1 } as const;
export const PIXELS_PER_WORD = 4;

const EXECUTE = {
  disableTemporalHints: 1,
  inputUnchanged: 2,
  referenceUnchanged: 4,
  inputIsPreviousReference: 8,
  referenceIsPreviousInput: 16,
} as const;

/** Each of the header's words has the slot of the input in bit 0, and that of the reference in bit 1. */
const HEADER = { previous: 0, current: 1, words: REGION_ALIGNMENT / 4 } as const;

/**
 * With the session's number, it fills the other bits. New memory lacks that mark, as does what another session left,
 * so a first dispatch ignores the flags and reuses nothing.
 */
const STAMP = 0x1f10ca5e;

/** The places and sizes of the cache's parts, in words. */
export interface CacheLayout {
  /** From the start of a slot. Levels that no kernel reads take no room. */
  readonly levelOffsets: readonly number[];
  readonly slotWords: number;
  readonly words: number;
}

export function layOutCache({ levels, finest }: FlowConfiguration): CacheLayout {
  let slotWords = 0;
  const levelOffsets = levels.map(({ width, height }, level) => {
    const offset = slotWords;
    if (level >= finest) slotWords += (roundUp(width, PIXELS_PER_WORD) / PIXELS_PER_WORD) * height;
    return offset;
  });
  return { levelOffsets, slotWords, words: HEADER.words + 2 * slotWords };
}

/** One level of one frame: a byte for each pixel, in rows of whole words. */
export class LumaPlane {
  constructor(
    private readonly words: AddressedArray<'i32'>,
    private readonly start: Int,
    readonly extent: FlowExtent,
  ) {}

  /** The grey level, with the edges repeated outward. */
  grey(point: FlowPoint): SpirvExpr<'f32'> {
    const inside = clamped(point, this.extent);
    return this.words.load(this.wordOf(inside)).as('u32').bits(inside.x.and(3).shl(3), 8).to('f32');
  }

  /** Stores four grey levels, at a position that is a multiple of four. */
  store(point: FlowPoint, greys: readonly SpirvExpr<'f32'>[]): void {
    const word = greys.map((grey, i) => grey.to('i32').shl(8 * i)).reduce((low, high) => low.or(high));
    this.words.store(this.wordOf(point), word);
  }

  private wordOf({ x, y }: FlowPoint): Int {
    const pitch = x.emitter.lift('i32', this.extent.width).add(3).shr(2);
    return this.start.add(y.mul(pitch)).add(x.shr(2));
  }
}

/** Where this dispatch keeps its frames, and which of them it must compute. Both have a bit for each frame. */
export interface Assignment {
  /** The slots, packed as one word of the header. */
  readonly slots: Int;
  readonly fresh: Int;
}

export class Cache {
  private readonly reader: AddressedArray<'i32'>;
  private readonly writer: AddressedArray<'i32'>;

  constructor(
    s: ShaderWriter,
    address: SpirvExpr<'u32x2'>,
    private readonly slotWords: ExprOrNumber<'i32'>,
  ) {
    this.reader = s.arrayAt(address, 'i32', 'read');
    this.writer = s.arrayAt(address, 'i32', 'write');
  }

  assign(flags: Int, session: Int): Assignment {
    const mark = session.add(STAMP).shl(2);
    const previous = this.reader.load(HEADER.previous);
    const usable = previous.and(~3).eq(mark).and(flags.and(EXECUTE.disableTemporalHints).eq(0));
    const says = (flag: number): SpirvExpr<'bool'> => usable.and(flags.and(flag).ne(0));
    const [oldInput, oldReference] = [previous.and(1), previous.shr(1).and(1)];

    const keepsInput = says(EXECUTE.inputUnchanged | EXECUTE.inputIsPreviousReference);
    const keepsReference = says(EXECUTE.referenceUnchanged | EXECUTE.referenceIsPreviousInput);
    const keptInput = says(EXECUTE.inputUnchanged).select(oldInput, oldReference);
    const keptReference = says(EXECUTE.referenceUnchanged).select(oldReference, oldInput);

    // A fresh frame takes the slot that the other does not.
    const input = keepsInput.select(keptInput, keptReference.xor(1));
    const reference = keepsReference.select(keptReference, input.xor(1));
    const bits = (first: Int, second: Int): Int => first.or(second.shl(1));
    return {
      slots: bits(input, reference).or(mark),
      fresh: bits(keepsInput.not().to('i32'), keepsReference.not().to('i32')),
    };
  }

  /** Tells the later kernels of this dispatch. */
  announce({ slots }: Assignment): void {
    this.writer.store(HEADER.current, slots);
  }

  slots(): Int {
    return this.reader.load(HEADER.current);
  }

  /** Tells the next dispatch. No kernel may call `assign` after this. */
  commit(): void {
    this.writer.store(HEADER.previous, this.slots());
  }

  plane(
    slots: Int,
    frame: ExprOrNumber<'i32'>,
    offset: ExprOrNumber<'i32'>,
    extent: FlowExtent,
    access: 'read' | 'write',
  ): LumaPlane {
    const start = slots.shr(frame).and(1).mul(this.slotWords).add(offset).add(HEADER.words);
    return new LumaPlane(access === 'read' ? this.reader : this.writer, start, extent);
  }
}
