/** Sorts groups into waves. The groups of a wave do not depend on each other, so only one barrier precedes them all. */
import { producersOf } from '../../graph/dataflow.js';
import type { Value } from '../../graph/ir.js';
import type { Group } from '../schedule/group.js';
import type { AssembledGraph } from './fuse/concat.js';

/** Each group goes into the first wave after its inputs are complete. Values that no group gives are there already. */
export function formWaves<G extends Group>(groups: readonly G[], graph: AssembledGraph): G[][] {
  const concats = producersOf([...graph.assembled]);
  const readyAt = new Map<Value, number>();
  const latest = (values: readonly Value[]): number => values.reduce((wave, value) => Math.max(wave, ready(value)), 0);
  const ready = (value: Value): number => {
    if (!readyAt.has(value)) readyAt.set(value, latest(concats.get(value)?.inputs ?? []));
    return readyAt.get(value)!;
  };
  const waves: G[][] = [];
  for (const group of groups) {
    const wave = latest(group.inputs);
    (waves[wave] ??= []).push(group);
    for (const output of group.outputs) readyAt.set(output, wave + 1);
  }
  return waves;
}
