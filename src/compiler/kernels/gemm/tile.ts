/** One workgroup's tile of a product: where its rows lie in the input and the result, and how sums become output. */
import { ceilDiv, gcd } from '../../../base/math.js';
import { elementCount } from '../../../base/shape.js';
import type { Product, ProductNode } from '../../schedule/operation.js';
import type { Expr } from '../../../spirv/shader/expr.js';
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

export class Tile {
  readonly product: Product;
  readonly columnTile: Index;
  /** Whose weights the tile uses. */
  readonly batch: Index;
  /** With a rectangle: where the part of the output, or of the follower's, that it yields starts. */
  readonly yieldCorner: Coordinates = [];
  /** With a rectangle: the image, and the its top and left. Else the first row, within its batch. */
  readonly corner: Coordinates;

  constructor(
    readonly kernel: Kernel,
    readonly node: ProductNode,
    /** The tile's number among those of the product. */
    number: Index,
  ) {
    const { shape, layout } = (this.product = node.attributes);
    const { rectangle, rows, rowTiles, columnTiles } = layout;
    const [rowTile, columnTile] = number.unflatten([rowTiles, columnTiles]);
    this.columnTile = columnTile;
    if (rectangle) {
      const { stride, padBefore } = shape.follower ?? { stride: [1, 1], padBefore: [0, 0] };
      const [image, ...tile] = rowTile.unflatten([shape.images, ...rectangle.tiles]);
      this.yieldCorner = tile.map((index, axis) => index.mul(rectangle.yield[axis]));
      this.corner = [image, ...this.yieldCorner.map((index, axis) => index.mul(stride[axis]).add(-padBefore[axis]))];
      this.batch = Index.ZERO;
    } else {
      const batches = shape.batched ? shape.images : 1;
      const [batch, tile] = rowTile.unflatten([batches, rowTiles / batches]);
      [this.batch, this.corner] = [batch, [tile.mul(rows)]];
    }
  }

  /** The image and pixel of the result that a row of the tile computes. */
  private pixelOf(row: Index): Clamped {
    const { shape, layout } = this.product;
    const { rectangle } = layout;
    if (rectangle) {
      const inside = [row.div(rectangle.rowsPerLine), row.mod(rectangle.rowsPerLine)];
      const pixel = inside.map((index, axis) => index.add(this.corner[axis + 1]));
      return {
        at: [this.corner[0], ...pixel.map((index, axis) => index.clamp(0, shape.output[axis] - 1))],
        bounds: [...boundsOf(inside, rectangle.size), ...boundsOf(pixel, shape.output)],
      };
    }
    const extents = shape.batched ? shape.output : [shape.images, ...shape.output];
    const [flat, count] = [row.add(this.corner[0]), elementCount(extents)];
    const at = flat.clamp(0, count - 1).unflatten(extents);
    return { at: shape.batched ? [this.batch, ...at] : at, bounds: [[flat, count]] };
  }

  /** `width` elements of a row's window, from `depth` on. */
  readWindow(row: Index, depth: Index, width: number): Bundle {
    const { shape, padBefore, padValue } = this.product;
    const [image, ...pixel] = this.pixelOf(row).at;
    const along = Index.lane(width).add(depth);
    const taps = elementCount(shape.kernel);
    const tap = taps === 1 ? shape.kernel.map(() => Index.ZERO) : along.div(shape.channels).unflatten(shape.kernel);
    const under = pixel.map((index, axis) =>
      index.mul(shape.stride[axis]).add(tap[axis], shape.dilation[axis]).add(-padBefore[axis]),
    );
    const at = [image, ...under, taps === 1 ? along : along.mod(shape.channels)];
    return this.kernel.reader.readPadded(this.node.inputs[0], at, width, padValue, [[along, taps * shape.channels]]);
  }

  /** `width` channels of one pixel of the patch, from `channel` on. */
  readPatch(pixel: Index, channel: Index, width: number): Bundle {
    const { shape, layout, padBefore, padValue } = this.product;
    const [phaseY, phaseX, ...inside] = pixel.unflatten([...shape.stride, layout.patch!.lines, layout.patch!.pitch]);
    const under = [phaseY, phaseX].map((phase, axis) =>
      phase.add(inside[axis].add(this.corner[axis + 1]), shape.stride[axis]).add(-padBefore[axis]),
    );
    const at = [this.corner[0], ...under, Index.lane(width).add(channel)];
    return this.kernel.reader.readPadded(this.node.inputs[0], at, width, padValue);
  }

  /** The staged row or pixel that a row of the tile reads for a tap. */
  stagedRow(row: Index, tap: Index): Index {
    const { shape, layout } = this.product;
    const { patch } = layout;
    if (!patch) return row;
    const [dy, dx] = tap.unflatten(shape.kernel).map((index, axis) => index.mul(shape.dilation[axis]));
    const [strideY, strideX] = shape.stride;
    const phase = dx.mod(strideX).add(dy.mod(strideY), strideX);
    const { rowsPerLine } = layout.rectangle!;
    const own = rowsPerLine === patch.pitch ? row : row.mod(rowsPerLine).add(row.div(rowsPerLine), patch.pitch);
    return own.add(dx.div(strideX)).add(dy.div(strideY).add(phase, patch.lines), patch.pitch);
  }

  /** The widest bundle of results, up to `most`, that never straddles the last column. */
  resultWidth(most: number): number {
    return gcd(gcd(this.product.shape.columns, this.product.layout.columns), most);
  }

  private resultPlace(row: Index, column: Index, width: number): Clamped {
    const { shape, layout } = this.product;
    const { at, bounds } = this.pixelOf(row);
    const [bundle, bundles] = [column.add(this.columnTile, layout.columns).div(width), ceilDiv(shape.columns, width)];
    return {
      at: [...at, Index.lane(width).add(bundle.clamp(0, bundles - 1), width)],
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

  /** Finishes the sums of neighbouring columns, and stores whatever of them lies in the result. */
  emit(row: Index, column: Index, sums: readonly Lane[], active?: Expr<'bool'>): void {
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
    kernel.emit(
      at,
      width,
      new Map([[result, Bundle.of(kernel, result.type.element, lanes)]]),
      active?.and(inside) ?? inside,
    );
  }
}
