/** What every contender is asked, whether it is Scoria's worker or a peer in Python. */
import type { Shape } from '../../src/base/shape.js';
import type { Part } from './options.js';

export interface Figures {
  /** By the device's clock, with the inputs on the device. */
  readonly gpuMs?: number;
  /** From host array to host array. */
  readonly hostMs?: number;
  /** As `hostMs`, into the outputs of an earlier run. */
  readonly hostIntoMs?: number;
  /** A copy of the inputs from pinned memory, and of the outputs into it. */
  readonly copyMs?: number;
  readonly dispatches?: number;
  readonly kernels?: number;
  /** From `loadModel` until the first result. */
  readonly coldSeconds?: number;
  readonly warmSeconds?: number;
  /** How many models may have been starting at the time. */
  readonly startJobs?: number;
  /** The largest `relativeError` of its outputs. */
  readonly error?: number;
}

/** A contender reads `input_0.bin` and so on in the folder, and leaves its outputs there as `PART_0.bin` and so on. */
export interface LoadRequest {
  readonly name: string;
  readonly folder: string;
  readonly file: string;
  readonly shape?: Shape;
  readonly part: Part;
  readonly precision: 'fp16' | 'f32';
  /** The user's selector, and the name of the device that it chose. */
  readonly device?: string;
  readonly deviceName: string;
}

/** How often a run from host to host is repeated: `least` times, and then until the budget or `most` is reached. */
export const HOST_SCHEDULE = { untimed: 3, least: 9, most: 100, budgetMs: 150 };

export type Contender = {
  load(request: LoadRequest): Figures | Promise<Figures>;
  /** With no schedule, only the time on the device is wanted. */
  time(request: { schedule?: typeof HOST_SCHEDULE }): Figures | Promise<Figures>;
};
