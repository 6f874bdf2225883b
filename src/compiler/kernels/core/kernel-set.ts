/** The kernels that compute one group, which nearly always is a single one. They run in order. */
import type { TensorType } from '../../../base/shape.js';
import type { Value } from '../../../graph/ir.js';
import type { Group, TensorRoute } from '../../schedule/group.js';
import type { Machine } from '../../schedule/machine.js';

export interface WrittenKernel {
  readonly words: Uint32Array;
  readonly subgroupSize?: number;
  readonly workgroups: number;
  /** If there are more workgroups than this, the first push constant says where each dispatch starts. */
  readonly workgroupsPerDispatch: number;
  /** The tensors whose addresses follow, as positions in the group's inputs, then outputs, then the scratch. */
  readonly addresses: readonly number[];
  /** The numbers that follow the addresses. */
  readonly sizes: readonly number[];
}

export class KernelSet {
  readonly kernels: WrittenKernel[] = [];
  readonly scratch: Value[] = [];

  constructor(
    readonly machine: Machine,
    readonly group: Group,
    /** How the group's inputs, and then its outputs, are reached. */
    readonly memories: readonly TensorRoute[],
    /** The arithmetic operations in all, from which the length of a dispatch is bounded. */
    readonly operations: number,
    /** Where the kernels report an overflow of f16, if they are to. */
    readonly overflowFlags?: TensorRoute,
  ) {}

  /** A tensor in session memory that one of these kernels stores and later ones read. */
  temporary(type: TensorType): Value {
    const value = { type };
    this.scratch.push(value);
    return value;
  }
}
