/** The kernels of a plan. Groups that differ only in where their tensors lie share one, which is written once. */
import { bytesOf } from '../base/byte-source.js';
import type { TensorType } from '../base/shape.js';
import type { Value } from '../graph/ir.js';
import { isLiteral } from '../graph/node-builder.js';
import { formatAttributes } from '../graph/print.js';
import { KernelSet, type WrittenKernel } from './kernels/core/kernel-set.js';
import { writeKernels } from './kernels/index.js';
import type { PlannedKernel, StepInfo } from './plan/plan.js';
import type { TiledGroup } from './schedule/form.js';
import { type TensorRoute, resultsOf } from './schedule/group.js';
import type { Machine } from './schedule/machine.js';
import type { Operation } from './schedule/operation.js';

export interface SharedKernels {
  readonly passes: readonly (Omit<WrittenKernel, 'words'> & { readonly kernel: number })[];
  readonly scratch: readonly TensorType[];
}

/** RESCALE takes a shorter form where it knows the range of its shifts. */
function knownShifts(node: Operation): unknown {
  const bytes = node.op === 'RESCALE' ? node.inputs[2].constant?.read() : undefined;
  return bytes && [bytes.reduce((a, b) => Math.min(a, b)), bytes.reduce((a, b) => Math.max(a, b))];
}

/** All that a group's kernels depend on. */
function structureOf(group: TiledGroup, memories: readonly TensorRoute[]): string {
  const numbers = new Map<Value, number>(group.inputs.map((input, i) => [input, i]));
  const operand = (value: Value): unknown =>
    isLiteral(value) ? [value.type, value.constant!.read().join()] : numbers.get(value);
  const stages = group.stages.map((stage) => {
    const nodes = stage.nodes.map((node) => {
      const operands = node.inputs.map(operand);
      for (const output of node.outputs) if (!numbers.has(output)) numbers.set(output, numbers.size);
      return [
        node.op,
        formatAttributes(node.attributes),
        operands,
        node.outputs.map(({ type }) => type),
        knownShifts(node),
      ];
    });
    return [stage.kind, nodes, resultsOf(stage).map(operand), 'shape' in stage && stage.shape];
  });
  return JSON.stringify([
    memories,
    group.inputs.map(({ type }) => type.shape),
    stages,
    group.outputs.map(operand),
    group.form,
  ]);
}

function sameWords(a: Uint32Array, b: Uint32Array): boolean {
  for (let i = a.length - 1; i >= 0; i--) if (a[i] !== b[i]) return false;
  return true;
}

export class KernelLibrary {
  readonly kernels: PlannedKernel[] = [];
  readonly blobs: Uint8Array[] = [];
  private readonly written = new Map<string, SharedKernels>();
  /** The last few modules of each length, as different structures may still give the same code. */
  private readonly recent = new Map<number, { words: Uint32Array; kernel: number }[]>();

  constructor(
    private readonly machine: Machine,
    private readonly overflowFlags?: TensorRoute,
  ) {}

  kernelsFor(group: TiledGroup, memories: readonly TensorRoute[], info: StepInfo): SharedKernels {
    const key = `${this.overflowFlags && group.constant} ${structureOf(group, memories)}`;
    let shared = this.written.get(key);
    if (!shared) {
      const set = new KernelSet(this.machine, group, memories, info.operations ?? 0, this.overflowFlags);
      writeKernels(set, group.form);
      const passes = set.kernels.map(({ words, ...pass }) => ({
        ...pass,
        kernel: this.add(words, info.operators[0], pass.subgroupSize),
      }));
      this.written.set(key, (shared = { passes, scratch: set.scratch.map(({ type }) => type) }));
    }
    return shared;
  }

  private add(words: Uint32Array, operator: string, subgroupSize: number | undefined): number {
    const alike = this.recent.get(words.length) ?? [];
    const same = alike.find((other) => sameWords(other.words, words));
    if (same) return same.kernel;
    const kernel = this.kernels.length;
    this.kernels.push({
      name: `${operator.toLowerCase()}_${kernel}`,
      blob: this.blobs.push(bytesOf(words)) - 1,
      subgroupSize,
    });
    this.recent.set(words.length, [{ words, kernel }, ...alike.slice(0, 7)]);
    return kernel;
  }
}
