/** Writes the kernels of a group, in the form that was chosen for it. */
import type { Node } from '../../graph/ir.js';
import type { Form } from '../schedule/form.js';
import type { Stage } from '../schedule/group.js';
import { writeAttention } from './attention/index.js';
import type { KernelSet } from './core/kernel-set.js';
import { writeBlock } from './gemm/block.js';
import { writeChain } from './gemm/chain.js';
import { writeTiles } from './gemm/index.js';
import { writePacking } from './gemm/packing.js';
import { writeMap } from './map.js';
import { writeMoments } from './moments.js';
import type { MotionNode } from './motion/candidates.js';
import { writeMotion } from './motion/index.js';
import { writeFourier } from './special/fourier.js';
import { writeScatter } from './special/scatter.js';
import { writeTeams } from './teams.js';
import { writeTransposition } from './transpose.js';

export function writeKernels(set: KernelSet, form: Form): void {
  const [stage] = set.group.stages;
  const { anchor } = stage as Stage<'special'>;
  switch (form.kind) {
    case 'map':
      return writeMap(set, stage as Stage<'map'>, form);
    case 'packing':
      return writePacking(set, stage as Stage<'map'>, form);
    case 'transposition':
      return writeTransposition(set, stage, form);
    case 'teams':
      return writeTeams(set, form);
    case 'tiles':
      return writeTiles(set, form);
    case 'block':
      return writeBlock(set, form);
    case 'chain':
      return writeChain(set, form);
    case 'moments':
      return writeMoments(set, stage as Stage<'moments'>, form);
    case 'attention':
      return writeAttention(set, (stage as Stage<'attention'>).anchor, form);
    case 'fourier':
      return writeFourier(set, anchor as Node<'FFT2D' | 'RFFT2D'>);
    case 'scatter':
      return writeScatter(set, anchor as Node<'SCATTER'>, form.copyWidth, form.updateWidth);
    case 'motion':
      return writeMotion(set, anchor as MotionNode, form.sharers);
  }
}
