/** Chooses the constants that go into the VGF's constant section, and finds which are 2:4 sparse. Small ones stay in SPIR-V. */
import { type ByteSource, checkedSource } from '../../base/byte-source.js';
import { ELEMENT_BYTES, type ElementType } from '../../base/element.js';
import { GraphError } from '../../base/errors.js';
import { byteSize, elementCount, formatType } from '../../base/shape.js';
import type { TosaModel } from '../tosa/model.js';
import type { Value } from '../../graph/ir.js';

const MAX_INLINE_ELEMENTS = 16;
const SPARSE_ELEMENTS: readonly ElementType[] = ['i4', 'i8', 'f16', 'f32'];
const INPUT_CHANNEL_AXIS = 3;
const GROUP = 4;
const ZEROS_PER_GROUP = 2;

export interface ExtractedConstant {
  readonly value: Value;
  readonly sparseAxis?: number;
  readonly place?: number;
  readonly data: ByteSource;
}

/**
 * Lists the constants in the source's order, as Arm's converter numbers them, and the rest in the order of first use.
 */
export function extractConstants({ nodes, outputs, constants = [] }: TosaModel): ExtractedConstant[] {
  const weights = new Set(
    nodes.flatMap(({ op, inputs }) => (op === 'CONV2D' || op === 'TRANSPOSE_CONV2D' ? inputs[1] : [])),
  );
  const used = new Set([...nodes.flatMap(({ inputs }) => inputs), ...outputs]);
  return [...new Set([...constants, ...used])]
    .filter((value) => value.constant && used.has(value) && elementCount(value.type.shape) > MAX_INLINE_ELEMENTS)
    .map((value) => ({
      value,
      ...(weights.has(value) && isSparse(value) && { sparseAxis: INPUT_CHANNEL_AXIS }),
      ...(value.constant!.place !== undefined && { place: value.constant!.place }),
      data: sourceOf(value),
    }));
}

function bytesOfConstant({ type, name, constant }: Value): Uint8Array {
  const bytes = constant!.read();
  if (bytes.length === byteSize(type)) return bytes;
  throw new GraphError(
    `the constant ${name ?? formatType(type)} has ${bytes.length} bytes instead of ${byteSize(type)}`,
  );
}

/** Holds the bytes only from the first piece that is read to the last, so that a model streams through memory. */
function sourceOf(value: Value): ByteSource {
  const byteLength = byteSize(value.type);
  let held: Uint8Array | undefined;
  return checkedSource(byteLength, (offset, length) => {
    const bytes = held ?? bytesOfConstant(value);
    held = offset + length < byteLength ? bytes : undefined;
    return bytes.subarray(offset, offset + length);
  });
}

/** Whether each group of four input channels, and any shorter tail, has at least two zeros. */
function isSparse(weight: Value): boolean {
  const { element, shape } = weight.type;
  const [, height, width, channels] = shape;
  if (!SPARSE_ELEMENTS.includes(element) || height * width === 1) return false;
  const bytes = bytesOfConstant(weight);
  const size = ELEMENT_BYTES[element];
  const isZero = (index: number): boolean => {
    for (let byte = index * size; byte < (index + 1) * size; byte++) if (bytes[byte] !== 0) return false;
    return true;
  };
  for (let row = 0; row < bytes.length / size; row += channels) {
    for (let group = 0; group < channels; group += GROUP) {
      let zeros = 0;
      for (let i = group; i < Math.min(group + GROUP, channels); i++) zeros += Number(isZero(row + i));
      if (zeros < ZEROS_PER_GROUP) return false;
    }
  }
  return true;
}
