/**
 * Every contender runs in a process of its own, so that a crash costs one figure, and caches can start cold. A request
 * is a line of JSON on the child's standard input. Its reply is a marked line on standard output, which layers share.
 */
import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { ScoriaError } from '../src/base/errors.js';

export type Methods = Record<string, (request: never) => unknown>;

interface Reply {
  readonly result?: unknown;
  readonly failure?: string;
}

const REPLY_MARK = '@reply ';

export class Child<Served extends Methods> {
  private readonly process: ChildProcessByStdio<Writable, Readable, null>;
  private readonly ended: Promise<string>;
  private readonly waiting: ((reply: Reply) => void)[] = [];

  constructor(command: string, args: readonly string[], env: NodeJS.ProcessEnv = {}) {
    this.process = spawn(command, args, { env: { ...process.env, ...env }, stdio: ['pipe', 'pipe', 'inherit'] });
    // The end of the process reports a broken pipe.
    this.process.stdin.on('error', () => {});
    this.ended = new Promise((resolve) => {
      this.process.on('error', ({ message }) => resolve(message));
      this.process.on('close', (status, signal) => resolve(`crashed (${signal ?? `status ${status}`})`));
    });
    createInterface(this.process.stdout).on('line', (line) => {
      const [other, reply] = line.split(REPLY_MARK);
      if (other) console.error(other);
      if (reply) this.waiting.shift()?.(JSON.parse(reply) as Reply);
    });
  }

  /** Requests are served in order. */
  async call<Name extends keyof Served>(
    method: Name,
    request: Parameters<Served[Name]>[0],
  ): Promise<Awaited<ReturnType<Served[Name]>>> {
    const replied = new Promise<Reply>((resolve) => this.waiting.push(resolve));
    this.process.stdin.write(`${JSON.stringify({ method, request })}\n`);
    const { result, failure } = await Promise.race([replied, this.ended.then((failure): Reply => ({ failure }))]);
    if (failure !== undefined) throw new ScoriaError(failure);
    return result as Awaited<ReturnType<Served[Name]>>;
  }

  async close(): Promise<void> {
    this.process.stdin.end();
    await this.ended;
  }
}

/** The child's side. It returns when the parent closes it. */
export async function serve(methods: Methods): Promise<void> {
  for await (const line of createInterface(process.stdin)) {
    const { method, request } = JSON.parse(line) as { method: string; request: never };
    let reply: Reply;
    try {
      reply = { result: await methods[method](request) };
    } catch (error) {
      if (!(error instanceof ScoriaError)) console.error(error);
      reply = { failure: (error as Error).message };
    }
    console.log(REPLY_MARK + JSON.stringify(reply));
  }
}
