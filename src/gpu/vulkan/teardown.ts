/**
 * A worker may end, or be terminated, without disposing anything, and a terminated one runs no more JavaScript. So in a
 * worker every Vulkan object is also listed natively, and Node has what is left of the list destroyed at the end.
 */
import { isMainThread } from 'node:worker_threads';
import koffi from 'koffi';
import { COMMANDS } from './generated/tables.js';
import { symbolOf, type EntryPoints } from './loader.js';
import { nodeSupport, type Address, type NodeSupport } from './node-support.js';

/** The place in which a command is about to create an object. */
export interface LedgerEntry {
  readonly address: bigint;
  /** Returns the handle once the command is over, or zero if it made none. */
  settle(): bigint;
}

let list: Address | undefined;

/** Undefined on the main thread, whose objects end with the process. */
export function ledgerFor(entry: EntryPoints): Ledger | undefined {
  const support = isMainThread ? undefined : nodeSupport();
  if (!support) return undefined;
  if (list === undefined) {
    list = support.teardownCreate();
    const addHook = support.node.func('int napi_add_env_cleanup_hook(void *, uint64_t, uint64_t)');
    addHook(koffi.node.env, symbolOf(support.library, 'scoriaTeardownRun'), list);
  }
  return new Ledger(support, list, entry);
}

/** The command that destroys what `command` makes, if that is an object which no pool destroys. */
function destroyerOf(command: string): string | undefined {
  if (command === 'vkAllocateMemory') return 'vkFreeMemory';
  const name = /^vkCreate\w+Pipelines/.test(command) ? 'vkDestroyPipeline' : command.replace(/^vkCreate/, 'vkDestroy');
  return name !== command && name in COMMANDS ? name : undefined;
}

/** An instance and a device are destroyed by their own handle. All else is destroyed through one of the two. */
const STANDS_ALONE = /^vkDestroy(Instance|Device)$/;

/** The objects of one instance and its devices. */
export class Ledger {
  /** The live objects, by destroying command, parent and handle. Drivers may give equal objects one handle. */
  private readonly entries = new Map<string, Address[]>();

  constructor(
    private readonly support: NodeSupport,
    private readonly list: Address,
    private readonly entryPoints: EntryPoints,
  ) {}

  /** Call before any command that has an output. */
  expect(command: string, [first]: readonly unknown[]): LedgerEntry | undefined {
    const destroyer = destroyerOf(command);
    if (destroyer === undefined) return undefined;
    const { support, list, entryPoints, entries } = this;
    const parent = STANDS_ALONE.test(destroyer) ? 0n : (first as bigint);
    const isOfInstance = COMMANDS[destroyer].parameters[0].name === 'instance';
    const lookup = isOfInstance ? entryPoints.getInstanceProcAddr : entryPoints.getDeviceProcAddr;
    const address = BigInt(support.teardownAdd(list, lookup, destroyer, parent));
    const settle = (): bigint => {
      const handle = BigInt(koffi.decode.uint64(address));
      const key = `${destroyer} ${parent} ${handle}`;
      if (handle === 0n) support.teardownRemove(list, address);
      else entries.set(key, [...(entries.get(key) ?? []), address]);
      return handle;
    };
    return { address, settle };
  }

  /** Call before any command that has none. */
  forget(command: string, [first, second]: readonly unknown[]): void {
    if (!command.startsWith('vkDestroy') && command !== 'vkFreeMemory') return;
    if (!STANDS_ALONE.test(command)) return this.remove(`${command} ${first} ${second}`);
    // What the application left on a device cannot be destroyed after it.
    for (const key of [...this.entries.keys()].filter((each) => each.includes(` ${first} `))) {
      while (this.entries.has(key)) this.remove(key);
    }
    this.remove(`${command} 0 ${first}`);
  }

  private remove(key: string): void {
    const listed = this.entries.get(key);
    if (listed) this.support.teardownRemove(this.list, listed.pop() as Address);
    if (listed?.length === 0) this.entries.delete(key);
  }
}
