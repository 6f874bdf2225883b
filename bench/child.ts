/**
 * Every contender runs in a process of its own, so that a crash costs one figure, and caches can start cold. A request
 * is a line of JSON on the child's standard input. Its reply is a marked line on standard output, which layers share.
 */
import { type ChildProcess, type ChildProcessByStdio, spawn } from 'node:child_process';
import { appendFileSync, closeSync, openSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import type { Readable, Writable } from 'node:stream';
import { ScoriaError } from '../src/base/errors.js';

export type Methods = Record<string, (request: never) => unknown>;

interface Reply {
  readonly result?: unknown;
  readonly failure?: string;
}

const REPLY_MARK = '@reply ';

export class TimeLimitError extends ScoriaError {}

const living = new Set<ChildProcess>();

// A child that is busy or hangs would not notice that its parent has gone, and would keep the GPU.
process.on('exit', () => living.forEach((child) => child.kill('SIGKILL')));

export class Child<Served extends Methods> {
  private readonly process: ChildProcessByStdio<Writable, Readable, null>;
  private readonly ended: Promise<string>;
  private readonly exited: Promise<unknown>;
  private readonly waiting: ((reply: Reply) => void)[] = [];

  /** What the child prints goes to the file `log`, or else to standard error. */
  constructor(command: string, args: readonly string[], env: NodeJS.ProcessEnv = {}, log?: string) {
    if (log !== undefined) writeFileSync(log, '');
    const errors = log === undefined ? 'inherit' : openSync(log, 'a');
    const child = spawn(command, args, { env: { ...process.env, ...env }, stdio: ['pipe', 'pipe', errors] });
    if (errors !== 'inherit') closeSync(errors);
    this.process = child as typeof this.process;
    living.add(child);
    // The end of the process reports a broken pipe.
    this.process.stdin.on('error', () => {});
    this.ended = new Promise((resolve) => {
      child.on('error', ({ message }) => resolve(message));
      child.on('close', (status, signal) => resolve(`crashed (${signal ?? `status ${status}`})`));
    });
    this.exited = new Promise((resolve) => child.on('error', resolve).on('exit', resolve)).then(() =>
      living.delete(child),
    );
    createInterface(this.process.stdout).on('line', (line) => {
      const [other, reply] = line.split(REPLY_MARK);
      if (other && log !== undefined) appendFileSync(log, `${other}\n`);
      else if (other) console.error(other);
      if (reply) this.waiting.shift()?.(JSON.parse(reply) as Reply);
    });
  }

  /** Requests are served in order. A child that does not answer within `seconds` is killed. */
  async call<Name extends keyof Served>(
    method: Name,
    request: Parameters<Served[Name]>[0],
    seconds?: number,
  ): Promise<Awaited<ReturnType<Served[Name]>>> {
    const replied = new Promise<Reply>((resolve) => this.waiting.push(resolve));
    this.process.stdin.write(`${JSON.stringify({ method, request })}\n`);
    const answer = Promise.race([replied, this.ended.then((failure): Reply => ({ failure }))]);
    const { result, failure } = await this.within(seconds, answer);
    if (failure !== undefined) throw new ScoriaError(failure);
    return result as Awaited<ReturnType<Served[Name]>>;
  }

  /** Lets the child finish, and write its caches. */
  async close(seconds?: number): Promise<void> {
    this.process.stdin.end();
    await this.within(seconds, this.ended);
  }

  async kill(): Promise<void> {
    this.process.kill('SIGKILL');
    // The child's own children may hold its output open.
    this.process.stdout.destroy();
    await this.exited;
  }

  private async within<T>(seconds: number | undefined, work: Promise<T>): Promise<T> {
    if (seconds === undefined) return work;
    let timer: NodeJS.Timeout | undefined;
    const late = new Promise<undefined>((resolve) => (timer = setTimeout(() => resolve(undefined), 1000 * seconds)));
    const result = await Promise.race([work, late]);
    clearTimeout(timer);
    if (result !== undefined) return result;
    await this.kill();
    throw new TimeLimitError(`no answer in ${seconds} s`);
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
