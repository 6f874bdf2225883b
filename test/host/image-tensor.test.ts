import { crc32, deflateSync } from 'node:zlib';
import sharp from 'sharp';
import { describe, expect, test } from 'vitest';
import { tensorOf, tensorValues } from '../../src/base/elements.js';
import { LimitError } from '../../src/base/errors.js';
import { range } from '../../src/base/math.js';
import {
  decodeImage,
  encodeImage,
  IMAGENET,
  imageToTensor,
  readImageTensor,
  type RgbaImage,
  tensorToImage,
} from '../../src/host/image-index.js';
import { parsePreprocessorConfig } from '../../src/host/images/preprocessor-config.js';
import { fuzzBytes } from '../support/fuzz.js';

function paint(width: number, height: number, colour: (x: number, y: number) => number[]): RgbaImage {
  const pixels = range(width * height).flatMap((at) => [...colour(at % width, Math.floor(at / width)), 255]);
  return { width, height, pixels: Uint8Array.from(pixels) };
}

const PAIR = paint(2, 1, (x) => [10 + x, 20 + x, 255]);
const feed = (...args: Parameters<typeof imageToTensor>) => [...tensorValues(imageToTensor(...args))];

describe('to a tensor', () => {
  test('follows the layout and the element type', () => {
    expect(feed(PAIR, { element: 'i8', shape: [1, 1, 2, 3] })).toEqual([-118, -108, 127, -117, -107, 127]);
    expect(feed(PAIR, { element: 'i8', shape: [1, 2, 4], unsigned: true })).toEqual([10, 20, -1, -1, 11, 21, -1, -1]);
    expect(feed(PAIR, { element: 'f32', shape: [1, 3, 1, 2] }).map((x) => Math.round(255 * x))).toEqual([
      10, 11, 20, 21, 255, 255,
    ]);
    expect(feed(PAIR, { element: 'i32', shape: [1, 2] })).toEqual([44, 45]);
  });

  test('applies the mean, the scale and the order of channels, and saturates', () => {
    const mapping = { mean: [0, 20, 10], scale: [0.6], bgr: true };
    expect(feed(PAIR, { element: 'i8', shape: [1, 2, 3] }, mapping)).toEqual([127, 0, 0, 127, 1, 1]);
    expect(feed(PAIR, { element: 'f32', shape: [1, 2, 3] }, IMAGENET)[2]).toBeCloseTo((1 - 0.406) / 0.225, 5);
  });

  test('crops to the middle, or stretches', () => {
    const stripe = paint(60, 20, (x) => new Array(3).fill(x >= 15 && x < 45 ? 200 : 0));
    expect(feed(stripe, { element: 'i32', shape: [2, 2] })).toEqual([200, 200, 200, 200]);
    expect(feed(stripe, { element: 'i32', shape: [1, 10] }, {}, 'stretch')).toEqual([
      0, 0, 100, 200, 200, 200, 200, 100, 0, 0,
    ]);
  });

  test('averages what it shrinks, and interpolates what it enlarges', () => {
    const lines = paint(64, 64, (x) => new Array(3).fill(200 * (x % 2)));
    expect(feed(lines, { element: 'i32', shape: [4, 4] }).slice(5, 7)).toEqual([100, 100]);
    expect(
      feed(
        paint(2, 1, (x) => new Array(3).fill(200 * x)),
        { element: 'i32', shape: [2, 4] },
      ).slice(0, 4),
    ).toEqual([0, 50, 150, 200]);
  });
});

test('a tensor returns to its image, clipped', () => {
  for (const type of [
    { element: 'f32', shape: [3, 1, 2] },
    { element: 'i8', shape: [1, 2, 3], unsigned: true },
  ] as const) {
    const mapping = type.element === 'f32' ? IMAGENET : ({ bgr: true, layout: 'nhwc' } as const);
    expect(tensorToImage({ ...type, ...imageToTensor(PAIR, type, mapping) }, mapping)).toEqual(PAIR);
  }
  expect([...tensorToImage(tensorOf('f32', [1, 2], [-1, 2])).pixels]).toEqual([0, 0, 0, 255, 255, 255, 255, 255]);
});

/** Its top left quarter is white. */
function photograph(orientation: number): Uint8Array {
  const plain = encodeImage(
    paint(32, 16, (x, y) => new Array(3).fill(x < 16 && y < 8 ? 255 : 0)),
    'jpeg',
  );
  const exif = Buffer.from(
    `ffe10022457869660000${'4d4d002a00000008'}0001${'0112000300000001'}000${orientation}000000000000`,
    'hex',
  );
  return Buffer.concat([plain.subarray(0, 2), exif, plain.subarray(2)]);
}

test('a JPEG is turned upright', () => {
  const whiteCorner = (orientation: number) => {
    const image = decodeImage(photograph(orientation));
    const quarters = feed(image, { element: 'i32', shape: [2, 2] }, {}, 'stretch');
    return `${image.width} ${['top left', 'top right', 'bottom left', 'bottom right'][quarters.findIndex((value) => value > 128)]}`;
  };
  expect(
    range(8)
      .map((i) => whiteCorner(i + 1))
      .join(),
  ).toBe(
    '32 top left,32 top right,32 bottom right,32 bottom left,16 top left,16 top right,16 bottom right,16 bottom left',
  );
});

describe('bad images', () => {
  function png(width: number, height: number, interlace: number, data: Uint8Array): Uint8Array {
    const word = (value: number) => Buffer.from(value.toString(16).padStart(8, '0'), 'hex');
    const chunk = (name: string, ...parts: Uint8Array[]) => {
      const body = Buffer.concat([Buffer.from(name), ...parts]);
      return [word(body.length - 4), body, word(crc32(body))];
    };
    const header = chunk('IHDR', word(width), word(height), Buffer.of(8, 6, 0, 0, interlace));
    return Buffer.concat([
      encodeImage(PAIR).subarray(0, 8),
      ...header,
      ...chunk('IDAT', deflateSync(data)),
      ...chunk('IEND'),
    ]);
  }

  test('a header cannot ask for any size', () => {
    expect(() => decodeImage(png(20_000, 20_000, 0, new Uint8Array(8)))).toThrow(LimitError);
  });

  test.for([0, 1])('pixels must match the header (interlace %i)', (interlace) => {
    expect([...decodeImage(png(1, 1, interlace, Uint8Array.of(0, 1, 2, 3, 4))).pixels]).toEqual([1, 2, 3, 4]);
    expect(() => decodeImage(png(50, 50, interlace, new Uint8Array(100)))).toThrow('the image is damaged');
  });

  test('a file that was cut short is called so', () => {
    expect(() => decodeImage(encodeImage(PAIR).subarray(0, -20))).toThrow('cut short');
  });

  test('damage gives an image or an error', () => {
    const decode = (bytes: Uint8Array) => imageToTensor(decodeImage(bytes), { element: 'f32', shape: [1, 3, 5, 5] });
    const { accepted, refused } = fuzzBytes([encodeImage(PAIR), photograph(6)], decode, { runs: 300 });
    expect(Math.min(accepted, refused)).toBeGreaterThan(20);
  });
});

const read = async (...args: Parameters<typeof readImageTensor>) => [...tensorValues(await readImageTensor(...args))];
const grey = (width: number, height: number, level: (x: number, y: number) => number) =>
  paint(width, height, (x, y) => new Array(3).fill(level(x, y)));

describe('preprocessing', () => {
  const ramp = grey(8, 4, (x, y) => 10 * x + y);

  test('an image 4 pixels wide keeps its pixels, where the channels could be first or last', () => {
    const narrow = grey(4, 6, (x, y) => 4 * y + x);
    for (const shape of [
      [1, 1, -1, -1],
      [1, 1, 6, 4],
    ]) {
      const tensor = imageToTensor(narrow, { element: 'i32', shape });
      expect([tensor.shape, [...tensorValues(tensor)]]).toEqual([[1, 1, 6, 4], range(24)]);
    }
  });

  test('resizes the shorter side and then crops', () => {
    expect(feed(ramp, { element: 'i32', shape: [2, 2] }, { cropFrom: 4 })).toEqual([31, 41, 32, 42]);
    expect(() => feed(ramp, { element: 'i32', shape: [5, 5] }, { cropFrom: 4 })).toThrow('cannot be cropped');
  });

  test('a letterbox keeps the whole image between bars', () => {
    const rows = feed(
      grey(8, 4, () => 7),
      { element: 'i32', shape: [4, 4] },
      { fit: 'letterbox' },
    );
    expect(rows).toEqual([114, 7, 7, 114].flatMap((level) => new Array(4).fill(level)));
  });

  test('a mapping for floats is quantized for an integer input, or refused', () => {
    const type = { element: 'i8', shape: [1, 2, 3] } as const;
    expect(() => feed(PAIR, type, IMAGENET)).toThrow("needs the input's scale and zero point");
    expect(() => feed(PAIR, type, { mean: [0] })).toThrow('keeps too little');
    const floats = feed(PAIR, { ...type, element: 'f32' }, IMAGENET);
    const quantized = feed(PAIR, type, { ...IMAGENET, quantization: { scale: 0.0187, zeroPoint: -14 } });
    expect(quantized).toEqual(floats.map((value) => Math.round(value / 0.0187) - 14));
    expect(
      feed(
        grey(2, 1, (x) => 255 * x),
        { element: 'i32', shape: [1, 2] },
        { scale: [1 / 255] },
      ),
    ).toEqual([0, 1]);
  });

  test.for([
    [
      { crop_pct: 0.875, size: 224, feature_extractor_type: 'ConvNextFeatureExtractor', resample: 3 },
      { size: { width: 224, height: 224 }, cropFrom: 256, filter: 'bicubic', scale: [1 / 255] },
    ],
    [
      { size: { height: 32, width: 64 }, do_normalize: true, image_mean: [0.5], image_std: [0.5] },
      { size: { width: 64, height: 32 }, fit: 'stretch', mean: [127.5], scale: [2 / 255] },
    ],
    [
      { size: { shortest_edge: 256 }, do_center_crop: true, crop_size: 224, do_rescale: false },
      { size: { width: 224, height: 224 }, cropFrom: 256, scale: [1] },
    ],
    [
      { pretrained_cfg: { input_size: [3, 224, 224], crop_pct: 0.95, interpolation: 'bicubic', mean: [0], std: [1] } },
      { size: { width: 224, height: 224 }, cropFrom: 235, filter: 'bicubic', scale: [1 / 255] },
    ],
  ])('follows the configuration %j', ([config, expected]) => {
    expect(parsePreprocessorConfig(JSON.stringify(config))).toMatchObject(expected);
  });

  test('refuses a configuration that it cannot follow', () => {
    expect(() => parsePreprocessorConfig('{"size": 224, "do_thumbnail": true}')).toThrow('do_thumbnail');
    expect(() => parsePreprocessorConfig('{"id2label": {}}')).toThrow('no image preprocessing');
  });
});

describe('files', () => {
  test.for(['png', 'webp', 'tiff', 'gif'] as const)('%s gives back its pixels', (format) => {
    expect(decodeImage(encodeImage(PAIR, format))).toEqual(PAIR);
  });

  test('bytes after the end of a PNG do no harm', () => {
    expect(decodeImage(Buffer.concat([encodeImage(PAIR), Buffer.of(0)]))).toEqual(PAIR);
  });

  test('16 bits are kept', async () => {
    const levels = [0, 1, 300, 65535];
    const raw = { width: 4, height: 1, channels: 1 } as const;
    const file = await sharp(Uint16Array.from(levels), { raw }).toColourspace('grey16').png().toBuffer();
    const floats = await read(file, { element: 'f32', shape: [1, 4] });
    expect(floats.map((value) => Math.round(65535 * value))).toEqual(levels);
    expect(await read(file, { element: 'i32', shape: [1, 4] })).toEqual(levels);
  });

  test('the colour under transparent pixels survives resizing', async () => {
    const pixels = new Uint8Array(4 * 64).map((_, at) => [200, 100, 50, 0][at % 4]);
    const file = encodeImage({ width: 8, height: 8, pixels });
    expect(await read(file, { element: 'i32', shape: [1, 1, 1, 3] }, { layout: 'nhwc' })).toEqual([200, 100, 50]);
    expect(await read(file, { element: 'i32', shape: [1, 1, 1, 4] }, { layout: 'nhwc' })).toEqual([200, 100, 50, 0]);
  });

  test('a photograph is turned upright before it is cropped', async () => {
    const type = { element: 'i32', shape: [8, 4] } as const;
    const [direct, decoded] = [await read(photograph(6), type), feed(decodeImage(photograph(6)), type)];
    direct.forEach((value, at) => expect(Math.abs(value - decoded[at])).toBeLessThan(12));
  });

  test.for([
    ['BM', 'BMP images are not read'],
    ['#?RADIANCE\n', 'Radiance HDR images are not read'],
    ['words', 'not an image'],
  ])('%j is named', ([start, message]) => {
    expect(() => decodeImage(Buffer.from(start.padEnd(64, '\0')))).toThrow(message);
  });
});
