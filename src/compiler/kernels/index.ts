/** Picks the kernel for a group. */
import { UnsupportedError } from '../../base/errors.js';
import { writeAttention } from './attention.js';
import type { Program } from './core/program.js';
import { writeProduct } from './gemm/index.js';
import { writeMap } from './map.js';
import { writeMotion } from './motion/index.js';
import { writeArgmax, writeRows } from './rows.js';
import { writeFourier } from './special/fourier.js';
import { writeScatter } from './special/scatter.js';
import { findTransposition, writeTransposition } from './transpose.js';
import { writeWindows } from './windows.js';

export function writeKernels(program: Program): void {
  const { anchor, rows } = program.group;
  if (rows) return writeRows(program, rows);
  if (!anchor) {
    const transposition = findTransposition(program.group);
    return transposition ? writeTransposition(program, transposition) : writeMap(program);
  }
  switch (anchor.op) {
    case 'PRODUCT':
      return writeProduct(program, anchor);
    case 'ATTENTION':
      return writeAttention(program, anchor);
    case 'ARGMAX':
      return writeArgmax(program, anchor);
    case 'DEPTHWISE_CONV2D':
    case 'AVG_POOL2D':
    case 'MAX_POOL2D':
      return writeWindows(program, anchor);
    case 'FFT2D':
    case 'RFFT2D':
      return writeFourier(program, anchor);
    case 'SCATTER':
      return writeScatter(program, anchor);
    case 'MIN_SAD':
    case 'MIN_SAD_COST':
    case 'RAW_SAD':
      return writeMotion(program, anchor);
    default:
      throw new UnsupportedError(`${anchor.op} has no kernel`);
  }
}
