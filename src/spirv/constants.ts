/** The values of a module's constants, after specialization. Scalars are held as their bits, unsigned. */
import { FormatError, UnsupportedError } from '../base/errors.js';
import { Decoration, Op } from './generated/grammar.js';
import { opName, type Instruction, type SpirvModule } from './module.js';

/** One specialization constant's bytes, little-endian. */
export interface SpecializedValue {
  readonly id: number;
  readonly bytes: readonly number[];
}

interface Bits {
  readonly unsigned: bigint;
  readonly signed: bigint;
}

type Operation = (a: Bits, b: Bits) => bigint | boolean;

/** SPIR-V leaves division by zero undefined; here it gives zero. */
function dividing(view: keyof Bits, divide: (a: bigint, b: bigint) => bigint): Operation {
  return (a, b) => (b[view] === 0n ? 0n : divide(a[view], b[view]));
}

const OPERATIONS: Readonly<Record<number, Operation | undefined>> = {
  [Op.SConvert]: (a) => a.signed,
  [Op.UConvert]: (a) => a.unsigned,
  [Op.SNegate]: (a) => -a.signed,
  [Op.Not]: (a) => ~a.signed,
  [Op.IAdd]: (a, b) => a.signed + b.signed,
  [Op.ISub]: (a, b) => a.signed - b.signed,
  [Op.IMul]: (a, b) => a.signed * b.signed,
  [Op.UDiv]: dividing('unsigned', (a, b) => a / b),
  [Op.SDiv]: dividing('signed', (a, b) => a / b),
  [Op.UMod]: dividing('unsigned', (a, b) => a % b),
  [Op.SRem]: dividing('signed', (a, b) => a % b),
  [Op.SMod]: dividing('signed', (a, b) => ((a % b) + b) % b),
  [Op.ShiftRightLogical]: (a, b) => a.unsigned >> (b.unsigned & 63n),
  [Op.ShiftRightArithmetic]: (a, b) => a.signed >> (b.unsigned & 63n),
  [Op.ShiftLeftLogical]: (a, b) => a.unsigned << (b.unsigned & 63n),
  [Op.BitwiseOr]: (a, b) => a.unsigned | b.unsigned,
  [Op.BitwiseXor]: (a, b) => a.unsigned ^ b.unsigned,
  [Op.BitwiseAnd]: (a, b) => a.unsigned & b.unsigned,
  [Op.LogicalOr]: (a, b) => a.unsigned | b.unsigned,
  [Op.LogicalAnd]: (a, b) => a.unsigned & b.unsigned,
  [Op.LogicalNot]: (a) => a.unsigned === 0n,
  [Op.LogicalEqual]: (a, b) => a.unsigned === b.unsigned,
  [Op.LogicalNotEqual]: (a, b) => a.unsigned !== b.unsigned,
  [Op.IEqual]: (a, b) => a.unsigned === b.unsigned,
  [Op.INotEqual]: (a, b) => a.unsigned !== b.unsigned,
  [Op.ULessThan]: (a, b) => a.unsigned < b.unsigned,
  [Op.SLessThan]: (a, b) => a.signed < b.signed,
  [Op.UGreaterThan]: (a, b) => a.unsigned > b.unsigned,
  [Op.SGreaterThan]: (a, b) => a.signed > b.signed,
  [Op.ULessThanEqual]: (a, b) => a.unsigned <= b.unsigned,
  [Op.SLessThanEqual]: (a, b) => a.signed <= b.signed,
  [Op.UGreaterThanEqual]: (a, b) => a.unsigned >= b.unsigned,
  [Op.SGreaterThanEqual]: (a, b) => a.signed >= b.signed,
};

export function isComposite({ op }: Instruction): boolean {
  return op === Op.ConstantComposite || op === Op.SpecConstantComposite;
}

export function isReplicated({ op }: Instruction): boolean {
  return op === Op.ConstantCompositeReplicateEXT || op === Op.SpecConstantCompositeReplicateEXT;
}

/** An undefined value may be anything, so it is zero too. */
export function isZero({ op }: Instruction): boolean {
  return op === Op.ConstantNull || op === Op.Undef;
}

/** The bits in a value of a scalar type; a bool has one. */
export function scalarWidth(type: Instruction): number {
  if (type.op === Op.TypeBool) return 1;
  if (type.op !== Op.TypeInt && type.op !== Op.TypeFloat) throw type.invalid('is used where a scalar type is needed');
  const width = type.operand(0);
  if (![4, 8, 16, 32, 64].includes(width)) throw type.invalid(`has a width of ${width} bits`);
  return width;
}

export class Constants {
  private readonly scalars = new Map<number, bigint>();
  /** Results of OpSpecConstantOp that are another constant, or that could not be computed. */
  private readonly aliases = new Map<number, Instruction | Error>();
  private readonly specialization: ReadonlyMap<number, readonly number[]>;

  constructor(
    private readonly module: SpirvModule,
    specialization: readonly SpecializedValue[] = [],
  ) {
    this.specialization = new Map(specialization.map(({ id, bytes }) => [id, bytes]));
    // In module order each operand is ready, so a long chain needs no recursion. A failure matters only if used.
    for (const instruction of module.all(Op.SpecConstantOp)) {
      try {
        this.evaluate(instruction);
      } catch (error) {
        this.aliases.set(instruction.id, error as Error);
      }
    }
  }

  /** The instruction that holds the value of `id`. */
  resolve(id: number): Instruction {
    const alias = this.aliases.get(id);
    if (alias instanceof Error) throw alias;
    return alias ?? this.module.definition(id);
  }

  bits(id: number): bigint {
    const instruction = this.resolve(id);
    let bits = this.scalars.get(instruction.id);
    if (bits === undefined) this.scalars.set(instruction.id, (bits = this.read(instruction)));
    return bits;
  }

  /** An integer read as unsigned, or a bool as 0 or 1. */
  unsigned(id: number): number {
    const instruction = this.resolve(id);
    const type = this.module.typeOf(id);
    if (type.op === Op.TypeFloat) throw instruction.invalid('is used where an integer is needed');
    const isPlain = instruction.op === Op.Constant && type.op === Op.TypeInt && type.operand(0) === 32;
    return isPlain ? instruction.operand(0) : Number(this.bits(id));
  }

  signed(id: number): number {
    const unsigned = this.unsigned(id);
    return unsigned < 8 ? unsigned : Number(this.views(id).signed);
  }

  /** The constituent at `index`; that of a null composite is the composite itself, which reads as zero. */
  constituent(id: number, index: number): number {
    const composite = this.resolve(id);
    if (isZero(composite)) return composite.id;
    if (isReplicated(composite)) return composite.operand(0);
    if (isComposite(composite)) return composite.operand(index);
    throw composite.invalid('is used where a composite constant is needed');
  }

  private views(id: number): Bits {
    const unsigned = this.bits(id);
    return { unsigned, signed: BigInt.asIntN(scalarWidth(this.module.typeOf(id)), unsigned) };
  }

  private read(instruction: Instruction): bigint {
    if (isZero(instruction)) return 0n;
    switch (instruction.op) {
      case Op.ConstantTrue:
      case Op.SpecConstantTrue:
        return this.specialized(instruction, 1) ?? 1n;
      case Op.ConstantFalse:
      case Op.SpecConstantFalse:
        return this.specialized(instruction, 1) ?? 0n;
      case Op.Constant:
      case Op.SpecConstant: {
        const width = scalarWidth(this.module.definition(instruction.type));
        const high = width > 32 ? BigInt(instruction.operand(1)) << 32n : 0n;
        return BigInt.asUintN(width, this.specialized(instruction, width) ?? high + BigInt(instruction.operand(0)));
      }
      default:
        throw instruction.invalid('is used where a scalar constant is needed');
    }
  }

  private specialized(instruction: Instruction, width: number): bigint | undefined {
    const id = this.module.decoration(instruction.id, Decoration.SpecId);
    const bytes = id === undefined ? undefined : this.specialization.get(id);
    if (bytes === undefined) return undefined;
    if (width === 1) return bytes.some((byte) => byte !== 0) ? 1n : 0n;
    if (bytes.length !== Math.ceil(width / 8)) {
      throw new FormatError(`specialization constant ${id} has ${width} bits, but ${bytes.length} bytes were given`);
    }
    return bytes.reduceRight((bits, byte) => (bits << 8n) | BigInt(byte), 0n);
  }

  private evaluate(instruction: Instruction): void {
    const op = instruction.operand(0);
    const first = instruction.operand(1);
    if (op === Op.Select) {
      this.aliases.set(instruction.id, this.resolve(instruction.operand(this.bits(first) === 0n ? 3 : 2)));
    } else if (op === Op.CompositeExtract) {
      const part = this.resolve(instruction.operands(2).reduce((id, index) => this.constituent(id, index), first));
      this.aliases.set(instruction.id, part);
    } else {
      const operation = OPERATIONS[op];
      if (operation === undefined) throw new UnsupportedError(`${opName(op)} in a constant is not supported`);
      const result = operation(this.views(first), this.views(instruction.operand(instruction.length - 1)));
      const width = scalarWidth(this.module.definition(instruction.type));
      this.scalars.set(instruction.id, BigInt.asUintN(width, BigInt(result)));
    }
  }
}
