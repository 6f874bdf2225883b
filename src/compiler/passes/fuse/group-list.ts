/** The groups of a graph in order, while passes join them. A group keeps its position, which is its name here. */
import { producersOf, readersOf } from '../../../graph/dataflow.js';
import type { Value } from '../../../graph/ir.js';
import { type Group, groupOf, MOST_ADDRESSES, type Stage } from '../../schedule/group.js';
import type { Operation } from '../../schedule/operation.js';
import type { AssembledGraph } from './concat.js';

export class GroupList {
  private readonly groups: (Group | undefined)[];
  private readonly writers = new Map<Value, number>();
  private readonly readers = new Map<Value, Set<number>>();
  private readonly concats: Map<Value, Operation>;
  /** The application or a CONCAT needs these in memory, and reaches them in its own way. */
  private readonly pinned: ReadonlySet<Value>;
  /** These are reached through descriptors. An output may have none, when the layer is to save it. */
  private readonly inputs: ReadonlySet<Value>;

  constructor(
    groups: readonly Group[],
    readonly graph: AssembledGraph,
  ) {
    this.groups = [];
    this.concats = producersOf([...graph.assembled]);
    this.pinned = new Set([...graph.outputs, ...readersOf([...graph.assembled]).keys()]);
    this.inputs = new Set(graph.inputs);
    groups.forEach((group, position) => this.put(position, group));
  }

  all(): Group[] {
    return this.groups.filter((group) => group !== undefined);
  }

  /** Visits each group that is still there when its turn comes. */
  each(order: 'forwards' | 'backwards', visit: (group: Group, position: number) => void): void {
    const { length } = this.groups;
    for (let i = 0; i < length; i++) {
      const position = order === 'forwards' ? i : length - 1 - i;
      const group = this.groups[position];
      if (group) visit(group, position);
    }
  }

  at(position: number): Group {
    return this.groups[position]!;
  }

  writerOf(value: Value): number | undefined {
    return this.writers.get(value);
  }

  readersOf(value: Value): number[] {
    return [...(this.readers.get(value) ?? [])];
  }

  isPinned(value: Value): boolean {
    return this.pinned.has(value);
  }

  /** The position of the last group that writes a part of the value; -1 if it is there before any of them runs. */
  completedAt(value: Value): number {
    const parts = this.concats.get(value)?.inputs ?? [];
    return this.writers.get(value) ?? Math.max(-1, ...parts.map((part) => this.completedAt(part)));
  }

  /** Whether any group but these needs the value in memory. */
  isNeededBeyond(value: Value, positions: readonly number[]): boolean {
    return this.isPinned(value) || this.readersOf(value).some((reader) => !positions.includes(reader));
  }

  /** The group that `stages` would form in place of those at `positions`, if a kernel can take its operands. */
  joined(positions: readonly number[], stages: readonly Stage[], scratch: number = 0): Group | undefined {
    const group = groupOf(stages, this.at(positions[0]).constant, (value) => this.isNeededBeyond(value, positions));
    const addresses = [...group.inputs, ...group.outputs].filter((value) => !this.inputs.has(value)).length;
    return addresses + scratch <= MOST_ADDRESSES ? group : undefined;
  }

  /** Puts the group at the first of the positions, and empties the others. */
  replace(positions: readonly number[], group: Group | undefined): void {
    for (const position of positions) {
      for (const input of this.at(position).inputs) this.readers.get(input)!.delete(position);
      for (const output of this.at(position).outputs) this.writers.delete(output);
      this.groups[position] = undefined;
    }
    if (group) this.put(positions[0], group);
  }

  private put(position: number, group: Group): void {
    this.groups[position] = group;
    for (const output of group.outputs) this.writers.set(output, position);
    for (const input of group.inputs) this.readers.set(input, (this.readers.get(input) ?? new Set()).add(position));
  }
}
