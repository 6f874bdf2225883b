/** Two-dimensional images behind descriptors, read and written a texel at a time. No sampler is involved. */
import { Capability, Decoration, Dim, ImageFormat, ImageOperands, Op, StorageClass } from '../generated/grammar.js';
import type { Emitter } from './emitter.js';
import { type SpirvExpr, vector } from './expr.js';
import type { Numeric } from './types.js';

export type StorageFormat = keyof typeof ImageFormat;

export interface ImageBinding {
  readonly set: number;
  readonly binding: number;
  /** The format of a storage image. Without it, the descriptor is a sampled image or a combined image sampler. */
  readonly storage?: StorageFormat;
  readonly access: 'read' | 'write';
}

/** The values of `OpTypeImage`'s Sampled operand. */
const SAMPLED = 1;
const STORAGE = 2;

export class SpirvImage<S extends Numeric> {
  private readonly type: number;
  private readonly variable: number;
  private readonly isStorage: boolean;

  constructor(
    private readonly emitter: Emitter,
    private readonly component: S,
    { set, binding, storage, access }: ImageBinding,
  ) {
    const { module } = emitter;
    this.isStorage = storage !== undefined;
    const kind = this.isStorage ? STORAGE : SAMPLED;
    const format = ImageFormat[storage ?? 'Unknown'];
    this.type = module.type(Op.TypeImage, emitter.typeId(component), Dim['2D'], 0, 0, 0, kind, format);
    this.variable = emitter.globalVariable(StorageClass.UniformConstant, this.type);
    module.decorate(this.variable, Decoration.DescriptorSet, set);
    module.decorate(this.variable, Decoration.Binding, binding);
    if (!this.isStorage) return;
    const reads = access === 'read';
    module.decorate(this.variable, reads ? Decoration.NonWritable : Decoration.NonReadable);
    if (storage !== 'Unknown') module.require(Capability.StorageImageExtendedFormats);
    else module.require(reads ? Capability.StorageImageReadWithoutFormat : Capability.StorageImageWriteWithoutFormat);
  }

  /** The position must lie inside the image. */
  read(x: SpirvExpr<'i32'>, y: SpirvExpr<'i32'>): SpirvExpr<`${S}x4`> {
    const { emitter } = this;
    const texel = `${this.component}x4` as const;
    const operands = this.locate(x, y);
    if (this.isStorage) return emitter.pure(Op.ImageRead, texel, ...operands);
    return emitter.pure(Op.ImageFetch, texel, ...operands, ImageOperands.Lod, emitter.word(0));
  }

  /** Components that are left out are zero. */
  write(x: SpirvExpr<'i32'>, y: SpirvExpr<'i32'>, components: readonly SpirvExpr<S>[]): void {
    const { emitter, component } = this;
    const ids = [0, 1, 2, 3].map((i) => (components[i] ?? emitter.constant(component, 0)).id);
    const texel = emitter.pure(Op.CompositeConstruct, `${component}x4`, ...ids);
    emitter.statement(Op.ImageWrite, ...this.locate(x, y), texel.id);
  }

  private locate(x: SpirvExpr<'i32'>, y: SpirvExpr<'i32'>): number[] {
    return [this.emitter.pureId(Op.Load, this.type, this.variable), vector('i32x2', [x, y]).id];
  }
}
