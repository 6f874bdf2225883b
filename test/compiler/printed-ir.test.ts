/** Each pass on a small graph, by the text that `SCORIA_DUMP` writes for it. */
import { describe, expect, test } from 'vitest';
import { scheduleGraph } from '../../src/compiler/compile-graph.js';
import type { Graph, Value } from '../../src/graph/ir.js';
import { optionsFor } from './compile.js';
import { Fixture } from './numerics/fixture.js';

function dumpsOf(graph: Graph): Map<string, string> {
  const dumps = new Map<string, string>();
  scheduleGraph(graph, optionsFor(), (name, text) => dumps.set(name.replace(/^\d-|\.txt$/g, ''), String(text)));
  return dumps;
}

function after(pass: string, build: (g: Fixture) => Value | Value[]): string {
  const g = new Fixture();
  return dumpsOf(g.build(...[build(g)].flat())).get(pass)!;
}

function conv(g: Fixture, x: Value, columns: number, side = 1): Value {
  const { element, shape } = x.type;
  const [weights, bias] = [g.fixed(element, [columns, side, side, shape[3]]), g.fixed(element, [columns])];
  return g.conv2d(x, weights, bias, { pad: [1, 1, 1, 1].map(() => side >> 1) });
}

const image = (g: Fixture, channels = 32, side = 16) => g.given('f16', [1, side, side, channels]);

test('every pass is dumped, in order', () => {
  const g = new Fixture();
  expect([...dumpsOf(g.build(conv(g, image(g), 32))).keys()].join(' ')).toBe(
    'graph canonicalize recognize lower fuse tile pack order',
  );
});

describe('canonicalize', () => {
  test('transpositions around an activation cancel', () => {
    const build = (g: Fixture) => g.transpose(g.unary('TANH', g.transpose(image(g), [0, 3, 1, 2])), [0, 2, 3, 1]);
    expect(after('canonicalize', build)).toMatchInlineSnapshot(`
      "# sink a transposition: 1
      # merge views: 1
      %0: f16[1,16,16,32] = input
      %1: f16[1,16,16,32] = TANH(%0)
      return %1
      "
    `);
  });

  test('a chain from one byte to one byte is a table', () => {
    const build = (g: Fixture) => {
      const wide = g.rescale(g.given('i8', [64]), 'i32', 8);
      return g.clamp(g.rescale(g.mul(wide, wide), 'i8', 2 ** -12), 0, 100);
    };
    expect(after('canonicalize', build)).toMatchInlineSnapshot(`
      "# tabulate bytes: 1
      %0: i8[64] = input
      %1: i8[256] = constant
      %2: i8[64] = TABLE(%0, %1)
      %3: i8[64] = CLAMP(%2) {max=100 min=0 nanMode=propagate}
      return %3
      "
    `);
  });
});

describe('recognize', () => {
  test('reflect padding is one remapping', () => {
    const build = (g: Fixture) => {
      const x = g.given('f16', [1, 8, 4]);
      const mirrored = (start: number) => g.reverse(g.slice(x, [0, start, 0], [1, 2, 4]), 1);
      return g.concat([mirrored(1), x, mirrored(5)], 1);
    };
    expect(after('recognize', build)).toMatchInlineSnapshot(`
      "%0: f16[1,8,4] = input
      %1: f16[1,12,4] = REMAP(%0) {axis=1 runs=[{"start":2,"step":-1,"length":2},{"start":0,"step":1,"length":8},{"start":6,"step":-1,"length":2}]}
      return %1
      "
    `);
  });

  test('convolutions of slices are one grouped convolution', () => {
    const build = (g: Fixture) => {
      const x = image(g);
      return g.concat(
        [0, 16].map((start) => conv(g, g.slice(x, [0, 0, 0, start], [1, 16, 16, 16]), 16, 3)),
        3,
      );
    };
    expect(after('recognize', build)).toMatchInlineSnapshot(`
      "%0: f16[1,16,16,32] = input
      %1: f16[16,3,3,16] = constant
      %2: f16[16,3,3,16] = constant
      %3: f16[16] = constant
      %4: f16[16] = constant
      %5: f16[1,16,16,32] = GROUPED_CONV2D(%0, %1, %2, %3, %4) {accumulator=f32 dilation=[1,1] inputZp=0 localBound=false pad=[1,1,1,1] stride=[1,1] weightZp=0}
      return %5
      "
    `);
  });
});

test('lower makes one product of siblings', () => {
  const build = (g: Fixture) => {
    const x = image(g);
    return [conv(g, x, 32), conv(g, x, 48)];
  };
  expect(after('lower', build)).toMatchInlineSnapshot(`
    "# join siblings: 2
    %0: f16[1,16,16,32] = input
    %1: f16[80,1,1,32] = constant
    %2: f16[1,80,1,1,32] = RESHAPE(%1) {shape=[1,80,1,1,32]}
    %3: f16[80] = constant
    %4: f16[1,1,1,80] = RESHAPE(%3) {shape=[1,1,1,80]}
    %5: f16[1,16,16,80] = PRODUCT(%0, %2, %4) {f16 n1 o16x16 k1x1 s1x1 d1x1 c32 f80}
    %6: f16[1,16,16,32] = SLICE(%5) {size=[1,16,16,32] start=[0,0,0,0]}
    %7: f16[1,16,16,48] = SLICE(%5) {size=[1,16,16,48] start=[0,0,0,32]}
    %8: f16[1,16,16,32] = RESHAPE(%6) {shape=[1,16,16,32]}
    %9: f16[1,16,16,48] = RESHAPE(%7) {shape=[1,16,16,48]}
    return %8, %9
    "
  `);
});

test('fuse puts an activation in a product’s loads, a pool behind it, and two results in one kernel', () => {
  const build = (g: Fixture) => {
    const y = conv(g, g.clamp(image(g), 0, 6), 32);
    const pooled = g.maxPool2d(conv(g, y, 32), { kernel: [2, 2], stride: [2, 2] });
    return [pooled, g.unary('TANH', y)];
  };
  expect(after('fuse', build)).toMatchInlineSnapshot(`
    "kernel(%0: f16[1,16,16,32], %1: f16[32,1,1,32], %2: f16[32])
      product:
        %3: f16[1,16,16,32] = CLAMP(%0) {max=6 min=0 nanMode=propagate}
        %4: f16[1,32,1,1,32] = RESHAPE(%1) {shape=[1,32,1,1,32]}
        %5: f16[1,1,1,32] = RESHAPE(%2) {shape=[1,1,1,32]}
        %6: f16[1,16,16,32] = PRODUCT(%3, %4, %5) {f16 n1 o16x16 k1x1 s1x1 d1x1 c32 f32}
        %7: f16[1,16,16,32] = TANH(%6)
        %8: f16[1,16,16,32] = RESHAPE(%7) {shape=[1,16,16,32]}
      store %6, %8
    kernel(%9: f16[32,1,1,32], %10: f16[32], %6: f16[1,16,16,32])
      product:
        %11: f16[1,32,1,1,32] = RESHAPE(%9) {shape=[1,32,1,1,32]}
        %12: f16[1,1,1,32] = RESHAPE(%10) {shape=[1,1,1,32]}
        %13: f16[1,16,16,32] = PRODUCT(%6, %11, %12) {f16 n1 o16x16 k1x1 s1x1 d1x1 c32 f32}
      window:
        %14: f16[1,8,8,32] = MAX_POOL2D(%13) {kernel=[2,2] nanMode=propagate pad=[0,0,0,0] stride=[2,2]}
        %15: f16[1,8,8,32] = RESHAPE(%14) {shape=[1,8,8,32]}
      store %15
    "
  `);
});

test('tile gives each kernel a form', () => {
  const build = (g: Fixture) => {
    const row = g.reduce('REDUCE_MAX', g.reshape(conv(g, image(g, 64, 64), 64, 3), [1, 4096, 64]), 2);
    return conv(g, g.reshape(row, [1, 1, 1, 4096]), 512);
  };
  expect(after('tile', build).match(/ as .*/g)).toMatchInlineSnapshot(`
    [
      " as tiles matrix w2x2x2 f2x1 s2 direct p16",
      " as teams of 32",
      " as teams of 64 vector t64 c1",
    ]
  `);
});

test('pack orders weights in a set-up kernel', () => {
  expect(after('pack', (g) => conv(g, image(g, 48), 40))).toMatchInlineSnapshot(`
    "set-up kernel(%0: f16[40,1,1,48]) as shared packing in lane order
      map:
        %1: f16[1,40,1,48] = RESHAPE(%0) {shape=[1,40,1,48]}
        %2: f16[1,48,1,64] = PAD(%1) {padding=[0,0,0,8,0,0,0,16] value=0}
        %3: f16[1,3,16,1,1,4,16] = RESHAPE(%2) {shape=[1,3,16,1,1,4,16]}
        %4: f16[1,3,1,1,4,16,16] = TRANSPOSE(%3) {perms=[0,1,4,3,5,2,6]}
        %5: f16[3072] = RESHAPE(%4) {shape=[3072]}
        %6: f16[3072] = RESHAPE(%5) {shape=[3072]}
      store %6
    kernel(%7: f16[40], %8: f16[1,16,16,48], %6: f16[3072]) as tiles matrix w1x1x2 f1x1 s2 direct p0
      product:
        %9: f16[1,1,1,40] = RESHAPE(%7) {shape=[1,1,1,40]}
        %10: f16[1,16,16,40] = PRODUCT(%8, %6, %9) {f16 n1 o16x16 k1x1 s1x1 d1x1 c48 f40}
        %11: f16[1,16,16,40] = RESHAPE(%10) {shape=[1,16,16,40]}
      store %11
    "
  `);
});

test('order puts independent kernels in one wave', () => {
  const build = (g: Fixture) => {
    const [a, b] = [0, 1].map(() => g.reduce('REDUCE_SUM', g.given('f32', [4096, 256]), 1));
    return g.argmax(g.concat([a, b], 1), 0);
  };
  expect(after('order', build)).toMatchInlineSnapshot(`
    "wave 0: kernel(%0: f32[4096,256]) as teams of 32
      rows:
        %1: f32[4096,1] = REDUCE_SUM(%0) {axis=1}
      store %1
    wave 0: kernel(%2: f32[4096,256]) as teams of 32
      rows:
        %3: f32[4096,1] = REDUCE_SUM(%2) {axis=1}
      store %3
    wave 1: kernel(%4: f32[4096,2]) as teams of 512
      argmax:
        %5: i32[2] = ARGMAX(%4) {axis=0 nanMode=propagate}
        %6: i32[2] = RESHAPE(%5) {shape=[2]}
      store %6
    "
  `);
});
