/** One workgroup's tile of a product: where its rows lie in the input and the result, and how sums become output. */
import { ceilDiv } from '../../../base/math.js';
import { elementCount } from '../../../base/shape.js';
import type { Stage } from '../../schedule/group.js';
import type { ProductNode } from '../../schedule/operation.js';
import { isStaged, type StagedProduct, type TiledProduct, type VectorProduct } from '../../schedule/tiling.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import type { Lane } from '../arithmetic/lane.js';
import { reducer } from '../arithmetic/reduction.js';
import { Bundle } from '../core/bundle.js';
import { type Bound, boundsOf, broadcastTo, type Coordinates, meets } from '../core/coordinates.js';
import type { Kernel } from '../core/kernel.js';

/** A place that is always in bounds, and the conditions under which it is the one that was asked for. */
interface Clamped {
  readonly at: Coordinates;
  readonly bounds: readonly Bound[];
}

/** A place in the input, where padding stands instead if it lies outside the tensor or fails one of the bounds. */
export interface InputPlace {
  readonly at: Coordinates;
  readonly bounds: readonly Bound[];
}

export class Tile<P extends Exclude<TiledProduct, VectorProduct> = StagedProduct> {
  readonly node: ProductNode;
  readonly rowTile: Index;
  readonly group: Index;
  /** The tile's number across the columns of its group. */
  readonly columnTile: Index;
  /** The image or group whose weights the tile uses. */
  readonly batch: Index;
  /** With a rectangle: where the part of the output, or of the follower's, that it yields starts. */
  readonly yieldCorner: Coordinates = [];
  /** With a rectangle: the image, and its top and left. Else the first row, within its batch. */
  readonly corner: Coordinates;

  constructor(
    readonly kernel: Kernel,
    readonly stage: Stage<'product'>,
    readonly product: P,
    /** The neighbouring results that a thread finishes at once. */
    readonly width: number,
  ) {
    const { shape, layout } = product;
    const { rectangle, rows, rowTiles, columnTiles } = layout;
    const [rowTile, group, columnTile] = kernel.workgroup.unflatten([rowTiles, shape.groups, columnTiles]);
    [this.node, this.rowTile, this.group, this.columnTile] = [stage.anchor, rowTile, group, columnTile];
    if (rectangle) {
      const { margin = 0 } = rectangle;
      const { stride, padBefore } = shape.follower ?? { stride: [1, 1], padBefore: [margin, margin] };
      const [image, ...tile] = rowTile.unflatten([shape.images, ...rectangle.tiles]);
      this.yieldCorner = tile.map((index, axis) => index.mul(rectangle.yield[axis]));
      this.corner = [image, ...this.yieldCorner.map((index, axis) => index.mul(stride[axis]).add(-padBefore[axis]))];
      this.batch = group;
    } else {
      const batches = shape.batched ? shape.images : 1;
      const [batch, tile] = rowTile.unflatten([batches, rowTiles / batches]);
      [this.batch, this.corner] = [batch.add(group), [tile.mul(rows)]];
    }
  }

  /** The image and pixel of the result that a row of the tile computes. */
  private pixelOf(row: Index): Clamped {
    const { shape, layout } = this.product;
    const { rectangle } = layout;
    if (rectangle) {
      const inside = this.placeInRectangle(row);
      const pixel = inside.map((index, axis) => index.add(this.corner[axis + 1]));
      return {
        at: [this.corner[0], ...pixel.map((index, axis) => index.clamp(0, shape.output[axis] - 1))],
        bounds: [
          ...(rectangle.isTrimmed
            ? boundsOf(
                inside.map((index) => index.add(-rectangle.margin!)),
                rectangle.yield,
              )
            : boundsOf(inside, rectangle.size)),
          ...boundsOf(pixel, shape.output),
        ],
      };
    }
    const extents = shape.batched ? shape.output : [shape.images, ...shape.output];
    const [flat, count] = [row.add(this.corner[0]), elementCount(extents)];
    const at = flat.clamp(0, count - 1).unflatten(extents);
    return { at: shape.batched ? [this.batch, ...at] : at, bounds: [[flat, count]] };
  }

  /** The line and the position in it, within the rectangle, of a row of the tile. */
  placeInRectangle(row: Index): Index[] {
    const { product } = this;
    const { rowsPerLine, stacked } = product.layout.rectangle!;
    if (!stacked || !isStaged(product)) return [row.div(rowsPerLine), row.mod(rowsPerLine)];
    const { fragmentsM, workersM } = product.tiling;
    const { m } = product.layout.unit;
    const [fragment, band, along] = row.unflatten([fragmentsM, (workersM * m) / rowsPerLine, rowsPerLine]);
    return [fragment.add(band, fragmentsM), along];
  }

  /** Where `width` elements of a row's window lie in the input, from `depth` on. */
  windowPlace(row: Index, depth: Index, width: number): InputPlace {
    const { shape, padBefore } = this.node.attributes;
    const [image, ...pixel] = this.pixelOf(row).at;
    const along = Index.lane(width).add(depth);
    const taps = elementCount(shape.kernel);
    const tap = taps === 1 ? shape.kernel.map(() => Index.ZERO) : along.div(shape.channels).unflatten(shape.kernel);
    const under = pixel.map((index, axis) =>
      index.mul(shape.stride[axis]).add(tap[axis], shape.dilation[axis]).add(-padBefore[axis]),
    );
    const channel = (taps === 1 ? along : along.mod(shape.channels)).add(this.group, shape.channels);
    return { at: [image, ...under, channel], bounds: [[along, taps * shape.channels]] };
  }

  /** Where `width` channels of one pixel of the patch lie in the input, from `channel` on. */
  patchPlace(pixel: Index, channel: Index, width: number): InputPlace {
    const { shape, padBefore } = this.node.attributes;
    const { lines, pitch } = this.product.layout.patch!;
    const [phaseY, phaseX, ...inside] = pixel.unflatten([...shape.stride, lines, pitch]);
    const under = [phaseY, phaseX].map((phase, axis) =>
      phase.add(inside[axis].add(this.corner[axis + 1]), shape.stride[axis]).add(-padBefore[axis]),
    );
    const along = Index.lane(width).add(channel);
    return {
      at: [this.corner[0], ...under, along.add(this.group, shape.channels)],
      bounds: shape.groups > 1 ? [[along, shape.channels]] : [],
    };
  }

  /** The staged row or pixel that a row of the tile reads for a tap. */
  stagedRow(row: Index, tap: Index): Index {
    const { shape, layout } = this.product;
    const { patch } = layout;
    if (!patch) return row;
    const [dy, dx] = tap.unflatten(shape.kernel).map((index, axis) => index.mul(shape.dilation[axis]));
    const [strideY, strideX] = shape.stride;
    const phase = dx.mod(strideX).add(dy.mod(strideY), strideX);
    const { rowsPerLine, stacked } = layout.rectangle!;
    const [line, along] = this.placeInRectangle(row);
    const own = rowsPerLine === patch.pitch && !stacked ? row : along.add(line, patch.pitch);
    return own.add(dx.div(strideX)).add(dy.div(strideY).add(phase, patch.lines), patch.pitch);
  }

  private resultPlace(row: Index, column: Index, width: number): Clamped {
    const { shape, layout } = this.product;
    const { at, bounds } = this.pixelOf(row);
    const [bundle, bundles] = [column.add(this.columnTile, layout.columns).div(width), ceilDiv(shape.columns, width)];
    return {
      at: [
        ...at,
        Index.lane(width)
          .add(bundle.clamp(0, bundles - 1), width)
          .add(this.group, shape.columns),
      ],
      bounds: [...bounds, [bundle, bundles]],
    };
  }

  private addends(at: Coordinates, width: number): Bundle[] {
    return this.node.inputs
      .slice(2)
      .map((addend) => this.kernel.reader.read(addend, broadcastTo(at, addend.type.shape), width));
  }

  prefetch(row: Index, column: Index, width: number): void {
    const { at } = this.resultPlace(row, column, width);
    this.addends(at, width);
    this.kernel.prefetch(at, width);
  }

  /** Finishes the sums of neighbouring columns, and stores whatever of them lies in the result. `observe` sees that too. */
  emit(
    row: Index,
    column: Index,
    sums: readonly Lane[],
    active?: SpirvExpr<'bool'>,
    observe?: (stored: Bundle, real: SpirvExpr<'bool'>) => void,
  ): void {
    const { kernel } = this;
    const [result] = this.node.outputs;
    const width = sums.length;
    const { at, bounds } = this.resultPlace(row, column, width);
    const { combine } = reducer(kernel, 'sum', this.product.shape.accumulator);
    const lanes = this.addends(at, width).reduce(
      (total, addend) => addend.lanes().map((lane, i) => combine(total[i], lane)),
      sums,
    );
    const inside = meets(kernel.shader.emitter, bounds, 1)!;
    const real = active?.and(inside) ?? inside;
    const stored = kernel.emit(at, width, new Map([[result, Bundle.of(kernel, result.type.element, lanes)]]), real);
    observe?.(stored!, real);
  }
}
