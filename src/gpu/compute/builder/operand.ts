/** What a user may pass where a kernel needs a value. */
import { componentOf } from '../../../spirv/shader/types.js';
import { UsageError } from '../../vulkan/errors.js';
import { type Draft, type Birthplace, type Raw, refuseCoercion, spread } from './draft.js';
import { FUNCTIONS, type FunctionName } from './functions.js';
import { ANY, type Domain, expectDomain, show, type ValueType } from './types.js';

const UNUSED_CONDITION =
  "this condition is never used. JavaScript's if, while, ?:, !, && and || take every shader value for true: " +
  'use s.if, s.while, .select, .not, .and and .or';

/** Has a method for each of the functions of floats. */
const WithFunctions = class {} as new () => { [Name in FunctionName]: <Self>(this: Self) => Self };
for (const name of Object.keys(FUNCTIONS)) {
  Object.defineProperty(WithFunctions.prototype, name, {
    value(this: { call(name: string): unknown }): unknown {
      return this.call(name);
    },
  });
}

/** A value of the compiler's builder, with the place where it was made. */
export class Handle<T extends ValueType> extends WithFunctions {
  readonly type: T;
  readonly #raw: Raw;
  readonly #origin: Birthplace;

  /** @internal */
  constructor(draft: Draft, raw: Raw) {
    super();
    this.type = raw.type as T;
    this.#raw = raw;
    this.#origin = draft.origin;
    if (raw.type === 'bool') draft.unusedConditions.set(this, new UsageError(UNUSED_CONDITION));
  }

  /** @internal */
  get draft(): Draft {
    return this.#origin.draft;
  }

  /** @internal */
  usedIn(draft: Draft, call: string): Raw {
    draft.assertReaches(this.#origin, 'value', call);
    draft.unusedConditions.delete(this);
    return this.#raw;
  }

  [Symbol.toPrimitive](): never {
    return refuseCoercion(`a shader's ${this.type}`);
  }
}

function adviceFor(given: unknown): string {
  if (typeof given === 'number') return ': give it a type with s.constant';
  if (typeof given === 'boolean') return ': compare with .eq, .lt and the like, and negate with .not';
  return given instanceof Object && 'get' in given ? ': read a variable with .get()' : '';
}

/** An argument that must be a shader value. */
export function valueOf(draft: Draft, given: unknown, call: string, domain: Domain = ANY): Raw {
  if (!(given instanceof Handle)) {
    const shown = given instanceof Object && 'get' in given ? 'a variable' : show(given);
    throw new UsageError(`${call} takes a shader value, not ${shown}${adviceFor(given)}`);
  }
  const raw = given.usedIn(draft, call);
  expectDomain(raw.type, domain, call);
  return raw;
}

/** An argument of `type`. A number stands for a constant, and a scalar for a vector of it. */
export function operandOf(draft: Draft, given: unknown, type: ValueType, call: string): Raw {
  draft.assertOpen();
  if (typeof given === 'number') return draft.constant(type, given, call);
  const raw = valueOf(draft, given, call);
  if (raw.type === type) return raw;
  if (raw.type === componentOf(type)) return spread(raw, type);
  throw new UsageError(`${call} needs ${type}, not ${raw.type}: convert it with .to, or keep its bits with .as`);
}

/** A position or a count, which may be signed or unsigned. */
export function wordOf(draft: Draft, given: unknown, call: string): Raw {
  if (typeof given === 'number') return operandOf(draft, given, 'u32', call);
  const raw = valueOf(draft, given, call);
  if (raw.type === 'i32' || raw.type === 'u32') return raw.as('u32');
  throw new UsageError(`${call} needs i32 or u32, not ${raw.type}: convert it with .to`);
}
