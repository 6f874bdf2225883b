/** The types of shader values. They are strings, so that TypeScript checks them and maps can key on them. */
import { Capability, Op } from '../generated/grammar.js';
import type { ModuleWriter } from '../writer.js';

export type Integer = 'i32' | 'u32';
export type Numeric = Integer | 'f32';
/** Types for storage and matrices only: each needs a device feature. */
export type Narrow = 'i8' | 'u8' | 'u16' | 'f16';
export type Scalar = 'bool' | Numeric | Narrow;
export type Vector<S extends Scalar = Scalar> = `${S}x${2 | 3 | 4}`;
/** `matrix:COMPONENT:ROWS:COLUMNS:USE:SCOPE`, with SPIR-V's numbers for the last two. */
export type Matrix = `matrix:${string}`;
export type ShaderType = Scalar | Vector | Matrix;
export type ComponentOf<T extends ShaderType> = T extends Vector<infer S> ? S : T;

export const Scope = { Device: 1, Workgroup: 2, Subgroup: 3, QueueFamily: 5 } as const;

const SCALAR_BYTES: Readonly<Record<Scalar, number>> = {
  bool: 4,
  i32: 4,
  u32: 4,
  f32: 4,
  i8: 1,
  u8: 1,
  u16: 2,
  f16: 2,
};

function isScalar(type: ShaderType): type is Scalar {
  return type in SCALAR_BYTES;
}

function isMatrix(type: ShaderType): type is Matrix {
  return type.startsWith('matrix:');
}

export function componentOf(type: ShaderType): Scalar {
  if (isScalar(type)) return type;
  return (isMatrix(type) ? type.split(':')[1] : type.slice(0, -2)) as Scalar;
}

export function componentCount(type: Scalar | Vector): number {
  return isScalar(type) ? 1 : Number(type.slice(-1));
}

/** The distance between neighbours in an array, by the std430 rules. */
export function strideOf(type: Scalar | Vector): number {
  const count = componentCount(type);
  return SCALAR_BYTES[componentOf(type)] * (count === 3 ? 4 : count);
}

function declareScalar(module: ModuleWriter, type: Scalar): number {
  const bits = 8 * SCALAR_BYTES[type];
  if (type === 'bool') return module.type(Op.TypeBool);
  if (type === 'f16' || type === 'f32') return module.type(Op.TypeFloat, bits);
  return module.type(Op.TypeInt, bits, type.startsWith('i') ? 1 : 0);
}

/** The id of a type. Narrow scalars take no capability here, as storing one needs less than computing with it. */
export function declareType(module: ModuleWriter, type: ShaderType): number {
  return module.once(type, () => {
    if (isScalar(type)) return declareScalar(module, type);
    const component = componentOf(type);
    const componentId = declareType(module, component);
    if (component === 'f16') module.require(Capability.Float16);
    if (component === 'u16') module.require(Capability.Int16);
    if (component === 'i8' || component === 'u8') module.require(Capability.Int8);
    if (!isMatrix(type)) return module.type(Op.TypeVector, componentId, componentCount(type));

    module.require(Capability.CooperativeMatrixKHR, 'SPV_KHR_cooperative_matrix');
    const word = (text: string): number => module.constant(Op.Constant, declareType(module, 'u32'), Number(text));
    const [rows, columns, use, scope] = type.split(':').slice(2).map(word);
    return module.type(Op.TypeCooperativeMatrixKHR, componentId, scope, rows, columns, use);
  });
}
