/** A form says how a group's work is dealt out to threads. The tile pass chooses it, and kernels make no choice of their own. */
import type { AttentionForm } from './attention.js';
import type { Shape } from '../../base/shape.js';
import type { Group } from './group.js';
import type { StagedProduct, TiledProduct, Unit, VectorProduct } from './tiling.js';

/**
 * Many independent folds, such as the rows of a reduction or the windows of a pool. Each is a *task*. It goes to a
 * *team* of threads, which share its steps and then exchange their partial results.
 */
export interface Teams {
  readonly tasks: number;
  /** The steps in each task. */
  readonly length: number;
  /** The threads in a team. */
  readonly size: number;
  /** Whether a task's steps lie next to each other in memory. Otherwise the tasks do. */
  readonly contiguous: boolean;
  /** Up to this many steps for each thread are unrolled, and what they read stays in registers. */
  readonly unrolled: number;
  /** The neighbouring elements that a thread reads at once. */
  readonly width: number;
  /** The pixels of a window, or the columns of a product, in one task. They share what they read. */
  readonly results: number;
  /** The taps of a window, or the elements of a sum of moments, in one step. */
  readonly stride: number;
}

export interface Workgroup {
  readonly threads: number;
  /** Requires full subgroups, within which teams exchange by shuffles. */
  readonly subgroups: boolean;
}

/** Each thread computes `width` neighbouring elements. */
export interface MapForm {
  readonly kind: 'map';
  readonly width: number;
}

/** Each thread loads a block as vectors along one axis, and stores it as vectors along the other. */
export interface TranspositionForm {
  readonly kind: 'transposition';
  /** The position of the TRANSPOSE among the stage's nodes. */
  readonly node: number;
  readonly loaded: number;
  readonly stored: number;
  /** The threads that lie side by side along the stored axis. */
  readonly neighbours: number;
}

/** Teams for each stage. The workgroups share the last one; each computes all the others whole, into shared memory. */
export interface TeamsForm extends Workgroup {
  readonly kind: 'teams';
  readonly teams: readonly Teams[];
  /** The tiling of the last stage, if that is a product. */
  readonly product?: VectorProduct;
}

/** Partial moments of `parts` stretches of each sum, and then their merging. */
export interface MomentsForm {
  readonly kind: 'moments';
  readonly parts: number;
  /** Absent where the tiles of a product write the partial moments. */
  readonly partial?: Workgroup & Teams;
  readonly merging: Workgroup & Teams;
}

/** A product in tiles. The statistics of its rows may come before it, and a follower or moments after it. */
export interface TilesForm {
  readonly kind: 'tiles';
  readonly product: Exclude<TiledProduct, VectorProduct>;
  /** The neighbouring results that a thread finishes at once. */
  readonly width: number;
  readonly subgroups: boolean;
  readonly statistics?: Teams;
  readonly moments?: MomentsForm;
}

/** Products that each read the last one's rectangle from shared memory. */
export interface ChainForm {
  readonly kind: 'chain';
  readonly products: readonly StagedProduct[];
  /** For each: the neighbouring results that a thread finishes at once. */
  readonly widths: readonly number[];
}

/** A product with its follower, and a 1×1 product of all that the follower yields. */
export interface BlockForm extends Omit<ChainForm, 'kind'> {
  readonly kind: 'block';
}

/** Elements that lie evenly spaced in memory. */
export interface Progression {
  readonly extent: number;
  readonly stride: number;
}

/** The way from the place of a packed weight to its place in a constant. */
export interface Walk {
  /** The packed order within a batch: column tiles, slabs, taps, steps, a tile's columns, and a step's depth. */
  readonly parts: Shape;
  /** Beyond these there are zeros. */
  readonly columns: number;
  readonly depth: number;
  /** The depth is two runs, of which the inner is this long. */
  readonly inner: number;
  /** Of the batch, the column, the tap and those two runs. */
  readonly strides: readonly number[];
}

/** A map that stores a product's weights. */
export interface PackingForm {
  readonly kind: 'packing';
  readonly width: number;
  /** The fragment, if each is stored in the order in which a subgroup's threads hold it. */
  readonly unit?: Unit;
  /** Stands for the stage's views. Without one, the kernel serves this shape alone. */
  readonly walk?: Walk;
}

export type Form =
  | PackingForm
  | ChainForm
  | BlockForm
  | MapForm
  | TranspositionForm
  | TeamsForm
  | MomentsForm
  | TilesForm
  | AttentionForm
  | { readonly kind: 'fourier' }
  | { readonly kind: 'scatter'; readonly copyWidth: number; readonly updateWidth: number }
  /** `sharers` threads would fill the device if each block's search were divided among them. */
  | { readonly kind: 'motion'; readonly sharers: number };

export interface TiledGroup extends Group {
  readonly form: Form;
}
