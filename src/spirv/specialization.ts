/** Specialization constants: those that a module declares, and values for them. */
import { Constants, type SpecializedValue } from './constants.js';
import { Decoration, Op } from './generated/grammar.js';
import type { SpirvModule } from './module.js';
import { UsageError } from '../base/errors.js';
import { LayoutReader, packData, type DataLayout, type ScalarValue } from './data-layout.js';

/**
 * Values by name or by id, so a list gives ids 0, 1, …. Bytes are passed on as they are, whether or not the id exists.
 */
export type Specialization = Readonly<Record<string, ScalarValue | Uint8Array>> | readonly ScalarValue[];

export interface SpecializationConstant {
  readonly id: number;
  readonly name?: string;
  readonly layout: DataLayout;
}

const SCALAR_OPS: readonly number[] = [Op.SpecConstant, Op.SpecConstantTrue, Op.SpecConstantFalse];

export function specializationConstants(module: SpirvModule): SpecializationConstant[] {
  const layouts = new LayoutReader(module, new Constants(module));
  return module.instructions.flatMap(({ op, id: result, type }) => {
    const id = SCALAR_OPS.includes(op) ? module.decoration(result, Decoration.SpecId) : undefined;
    return id === undefined ? [] : { id, name: layouts.nameOf(result), layout: layouts.layoutOf(type) };
  });
}

export function specialize(module: SpirvModule, values: Specialization = {}): SpecializedValue[] {
  const entries = Object.entries<ScalarValue | Uint8Array>(values);
  const declared = entries.length === 0 ? [] : specializationConstants(module);
  const byId = entries.map(([key, value]): [number, Uint8Array] => {
    const constant = declared.find(({ id, name }) => key === name || key === String(id));
    if (value instanceof Uint8Array && (constant || /^\d+$/.test(key))) return [constant?.id ?? Number(key), value];
    if (constant) return [constant.id, packData(constant.layout, value, `the specialization constant ${key}`)];
    const known = declared.map(({ id, name }) => (name ? `${name} (${id})` : id)).join(', ');
    throw new UsageError(`there is no specialization constant ${key}: the module has ${known || 'none'}`);
  });
  return [...new Map(byId)].map(([id, bytes]) => ({ id, bytes: [...bytes] }));
}
