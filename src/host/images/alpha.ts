/** A model of three channels never sees an image's alpha. This carries it around the model, to the output's size. */
import type { InputImagePlan } from '../image-tensor.js';
import { decodeRaster, type Raster, resizeRaster } from './codec.js';
import { placeImage } from './framing.js';

/** `file` is the input image, and `plan` how it was given to the model. A letterbox's bars are transparent. */
export async function withAlphaOf(
  picture: Raster,
  file: Uint8Array,
  { frame, placement }: InputImagePlan,
): Promise<Raster> {
  const isDeep = picture.samples instanceof Uint16Array;
  const { samples, width } = await decodeRaster(file, { narrow: !isDeep, alpha: true, placement });
  const opacity = new (isDeep ? Uint16Array : Uint8Array)(frame.width * frame.height);
  const { left, top } = placement.covered;
  for (let pixel = 0; 4 * pixel < samples.length; pixel++) {
    opacity[(top + Math.floor(pixel / width)) * frame.width + left + (pixel % width)] = samples[4 * pixel + 3];
  }
  const framed = { width: frame.width, height: frame.height, channels: 1, samples: opacity } as const;
  const resized = await resizeRaster(framed, placeImage(frame, picture, { fit: 'stretch' }), 1);
  const result = await resizeRaster(picture, undefined, 4);
  resized.samples.forEach((value, pixel) => (result.samples[4 * pixel + 3] = value));
  return result;
}
