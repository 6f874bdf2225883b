/**
 * Narrow 3×3 layers on a large image are bound by memory, so one kernel takes a rectangle through several. All layers
 * compute the same rectangle, in place in shared memory. Each after the first spoils one more ring of it.
 */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { ceilDiv, gcd, range } from '../../../base/math.js';
import { elementCount, sameShape } from '../../../base/shape.js';
import type { ChainForm } from '../../schedule/form.js';
import type { Stage } from '../../schedule/group.js';
import type { Machine } from '../../schedule/machine.js';
import { matrixShapeFor, type StagedProduct, type StagedTiling, type Unit } from '../../schedule/tiling.js';
import { layOutStaged } from './layout.js';

const WIDTH = 32;
const SUBGROUPS = 8;
const MOST_FRAGMENTS = 8;
const MOST_CHANNELS = 32;
/** With more channels between two layers, or with bytes, the layers measured no slower apart. */
const INNER = { channels: 16, operand: 'f16' };
/** A layer holds the weights of all its taps in registers, beside its sums. */
const FEWEST_REGISTERS = 128;
/** The least share of a rectangle that the last layer may yield. */
const LEAST_YIELD = 0.55;
/** Fewer tiles than this for each multiprocessor would leave some idle, and their tensors fit the cache anyway. */
const FEWEST_ROUNDS = 4;

function isLink({ anchor }: Stage<'product'>, { n, k }: Unit): boolean {
  const { shape, padBefore } = anchor.attributes;
  const isSquare =
    sameShape(shape.kernel, [3, 3]) && [...shape.stride, ...shape.dilation, ...padBefore].every((step) => step === 1);
  const isNarrow =
    Math.max(shape.channels, shape.columns) <= MOST_CHANNELS &&
    shape.channels % k === 0 &&
    (shape.columns < n || shape.columns % n === 0);
  return (
    isSquare &&
    isNarrow &&
    shape.groups === 1 &&
    anchor.inputs[0].type.element === shape.operand &&
    sameShape(anchor.inputs[0].type.shape.slice(1, 3), shape.output)
  );
}

/** Undefined where the products cannot share a kernel, or would lose by it. */
export function chainForm(
  stages: readonly Stage<'product'>[],
  { device, target, units }: Machine,
): ChainForm | undefined {
  const shapes = stages.map(({ anchor }) => anchor.attributes.shape);
  const unit = matrixShapeFor(shapes[0], device);
  if (
    !unit ||
    WIDTH % unit.m !== 0 ||
    !stages.every((stage) => isLink(stage, unit)) ||
    shapes.some(({ operand }) => operand !== shapes[0].operand)
  )
    return undefined;
  if (shapes.slice(1).some(({ channels, operand }) => channels > INNER.channels || operand !== INNER.operand))
    return undefined;
  if (target.threadRegisters < FEWEST_REGISTERS) return undefined;
  const margin = stages.length - 1;
  const workersM = SUBGROUPS;
  const formFor = (fragmentsM: number): ChainForm | undefined => {
    const lines = (fragmentsM * workersM * unit.m) / WIDTH;
    const kept = [lines - 2 * margin, WIDTH - 2 * margin];
    if (!Number.isInteger(lines) || kept[0] <= 0 || elementCount(kept) < LEAST_YIELD * lines * WIDTH) return undefined;
    const tiles = shapes[0].output.map((extent, axis) => ceilDiv(extent, kept[axis]));
    const laid = shapes.map((shape, i): StagedProduct => {
      const counts = {
        workersM,
        workersN: 1,
        workersK: 1,
        fragmentsM,
        fragmentsN: ceilDiv(shape.columns, unit.n),
        steps: ceilDiv(shape.channels, unit.k),
      };
      const tiling: StagedTiling = { engine: 'matrix', ...counts, stageWeights: false, patchWidth: WIDTH };
      const own = layOutStaged({ ...shape, output: [lines, WIDTH] }, tiling, unit, device, 0);
      const rectangle = { ...own.rectangle!, yield: kept, tiles, margin, isTrimmed: i === margin };
      return {
        engine: 'matrix',
        shape,
        tiling,
        layout: { ...own, rectangle, rowTiles: shape.images * elementCount(tiles) },
      };
    });
    const most = (of: (product: StagedProduct) => number): number => Math.max(...laid.map(of));
    const spillStart = most(({ layout }) => layout.inputCells);
    const sharedBytes = 16 * (spillStart + most(({ layout }) => layout.spilledRows * layout.resultPitch));
    const { threads, rowTiles, cellBytes, spillsApart } = laid[0].layout;
    const sums = most(({ layout }) => (layout.rows * layout.columns) / threads);
    const fits =
      sharedBytes <= device.maxSharedBytes &&
      threads <= device.maxWorkgroupInvocations &&
      2 * sums <= target.threadRegisters;
    if (!fits || cellBytes !== 16 || !spillsApart || rowTiles < FEWEST_ROUNDS * units) return undefined;
    const products = laid.map((product) => ({ ...product, layout: { ...product.layout, spillStart, sharedBytes } }));
    // What stays in the kernel is written a whole cell at a time.
    const widths = shapes.map(({ columns, operand }, i) =>
      i < margin ? 16 / ELEMENT_BYTES[operand] : gcd(columns, 8),
    );
    return { kind: 'chain', products, widths };
  };
  for (const fragmentsM of range(MOST_FRAGMENTS).map((i) => MOST_FRAGMENTS - i)) {
    const form = formFor(fragmentsM);
    if (form) return form;
  }
  return undefined;
}
