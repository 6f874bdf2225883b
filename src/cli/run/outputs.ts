/** The files in which a run's outputs are written. */
import { statSync } from 'node:fs';
import { extname, join } from 'node:path';
import { ScoriaError } from '../../base/errors.js';
import { type NpyArray, tensorToNpy } from '../../formats/npy/array.js';
import { writeNpz } from '../../formats/npy/npz.js';
import { writeNpy } from '../../formats/npy/write.js';
import { concerningAsync } from '../../host/errors.js';
import type { Preprocessing } from '../../host/image-tensor.js';
import { withAlphaOf } from '../../host/images/alpha.js';
import { encodeRaster } from '../../host/images/codec.js';
import { type Drawing, type DrawOptions, drawTensor, outputReading } from '../../host/images/drawing.js';
import { formatForName, isImageName, READ_FORMATS } from '../../host/images/formats.js';
import type { OutputFile } from '../../host/write.js';
import type { ModelOutput } from '../../runtime/ports.js';
import type { ImageFile } from '../inputs/files.js';
import type { RunFlags } from './flags.js';

export interface OutputPath {
  readonly path: string;
  readonly kind: 'folder' | 'image' | '.npy' | '.npz' | '.bin';
}

/** What is written for one output. */
export interface Written {
  readonly files: readonly OutputFile[];
  readonly drawing?: Omit<Drawing, 'raster'>;
}

export interface OutputContext {
  readonly flags: RunFlags;
  readonly preprocessing: Preprocessing;
  /** The first input that is an image, with the least value of its tensor. */
  readonly image?: ImageFile & { readonly least: number };
  /** The item's name, in a job. */
  readonly name?: string;
}

/** Smaller outputs are lists and tables more often than pictures. */
const SMALLEST_PICTURE = 8;
/** An output with more channels is features more often than the scores of classes. */
const MOST_DRAWN_CHANNELS = 255;
/** An output whose proportions are further than this from its input's does not show the same scene. */
const PROPORTIONS_SLACK = 0.05;

/** A name with the extension of an image or an array is a file, unless a folder has it already. */
export function outputPathOf(path: string): OutputPath {
  const extension = extname(path).toLowerCase();
  if (/[/\\]$/.test(path) || statSync(path, { throwIfNoEntry: false })?.isDirectory()) return { path, kind: 'folder' };
  if (formatForName(path)) return { path, kind: 'image' };
  if (extension === '.npy' || extension === '.npz' || extension === '.bin') return { path, kind: extension };
  if (!isImageName(path) && extension !== '.pb') return { path, kind: 'folder' };
  throw new ScoriaError(
    `cannot write ${path}: images are written as ${READ_FORMATS}, and arrays as .npy, .npz or .bin`,
  );
}

const arrayOf = (output: ModelOutput): NpyArray => tensorToNpy(output, output.unsigned);

export async function outputFiles(
  outputs: readonly ModelOutput[],
  target: OutputPath,
  origin: OutputContext,
): Promise<Written[]> {
  const { path, kind } = target;
  if (kind === 'folder')
    return Promise.all(outputs.map((output, at) => inFolder(output, join(path, stemOf(at)), origin)));
  if (kind === '.npz') {
    const areDistinct = new Set(outputs.map(({ name }) => name)).size === outputs.length;
    const content = writeNpz(new Map(outputs.map((each, at) => [areDistinct ? each.name : stemOf(at), arrayOf(each)])));
    const files = [{ path, content }];
    return outputs.map(() => ({ files }));
  }
  if (outputs.length > 1) throw new ScoriaError(`the model has ${outputs.length} outputs: give -o a folder or a .npz`);
  if (kind === 'image') return [await drawn(outputs[0], path, origin)];
  return [{ files: [{ path, content: kind === '.bin' ? outputs[0].bytes : writeNpy(arrayOf(outputs[0])) }] }];

  function stemOf(index: number): string {
    return origin.name && outputs.length === 1 ? origin.name : join(origin.name ?? '', `output_${index}`);
  }
}

async function inFolder(output: ModelOutput, stem: string, origin: OutputContext): Promise<Written> {
  const array = { path: `${stem}.npy`, content: writeNpy(arrayOf(output)) };
  const { images = Boolean(origin.image ?? origin.flags.draw) } = origin.flags;
  if (!images || !looksLikeImage(output, origin)) return { files: [array] };
  const { files, drawing } = await drawn(output, `${stem}.png`, origin);
  return { files: [array, ...files], drawing };
}

function drawOptions({ flags, preprocessing, image }: OutputContext): DrawOptions {
  const input = image && { ...image.plan.frame, bits: image.info.bits, least: image.least };
  return { kind: flags.draw, mapping: preprocessing, layout: flags.layout, input };
}

export function looksLikeImage({ shape }: ModelOutput, origin: OutputContext): boolean {
  const reading = outputReading(shape, drawOptions(origin));
  if (!reading || Math.min(reading.width, reading.height) < SMALLEST_PICTURE) return false;
  return shape.length > 2 && reading.channels <= MOST_DRAWN_CHANNELS;
}

function drawn(output: ModelOutput, path: string, origin: OutputContext): Promise<Written> {
  return concerningAsync(`the output ${output.name}`, async () => {
    const { raster, ...drawing } = drawTensor(output, drawOptions(origin));
    const { image } = origin;
    const keepsAlpha =
      image?.info.hasAlpha &&
      drawing.kind === 'picture' &&
      raster.channels < 4 &&
      Math.abs((raster.width * image.plan.frame.height) / (raster.height * image.plan.frame.width) - 1) <
        PROPORTIONS_SLACK;
    const whole = keepsAlpha ? await withAlphaOf(raster, image.bytes, image.plan) : raster;
    return { files: [{ path, content: await encodeRaster(whole, formatForName(path)!) }], drawing };
  });
}
