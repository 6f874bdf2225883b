/** The packed bytes of constants that are written in the module itself: null, replicated or nested composites. */
import { ELEMENT_BYTES } from '../../base/element.js';
import { LimitError } from '../../base/errors.js';
import { byteSize, elementCount, formatType, isShaped, type TensorType } from '../../base/shape.js';
import { checkTensorType } from '../../graph/check.js';
import { LEVEL } from '../../graph/rules.js';
import { isComposite, isReplicated, isZero, type Constants } from '../../spirv/constants.js';
import { Op } from '../../spirv/generated/grammar.js';
import type { Instruction, SpirvModule } from '../../spirv/module.js';
import type { TypeReader } from './types.js';

/** The limit on all constants read from one module, as a few words can describe gigabytes of zeros. */
export const MAX_INLINE_BYTES = 2 ** 28;

/** Fills `bytes` by repeating its first `period` bytes. */
function repeat(bytes: Uint8Array, period: number): void {
  for (let done = period; done < bytes.length; done *= 2) bytes.copyWithin(done, 0, done);
}

export class InlineConstants {
  private readonly known = new Map<number, Uint8Array>();
  private total = 0;

  constructor(
    private readonly module: SpirvModule,
    private readonly constants: Constants,
    private readonly types: TypeReader,
  ) {}

  /** A scalar has an empty shape. */
  type(id: number): TensorType {
    const declaration = this.module.typeOf(id);
    // Arm's layer also takes a list of numbers as an array.
    if (declaration.op === Op.TypeArray) {
      const list = {
        element: this.types.element(declaration.operand(0)),
        shape: [this.constants.unsigned(declaration.operand(1))],
      };
      checkTensorType(list);
      return list;
    }
    if (declaration.op !== Op.TypeTensorARM) return { element: this.types.element(declaration.id), shape: [] };
    const type = this.types.tensor(declaration.id);
    if (!isShaped(type)) throw this.module.definition(id).invalid('needs a type with a shape');
    return type;
  }

  bytes(id: number, depth: number = 0): Uint8Array {
    let bytes = this.known.get(id);
    if (bytes === undefined) this.known.set(id, (bytes = this.assemble(id, depth)));
    return bytes;
  }

  private assemble(id: number, depth: number): Uint8Array {
    const constant = this.constants.resolve(id);
    if (depth > LEVEL.rank) throw constant.invalid('is nested too deeply');
    const type = this.type(id);
    this.total += byteSize(type);
    if (this.total > MAX_INLINE_BYTES) {
      throw new LimitError(
        `the constants inside the SPIR-V module take more than the ${MAX_INLINE_BYTES} bytes allowed`,
      );
    }
    const bytes = new Uint8Array(byteSize(type));
    if (isComposite(constant) || isReplicated(constant)) this.join(constant, type, bytes, depth);
    else if (type.shape.length === 0) this.storeScalar(id, type, bytes);
    else if (!isZero(constant)) throw constant.invalid('is used where a constant tensor is needed');
    return bytes;
  }

  private storeScalar(id: number, { element }: TensorType, bytes: Uint8Array): void {
    const bits = element === 'i4' ? BigInt.asIntN(4, this.constants.bits(id)) : this.constants.bits(id);
    for (let i = 0; i < bytes.length; i++) bytes[i] = Number((bits >> BigInt(8 * i)) & 0xffn);
  }

  private join(composite: Instruction, type: TensorType, bytes: Uint8Array, depth: number): void {
    const misfit = (): Error => composite.invalid(`has constituents that do not make up ${formatType(type)}`);
    const partType = this.module.definition(composite.operand(0)).type;
    const part = this.type(composite.operand(0));
    const parts = elementCount(type.shape) / elementCount(part.shape);
    const isWhole = isReplicated(composite) ? Number.isInteger(parts) : parts === composite.length;
    if (part.element !== type.element || !isWhole) throw misfit();

    const period = elementCount(part.shape) * ELEMENT_BYTES[part.element];
    composite.operands().forEach((id, index) => {
      const isAlike = this.module.definition(id).type === partType || formatType(this.type(id)) === formatType(part);
      if (!isAlike || index >= parts) throw misfit();
      bytes.set(this.bytes(id, depth + 1), index * period);
    });
    if (isReplicated(composite)) repeat(bytes, period);
  }
}
