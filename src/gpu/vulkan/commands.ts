/**
 * Vulkan's commands as JavaScript functions: `vkCreateFence(device, &info, NULL, &fence)` is
 * `fence = vk.createFence(device, {})`. Outputs are returned, enumerations are complete, and a failure throws.
 */
import koffi, { type TypeObject } from 'koffi';
import { UnsupportedError } from '../../base/errors.js';
import { errorOfResult } from './errors.js';
import { Result } from './generated/constants.js';
import { COMMANDS, STRUCTS } from './generated/tables.js';
import type { VulkanCommands } from './generated/types.js';
import type { Parameter, CommandSignature } from './layout.js';
import type { Ledger } from './teardown.js';
import { addressOf, Arguments, isPointer, lengthOf, loadValues, loadChain, type NativePlace } from './marshal.js';

/** `vkGetInstanceProcAddr` or `vkGetDeviceProcAddr` for one handle. Zero means that there is no such command. */
export type CommandLookup = (name: string) => bigint;

type Native = ReturnType<ReturnType<typeof koffi.load>['func']>;
type Values = Record<string, unknown>;

const NATIVE_TYPES: Readonly<Record<string, string>> = {
  bool: 'uint32_t',
  u32: 'uint32_t',
  i32: 'int32_t',
  result: 'int32_t',
  f32: 'float',
};

/** A list that is still incomplete after this many tries never will be complete. */
const MOST_ENUMERATIONS = 8;

/** koffi never frees a type, so each is made once. */
const prototypes = new Map<string, TypeObject>();
const spareArguments: Arguments[] = [];

export function nativeCommand(lookup: CommandLookup, name: string): Native {
  const address = lookup(name);
  if (address === 0n) throw new UnsupportedError(`${name} is not available: its extension is missing or not enabled`);
  const { returns, parameters } = COMMANDS[name];
  const nativeType = (type: string): string => NATIVE_TYPES[type] ?? 'uint64_t';
  const types = parameters.map((parameter) => (isPointer(parameter) ? 'uint64_t' : nativeType(parameter.type)));
  if (!prototypes.has(name)) prototypes.set(name, koffi.proto(returns ? nativeType(returns) : 'void', types));
  return koffi.decode(address, prototypes.get(name) as TypeObject) as Native;
}

/** Each command is looked up when it is first called. `ledger` is told of every object that is made or destroyed. */
export function bindCommands(lookup: CommandLookup, ledger?: Ledger): VulkanCommands {
  const commands: Values = {};
  for (const [name, signature] of Object.entries(COMMANDS)) {
    let native: Native | undefined;
    commands[name[2].toLowerCase() + name.slice(3)] = (...values: unknown[]): unknown => {
      native ??= nativeCommand(lookup, name);
      const memory = spareArguments.pop() ?? new Arguments();
      try {
        return new Call(name, signature, native, memory, values, ledger).make();
      } finally {
        memory.reset();
        spareArguments.push(memory);
      }
    };
  }
  return commands as unknown as VulkanCommands;
}

/** Runs a command that creates one object on a thread of Node's pool. What `values` point to must outlive the call. */
export function createOnThread(
  lookup: CommandLookup,
  ledger: Ledger | undefined,
  name: string,
  values: readonly unknown[],
): Promise<bigint> {
  return new Call(name, COMMANDS[name], nativeCommand(lookup, name), new Arguments(), values, ledger).createOnThread();
}

class Call {
  private readonly given: Values = {};
  /** What the caller asks of the output: the chain to fill, say. */
  private readonly template: unknown;

  constructor(
    private readonly name: string,
    private readonly signature: CommandSignature,
    private readonly native: Native,
    private readonly memory: Arguments,
    private readonly values: readonly unknown[],
    private readonly ledger?: Ledger,
  ) {
    let position = 0;
    for (const { name, role } of signature.parameters) if (role === undefined) this.given[name] = values[position++];
    this.template = values[position];
  }

  make(): unknown {
    const output = this.signature.parameters.find(({ role }) => role === 'output');
    if (output === undefined) {
      this.ledger?.forget(this.name, this.values);
      const result = this.invoke();
      return this.signature.returns === 'bigint' ? BigInt(result) : result;
    }
    if (output.type === 'chain') {
      const address = this.memory.pointTo(output, this.template);
      this.invoke(address);
      return loadChain(address, this.template as Values);
    }
    if (this.signature.parameters.some(({ role }) => role === 'enumerated')) return this.enumerate(output);
    const templates = Array.isArray(this.template) ? this.template : this.blanks(output, this.outputCount(output));
    const entry = templates.length === 1 ? this.ledger?.expect(this.name, this.values) : undefined;
    let results: unknown[];
    if (entry) {
      try {
        this.invoke(entry.address);
      } finally {
        results = [entry.settle()];
      }
    } else {
      const place = this.memory.store(output.type, templates);
      this.invoke(addressOf(place));
      results = loadValues(place, output.type, templates.length, templates);
    }
    return output.count === undefined ? results[0] : results;
  }

  createOnThread(): Promise<bigint> {
    const place = this.memory.allocate(8);
    const entry = this.ledger?.expect(this.name, this.values);
    return new Promise((resolve, reject) => {
      this.native.async(...this.nativeValues(entry?.address ?? addressOf(place)), (error: Error, result: number) => {
        const handle = entry?.settle() ?? (loadValues(place, 'bigint', 1)[0] as bigint);
        if (error || result < 0) reject(error ?? errorOfResult(this.name, result));
        else resolve(handle);
      });
    });
  }

  /** Asks for the count and then for the items, and again if more have appeared in between. */
  private enumerate(output: Parameter): unknown {
    const count = this.memory.allocate(8);
    const readCount = (): number => loadValues(count, 'u64', 1)[0] as number;
    for (let attempt = 0; attempt < MOST_ENUMERATIONS; attempt++) {
      this.invoke(0n, count);
      const isBytes = output.type === 'bytes';
      const templates = isBytes ? [] : this.blanks(output, readCount());
      const place = isBytes ? this.memory.allocate(readCount()) : this.memory.store(output.type, templates);
      if (readCount() > 0 && this.invoke(addressOf(place), count) === Result.INCOMPLETE) continue;
      if (isBytes) return place.chunk.bytes.slice(place.offset, place.offset + readCount());
      return loadValues(place, output.type, readCount(), templates);
    }
    throw errorOfResult(this.name, Result.INCOMPLETE);
  }

  private blanks(output: Parameter, count: number): unknown[] {
    return new Array<unknown>(count).fill(output.type in STRUCTS ? (this.template ?? {}) : 0);
  }

  /** The registry gives it as a parameter, or as `pInfo->member`. */
  private outputCount({ count }: Parameter): number {
    if (count === undefined) return 1;
    const [parameter, member] = count.split('->');
    if (member === undefined) return this.lengthCountedBy(parameter);
    const info = this.given[parameter] as Values;
    const type = this.signature.parameters.find(({ name }) => name === parameter)?.type ?? '';
    const array = STRUCTS[type].fields.find((field) => field.count === member);
    return (info[member] as number | undefined) ?? lengthOf(array && info[array.name]);
  }

  private lengthCountedBy(countName: string): number {
    const array = this.signature.parameters.find(({ count }) => count === countName) as Parameter;
    return lengthOf(array.role === 'output' ? this.template : this.given[array.name]);
  }

  private invoke(output: bigint = 0n, count?: NativePlace): number {
    const result = this.native(...this.nativeValues(output, count)) as number;
    if (this.signature.returns === 'result' && result < 0) throw errorOfResult(this.name, result);
    return result;
  }

  private nativeValues(output: bigint, count?: NativePlace): unknown[] {
    return this.signature.parameters.map((parameter) => {
      if (parameter.role === 'null') return 0;
      if (parameter.role === 'output') return output;
      if (parameter.role === 'enumerated') return addressOf(count as NativePlace);
      if (parameter.role === 'length') return this.lengthCountedBy(parameter.name);
      const value = this.given[parameter.name];
      if (isPointer(parameter)) return this.memory.pointTo(parameter, value);
      return parameter.type === 'bool' ? Number(value) : value;
    });
  }
}
