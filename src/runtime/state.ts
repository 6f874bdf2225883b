/** Values that one run leaves for the next, such as a decoder's keys and values. They stay on the device. */
import { UsageError } from '../base/errors.js';
import { byteSize, DYNAMIC, formatType, sameShape, type Shape } from '../base/shape.js';
import { Tensor } from '../gpu/compute/tensor.js';
import type { Device } from '../gpu/compute/device.js';
import { Owned } from '../gpu/vulkan/owned.js';
import { cornerOf } from './box.js';
import type { ModelFace } from './loading/reading.js';
import { positionsOf } from './model-outputs.js';
import { fits, outputOf, type ModelOutput, type Port } from './ports.js';
import type { WorkloadResource } from './resource.js';
import type { RunnerInput } from './runner.js';

/** An output and the input that it becomes. */
export interface Link {
  readonly input: number;
  readonly output: number;
  /** The latest value. A tensor may be larger than `shape`, which is then its leading corner. */
  held?: { readonly data: Tensor | Uint8Array; readonly shape: Shape };
  /** The next run writes here while it reads what is held, and then the two change places. */
  spare?: Tensor;
}

/** Hugging Face's exporters name a cache `past_key_values.0.key` and `present.0.key`, and others `past_0` and `present_0`. */
function linksByName({ inputs, outputNames }: ModelFace): Record<string, string> {
  const pairs = inputs.flatMap(({ name }) => {
    const candidates = [name.replace(/^past_key_values/, 'present'), name.replace(/^past/, 'present')];
    const output = candidates.find((each) => each !== name && outputNames.includes(each));
    return output === undefined ? [] : [[name, output] as const];
  });
  if (pairs.length > 0) return Object.fromEntries(pairs);
  throw new UsageError(
    'no input is named as a cache is: say which output each input takes, as in { memory: "next_memory" }',
  );
}

export class ModelState extends Owned {
  /** @internal */
  readonly links: readonly Link[];
  /** @internal The name of each output that is carried, and the position of its input. */
  readonly carried: readonly (readonly [string, number])[];
  /** @internal The names of the inputs that it supplies. */
  readonly supplied: ReadonlySet<string>;
  /** @internal Settles when the latest run that was asked for is over. Undefined while there is none. */
  turn?: Promise<unknown>;
  /** @internal The input shapes of the latest run. */
  latestShapes?: readonly Shape[];

  /** @internal */
  constructor(
    readonly face: ModelFace,
    private readonly device: Device | undefined,
    links: Readonly<Record<string, string>> = linksByName(face),
  ) {
    super('state');
    const { inputs, outputNames } = face;
    this.links = Object.entries(links).map(([name, output]) => {
      const input = inputs.findIndex((port) => port.name === name);
      if (input < 0)
        throw new UsageError(`the model has no input ${name}: it has ${inputs.map((port) => port.name).join(', ')}`);
      return { input, output: positionsOf([output], outputNames)[0] };
    });
    if (new Set(Object.values(links)).size < this.links.length)
      throw new UsageError('an output can feed only one input');
    this.carried = this.links.map(({ input, output }) => [outputNames[output], input]);
    this.supplied = new Set(Object.keys(links));
    // Runs that were asked for still need the tensors.
    this.onDispose(() => void (this.turn?.then(() => this.clear()) ?? this.clear()));
  }

  /** The shape of the value that an input will get. Undefined before the first run. */
  shapeOf(input: string): Shape | undefined {
    return this.linkOf(input).held?.shape;
  }

  /** Copies that value to the host, after the runs that have been asked for. */
  async read(input: string): Promise<ModelOutput> {
    const link = this.linkOf(input);
    await this.turn;
    if (!link.held) throw new UsageError(`the state has no ${input} before its first run`);
    const { data, shape } = link.held;
    const port = { ...this.face.inputs[link.input], shape };
    if (data instanceof Uint8Array) return outputOf(port, data.slice());
    return outputOf(port, cornerOf(await data.read(), data.shape, shape));
  }

  /** Forgets the values, so that the next run starts afresh. */
  reset(): void {
    this.assertLive();
    if (this.turn) throw new UsageError('a state cannot be reset while it has a run in flight: await that first');
    this.clear();
  }

  /** @internal What an input gets that the caller left out. It starts as zeros, or empty if an extent is still free. */
  inputFor(link: Link, extents: ReadonlyMap<string | undefined, number>): { shape: Shape; data: RunnerInput } {
    const port = this.face.inputs[link.input];
    if (link.held) {
      const { data, shape } = link.held;
      return { shape, data: data instanceof Tensor ? { data, shape, stored: data.shape } : data };
    }
    const names = this.face.axisNames[link.input];
    const shape = port.shape.map((extent, axis) => (extent === DYNAMIC ? (extents.get(names[axis]) ?? 0) : extent));
    return { shape, data: new Uint8Array(byteSize({ ...port, shape })) };
  }

  /** @internal The tensor into which a run writes an output, whose stored form is `resource`. */
  spareFor(
    link: Link,
    output: Port,
    { format, shape }: Pick<WorkloadResource, 'format' | 'shape'>,
  ): Tensor | undefined {
    if (output.shape.includes(0)) return undefined;
    const input = this.face.inputs[link.input];
    if (output.element !== input.element || output.unsigned !== input.unsigned || !fits(input, output.shape))
      throw new UsageError(
        `${output.name} is ${formatType(output)}, and cannot become ${input.name}, which is ${formatType(input)}`,
      );
    const stored = shape.length > 0 ? shape : [1];
    if (link.spare?.format !== format || !sameShape(link.spare.shape, stored)) {
      link.spare?.dispose();
      link.spare = this.device?.tensor({ format, shape: stored });
    }
    return link.spare;
  }

  /** @internal Takes the result of a run that has succeeded: its spare tensor or, on the reference, its bytes. */
  advance(link: Link, shape: Shape, bytes: Uint8Array | undefined): void {
    const old = link.held?.data;
    if (shape.includes(0)) {
      // Hugging Face's merged decoders give an empty batch for a cache that has not changed.
      if (shape[0] === 0 && shape.length > 1) return;
      if (old instanceof Tensor) old.dispose();
      link.held = { data: new Uint8Array(), shape };
      return;
    }
    link.held = { data: link.spare ?? (bytes as Uint8Array).slice(), shape };
    link.spare = old instanceof Tensor ? old : undefined;
  }

  private clear(): void {
    this.latestShapes = undefined;
    for (const link of this.links) {
      for (const each of [link.held?.data, link.spare]) if (each instanceof Tensor) each.dispose();
      link.held = link.spare = undefined;
    }
  }

  private linkOf(input: string): Link {
    this.assertLive();
    const link = this.links.find((each) => this.face.inputs[each.input].name === input);
    if (!link) throw new UsageError(`the state has no ${input}: it has ${[...this.supplied].join(', ')}`);
    return link;
  }
}
