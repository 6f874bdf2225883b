/** Opens a model's device, reads the model and, if its shapes are known, compiles it: blocking, or on other threads. */
import { statSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { checkedSource, toByteSource, type ByteSource } from '../../base/byte-source.js';
import type { CheckedModel } from '../../formats/convert/convert.js';
import type { VgfModel } from '../../formats/vgf/model.js';
import { Device } from '../../gpu/compute/device.js';
import { NoDeviceError, UsageError } from '../../gpu/vulkan/errors.js';
import { orDispose, Owned } from '../../gpu/vulkan/owned.js';
import { detach } from '../../host/detach.js';
import { conversionOf, inputShapesOf, type AsyncModelOptions, type ModelOptions } from '../model-options.js';
import type { AnyModel } from '../model-source.js';
import { roomOf } from '../room.js';
import { StagedModel } from '../staged/staged-model.js';
import { HelperThread } from './helper-thread.js';
import type { SentSource } from './helper.js';
import { packMessage, shared, unpack } from './portable.js';
import { readModel, type FixedModel, type ModelFace } from './reading.js';
import { openShelf, type Shelf } from './shelf.js';
import { Specializer, type Subject } from './specializer.js';

/** A loaded model's insides. Disposing `parts` frees them all. */
export interface Loaded {
  readonly parts: Owned;
  readonly face: ModelFace;
  readonly specializer: Specializer;
  /** Runs the model in place of the specializer, where its shapes or loops depend on data. */
  readonly staged?: StagedModel;
  readonly device?: Device;
  readonly fallbackReason?: string;
}

type Chosen = Pick<Loaded, 'device' | 'fallbackReason'>;

/** The caller's bytes are copied this many at a time, between turns of the event loop. */
const PIECE_BYTES = 8 << 20;

export function load(source: AnyModel, options: ModelOptions): Loaded {
  const parts = new Owned('model');
  return orDispose(parts, () => {
    let chosen = givenDevice(options);
    try {
      chosen ??= { device: parts.own(Device.open({ ...options.deviceOptions, device: options.device as string })) };
    } catch (error) {
      chosen = fallBack(error, options);
    }
    const { device } = chosen;
    const { readExternal, warn } = options;
    const [conversion, inputShapes] = [conversionOf(options, device), inputShapesOf(options)];
    const onDevice = device && { room: roomOf(device), openShelf: (): Shelf | undefined => openShelf(parts) };
    const reading = readModel(source, { conversion, inputShapes, readExternal, warn, ...onDevice });
    const { face, origin, model, isBorrowed, buffers } = reading;
    try {
      const { specializer, staged } = runnersOf({ face, options, device, origin, path: pathOf(source) }, parts);
      if (model && !device) specializer.fix(unpack(packMessage(model, shared)));
      else if (model) {
        const weights = new HostWeights(model, buffers, isBorrowed);
        specializer.fix(weights.model);
        weights.release();
      }
      return { ...chosen, parts, face, specializer, staged };
    } finally {
      reading.close();
    }
  });
}

export async function loadAsync(source: AnyModel, options: AsyncModelOptions): Promise<Loaded> {
  const { signal, onProgress, readExternal, warn } = options;
  signal?.throwIfAborted();
  const parts = new Owned('model');
  const helper = new HelperThread();
  const stop = (): void => helper.end();
  parts.onDispose(stop);
  signal?.addEventListener('abort', stop);
  try {
    const path = pathOf(source);
    const totalBytes = path === undefined ? undefined : statSync(path, { throwIfNoEntry: false })?.size;
    const onRead = (bytes: number): void =>
      onProgress?.({ stage: 'reading', bytes, totalBytes: totalBytes && Math.max(totalBytes, bytes) });
    const onImport = (operators: number, totalOperators: number): void =>
      onProgress?.({ stage: 'reading', operators, totalOperators });
    onProgress?.({ stage: 'opening' });
    const sent = await sendable(source);
    const opening = { ...options.deviceOptions, device: options.device as string };
    const chosen =
      givenDevice(options) ??
      (await Device.openAsync(opening).then(
        (opened): Chosen => ({ device: parts.own(opened) }),
        (error: unknown) => fallBack(error, options),
      ));
    const { device } = chosen;
    onRead(0);
    const [conversion, inputShapes] = [conversionOf(options, device), inputShapesOf(options)];
    const asked = { conversion, inputShapes, room: device && roomOf(device), asksForExternals: !!readExternal };
    const transfer = sent instanceof Uint8Array ? [sent.buffer as ArrayBuffer] : [];
    const shelving = device && ((): Shelf | undefined => openShelf(parts, helper.exited));
    const listeners = { readExternal, warn, onRead, onImport, openShelf: shelving };
    const reading = await helper.call('read', [sent, asked], listeners, transfer);
    const { face, origin, model, buffers } = reading;
    const { specializer, staged } = runnersOf({ face, options, device, origin, path }, parts, helper);
    if (model) {
      helper.end();
      onProgress?.({ stage: 'compiling' });
      const weights = device && new HostWeights(unpack(model), buffers, false);
      await specializer.fixAsync(weights?.model ?? unpack(model));
      weights?.release();
    }
    signal?.throwIfAborted();
    onProgress?.({ stage: 'ready' });
    return { ...chosen, parts, face, specializer, staged };
  } catch (error) {
    parts.dispose();
    throw error;
  } finally {
    signal?.removeEventListener('abort', stop);
  }
}

function runnersOf(subject: Subject, parts: Owned, helper?: HelperThread): Pick<Loaded, 'specializer' | 'staged'> {
  const plan = subject.origin?.plan;
  const specializer = parts.own(new Specializer(subject, plan ? undefined : helper));
  return { specializer, staged: plan && parts.own(new StagedModel(plan, subject, helper)) };
}

function pathOf(source: AnyModel): string | undefined {
  return typeof source === 'string' ? source : undefined;
}

function givenDevice({ device }: ModelOptions): Chosen | undefined {
  return device === 'reference' ? {} : device instanceof Device ? { device } : undefined;
}

/** The reference serves only where no device was asked for, and none is there. */
function fallBack(error: unknown, { device }: ModelOptions): Chosen {
  if (device === undefined && error instanceof NoDeviceError) return { fallbackReason: error.message };
  throw error;
}

async function sendable(source: AnyModel): Promise<SentSource> {
  if (typeof source === 'string') return source;
  if ('segments' in source || 'nodes' in source) return { packed: packMessage(source, shared) };
  const bytes = toByteSource(source);
  const copy = new Uint8Array(bytes.byteLength);
  for (let at = 0; at < copy.length; at += PIECE_BYTES) {
    if (at > 0) await nextTurn();
    copy.set(bytes.read(at, Math.min(PIECE_BYTES, copy.length - at)), at);
  }
  return copy;
}

/** The weights of a model of fixed shapes, which the host needs only until the device has them. */
class HostWeights {
  readonly model: CheckedModel;
  private readonly areShared: boolean;
  private sources?: readonly ByteSource[];

  constructor(
    { checks, isShelved, ...model }: FixedModel,
    private readonly buffers: Iterable<ArrayBuffer>,
    isBorrowed: boolean,
  ) {
    this.sources = model.constants.map(({ data }) => data);
    const read = (at: number, offset: number, length: number): Uint8Array => {
      if (this.sources) return this.sources[at].read(offset, length);
      throw new UsageError("a loaded model's weights are only on its device: open a Workload to make other sessions");
    };
    const constants = model.constants.map(({ resource, sparseAxis, data }, at) => {
      return { resource, sparseAxis, data: checkedSource(data.byteLength, read.bind(undefined, at)) };
    });
    // Finding an f16 overflow takes the weights again. If they are Scoria's own, they need no copy for that.
    this.areShared = !!checks?.watched && !isShelved && !isBorrowed;
    const ownChecks = this.areShared ? checks : unpack(packMessage(checks, (bytes) => new Uint8Array(bytes)));
    this.model = { ...unpack(packMessage<VgfModel>({ ...model, constants: [] })), constants, checks: ownChecks };
  }

  /** Memory that is only dropped would stay until the next collection, beside the device's copy. */
  release(): void {
    this.sources = undefined;
    if (!this.areShared) for (const buffer of this.buffers) detach(buffer);
  }
}
