/** Checks a wish for a tensor, and settles its format, extents, strides and usage. */
import type { ElementType } from '../../base/element.js';
import { expectInteger, UsageError } from '../../base/errors.js';
import { formatInfo, nameOfFormat } from '../../base/format-info.js';
import { TensorUsage } from '../../base/generated/vulkan.js';
import { elementCount, formatShape, packedStrides, sameShape, type Shape } from '../../base/shape.js';
import { formatOfElement } from '../../base/vk-format.js';

export type MemoryTiling = 'linear' | 'optimal';

export interface TensorSpec {
  /** An empty shape is a scalar, which Vulkan knows as `[1]`. */
  readonly shape: Shape;
  /** Give either the element type, or the `VkFormat`. */
  readonly element?: ElementType;
  readonly unsigned?: boolean;
  readonly format?: number;
  /** The strides in bytes, outermost first. By default the tensor is packed. */
  readonly strides?: readonly number[];
  /** The default is `linear`. */
  readonly tiling?: MemoryTiling;
  /** More `VkTensorUsageFlagsARM`, beyond shader, graph and transfer use. */
  readonly usage?: number;
}

const MAX_RANK = 6;
const USAGE = TensorUsage.SHADER | TensorUsage.DATA_GRAPH | TensorUsage.TRANSFER_SRC | TensorUsage.TRANSFER_DST;

export interface TensorLayout {
  readonly format: number;
  readonly shape: Shape;
  /** Absent where the tensor is packed. */
  readonly strides?: readonly number[];
  readonly tiling: MemoryTiling;
  readonly usage: number;
}

export function tensorLayout(spec: TensorSpec): TensorLayout {
  const format = spec.format ?? (spec.element && formatOfElement(spec.element, spec.unsigned));
  if (format === undefined) throw new UsageError('a tensor needs an element type or a format');
  const { bytes, components } = formatInfo(format);
  if (components !== 1) throw new UsageError(`a tensor cannot have the format ${nameOfFormat(format)}`);
  const shape = spec.shape.length === 0 ? [1] : [...spec.shape];
  if (shape.length > MAX_RANK) throw new UsageError(`a tensor has at most ${MAX_RANK} axes, not ${shape.length}`);
  for (const extent of shape) expectInteger(extent, `each extent of ${formatShape(shape)}`, 1);
  expectInteger(elementCount(shape) * bytes, `the size of ${formatShape(shape)}`, 1);

  const isPacked = !spec.strides?.length || sameShape(spec.strides, packedStrides(shape, bytes));
  const strides = isPacked ? undefined : [...spec.strides];
  const tiling = spec.tiling ?? 'linear';
  if (strides !== undefined) {
    const nests = (stride: number, axis: number): boolean =>
      stride % bytes === 0 &&
      (axis === shape.length - 1 ? stride === bytes : stride >= strides[axis + 1] * shape[axis + 1]);
    if (strides.length !== shape.length || !strides.every(nests) || tiling !== 'linear') {
      throw new UsageError(`a ${tiling} tensor of ${formatShape(shape)} cannot have the byte strides [${strides}]`);
    }
  }
  return { format, shape, strides, tiling, usage: USAGE | (spec.usage ?? 0) };
}
