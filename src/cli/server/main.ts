/**
 * Serves scenarios and models to one client, in Python or C++, which starts this program with its own process id.
 *
 * A request is JSON, `{ call, args, on, cwd, release }`, and then the byte strings for which `{ "$bytes": N }` stands in
 * `args`. `on` is the number of an object, and `release` lists those that the client has dropped. A reply is `ok`, the
 * result as JSON and its byte strings; or the name of an error's class, and its message.
 */
import { Worker } from 'node:worker_threads';
import { ScoriaError } from '../../base/errors.js';
import { decodeUtf8, encodeUtf8 } from '../../base/utf8.js';
import { UsageError } from '../../gpu/vulkan/errors.js';
import { attempt } from '../../host/errors.js';
import { Remote, type Calls } from './calls.js';
import { Channel } from './channel.js';

interface Request {
  /** Absent from a request that only releases. */
  readonly call?: string;
  readonly args?: unknown;
  readonly on?: number;
  readonly cwd?: string;
  readonly release?: readonly number[];
}

/** The services, by the first word of a function's name. Only those in use are loaded. */
const SERVICES: Readonly<Record<string, () => Promise<{ FUNCTIONS: Calls }>>> = {
  model: () => import('./models.js'),
  scenario: () => import('./scenarios.js'),
};

/** A call may block this thread for as long as a device likes, so another one sees that the client has died. */
const WATCHDOG = `
  const { client, parent } = require('node:worker_threads').workerData;
  setInterval(() => {
    try {
      if (process.ppid === parent) return process.kill(client, 0);
    } catch {}
    process.kill(process.pid, 'SIGKILL');
  }, 200);`;

const objects = new Map<number, Remote>();
let objectCount = 0;

function release(handles: Iterable<number>): void {
  for (const handle of handles) {
    objects.get(handle)?.dispose();
    objects.delete(handle);
  }
}

async function perform({ call, args, on, cwd, release: dropped = [] }: Request): Promise<unknown> {
  release(dropped);
  if (call === undefined) return undefined;
  if (cwd) attempt(`enter ${cwd}`, () => process.chdir(cwd));
  const [service, name] = on === undefined ? call.split('.') : ['', call];
  const calls = on === undefined ? (await SERVICES[service]?.())?.FUNCTIONS : objects.get(on)?.methods;
  if (!calls?.[name]) throw new UsageError(`the server has no ${call}: it is from another release than its client`);
  const result = await calls[name](args);
  if (!(result instanceof Remote)) return result;
  objects.set(++objectCount, result);
  return objectCount;
}

async function answer([json, ...given]: readonly Uint8Array[]): Promise<Uint8Array[]> {
  try {
    const withBytes = (_: string, value: { $bytes?: unknown } | null): unknown =>
      typeof value?.$bytes === 'number' ? given[value.$bytes] : (value ?? undefined);
    const result = await perform(JSON.parse(decodeUtf8(json), withBytes) as Request);
    const taken: Uint8Array[] = [];
    const text = JSON.stringify(result ?? null, (_, value: unknown) =>
      value instanceof Uint8Array ? { $bytes: taken.push(value) - 1 } : value,
    );
    return [encodeUtf8('ok'), encodeUtf8(text), ...taken];
  } catch (error) {
    const { name, message, stack } = error as Error;
    const bug = ['ScoriaError', `this is a bug in Scoria; please report it.\n${stack}`];
    return (error instanceof ScoriaError ? [name, message] : bug).map((text) => encodeUtf8(text));
  }
}

const channel = new Channel();
// A client that has died but is not yet reaped still answers to its id. The change of parent shows its death.
const workerData = { client: Number(process.argv[2]), parent: process.ppid };
new Worker(WATCHDOG, { eval: true, stdout: true, stderr: true, workerData }).unref();
for (let request; (request = channel.receive());) {
  if (!channel.send(await answer(request))) break;
}
release([...objects.keys()].reverse());
process.exit();
