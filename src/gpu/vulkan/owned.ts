/**
 * Lifetimes form a tree. Disposing an object first disposes what it owns, newest first, so disposing a device frees
 * everything that was made on it, in an order that Vulkan allows.
 */
import { UsageError } from './errors.js';

export class Owned implements Disposable {
  private readonly parts = new Set<Owned>();
  private readonly cleanups: (() => void)[] = [];
  private live = true;

  /** @internal */
  constructor(
    /** @internal What messages call this object. */
    readonly noun: string,
    owner?: Owned,
  ) {
    owner?.own(this);
  }

  get disposed(): boolean {
    return !this.live;
  }

  /** @internal */
  assertLive(): void {
    if (!this.live) throw new UsageError(`this ${this.noun} has been disposed`);
  }

  /** @internal Makes `part` end no later than this object does. */
  own<Part extends Owned>(part: Part): Part {
    this.assertLive();
    this.parts.add(part);
    part.onDispose(() => this.parts.delete(part));
    return part;
  }

  /** @internal Cleanups run newest first, after the parts are gone. */
  onDispose(cleanup: () => void): void {
    this.cleanups.push(cleanup);
  }

  /** @internal Runs `action` after every cleanup. */
  afterDispose(action: () => void): void {
    this.cleanups.unshift(action);
  }

  /** Calling it again does nothing. */
  dispose(): void {
    if (!this.live) return;
    this.live = false;
    for (const part of [...this.parts].reverse()) part.dispose();
    for (const cleanup of this.cleanups.splice(0).reverse()) cleanup();
  }

  [Symbol.dispose](): void {
    this.dispose();
  }
}

/** Runs a step in the making of `object`. If it throws, what was made so far is released. */
export function orDispose<T>(object: Owned, step: () => T): T {
  try {
    return step();
  } catch (error) {
    object.dispose();
    throw error;
  }
}
