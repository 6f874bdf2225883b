/** One list of named parameters gives both a kernel's push constants and each step's arguments, so they agree. */
import type { Argument, DispatchScalar, Region } from '../../plan/plan.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import type { ShaderWriter } from '../../../spirv/shader/shader.js';

export interface FlowAddress {
  readonly region: Region;
  readonly offset: number;
}

export type FlowSignature = Readonly<Record<string, 'address' | 'word'>>;

export type Parameters<S extends FlowSignature> = {
  readonly [Name in keyof S]: SpirvExpr<S[Name] extends 'address' ? 'u32x2' : 'i32'>;
};

export type FlowArguments<S extends FlowSignature> = {
  readonly [Name in keyof S]: S[Name] extends 'address' ? FlowAddress : number | DispatchScalar;
};

export function declareParameters<S extends FlowSignature>(s: ShaderWriter, signature: S): Parameters<S> {
  const declare = ([name, kind]: [string, string]): unknown[] => [
    name,
    s.parameter(kind === 'address' ? 'u32x2' : 'i32', name),
  ];
  return Object.fromEntries(Object.entries(signature).map(declare)) as Parameters<S>;
}

export function passArguments<S extends FlowSignature>(signature: S, values: FlowArguments<S>): Argument[] {
  return Object.keys(signature).map((name) => {
    const value: FlowAddress | number | DispatchScalar = values[name];
    if (typeof value === 'number') return { word: value };
    return typeof value === 'string' ? { scalar: value } : value;
  });
}
