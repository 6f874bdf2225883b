/** Where an image goes in a frame of another size. This is geometry alone: sharp moves the pixels. */
import { ScoriaError } from '../../base/errors.js';

export interface Size {
  readonly width: number;
  readonly height: number;
}

export interface CropBox extends Size {
  readonly left: number;
  readonly top: number;
}

/** `crop` takes the middle of the image, `stretch` changes its proportions, and `letterbox` pads it. */
export const FITS = ['crop', 'stretch', 'letterbox'] as const;
export type Fit = (typeof FITS)[number];

export const FILTERS = ['bilinear', 'bicubic', 'lanczos', 'nearest'] as const;
export type Filter = (typeof FILTERS)[number];

export interface Framing {
  /** `crop` by default. */
  readonly fit?: Fit;
  /** Resizes so that the shorter side has this length, or to this size, before the middle is cropped. */
  readonly cropFrom?: number | Size;
  /** With a number for `cropFrom`: resizes to less, where the longer side would pass this. */
  readonly longestSide?: number;
  /** `bilinear` by default. All but `nearest` average what they shrink. */
  readonly filter?: Filter;
}

export interface FramePlacement {
  /** The whole image is resized to this. */
  readonly resized: Size;
  /** The part of the resized image that is in the frame. */
  readonly kept: CropBox;
  /** Where that part lies in the frame. The rest is padding. */
  readonly covered: CropBox;
  readonly filter: Filter;
}

export function sameSize(a: Size, b: Size): boolean {
  return a.width === b.width && a.height === b.height;
}

export function formatSize({ width, height }: Size): string {
  return `${width}x${height}`;
}

/** The longer side is rounded down, as in torchvision. */
export function withShorterSide({ width, height }: Size, wanted: number, longestSide: number = Infinity): Size {
  const side = Math.min(wanted, Math.round((longestSide * Math.min(width, height)) / Math.max(width, height)));
  const scaled = (extent: number): number => Math.floor((extent * side) / Math.min(width, height));
  return { width: scaled(width), height: scaled(height) };
}

export function placeImage(image: Size, frame: Size, framing: Framing = {}): FramePlacement {
  const { filter = 'bilinear', fit = 'crop' } = framing;
  if (!FILTERS.includes(filter)) throw new ScoriaError(`the filter is one of ${FILTERS.join(', ')}, not ${filter}`);
  if (!FITS.includes(fit)) throw new ScoriaError(`the fit is one of ${FITS.join(', ')}, not ${fit}`);
  const resized = resizedSize(image, frame, framing);
  const shared = { width: Math.min(resized.width, frame.width), height: Math.min(resized.height, frame.height) };
  const centred = (outer: Size, half: (spare: number) => number): CropBox => ({
    left: half(outer.width - shared.width),
    top: half(outer.height - shared.height),
    ...shared,
  });
  return { resized, kept: centred(resized, halfToEven), covered: centred(frame, (spare) => spare >> 1), filter };
}

/** Rounds as torchvision's centre crop does. */
function halfToEven(count: number): number {
  return (count >> 1) + (count % 4 === 3 ? 1 : 0);
}

function resizedSize(image: Size, frame: Size, { fit = 'crop', cropFrom, longestSide }: Framing): Size {
  if (cropFrom !== undefined) {
    if (fit !== 'crop') throw new ScoriaError(`a size to resize to before cropping does not go with the fit ${fit}`);
    const size = typeof cropFrom === 'number' ? withShorterSide(image, cropFrom, longestSide) : cropFrom;
    if (size.width < frame.width || size.height < frame.height) {
      throw new ScoriaError(
        `an input of ${formatSize(frame)} cannot be cropped from an image resized to ${formatSize(size)}`,
      );
    }
    if ([size.width, size.height].every((extent) => Number.isInteger(extent) && extent > 0)) return size;
    throw new ScoriaError(`an image cannot be resized to ${formatSize(size)}`);
  }
  if (fit === 'stretch') return { width: frame.width, height: frame.height };
  const isWider = image.width * frame.height > frame.width * image.height;
  const round = (extent: number): number => Math.max(fit === 'crop' ? Math.floor(extent) : Math.round(extent), 1);
  return isWider === (fit === 'crop')
    ? { width: round((image.width * frame.height) / image.height), height: frame.height }
    : { width: frame.width, height: round((image.height * frame.width) / image.width) };
}
