/**
 * How attention is divided. A workgroup takes a few queries, and walks the keys in *chunks*. Its *workers* multiply:
 * they are subgroups where there are matrix units, and single threads elsewhere. Shared memory is counted in cells.
 */
import type { ElementType } from '../../base/element.js';
import type { Teams, Workgroup } from './form.js';
import type { AttentionNode } from './operation.js';
import type { RowProgram } from './row-program.js';
import type { Unit } from './tiling.js';

/** Separate products may always store this many scores, on a CPU and on a GPU. */
export const MOST_STORED_SCORES = { cpu: 2 ** 22, gpu: 2 ** 25 } as const;

export interface Attention {
  readonly program: RowProgram;
  readonly zeroPoints: Readonly<Record<'queries' | 'keys' | 'weights' | 'values', number>>;
}

export interface AttentionShape {
  readonly batches: number;
  readonly queries: number;
  readonly keys: number;
  /** The length of a query or key, and that of a value. */
  readonly depth: number;
  readonly width: number;
}

export function attentionShape({ inputs }: AttentionNode): AttentionShape {
  const [[batches, queries, depth], , [, keys, width]] = inputs.map(({ type }) => type.shape);
  return { batches, queries, keys, depth, width };
}

/** Rows of shared memory. */
export interface Panel {
  readonly start: number;
  readonly pitch: number;
}

/** One of the two products, for one chunk. The workers form a grid over its result. */
export interface ChunkProduct {
  /** The type of the factors in shared memory. Those of 32 bits have lost their zero points. */
  readonly operand: Extract<ElementType, 'f16' | 'i8' | 'f32' | 'i32'>;
  /** The part of the depth that a worker multiplies at a time. */
  readonly step: number;
  /** These are padded to whole steps and units. */
  readonly depth: number;
  readonly columns: number;
  readonly workersM: number;
  readonly workersN: number;
}

export interface AttentionForm extends Workgroup {
  readonly kind: 'attention';
  readonly engine: 'matrix' | 'register';
  readonly unit: Unit;
  readonly cellBytes: 8 | 16;
  /** The queries of a workgroup. */
  readonly rows: number;
  readonly chunk: number;
  /** The chunks that a workgroup walks, and the workgroups that share a row's keys. A second kernel merges those. */
  readonly chunks: number;
  readonly parts: number;
  readonly merging?: Workgroup & Teams;
  /** Each subgroup has rows of its own, and takes their softmax within its matrices while their maximum rises little. */
  readonly isLazy: boolean;
  readonly scoring: ChunkProduct;
  readonly mixing: ChunkProduct;
  /** Keys and values take turns in one place, the weights replace their scores, and at last `sums` replaces all. */
  readonly panels: Readonly<Record<'queries' | 'keys' | 'values' | 'scores' | 'sums', Panel>>;
  readonly cells: number;
}
