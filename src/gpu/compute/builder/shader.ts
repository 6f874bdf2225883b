/**
 * Builds a user's compute kernel as SPIR-V. The code that calls it runs once, at build time: JavaScript's own loops
 * unroll and its conditions specialize, while `if` and `loop` here become control flow on the device.
 */
import { Capability } from '../../../spirv/generated/grammar.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import type { Access } from '../../../spirv/reflection.js';
import { type Axis, type LoopControl, ShaderWriter } from '../../../spirv/shader/shader.js';
import { type Numeric, Scope, strideOf, type Vector } from '../../../spirv/shader/types.js';
import { UsageError } from '../../vulkan/errors.js';
import { Draft, expectCallback, type Raw } from './draft.js';
import { Expr, type Position } from './expr.js';
import { ShaderArray, Variable } from './memory.js';
import { operandOf, valueOf, wordOf } from './operand.js';
import { SubgroupMethods } from './subgroup.js';
import {
  ANY,
  BOOL,
  expectFits,
  expectFlag,
  expectLiteral,
  expectName,
  expectOptions,
  expectType,
  NUMBERS,
  show,
  type Storable,
  type ValueType,
  WIDE_NUMBERS,
  WIDE_SCALARS,
} from './types.js';

export interface ShaderOptions {
  readonly workgroupSize: number | readonly [number, number?, number?];
  /** With `false`, positions in arrays go unchecked, and a stray store may reach any memory of the device. */
  readonly boundsChecks?: boolean;
}

export interface BufferBinding {
  readonly set?: number;
  readonly binding: number;
  readonly access?: Access;
  /** The name by which a dispatch may bind it. */
  readonly name?: string;
}

const ACCESSES: readonly Access[] = ['read', 'write', 'readWrite'];
const LOOP_CONTROLS: readonly LoopControl[] = ['default', 'unroll', 'keep'];

function draftOf(options: ShaderOptions): Draft {
  expectOptions(options, ['workgroupSize', 'boundsChecks'], 'new Shader');
  const { workgroupSize, boundsChecks = true } = options;
  const extents = [workgroupSize].flat();
  expectLiteral(extents.length, "the number of a workgroup's axes", 1, 3);
  for (const extent of extents) expectLiteral(extent, 'each extent of workgroupSize', 1);
  expectFlag(boundsChecks, 'boundsChecks');
  return new Draft(new ShaderWriter({ workgroupSize }), boundsChecks);
}

function expectLabel(name: unknown): void {
  if (name === undefined || (typeof name === 'string' && /^[ -~]{1,255}$/.test(name))) return;
  throw new UsageError(`a name must have 1 to 255 ASCII characters, and cannot be ${show(name)}`);
}

function literalOf(type: ValueType, value: unknown, call: string): number {
  const number = type === 'bool' && typeof value === 'boolean' ? Number(value) : value;
  if (typeof number !== 'number') throw new UsageError(`${call} takes a plain number, not ${show(value)}`);
  expectFits(number, type, call);
  return number;
}

export class Shader extends SubgroupMethods {
  readonly workgroupSize: readonly number[];
  /** @internal */
  sharedBytes = 0;

  constructor(options: ShaderOptions) {
    super(draftOf(options));
    this.workgroupSize = [...this.draft.raw.workgroupSize];
  }

  // Values

  constant<T extends ValueType>(type: T, value: number | boolean): Expr<T> {
    expectType(type, ANY, 's.constant');
    return this.value(() => this.draft.constant(type, literalOf(type, value, 's.constant'), 's.constant'));
  }

  /** The next push constant, which each dispatch gives in its `params`. */
  parameter<T extends Numeric | Vector<Numeric>>(type: T, name?: string): Expr<T> {
    expectType(type, WIDE_NUMBERS, 's.parameter');
    expectLabel(name);
    return this.value(() => {
      this.draft.claim(name !== undefined && `a parameter named "${name}"`);
      return this.draft.raw.parameter(type, name);
    });
  }

  /** A constant that a program's `specialization` may replace. */
  specializationConstant<T extends Numeric | 'bool'>(
    type: T,
    id: number,
    initial: number | boolean,
    name?: string,
  ): Expr<T> {
    expectType(type, WIDE_SCALARS, 's.specializationConstant');
    expectLiteral(id, 'the id of a specialization constant', 0);
    expectLabel(name);
    const value = literalOf(type, initial, 's.specializationConstant');
    return this.value(() => {
      this.draft.claim(`specialization constant ${id}`, name !== undefined && `a constant named "${name}"`);
      return this.draft.raw.specializationConstant(type, id, value, name);
    });
  }

  private along(builtIn: 'globalId' | 'localId' | 'workgroupId' | 'workgroupCount', axis: Axis): Expr<'i32'> {
    expectLiteral(axis, `the axis of s.${builtIn}`, 0, 2);
    return this.value(() => this.draft.raw[builtIn](axis));
  }

  globalId(axis: Axis = 0): Expr<'i32'> {
    return this.along('globalId', axis);
  }

  localId(axis: Axis = 0): Expr<'i32'> {
    return this.along('localId', axis);
  }

  workgroupId(axis: Axis = 0): Expr<'i32'> {
    return this.along('workgroupId', axis);
  }

  workgroupCount(axis: Axis = 0): Expr<'i32'> {
    return this.along('workgroupCount', axis);
  }

  // Memory

  variable<T extends ValueType>(initial: Expr<T>): Variable<T> {
    return new Variable(this.draft, valueOf(this.draft, initial, 's.variable'));
  }

  buffer<T extends Storable>(type: T, options: BufferBinding): ShaderArray<T> {
    const { draft } = this;
    draft.assertOpen();
    expectType(type, NUMBERS, 's.buffer');
    expectOptions(options, ['binding', 'set', 'access', 'name'], 's.buffer');
    const { set = 0, binding, access = 'readWrite', name } = options;
    expectLiteral(set, "a buffer's set", 0);
    expectLiteral(binding, "a buffer's binding", 0, 65_535);
    expectName(access, ACCESSES, 'kind of access');
    expectLabel(name);
    draft.claim(`a buffer at set ${set}, binding ${binding}`, name !== undefined && `a buffer named "${name}"`);
    draft.enable(type);
    const raw = draft.raw.buffer(type, options);
    const origin = { draft, block: draft.body };
    return new ShaderArray({ raw, origin, access, scope: Scope.Device, length: () => raw.length() });
  }

  /** An array that the threads of a workgroup share. It starts with undefined contents. */
  shared<T extends Storable>(type: T, length: number): ShaderArray<T> {
    const { draft } = this;
    draft.assertOpen();
    expectType(type, NUMBERS, 's.shared');
    expectLiteral(length, 'the length of a shared array', 1);
    draft.enable(type);
    this.sharedBytes += length * strideOf(type);
    return new ShaderArray({
      raw: draft.raw.shared(type, length),
      origin: { draft, block: draft.body },
      access: 'readWrite',
      scope: Scope.Workgroup,
      length: () => draft.raw.constant('u32', length),
    });
  }

  /** The array of at least one element at a device address, which is given as its low and high word. */
  arrayAt<T extends Storable>(
    address: Expr<'u32x2'>,
    type: T,
    length: Position,
    access: Access = 'readWrite',
  ): ShaderArray<T> {
    const { draft } = this;
    const words = valueOf(draft, address, 's.arrayAt', { name: 'u32x2', has: (each) => each === 'u32x2' });
    expectType(type, NUMBERS, 's.arrayAt');
    const count = wordOf(draft, length, 'the length of s.arrayAt');
    expectName(access, ACCESSES, 'kind of access');
    draft.enable(type);
    const raw = draft.raw.arrayAt(words as SpirvExpr<'u32x2'>, type, access);
    return new ShaderArray({ raw, origin: draft.origin, access, scope: Scope.Device, length: () => count });
  }

  /** Waits for the whole workgroup, or subgroup, and makes its stores to shared arrays visible. All must reach it. */
  barrier(scope: 'Workgroup' | 'Subgroup' = 'Workgroup'): void {
    const { raw } = this.draft;
    this.draft.assertOpen();
    expectName(scope, ['Workgroup', 'Subgroup'], 'scope of a barrier');
    if (scope === 'Subgroup') raw.emitter.module.require(Capability.GroupNonUniform);
    raw.barrier(scope);
  }

  // Control flow

  private condition(given: unknown, call: string): SpirvExpr<'bool'> {
    return valueOf(this.draft, given, `the condition of ${call}`, BOOL) as SpirvExpr<'bool'>;
  }

  if(condition: Expr<'bool'>, then: () => void, otherwise: () => void = () => {}): void {
    const { draft } = this;
    const test = this.condition(condition, 's.if');
    for (const branch of [then, otherwise]) expectCallback(branch, 's.if');
    const [first, second] = [then, otherwise].map((branch) => () => draft.inside('s.if', branch));
    draft.raw.if(test, first, second);
  }

  /** The list of values that one branch or the other returns. Unlike with `select`, only that branch runs. */
  choose<const V extends readonly { readonly type: ValueType }[]>(
    condition: Expr<'bool'>,
    then: () => V,
    otherwise: () => V,
  ): V {
    const { draft } = this;
    const test = this.condition(condition, 's.choose');
    for (const branch of [then, otherwise]) expectCallback(branch, 's.choose');
    let firstTypes: string | undefined;
    const results = (branch: () => V): Raw[] => {
      const values: unknown = branch();
      if (!Array.isArray(values)) throw new UsageError('each branch of s.choose must return a list of values');
      const raws = Array.from(values, (value) => valueOf(draft, value, 's.choose'));
      const types = raws.map(({ type }) => type).join(', ');
      if (types === (firstTypes ??= types)) return raws;
      throw new UsageError(`the branches of s.choose return different types: [${firstTypes}] and [${types}]`);
    };
    const [first, second] = [then, otherwise].map((branch) => () => draft.inside('s.choose', () => results(branch)));
    return draft.raw.choose(test, first, second).map((raw) => new Expr(draft, raw)) as unknown as V;
  }

  /** Runs `body` as long as `condition` holds. Both are called once, to write their code. */
  while(condition: () => Expr<'bool'>, body: () => void, control: LoopControl = 'default'): void {
    const { draft } = this;
    draft.assertOpen();
    for (const callback of [condition, body]) expectCallback(callback, 's.while');
    expectName(control, LOOP_CONTROLS, 'loop control');
    const test = (): SpirvExpr<'bool'> => {
      const { reads } = draft;
      const value = this.condition(condition(), 's.while');
      if (draft.reads > reads || value.constant === 0) return value;
      throw new UsageError('the condition of s.while never changes: let it read a variable, with .get()');
    };
    draft.raw.while(
      () => draft.inside('s.while', test),
      () => draft.inside('s.while', body),
      control,
    );
  }

  /** Runs `body` for `0` to `count - 1`. */
  loop(count: Position, body: (i: Expr<'i32'>) => void, control: LoopControl = 'default'): void {
    const { draft } = this;
    const call = 'the count of s.loop';
    const end = typeof count === 'number' ? operandOf(draft, count, 'i32', call) : wordOf(draft, count, call);
    expectCallback(body, 's.loop');
    expectName(control, LOOP_CONTROLS, 'loop control');
    draft.raw.loop(end.as('i32'), (i) => draft.inside('s.loop', () => body(new Expr(draft, i))), control);
  }

  /** The SPIR-V module, whose entry point is `main`. The shader cannot change afterwards. */
  finish(): Uint32Array {
    return this.draft.finish();
  }
}
