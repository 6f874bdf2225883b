/** Loads and stores bundles of a tensor in device memory, in the widest pieces that their alignment proves safe. */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { gcd } from '../../../base/math.js';
import { packedStrides } from '../../../base/shape.js';
import { TENSOR_ALIGNMENT, VIEW_RECORD } from '../../plan/view-record.js';
import type { TensorRoute } from '../../schedule/group.js';
import { type SpirvExpr, vector } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import type { ElementPosition } from '../../../spirv/shader/memory.js';
import type { KernelScope } from '../arithmetic/lane.js';
import { Bundle, type Word } from './bundle.js';
import { type Coordinates, halfOf } from './coordinates.js';
import { partType, placeOfPart, storeWithinWord } from './part-store.js';

/** What a reader needs of a place that holds a tensor. */
export interface TensorStore {
  /** An earlier stage of the kernel fills it, so it cannot be read ahead of time. */
  readonly isKept?: boolean;
  load(at: Coordinates, width: number): Bundle;
  store(at: Coordinates, bundle: Bundle): void;
}

export const WORD_VECTORS = { 4: 'u32', 8: 'u32x2', 16: 'u32x4' } as const;
export type WordVector = (typeof WORD_VECTORS)[keyof typeof WORD_VECTORS];

export function joinWords(words: readonly Word[]): SpirvExpr<WordVector> {
  return words.length === 1 ? words[0] : vector(words.length === 2 ? 'u32x2' : 'u32x4', words);
}

export class StoredTensor implements TensorStore {
  readonly address: SpirvExpr<'u32x2'>;
  private readonly elementBytes: number;
  /** In elements; 0 for the axes whose strides are known only at run time. */
  private readonly strides: readonly number[];
  private readonly byteStrides: { readonly axis: number; readonly stride: SpirvExpr<'u32'> }[] = [];

  constructor(
    private readonly scope: KernelScope,
    private readonly memory: TensorRoute,
  ) {
    const { shader } = scope;
    const { shape, descriptor } = memory;
    this.elementBytes = ELEMENT_BYTES[memory.element];
    if (!descriptor) {
      this.address = shader.parameter('u32x2');
      this.strides = packedStrides(shape);
      return;
    }
    const record = shader.buffer('u32', { ...descriptor, access: 'read' });
    this.address = vector('u32x2', [record.load(VIEW_RECORD.address), record.load(VIEW_RECORD.address + 1)]);
    this.strides = shape.map((_, axis) => (axis === shape.length - 1 ? 1 : 0));
    shape.slice(0, -1).forEach((extent, axis) => {
      if (extent > 1) this.byteStrides.push({ axis, stride: record.load(VIEW_RECORD.strides + axis) });
    });
  }

  /** In elements. A stride that is known only at run time is masked, which tells the driver its alignment. */
  strideOf(axis: number): SpirvExpr<'i32'> {
    const dynamic = this.byteStrides.find((each) => each.axis === axis);
    if (!dynamic) return this.scope.shader.constant('i32', this.strides[axis]);
    const alignment = this.memory.descriptor!.alignment / this.elementBytes;
    return dynamic.stride.div(this.elementBytes).and(-alignment).as('i32');
  }

  /** In elements, if the tensor has no padding. */
  packedStrideOf(axis: number): number {
    return packedStrides(this.memory.shape)[axis];
  }

  /** The distance of a place from the tensor's address, in elements. */
  offsetOf(at: Coordinates): SpirvExpr<'i32'> {
    const { emitter } = this.scope.shader;
    const terms = at.map((index, axis) =>
      index
        .add(this.memory.origin?.[axis] ?? 0)
        .value(emitter)
        .mul(this.strideOf(axis)),
    );
    return terms.reduce((a, b) => a.add(b));
  }

  /** The position of a bundle in units of its own size; undefined unless it is one aligned piece. */
  private position(within: Coordinates, width: number): ElementPosition | undefined {
    const { origin, descriptor } = this.memory;
    const at = origin ? within.map((index, axis) => index.add(origin[axis])) : within;
    const bytes = width * this.elementBytes;
    const offset = Index.dot(at, this.strides);
    const first = offset.atLane(0);
    if (bytes > TENSOR_ALIGNMENT || (width > 1 && (offset.laneStride !== 1 || first.alignment % width !== 0))) return;
    if (this.byteStrides.length === 0) return first.div(width);
    if (gcd(descriptor!.alignment, bytes) < bytes || this.byteStrides.some(({ axis }) => at[axis].hasLane)) return;
    const { emitter } = this.scope.shader;
    return this.byteStrides
      .reduce(
        (sum, { axis, stride }) => sum.add(at[axis].value(emitter).mul(stride.shr(Math.log2(bytes)).as('i32'))),
        emitter.constant('i32', 0),
      )
      .add(first.div(width).value(emitter));
  }

  private numberOf(position: ElementPosition): SpirvExpr<'u32'> {
    const { emitter } = this.scope.shader;
    return (position instanceof Index ? position.value(emitter) : emitter.lift('i32', position)).as('u32');
  }

  private loadPiece(position: ElementPosition, bytes: number): Word[] {
    const { shader } = this.scope;
    if (bytes >= 4)
      return shader
        .arrayAt(this.address, WORD_VECTORS[bytes as 4], 'read')
        .load(position)
        .components();
    const narrow = partType(this.scope.features, bytes);
    if (narrow) return [shader.arrayAt(this.address, narrow, 'read').load(position).to('u32')];
    const { word, bit } = placeOfPart(this.numberOf(position), bytes);
    return [shader.arrayAt(this.address, 'u32', 'read').load(word).shr(bit)];
  }

  load(at: Coordinates, width: number): Bundle {
    const position = this.position(at, width);
    if (position === undefined)
      return Bundle.join([0, 1].map((which) => this.load(halfOf(at, width, which), width / 2)));
    return Bundle.packed(this.scope, this.memory.element, this.loadPiece(position, width * this.elementBytes), width);
  }

  /** The element at an offset from the tensor's address. */
  loadElement(offset: SpirvExpr<'u32'>): Bundle {
    return Bundle.packed(this.scope, this.memory.element, this.loadPiece(offset.as('i32'), this.elementBytes), 1);
  }

  store(at: Coordinates, bundle: Bundle): void {
    const position = this.position(at, bundle.count);
    if (position === undefined) {
      for (const which of [0, 1]) this.store(halfOf(at, bundle.count, which), bundle.half(which));
      return;
    }
    const { shader } = this.scope;
    const [bytes, words] = [bundle.count * this.elementBytes, bundle.words()];
    if (bytes >= 4)
      return shader.arrayAt<WordVector>(this.address, WORD_VECTORS[bytes as 4]).store(position, joinWords(words));
    const narrow = partType(this.scope.features, bytes);
    if (narrow) return shader.arrayAt(this.address, narrow).store(position, words[0].to(narrow));
    storeWithinWord(shader, this.address, this.numberOf(position), bytes, words[0]);
  }
}
