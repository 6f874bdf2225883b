/** Commands depend on each other where they touch the same bytes and one of them writes, whatever objects they use. */
import type { Access } from '../../spirv/reflection.js';

export type { Access };

/** A range of device memory. */
export interface Span {
  /** The `VkDeviceMemory`, or the handle of a wrapped object whose memory is unknown. */
  readonly space: bigint;
  readonly start: number;
  readonly end: number;
  /** Whether the transfer queue may touch it too. */
  readonly crossesQueues: boolean;
}

export interface Touch {
  readonly span: Span;
  readonly access: Access;
}

export function conflict(earlier: readonly Touch[], later: readonly Touch[]): boolean {
  return earlier.some((a) =>
    later.some((b) => (a.access !== 'read' || b.access !== 'read') && overlap(a.span, b.span)),
  );
}

export function overlap(a: Span, b: Span): boolean {
  return a.space === b.space && a.start < b.end && b.start < a.end;
}

export function subSpan(span: Span, offset: number, byteLength: number): Span {
  return { ...span, start: span.start + offset, end: span.start + offset + byteLength };
}
