/** The example's model and compiled shaders. Packaging puts them into `assets`, so that it builds with CMake alone. */
import { readdirSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { bytesOf } from '../../src/base/byte-source.js';
import { DYNAMIC } from '../../src/base/shape.js';
import { encodeGraph } from '../../src/formats/convert/index.js';
import { toSpirv } from '../../src/gpu/compute/shader-code.js';
import { GraphBuilder } from '../../src/graph/index.js';

const SHARPEN = [0, -1, 0, -1, 5, -1, 0, -1, 0];

/** Sharpens an RGB picture of any size. */
function sharpener(): Uint8Array {
  const g = new GraphBuilder();
  const picture = g.input('f32', [1, DYNAMIC, DYNAMIC, 3], 'picture');
  const taps = SHARPEN.flatMap((tap) => [tap, tap, tap]);
  const [weight, bias] = [g.constant('f32', [3, 3, 3, 1], taps), g.constant('f32', [3], [0, 0, 0])];
  return encodeGraph(g.build(g.depthwiseConv2d(picture, weight, bias, { pad: [1, 1, 1, 1] })));
}

export function engineAssets(): Record<string, Uint8Array> {
  const folder = new URL('shaders/', import.meta.url);
  const shaders = readdirSync(folder).map((file) => {
    const words = toSpirv({ path: fileURLToPath(new URL(file, folder)) });
    return [file.replace(/\.comp$/, '.spv'), bytesOf(words)] as const;
  });
  return { ...Object.fromEntries(shaders), 'sharpen.vgf': sharpener() };
}
