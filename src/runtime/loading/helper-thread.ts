/** A worker that does a model's long work in JavaScript, so that the event loop keeps running. */
import { join } from 'node:path';
import { MessageChannel, Worker, type MessagePort, type TransferListItem } from 'node:worker_threads';
import { ValueError } from '../../base/convert-values.js';
import { FormatError, GraphError, LimitError, ScoriaError, UnsupportedError, UsageError } from '../../base/errors.js';
import { PACKAGE_ROOT } from '../../host/package.js';
import type { HELPER } from './helper.js';

export interface SentError {
  readonly name: string;
  readonly message: string;
  readonly stack?: string;
}

/** A call's result or error, or a notice that it gives on the way, for which it may be waiting. */
export interface HelperMessage {
  readonly value?: unknown;
  readonly error?: SentError;
  readonly notice?: readonly [string, unknown[]];
}

export interface HelperData {
  /** The answer to a notice is posted here, and then `answered` is set. */
  readonly answers: MessagePort;
  readonly answered: Int32Array;
}

type Calls = typeof HELPER;
type Listeners = Readonly<Record<string, ((...values: never[]) => unknown) | undefined>>;

const ERRORS = [FormatError, GraphError, LimitError, ScoriaError, UnsupportedError, UsageError, ValueError];

export function sendable(error: unknown): SentError {
  const { name = 'Error', message = String(error), stack } = (error ?? {}) as Partial<Error>;
  return {
    name: error instanceof ScoriaError && !ERRORS.some((type) => type.name === name) ? 'ScoriaError' : name,
    message,
    stack,
  };
}

export function received({ name, message, stack }: SentError): Error {
  const type = ERRORS.find((each) => each.name === name);
  return type ? new type(message) : Object.assign(new Error(message), { name, stack });
}

export class HelperThread {
  /** Resolves once the worker can do nothing more. */
  readonly exited: Promise<unknown>;
  private readonly worker: Worker;
  private readonly answers: MessagePort;
  private readonly answered = new Int32Array(new SharedArrayBuffer(4));
  /** The calls that have not returned, oldest first. The worker serves them in order. */
  private readonly calls: { resolve(value: unknown): void; reject(error: Error): void; listeners: Listeners }[] = [];
  private ending?: Error;

  constructor() {
    const { port1, port2 } = new MessageChannel();
    this.answers = port1;
    const workerData: HelperData = { answers: port2, answered: this.answered };
    const script = join(PACKAGE_ROOT, 'dist/runtime/loading/helper.js');
    // The application's own flags, such as --eval's, are not meant for this script.
    this.worker = new Worker(script, { workerData, transferList: [port2], execArgv: [] });
    this.worker.on('message', (message: HelperMessage) => this.receive(message));
    this.worker.on('error', (error) => this.end(error));
    this.exited = new Promise((resolve) => this.worker.once('exit', resolve));
    this.worker.unref();
  }

  get hasEnded(): boolean {
    return this.ending !== undefined;
  }

  call<Name extends keyof Calls>(
    name: Name,
    values: Parameters<Calls[Name]>,
    listeners: Listeners = {},
    transfer: readonly TransferListItem[] = [],
  ): Promise<ReturnType<Calls[Name]>> {
    return new Promise((resolve, reject) => {
      if (this.ending) return reject(this.ending);
      this.worker.postMessage([name, values], transfer);
      this.calls.push({ resolve, reject, listeners });
      this.worker.ref();
    });
  }

  /** Stops the worker at once, and fails the calls that it had not finished. */
  end(reason: Error = new UsageError('this model has been disposed')): void {
    this.ending ??= reason;
    for (const { reject } of this.calls.splice(0)) reject(reason);
    this.answers.close();
    void this.worker.terminate();
  }

  private receive({ value, error, notice }: HelperMessage): void {
    if (this.ending) return;
    if (notice) return this.answer(...notice);
    const call = this.calls.shift();
    if (this.calls.length === 0) this.worker.unref();
    if (error) call?.reject(received(error));
    else call?.resolve(value);
  }

  private answer(name: string, values: unknown[]): void {
    try {
      const value = this.calls[0].listeners[name]?.(...(values as never[]));
      // Cloning a view would copy the whole of its buffer.
      const answer =
        value instanceof Uint8Array ? new Uint8Array(value) : typeof value === 'number' ? value : undefined;
      this.answers.postMessage({ value: answer });
    } catch (error) {
      this.answers.postMessage({ error: sendable(error) });
    }
    Atomics.store(this.answered, 0, 1);
    Atomics.notify(this.answered, 0);
  }
}
