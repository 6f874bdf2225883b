/** The script of a `HelperThread`. */
import { parentPort, receiveMessageOnPort, workerData } from 'node:worker_threads';
import type { Shape } from '../../base/shape.js';
import type { WatchedGraph } from '../../formats/convert/overflow-probe.js';
import type { VgfModel } from '../../formats/vgf/model.js';
import type { Graph } from '../../graph/ir.js';
import { probeModelOf, type ProbeModel } from '../checks/probe-model.js';
import { ReferenceRunner } from '../reference-runner.js';
import { Workload } from '../workload.js';
import { Converter, type Conversion, type ConversionRequest } from './converter.js';
import { received, sendable, type HelperData, type HelperMessage } from './helper-thread.js';
import { packMessage, unpack, type Packed } from './portable.js';
import { readModel, type FixedModel, type ModelFace, type Origin, type ReadOptions } from './reading.js';
import { fetchWeights } from './shelf.js';

export type SentSource = string | Uint8Array | { readonly packed: Packed<VgfModel | Graph> };

export interface SentReading {
  readonly face: ModelFace;
  readonly model?: Packed<FixedModel>;
  readonly origin?: Origin;
  /** The buffers that hold the model's weights, which were moved and not copied. */
  readonly buffers: readonly ArrayBuffer[];
}

export interface SentConversion extends Pick<SentReading, 'buffers'> {
  readonly conversion: Packed<Conversion>;
}

export interface SentProbe extends Pick<SentReading, 'buffers'> {
  readonly probe: Packed<ProbeModel>;
}

const PROGRESS_BYTES = 4 << 20;
const PROGRESS_OPERATORS = 32;

const converters = new Map<number, Converter>();

/** Calls a listener on the model's thread, and waits for its answer. */
function ask<Answer>(name: string, ...values: unknown[]): Answer {
  const { answers, answered } = workerData as HelperData;
  Atomics.store(answered, 0, 0);
  parentPort?.postMessage({ notice: [name, values] });
  Atomics.wait(answered, 0, 0);
  const { value, error } = receiveMessageOnPort(answers)?.message as HelperMessage;
  if (error) throw received(error);
  return value as Answer;
}

export const HELPER = {
  read(
    source: SentSource,
    options: Pick<ReadOptions, 'conversion' | 'inputShapes' | 'room'> & { readonly asksForExternals: boolean },
  ): SentReading {
    let [done, told] = [0, 0];
    const reading = readModel(typeof source === 'object' && 'packed' in source ? unpack(source.packed) : source, {
      ...options,
      readExternal: options.asksForExternals ? (...range): Uint8Array => ask('readExternal', ...range) : undefined,
      openShelf: () => ask('openShelf'),
      warn: (message) => void ask('warn', message),
      onRead: (bytes) => void ((done += bytes) - told >= PROGRESS_BYTES && ask('onRead', (told = done))),
      onImport: (count, total) => void (count > 0 && count % PROGRESS_OPERATORS === 0 && ask('onImport', count, total)),
    });
    const buffers = new Set<ArrayBuffer>();
    const note = (bytes: Uint8Array): Uint8Array => {
      if (bytes.buffer instanceof ArrayBuffer && bytes.buffer.byteLength >= 1 << 16) buffers.add(bytes.buffer);
      return bytes;
    };
    try {
      const model = reading.model && packMessage(reading.model, note);
      return { face: reading.face, model, origin: reading.origin, buffers: [...buffers] };
    } finally {
      reading.close();
    }
  },

  adopt(id: number, ...model: ConstructorParameters<typeof Converter>): void {
    converters.set(id, new Converter(...model));
  },

  forget: (id: number): boolean => converters.delete(id),

  convert(id: number, request: ConversionRequest): SentConversion {
    const conversion = (converters.get(id) as Converter).convert(request);
    const { model, buffers = [] } = conversion.model ? fetchWeights(conversion.model) : {};
    return { conversion: packMessage({ ...conversion, model }), buffers };
  },

  /** Takes the graph itself, or an adopted model's number and the shapes. */
  probe(source: Packed<WatchedGraph> | readonly [number, readonly Shape[]]): SentProbe {
    const watched = Array.isArray(source)
      ? (converters.get(source[0] as number) as Converter).exact(source[1] as Shape[]).checks!.watched!
      : unpack(source as Packed<WatchedGraph>);
    const probe = probeModelOf(watched);
    const { model, buffers } = fetchWeights(probe.model);
    return { probe: packMessage({ ...probe, model }), buffers };
  },

  evaluate: (model: Packed<VgfModel>, inputs: readonly Uint8Array[]): Uint8Array[] =>
    new ReferenceRunner(Workload.fromVgf(unpack(model))).evaluate(inputs),
};

parentPort?.on('message', ([name, values]: [keyof typeof HELPER, never[]]) => {
  try {
    const value = (HELPER[name] as (...values: never[]) => unknown)(...values);
    parentPort?.postMessage({ value }, [...((value as Partial<SentReading> | undefined)?.buffers ?? [])]);
  } catch (error) {
    parentPort?.postMessage({ error: sendable(error) });
  }
});
