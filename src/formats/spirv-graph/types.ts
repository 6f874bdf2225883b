/** How TOSA's element types are spelled in SPIR-V. i48 takes 64 bits, and i4 is written as i8, which holds it. */
import type { ElementType } from '../../base/element.js';
import { UnsupportedError } from '../../base/errors.js';
import { DYNAMIC, type TensorType } from '../../base/shape.js';
import { checkTensorType } from '../../graph/check.js';
import { LEVEL, levelCheck } from '../../graph/rules.js';
import { scalarWidth, type Constants } from '../../spirv/constants.js';
import { Capability, FPEncoding, Op } from '../../spirv/generated/grammar.js';
import type { Instruction, SpirvModule } from '../../spirv/module.js';

export interface ScalarSpelling {
  readonly op: number;
  readonly width: number;
  readonly encoding?: number;
  readonly capability?: (typeof Capability)[keyof typeof Capability];
  readonly extension?: string;
}

const FLOAT8 = { op: Op.TypeFloat, width: 8, capability: Capability.Float8EXT, extension: 'SPV_EXT_float8' };

export const SPELLINGS: Readonly<Record<ElementType, ScalarSpelling>> = {
  bool: { op: Op.TypeBool, width: 1 },
  i8: { op: Op.TypeInt, width: 8, capability: Capability.Int8 },
  i4: { op: Op.TypeInt, width: 8, capability: Capability.Int8 },
  i16: { op: Op.TypeInt, width: 16, capability: Capability.Int16 },
  i32: { op: Op.TypeInt, width: 32 },
  i48: { op: Op.TypeInt, width: 64, capability: Capability.Int64 },
  fp8e4m3: { ...FLOAT8, encoding: FPEncoding.Float8E4M3EXT },
  fp8e5m2: { ...FLOAT8, encoding: FPEncoding.Float8E5M2EXT },
  f16: { op: Op.TypeFloat, width: 16, capability: Capability.Float16 },
  bf16: {
    op: Op.TypeFloat,
    width: 16,
    encoding: FPEncoding.BFloat16KHR,
    capability: Capability.BFloat16TypeKHR,
    extension: 'SPV_KHR_bfloat16',
  },
  f32: { op: Op.TypeFloat, width: 32 },
};

function elementOf(type: Instruction): ElementType {
  const width = scalarWidth(type);
  if (type.op === Op.TypeInt && width === 4) return 'i4';
  const encoding = type.op === Op.TypeFloat && type.length > 1 ? type.operand(1) : undefined;
  const match = Object.entries(SPELLINGS).find(
    ([, spelling]) => spelling.op === type.op && spelling.width === width && spelling.encoding === encoding,
  );
  if (match === undefined) throw new UnsupportedError(`${type.describe()} of ${width} bits is not a TOSA 1.0 type`);
  return match[0] as ElementType;
}

/** Reads each type once. */
export class TypeReader {
  private readonly elements = new Map<number, ElementType>();
  private readonly tensors = new Map<number, TensorType>();

  constructor(
    private readonly module: SpirvModule,
    private readonly constants: Constants,
  ) {}

  element(id: number): ElementType {
    let element = this.elements.get(id);
    if (element === undefined) this.elements.set(id, (element = elementOf(this.module.definition(id))));
    return element;
  }

  tensor(id: number): TensorType {
    let type = this.tensors.get(id);
    if (type === undefined) this.tensors.set(id, (type = this.readTensor(id)));
    return type;
  }

  private readTensor(id: number): TensorType {
    const { constants } = this;
    const declaration = this.module.definition(id, Op.TypeTensorARM);
    const element = this.element(declaration.operand(0));
    if (declaration.length === 1) return { element, shape: [], unranked: true };
    const rank = constants.unsigned(declaration.operand(1));
    levelCheck(rank, LEVEL.rank, `the rank of type %${id}`);
    const shape = new Array<number>(rank).fill(DYNAMIC);
    if (declaration.length > 2) {
      const extents = constants.resolve(declaration.operand(2));
      if (extents.length > Math.max(rank, 1)) throw declaration.invalid('has more extents than its rank');
      for (let axis = 0; axis < rank; axis++) shape[axis] = constants.unsigned(constants.constituent(extents.id, axis));
    }
    const type = { element, shape };
    checkTensorType(type);
    return type;
  }
}
