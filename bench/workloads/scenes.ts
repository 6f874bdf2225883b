/** Pairs of frames with known motion, and the measures by which optical flow is judged. */
import { encodeElements } from '../../src/base/elements.js';
import { encodeFloat } from '../../src/base/float.js';
import { range } from '../../src/base/math.js';
import type { RgbaImage } from '../../src/host/image.js';
import type { FlowField } from '../../src/runtime/estimate-flow.js';
import { Random } from '../../test/support/random.js';

/** About the frame's centre. */
export interface Motion {
  readonly shift?: readonly [number, number];
  readonly degrees?: number;
  readonly zoom?: number;
}

export interface Scene {
  readonly input: RgbaImage;
  readonly reference: RgbaImage;
  /** The true vector at a position of the input. */
  readonly motionAt: (x: number, y: number) => [number, number];
}

/** Networks are trained on Arm's flow, so this share of vectors must lie within this many pixels of Arm's. */
export const AGREEMENT = { share: 0.95, pixels: 0.25 };

const CHANNELS = 4;
const OPAQUE = 255;
const DETAIL_SIZES = [64, 32, 16, 8, 4, 2];

function sample({ width, height, pixels }: RgbaImage, x: number, y: number, channel: number): number {
  const [atX, atY] = [Math.min(Math.max(x, 0), width - 1), Math.min(Math.max(y, 0), height - 1)];
  const [left, top] = [Math.min(Math.floor(atX), width - 2), Math.min(Math.floor(atY), height - 2)];
  const upper = (top * width + left) * CHANNELS + channel;
  const lower = upper + width * CHANNELS;
  const above = pixels[upper] + (pixels[upper + CHANNELS] - pixels[upper]) * (atX - left);
  const below = pixels[lower] + (pixels[lower + CHANNELS] - pixels[lower]) * (atX - left);
  return above + (below - above) * (atY - top);
}

function paint(width: number, height: number, colour: (x: number, y: number, channel: number) => number): RgbaImage {
  const pixels = new Uint8Array(width * height * CHANNELS).fill(OPAQUE);
  for (let y = 0, at = 0; y < height; y++) {
    for (let x = 0; x < width; x++, at += CHANNELS) {
      for (let channel = 0; channel < 3; channel++) pixels[at + channel] = Math.round(colour(x, y, channel));
    }
  }
  return { width, height, pixels };
}

/** Coloured noise with detail at every scale. */
export function clouds(width: number, height: number, seed: number = 1): RgbaImage {
  const random = new Random(seed);
  const noise = (): number => random.below(256);
  return DETAIL_SIZES.concat(1).reduce(
    (coarser, size, layer) => {
      const share = size === 1 ? 0 : 1 / Math.sqrt(layer + 1);
      const blend = (x: number, y: number, channel: number): number =>
        Math.min(Math.max(sample(coarser, x / 2, y / 2, channel) + 0.6 * share * (noise() - 128), 0), 255);
      return paint(Math.max(Math.ceil(width / size), 2), Math.max(Math.ceil(height / size), 2), blend);
    },
    paint(2, 2, () => 128),
  );
}

/** The picture is the reference, and the input is made from it, so that the input's vectors are the motion. */
export function moving(reference: RgbaImage, { shift = [0, 0], degrees = 0, zoom = 1 }: Motion): Scene {
  const { width, height } = reference;
  const [cos, sin] = [Math.cos, Math.sin].map((ratio) => zoom * ratio((degrees * Math.PI) / 180));
  const motionAt: Scene['motionAt'] = (x, y) => {
    const [u, v] = [x - width / 2, y - height / 2];
    return [cos * u - sin * v - u + shift[0], sin * u + cos * v - v + shift[1]];
  };
  const input = paint(width, height, (x, y, channel) => {
    const [dx, dy] = motionAt(x, y);
    return sample(reference, x + dx, y + dy, channel);
  });
  return { input, reference, motionAt };
}

/** The true vector at the centre of each cell. */
export function trueVectors({ motionAt }: Scene, { width, height, grid }: Omit<FlowField, 'vectors'>): Float32Array {
  const centre = (cell: number): number => (cell + 0.5) * grid - 0.5;
  const cells = range(width * height);
  return Float32Array.from(cells.flatMap((cell) => motionAt(centre(cell % width), centre(Math.floor(cell / width)))));
}

function distances(a: Float32Array, b: Float32Array): Float32Array {
  return Float32Array.from({ length: a.length / 2 }, (_, i) =>
    Math.hypot(a[2 * i] - b[2 * i], a[2 * i + 1] - b[2 * i + 1]),
  );
}

/** The mean distance between the found vectors and the true ones, in pixels. */
export function meanEndpointError(scene: Scene, field: FlowField): number {
  const errors = distances(field.vectors, trueVectors(scene, field));
  return errors.reduce((total, error) => total + error) / errors.length;
}

/** The share of vectors that lie within `AGREEMENT.pixels` of their counterparts. */
export function agreement(a: Float32Array, b: Float32Array): number {
  const apart = distances(a, b);
  return apart.filter((distance) => distance <= AGREEMENT.pixels).length / apart.length;
}

/** A channel of B10G11R11_UFLOAT: the top bits of the fp16 with the same value. */
function smallFloat(level: number, bits: number): number {
  return encodeFloat('f16', level / OPAQUE) >> (15 - bits);
}

function packedFloats([red, green, blue]: Uint8Array): Uint8Array {
  return encodeElements('i32', [smallFloat(red, 11) | (smallFloat(green, 11) << 11) | (smallFloat(blue, 10) << 22)]);
}

const TEXELS = {
  R8_UNORM: ([, green]) => [green],
  R8G8B8_UNORM: (pixel) => pixel.subarray(0, 3),
  B8G8R8_UNORM: ([red, green, blue]) => [blue, green, red],
  R8G8B8A8_UNORM: (pixel) => pixel,
  B8G8R8A8_UNORM: ([red, green, blue, alpha]) => [blue, green, red, alpha],
  B10G11R11_UFLOAT_PACK32: packedFloats,
} satisfies Record<string, (pixel: Uint8Array) => ArrayLike<number>>;

export type FrameFormat = keyof typeof TEXELS;
export const FRAME_FORMATS = Object.keys(TEXELS) as readonly FrameFormat[];

/** The frame as an image of another format holds it. */
export function encodeFrame(frame: RgbaImage, format: FrameFormat): RgbaImage {
  const texel = (i: number): ArrayLike<number> =>
    TEXELS[format](frame.pixels.subarray(i * CHANNELS, (i + 1) * CHANNELS));
  const size = texel(0).length;
  const pixels = new Uint8Array(frame.width * frame.height * size);
  for (let i = 0; i < frame.width * frame.height; i++) pixels.set(texel(i), i * size);
  return { ...frame, pixels };
}
