/** How a shader lays out a block of data, and the packing of JavaScript values to match. */
import { encodeFloat } from '../base/float.js';
import { LimitError, UsageError } from '../base/errors.js';
import type { Constants } from './constants.js';
import { Decoration, Op } from './generated/grammar.js';
import type { SpirvModule } from './module.js';

export interface ScalarLayout {
  /** `encoded` is a float that is not IEEE's, such as bfloat16. It is given as its bits. */
  readonly kind: 'bool' | 'int' | 'uint' | 'float' | 'encoded';
  readonly bytes: number;
}

/** Also a vector or a matrix. A runtime array has length 0. */
export interface ArrayLayout {
  readonly kind: 'array';
  readonly element: DataLayout;
  readonly length: number;
  readonly stride: number;
  readonly bytes: number;
}

export interface StructLayout {
  readonly kind: 'struct';
  readonly members: readonly { readonly name?: string; readonly offset: number; readonly layout: DataLayout }[];
  /** Up to the end of the last member. */
  readonly bytes: number;
}

export type DataLayout = ScalarLayout | ArrayLayout | StructLayout;

export type ScalarValue = number | bigint | boolean;

/** A structure is given by its members' names, or as a list in their order. */
export type DataValue = ScalarValue | ArrayLike<DataValue> | { readonly [member: string]: DataValue };

const MAX_NESTING = 64;

export class LayoutReader {
  private readonly names = new Map<string, string>();
  private readonly memberDecorations = new Map<string, number>();
  private readonly known = new Map<string, DataLayout>();

  constructor(
    private readonly module: SpirvModule,
    private readonly constants: Constants,
  ) {
    for (const each of module.all(Op.Name)) this.names.set(`${each.operand(0)}`, each.string(1).text);
    for (const each of module.all(Op.MemberName)) {
      this.names.set(`${each.operand(0)}.${each.operand(1)}`, each.string(2).text);
    }
    for (const each of module.all(Op.MemberDecorate)) {
      this.memberDecorations.set(each.operands().subarray(0, 3).join('.'), each.length > 3 ? each.operand(3) : 0);
    }
  }

  nameOf(id: number, member?: number): string | undefined {
    return this.names.get(member === undefined ? `${id}` : `${id}.${member}`) || undefined;
  }

  memberDecoration(struct: number, member: number, decoration: number): number | undefined {
    return this.memberDecorations.get(`${struct}.${member}.${decoration}`);
  }

  /** `matrix` holds the decorations of the member that this type is, or is an element of. */
  layoutOf(typeId: number, matrix: { stride?: number; rowMajor?: boolean } = {}, depth: number = 0): DataLayout {
    if (depth > MAX_NESTING) throw new LimitError(`a shader's types nest more than ${MAX_NESTING} deep`);
    const key = `${typeId} ${matrix.stride} ${matrix.rowMajor}`;
    if (!this.known.has(key)) this.known.set(key, this.read(typeId, matrix, depth + 1));
    return this.known.get(key) as DataLayout;
  }

  private read(typeId: number, matrix: { stride?: number; rowMajor?: boolean }, depth: number): DataLayout {
    const type = this.module.definition(typeId);
    const element = (): DataLayout => this.layoutOf(type.operand(0), matrix, depth);
    const arrayStride = this.module.decoration(typeId, Decoration.ArrayStride);
    switch (type.op) {
      case Op.TypeBool:
        return { kind: 'bool', bytes: 4 };
      case Op.TypeInt:
      case Op.TypeFloat: {
        if (![8, 16, 32, 64].includes(type.operand(0))) throw type.invalid('has an unusual width');
        const bytes = type.operand(0) / 8;
        if (type.op === Op.TypeInt) return { kind: type.operand(1) ? 'int' : 'uint', bytes };
        return { kind: type.length > 1 || bytes === 1 ? 'encoded' : 'float', bytes };
      }
      case Op.TypePointer:
        return { kind: 'uint', bytes: 8 };
      case Op.TypeVector:
        return arrayOf(element(), type.operand(1), matrix.rowMajor ? matrix.stride : undefined);
      case Op.TypeMatrix: {
        const column = element();
        return arrayOf(column, type.operand(1), matrix.rowMajor ? soleScalar(column)?.bytes : matrix.stride);
      }
      case Op.TypeArray:
        return arrayOf(element(), this.constants.unsigned(type.operand(1)), arrayStride);
      case Op.TypeRuntimeArray:
        return arrayOf(element(), 0, arrayStride);
      case Op.TypeStruct:
        return this.readStruct(typeId, Array.from(type.operands()), depth);
      default:
        throw type.invalid('is used where a type of data is needed');
    }
  }

  private readStruct(id: number, memberTypes: readonly number[], depth: number): StructLayout {
    const members = memberTypes.map((memberType, member) => {
      const stride = this.memberDecoration(id, member, Decoration.MatrixStride);
      const rowMajor = stride !== undefined && this.memberDecoration(id, member, Decoration.RowMajor) !== undefined;
      const offset = this.memberDecoration(id, member, Decoration.Offset) ?? 0;
      return { name: this.nameOf(id, member), offset, layout: this.layoutOf(memberType, { stride, rowMajor }, depth) };
    });
    const bytes = members.reduce((end, { offset, layout }) => Math.max(end, offset + layout.bytes), 0);
    return { kind: 'struct', members, bytes };
  }
}

function arrayOf(element: DataLayout, length: number, stride: number = element.bytes): ArrayLayout {
  return { kind: 'array', element, length, stride, bytes: length === 0 ? 0 : stride * (length - 1) + element.bytes };
}

const soleScalars = new WeakMap<DataLayout, ScalarLayout | undefined>();

/** The scalar that the data consists of, if all are of one type. */
export function soleScalar(layout: DataLayout): ScalarLayout | undefined {
  if (layout.kind === 'array') return soleScalar(layout.element);
  if (layout.kind !== 'struct') return layout;
  if (!soleScalars.has(layout)) {
    const [first, ...rest] = layout.members.map((member) => soleScalar(member.layout));
    const isAlike = rest.every((other) => other?.kind === first?.kind && other?.bytes === first?.bytes);
    soleScalars.set(layout, isAlike ? first : undefined);
  }
  return soleScalars.get(layout);
}

/** Names a scalar for messages, such as `float32`. */
export function describeScalar({ kind, bytes }: ScalarLayout): string {
  return kind === 'bool' ? kind : `${kind === 'encoded' ? 'encoded float' : kind}${8 * bytes}`;
}

/** `path` names the value in errors. */
export function packData(layout: DataLayout, value: DataValue, path: string): Uint8Array {
  const bytes = new Uint8Array(layout.bytes);
  store(new DataView(bytes.buffer), 0, layout, value, path);
  return bytes;
}

function store(view: DataView, at: number, layout: DataLayout, value: unknown, path: string): void {
  if (value === undefined) throw new UsageError(`${path} is missing`);
  if (layout.kind === 'struct') return storeStruct(view, at, layout, value, path);
  if (layout.kind !== 'array') return storeScalar(view, at, layout, value, path);
  const items = listOf(value, layout.length, path);
  items.forEach((item, index) => store(view, at + index * layout.stride, layout.element, item, `${path}[${index}]`));
}

function isList(value: unknown): value is ArrayLike<unknown> {
  return Array.isArray(value) || ArrayBuffer.isView(value);
}

function listOf(value: unknown, length: number, path: string): unknown[] {
  if (isList(value) && value.length === length) return Array.from(value);
  throw new UsageError(`${path} takes ${length} values, not ${isList(value) ? value.length : `a ${typeof value}`}`);
}

function storeStruct(view: DataView, at: number, { members }: StructLayout, value: unknown, path: string): void {
  let values: unknown[];
  if (isList(value) || typeof value !== 'object' || value === null) {
    values = listOf(value, members.length, path);
  } else {
    const names = members.map(({ name }) => name);
    if (names.includes(undefined)) throw new UsageError(`the kernel does not name the members of ${path}: give a list`);
    const stray = Object.keys(value).find((key) => !names.includes(key));
    if (stray !== undefined) throw new UsageError(`${path} has no member "${stray}": it has ${names.join(', ')}`);
    values = names.map((name) => (value as Record<string, unknown>)[name as string]);
  }
  members.forEach(({ name, offset, layout }, index) =>
    store(view, at + offset, layout, values[index], `${path}.${name ?? index}`),
  );
}

function storeScalar(view: DataView, at: number, layout: ScalarLayout, value: unknown, path: string): void {
  const { kind, bytes } = layout;
  const wrong = (): UsageError =>
    new UsageError(`${path} is ${describeScalar(layout)}, and cannot be ${String(value)}`);
  if (kind === 'float') {
    if (typeof value !== 'number') throw wrong();
    if (bytes === 2) return view.setUint16(at, encodeFloat('f16', value), true);
    return bytes === 4 ? view.setFloat32(at, value, true) : view.setFloat64(at, value, true);
  }
  // GLSL stores a bool in a block as a uint.
  if (typeof value !== 'bigint' && typeof value !== 'boolean' && !Number.isInteger(value)) throw wrong();
  const integer = BigInt(value as ScalarValue);
  const bits = kind === 'bool' ? 1 : 8 * bytes;
  if (integer !== (kind === 'int' ? BigInt.asIntN(bits, integer) : BigInt.asUintN(bits, integer))) throw wrong();
  for (let byte = 0; byte < bytes; byte++) view.setUint8(at + byte, Number((integer >> BigInt(8 * byte)) & 0xffn));
}
