/**
 * Receives the messages of `VK_EXT_debug_utils`. Drivers and layers also report from threads of their own, and koffi
 * makes such a thread wait for the event loop that owns the callback. Were that the main one, blocked in the very call
 * that caused the message, both would wait for ever. So a worker owns the callback, and posts what it hears.
 */
import { createRequire } from 'node:module';
import { MessageChannel, receiveMessageOnPort, Worker, type MessagePort } from 'node:worker_threads';
import { invariant } from '../../base/errors.js';
import { DebugUtilsMessageSeverity, DebugUtilsMessageType } from './generated/constants.js';
import { STRUCTS } from './generated/tables.js';
import type { VkDebugUtilsMessengerCreateInfoEXT } from './generated/types.js';

export type Severity = 'debug' | 'info' | 'warning' | 'error';

export interface LogMessage {
  readonly severity: Severity;
  readonly text: string;
  /** Such as a validation rule's VUID. */
  readonly id?: string;
}

export type Log = (message: LogMessage) => void;

const SEVERITIES: Readonly<Record<Severity, number>> = {
  debug: DebugUtilsMessageSeverity.VERBOSE,
  info: DebugUtilsMessageSeverity.INFO,
  warning: DebugUtilsMessageSeverity.WARNING,
  error: DebugUtilsMessageSeverity.ERROR,
};

const START_TIMEOUT_MS = 60_000;

const RELAY_SOURCE = `
  const { koffiPath, port, callback, offsets } = require('node:worker_threads').workerData;
  const koffi = require(koffiPath);
  const relay = (severity, _types, data, listener) => {
    const [id, text] = offsets.map((offset) => koffi.decode(data, offset, 'str') ?? undefined);
    port.postMessage({ listener, severity, id, text });
    return 0;
  };
  const type = koffi.pointer(koffi.proto('uint32_t', ['uint32_t', 'uint32_t', 'void *', 'uint64_t']));
  Atomics.store(callback, 0, koffi.register(relay, type));
  Atomics.notify(callback, 0);
  port.on('message', () => {});
`;

interface Relayed {
  readonly listener: number;
  readonly severity: number;
  readonly id?: string;
  readonly text: string;
}

const listeners = new Map<number, Log>();
let listenerCount = 0;
let relay: { readonly port: MessagePort; readonly callback: bigint } | undefined;

function startRelay(): NonNullable<typeof relay> {
  const { port1, port2 } = new MessageChannel();
  const callback = new BigInt64Array(new SharedArrayBuffer(8));
  const { fields } = STRUCTS.VkDebugUtilsMessengerCallbackDataEXT;
  const offsets = ['pMessageIdName', 'pMessage'].map((name) => fields.find((field) => field.name === name)?.offset);
  const workerData = { koffiPath: createRequire(import.meta.url).resolve('koffi'), port: port2, callback, offsets };
  new Worker(RELAY_SOURCE, { eval: true, execArgv: [], workerData, transferList: [port2] }).unref();
  Atomics.wait(callback, 0, 0n, START_TIMEOUT_MS);
  invariant(callback[0] !== 0n, 'the thread that receives Vulkan messages did not start');
  port1.on('message', deliver).unref();
  return { port: port1, callback: callback[0] };
}

function deliver({ listener, severity, id, text }: Relayed): void {
  const name = (Object.keys(SEVERITIES) as Severity[]).find((key) => SEVERITIES[key] === severity) ?? 'error';
  listeners.get(listener)?.({ severity: name, id, text });
}

/** Delivers the messages that have arrived, without waiting for the event loop to. */
export function flushMessages(): void {
  if (relay === undefined) return;
  for (let next; (next = receiveMessageOnPort(relay.port));) deliver(next.message as Relayed);
}

export interface Listener {
  readonly createInfo: VkDebugUtilsMessengerCreateInfoEXT;
  close(): void;
}

export function listen(log: Log, least: Severity): Listener {
  relay ??= startRelay();
  const listener = ++listenerCount;
  listeners.set(listener, log);
  const wanted = Object.values(SEVERITIES).filter((bit) => bit >= SEVERITIES[least]);
  return {
    createInfo: {
      messageSeverity: wanted.reduce((bits, bit) => bits | bit),
      messageType: DebugUtilsMessageType.GENERAL | DebugUtilsMessageType.VALIDATION | DebugUtilsMessageType.PERFORMANCE,
      pfnUserCallback: relay.callback,
      pUserData: BigInt(listener),
    },
    close(): void {
      flushMessages();
      listeners.delete(listener);
    },
  };
}

export function logToStandardError({ severity, text }: LogMessage): void {
  console.error(`vulkan ${severity}: ${text}`);
}
