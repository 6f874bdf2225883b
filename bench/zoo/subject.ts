/** A model in the race, and its folder: the file, the inputs, the expected outputs and each contender's. */
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { ELEMENT_BYTES, type ElementType } from '../../src/base/element.js';
import { ScoriaError } from '../../src/base/errors.js';
import type { HostTensor } from '../../src/base/tensor.js';
import { warn } from '../../src/cli/report.js';
import { type Child, type Methods, TimeLimitError } from '../child.js';
import { relativeError } from '../compare.js';
import type { Group, ZooModel } from './catalogue.js';
import type { Part } from './options.js';
import type { LoadRequest } from './protocol.js';
import { ZOO_SOURCE } from './python.js';
import type { Stage } from './stage.js';

/** What an export depends on. It is written last, so an export that was interrupted is made again. */
interface Stamp {
  readonly source: string;
  readonly torch?: string;
}

const MODEL_SOURCES = ['architectures.py', 'image_networks.py', 'exporter.py'];

function digest(...parts: readonly (string | Uint8Array)[]): string {
  return parts
    .reduce((hash, part) => hash.update(part), createHash('sha256'))
    .digest('hex')
    .slice(0, 12);
}

export function sourceDigest({ shape }: ZooModel): string {
  return digest(shape.join(), ...MODEL_SOURCES.map((file) => readFileSync(join(ZOO_SOURCE, file))));
}

async function lastCall<Served extends Methods, T>(child: Child<Served>, call: Promise<T>): Promise<T> {
  try {
    return await call;
  } finally {
    await child.kill();
  }
}

export class Subject {
  readonly name: string;
  readonly group: Group;
  readonly folder: string;
  readonly file: string;
  /** Undefined for a user's file. */
  readonly model?: ZooModel;
  private preparing?: Promise<void>;
  private converting?: Promise<void>;
  /** The types of the expected outputs. Undefined if the reference cannot give them, or not in time. */
  private expected?: readonly ElementType[];

  constructor(
    source: ZooModel | string,
    private readonly stage: Stage,
  ) {
    if (typeof source === 'string') {
      [this.name, this.group, this.file] = [source, 'files', resolve(source)];
      this.folder = join(stage.folder, `${basename(source)}-${digest(this.file)}`);
    } else {
      [this.name, this.group, this.model] = [source.name, source.group, source];
      this.folder = join(stage.folder, source.name);
      this.file = join(this.folder, 'model.onnx');
    }
    mkdirSync(this.folder, { recursive: true });
  }

  /** A VGF runs in the types that it has, so it is never narrowed. */
  get isOnnx(): boolean {
    return /\.onnx$/i.test(this.file);
  }

  /** Whether there is an export of today's source. Another release of PyTorch may draw other weights. */
  get isExported(): boolean {
    if (!this.model || !existsSync(this.stampFile)) return false;
    const { source, torch } = JSON.parse(readFileSync(this.stampFile, 'utf8')) as Stamp;
    const { python } = this.stage;
    const isSameTorch = python.lack('torch') !== undefined || torch === python.installation.versions.torch;
    return source === sourceDigest(this.model) && isSameTorch;
  }

  log(name: string): string {
    return join(this.folder, `${name}.log`);
  }

  request(part: Part, precision: LoadRequest['precision']): LoadRequest {
    const { name, folder, file, model, stage } = this;
    return {
      name,
      folder,
      file,
      shape: model?.shape,
      part,
      precision,
      device: stage.flags.device,
      deviceName: stage.device.name,
    };
  }

  /** Leaves the file, the inputs and the expected outputs in place, however often it is called. */
  prepare(): Promise<void> {
    return (this.preparing ??= this.model ? this.export(this.model) : this.evaluate());
  }

  /** Leaves ncnn's files in place. */
  convert(): Promise<void> {
    return (this.converting ??= this.prepare().then(() => this.stage.onCore(() => this.runPnnx())));
  }

  /** The error of the outputs that a contender left, which are then removed. Undefined if nothing is expected. */
  takeError(part: Part): number | undefined {
    const path = (name: string, at: number): string => join(this.folder, `${name}_${at}.bin`);
    const errors = this.expected?.map((element, at) => {
      const read = (name: string): HostTensor => {
        const bytes = readFileSync(path(name, at));
        return { element, shape: [bytes.length / ELEMENT_BYTES[element]], bytes };
      };
      const error = relativeError(read(part), read('expected'));
      rmSync(path(part, at));
      return error;
    });
    return errors && Math.max(...errors);
  }

  private get stampFile(): string {
    return join(this.folder, 'export.json');
  }

  private async export(model: ZooModel): Promise<void> {
    this.expected = ['f32'];
    if (this.isExported) return;
    const { python, onCore, seconds } = this.stage;
    for (const stale of [this.stampFile, join(this.folder, 'converted')]) rmSync(stale, { force: true });
    await onCore(() => {
      const child = python.start<{ export(request: LoadRequest): object }>('exporter.py', this.log('export'));
      return lastCall(child, child.call('export', this.request('f32', 'f32'), seconds.build));
    }).catch((error: Error) => Promise.reject(new ScoriaError(`its export failed: ${error.message}`)));
    const stamp: Stamp = { source: sourceDigest(model), torch: python.installation.versions.torch };
    writeFileSync(this.stampFile, JSON.stringify(stamp));
  }

  private evaluate(): Promise<void> {
    const { stage } = this;
    const request = this.request('f32', 'f32');
    return stage.onCore(async () => {
      const child = stage.startScoria(this.log('reference'));
      try {
        await child.call('seed', request, stage.seconds.build);
        this.expected = await child.call('reference', request, stage.seconds.step).catch((error: Error) => {
          warn(`${this.name} is not checked, as the reference did not run it: ${error.message}`);
          return undefined;
        });
      } finally {
        await child.kill();
      }
    });
  }

  private async runPnnx(): Promise<void> {
    const { folder, model, stage } = this;
    const { pnnx, versions } = stage.python.installation;
    const stamp = join(folder, 'converted');
    if (existsSync(stamp) && readFileSync(stamp, 'utf8') === versions.pnnx) return;
    const timeout = 2 * stage.seconds.step;
    try {
      const args = [basename(this.file), `inputshape=[${model?.shape.join()}]`];
      const options = { cwd: folder, timeout: 1000 * timeout, killSignal: 'SIGKILL', maxBuffer: Infinity } as const;
      await promisify(execFile)(pnnx ?? 'pnnx', args, options);
      writeFileSync(stamp, versions.pnnx ?? '');
    } catch (error) {
      const {
        killed,
        signal,
        code,
        stderr = '',
      } = error as { killed?: boolean; signal?: string; code?: unknown; stderr?: string };
      writeFileSync(this.log('pnnx'), stderr);
      if (killed) throw new TimeLimitError(`pnnx gave no answer in ${timeout} s`);
      throw new ScoriaError(`pnnx cannot convert it (${signal ?? String(code)})`);
    } finally {
      // pnnx also writes the weights in several forms of its own.
      for (const name of readdirSync(folder)) if (/^model.*(pnnx|\.py$)/.test(name)) rmSync(join(folder, name));
    }
  }
}
