import { describe, expect, test } from 'vitest';
import { agreement, clouds, meanEndpointError, moving, trueVectors } from '../../../bench/workloads/scenes.js';
import { estimateFlow } from '../../../src/runtime/estimate-flow.js';
import { OpticalFlow } from '../../../src/runtime/optical-flow.js';
import { Format } from '../../../src/gpu/vulkan/generated/constants.js';
import { validatedDevice } from '../../support/device.js';
import { Rig } from './rig.js';

process.env.GALLIVM_PERF ??= 'nopt';

const device = validatedDevice();

const SIZE = { width: 97, height: 67 };
const picture = clouds(SIZE.width, SIZE.height);
const shifted = moving(picture, { shift: [3.5, -2] });
const rig = new Rig(device, { ...SIZE, cost: true });

describe('known motion', () => {
  test.each([{ shift: [3.5, -2] as const }, { degrees: 4 }, { zoom: 1.06 }])('%j is found', async (motion) => {
    const scene = moving(picture, motion);
    expect(meanEndpointError(scene, await rig.run(scene))).toBeLessThan(0.7);
  });

  test('equal frames have no motion and no cost', async () => {
    const { vectors, costs } = await rig.run({ input: picture, reference: picture });
    expect(new Set([...vectors.map(Math.abs), ...costs!])).toEqual(new Set([0]));
  });

  test.each([
    [1, 'fast', 0.5],
    [2, 'slow', 0.5],
    [8, 'unknown', 1.5],
  ] as const)('at grid %i and level %s', async (grid, level, bound) => {
    const field = await estimateFlow(shifted.input, shifted.reference, { device, grid, level });
    expect([field.width, field.height]).toEqual([Math.ceil(97 / grid), Math.ceil(67 / grid)]);
    expect(meanEndpointError(shifted, field)).toBeLessThan(bound);
  });

  test.each(['R8_UNORM', 'B10G11R11_UFLOAT_PACK32'] as const)('in %s', async (format) => {
    using other = new Rig(device, { ...SIZE, format, cost: true });
    expect(meanEndpointError(shifted, await other.run(shifted))).toBeLessThan(0.8);
  });

  test('the order of the channels, and the type of the descriptors, change nothing', async () => {
    using other = new Rig(device, { ...SIZE, format: 'B8G8R8A8_UNORM', cost: true });
    using stored = new Rig(device, { ...SIZE, cost: true, storage: ['input', 'reference'] });
    const expected = await rig.run(shifted);
    expect(await other.run(shifted)).toEqual(expected);
    expect(await stored.run(shifted)).toEqual(expected);
  });

  test.each([{ SCORIA_MASK: 'all' }, { SCORIA_SCHEDULE: 'gpu' }])('with %j', async (settings) => {
    using other = new Rig(device, { ...SIZE, cost: true }, { settings });
    const field = await other.run(shifted);
    expect(meanEndpointError(shifted, field)).toBeLessThan(0.7);
    expect(agreement(field.vectors, (await rig.run(shifted)).vectors)).toBeGreaterThan(0.8);
  });
});

describe('hints', () => {
  test('a hint wins only where it matches strictly better', async () => {
    using hinted = new Rig(device, { ...SIZE, hint: true, cost: true });
    const plain = await rig.run(shifted);
    const vectors = trueVectors(shifted, plain);
    const field = await hinted.run(shifted, { hint: { ...plain, vectors } });
    const wins = [...field.costs!].map((cost, cell) => cost < plain.costs![cell]);
    expect(new Set(wins)).toEqual(new Set([true, false]));
    expect(field.costs!.every((cost, cell) => cost <= plain.costs![cell])).toBe(true);
    expect(field.vectors).toEqual(plain.vectors.map((found, i) => (wins[i >> 1] ? vectors[i] : found)));

    const wild = vectors.map((_, i) => [NaN, Infinity, -65504, 3][i % 4]);
    const { costs } = await hinted.run(shifted, { hint: { ...plain, vectors: wild } });
    expect(costs!.every((cost, cell) => cost <= plain.costs![cell])).toBe(true);
  });

  test('the mean flow narrows the search in steps of 16 pixels', async () => {
    const unrelated = { input: picture, reference: clouds(SIZE.width, SIZE.height, 2) };
    const fields = new Map<number, string>();
    for (const meanFlow of [0, 1, 16, 17, 32, 33, 2 ** 32 - 1]) {
      fields.set(meanFlow, (await rig.run(unrelated, { meanFlow })).vectors.join());
    }
    const firstEqual = [...fields.values()].map((field) => [...fields].find(([, other]) => other === field)![0]);
    expect(firstEqual).toEqual([0, 1, 1, 17, 17, 0, 0]);
  });
});

describe('reuse', () => {
  const [a, b, c] = [picture, shifted.input, moving(picture, { degrees: 3 }).input];
  const blank = { ...picture, pixels: picture.pixels.map(() => 0) };

  // Each step's flags are true of the step before. A frame that they let the layer keep is passed blank.
  const STEPS = [
    { input: a, reference: b, flags: [] },
    { input: a, reference: c, flags: ['inputUnchanged'] },
    { input: b, reference: c, flags: ['referenceUnchanged'] },
    { input: c, reference: a, flags: ['inputIsPreviousReference'] },
    { input: b, reference: c, flags: ['referenceIsPreviousInput'] },
    { input: c, reference: b, flags: ['inputIsPreviousReference', 'referenceIsPreviousInput'] },
    { input: c, reference: b, flags: ['inputUnchanged', 'referenceUnchanged'] },
    { input: c, reference: c, flags: ['inputUnchanged', 'referenceIsPreviousInput'] },
    { input: a, reference: c, flags: ['referenceUnchanged'] },
    { input: c, reference: b, flags: ['inputIsPreviousReference'] },
  ] as const;

  test('each flag gives the result of a full recomputation, without reading the frame that it keeps', async () => {
    using session = rig.flow.session();
    for (const { flags, ...frames } of STEPS) {
      const passed = (role: 'input' | 'reference') =>
        flags.some((flag) => flag.startsWith(role)) ? blank : frames[role];
      const reused = await rig.run({ input: passed('input'), reference: passed('reference') }, { flags }, session);
      // The rig's own session runs in between, so this also shows that sessions are independent.
      expect(reused, flags.join()).toEqual(await rig.run(frames));
    }
  });

  test('the flags are void in a first dispatch, and under disableTemporalHints', async () => {
    using session = rig.flow.session();
    const flags = ['inputUnchanged', 'referenceUnchanged'] as const;
    expect(await rig.run(shifted, { flags }, session)).toEqual(await rig.run(shifted));
    const frames = { input: c, reference: b };
    expect(await rig.run(frames, { flags: [...flags, 'disableTemporalHints'] }, session)).toEqual(
      await rig.run(frames),
    );
  });

  test('a recorded dispatch follows a stream of frames', async () => {
    using session = rig.flow.session();
    await rig.run({ input: a, reference: b }, {}, session);
    using batch = device.batch().dispatch(session, { ...rig.images, flags: ['referenceIsPreviousInput'] });
    for (const [reference, input] of [
      [a, c],
      [c, b],
      [b, a],
    ]) {
      rig.images.input.write(input.pixels);
      await batch.run();
      const streamed = await rig.images.vectors.read();
      await rig.run({ input, reference });
      expect(streamed).toEqual(await rig.images.vectors.read());
    }
  });
});

describe('errors name what is wrong', () => {
  test.each([
    [{ width: 63 }, /63x67.*64 to 8192/],
    [{ height: 8193 }, /97x8193/],
    [{ width: 64.5 }, /width.*64.5/],
    [{ grid: 3 }, /grid size 3/],
    [{ format: Format.R32_SFLOAT }, /image format.*100.*R8_UNORM/],
    [{ level: 'quick' as never }, /"quick" is no level/],
  ])('%j', (change, message) => {
    expect(() => new OpticalFlow(device, { ...SIZE, ...change })).toThrow(message);
  });

  test('images that do not fit the pipeline', async () => {
    const { images, session } = rig;
    const dispatch = (change: object) => () => device.batch().dispatch(session, { ...images, ...change });
    expect(dispatch({ vectors: images.input })).toThrow(/vectors image must be R16G16_SFLOAT 25x17, not R8G8B8A8/);
    expect(dispatch({ cost: undefined })).toThrow(/cost image.*absent/);
    expect(dispatch({ hint: images.vectors })).toThrow(/hint: true/);
    expect(dispatch({ flags: ['same'] })).toThrow(/"same" is no flag/);
    await expect(estimateFlow(picture, clouds(64, 64), { device })).rejects.toThrow(/97x67 and 64x64/);
  });
});
