/** One contender in one case: its process, and its figures so far. */
import { ScoriaError } from '../src/base/errors.js';
import type { Contender, Field } from './contenders.js';
import type { KernelTime } from './kernels.js';
import type { Flags } from './options.js';
import type { Worker } from './worker.js';

export interface Figures {
  readonly contender: Contender['kind'];
  readonly mask?: string;
  /** Why it has no time: it crashed, refused the model, or gave wrong outputs. */
  failure?: string;
  /** The largest error of its outputs. */
  error?: number;
  /** Set for a peer whose error is beyond the tolerance. It is still timed. */
  inexact?: boolean;
  ms?: number;
  sessionBytes?: number;
  coldStartMs?: number;
  warmStartMs?: number;
  kernels?: readonly KernelTime[];
  /** For optical flow: the mean endpoint error, the share of vectors that agree with Arm's, and the times of reuse. */
  endpointError?: number;
  agreement?: number;
  msByFlags?: Readonly<Record<string, number>>;
}

export interface CaseReport {
  readonly name: string;
  /** Two for each multiply-add of the convolutions and matrix products. */
  readonly operations?: number;
  /** What the outputs were checked against. */
  readonly checkedBy?: 'reference' | 'arm' | 'motion';
  readonly results: readonly Figures[];
}

/** A case goes through these stages in order. Only `load` may run beside other work. */
export interface Trial {
  /** Prepares the case and checks every contender's outputs. */
  load(): Promise<void>;
  time(): Promise<void>;
  close(): Promise<void>;
  timeStartUp?(): Promise<void>;
  report(): CaseReport;
}

export interface Setting {
  readonly flags: Flags;
  readonly field: Field;
  readonly throttle: Throttle;
}

/** Runs work once one of a fixed number of places is free. */
export type Throttle = <T>(work: () => Promise<T>) => Promise<T>;

export function throttle(places: number): Throttle {
  const waiting: (() => void)[] = [];
  return async (work) => {
    if (places-- <= 0) await new Promise<void>((resolve) => waiting.push(resolve));
    try {
      return await work();
    } finally {
      places++;
      waiting.shift()?.();
    }
  };
}

export class Entry {
  readonly figures: Figures;
  private worker?: Worker;

  constructor(readonly contender: Contender) {
    this.figures = { contender: contender.kind, mask: contender.mask };
  }

  /** Does nothing once the entry has failed. A failure of `work` is the entry's. */
  async attempt(work: (worker: Worker) => Promise<Partial<Figures>>, env?: NodeJS.ProcessEnv): Promise<void> {
    if (this.figures.failure !== undefined) return;
    try {
      Object.assign(this.figures, await work((this.worker ??= this.contender.start(env))));
    } catch (error) {
      if (!(error instanceof ScoriaError)) throw error;
      this.figures.failure = error.message;
    }
  }

  /** The next attempt starts another process. */
  async close(): Promise<void> {
    const { worker } = this;
    this.worker = undefined;
    await worker?.close();
  }
}

export async function closeAll(entries: readonly Entry[]): Promise<void> {
  await Promise.all(entries.map((entry) => entry.close()));
}

export function isLayer({ contender }: Entry): boolean {
  return contender.kind === 'scoria' || contender.kind === 'arm';
}
