import { describe, expect, it, vi } from 'vitest';
import {
  Device,
  DeviceLostError,
  Format,
  Instance,
  OutOfMemoryError,
  UsageError,
  vulkan,
} from '../../src/gpu/compute/index.js';
import { errorOfResult } from '../../src/gpu/vulkan/errors.js';
import { validatedDevice } from '../support/device.js';

const device = validatedDevice();

describe('arrays', () => {
  it.each(['device', 'host', 'upload', 'readback', 'unified'])('hold their values in %s memory', async (memory) => {
    using array = device.array(Int16Array, { length: 5, value: (i) => -i }, { memory });
    await array.write([7, 8], 2);
    expect([...(await array.read())]).toEqual([0, -1, 7, 8, -4]);
    expect([...array.readSync(new Int16Array(2), 3)]).toEqual([8, -4]);
  });

  it('are mapped in host memory, until they are disposed', () => {
    const array = device.array(Uint32Array, [1, 2], { memory: 'host' });
    const { data } = array;
    data[1] = 9;
    expect([...array.readSync()]).toEqual([1, 9]);
    array.dispose();
    expect(data.length).toBe(0);
    expect(() => array.read()).toThrow('this array has been disposed');
    expect(() => device.array(Uint32Array, 1).data).toThrow('not mapped');
    expect(() => device.array(Uint32Array, 1, { memory: 'deviceOnly' }).read()).toThrow('only kernels');
  });

  it('copy ranges through views, in the order of submission', async () => {
    const [a, b] = [device.array(Float32Array, [1, 2, 3, 4]), device.array(Float32Array, 4)];
    a.view(0, 2).copyTo(b.view(2));
    a.write([5, 6, 7, 8]);
    const before = b.read();
    a.copyTo(b);
    expect([...(await before), ...(await b.read())]).toEqual([0, 0, 1, 2, 5, 6, 7, 8]);
    expect(() => a.view(0, 3).copyTo(a.view(1))).toThrow('overlap');
  });

  it('refuse a short upload, an empty read and a wrong type', () => {
    const array = device.array(Float32Array, 1000);
    expect(() => array.write(new Float32Array(10))).toThrow('cannot write 10 elements to an array of 1000');
    expect(() => array.read(new Float32Array(0))).toThrow('cannot read 0 elements from an array of 1000');
    expect(() => array.write(new Int32Array(1000))).toThrow('expected a Float32Array, but got a Int32Array');
    expect(() => device.array(Float32Array, 0)).toThrow(UsageError);
    expect(() => device.allocate({ size: 2 ** 50, alignment: 4, memoryTypeBits: -1 })).toThrow(OutOfMemoryError);
  });

  it('come from a pool, and start as zeros even in used memory', () => {
    const before = device.pool.blockCount;
    for (let round = 0; round < 3; round++) {
      const arrays = Array.from({ length: 100 }, () => device.array(Uint8Array, 1000));
      expect(arrays.every((array) => !array.readSync().includes(255))).toBe(true);
      for (const array of arrays) array.writeSync(new Uint8Array(1000).fill(255));
      for (const array of arrays) array.dispose();
    }
    expect(device.pool.blockCount).toBe(before);
  });
});

describe('images and tensors', () => {
  it('generate the mip levels that were not written', async () => {
    using image = device.image({ width: 4, height: 4, format: Format.R8_UNORM, levels: 3 });
    image.write(Uint8Array.from({ length: 16 }, (_, at) => (at % 2) * 200));
    expect([...(await image.view({ level: 2 }).read())]).toEqual([100]);
  });

  it('read and write a strided tensor packed', () => {
    using tensor = device.tensor({ element: 'i16', shape: [2, 3], strides: [16, 2] });
    tensor.writeSync(Int16Array.of(1, 2, 3, 4, 5, 6));
    expect([...new Int16Array(tensor.readSync().buffer)]).toEqual([1, 2, 3, 4, 5, 6]);
  });

  const pixels = Uint8Array.from({ length: 13 * 7 * 4 }, (_, at) => at * 7);
  const image = { image: { width: 13, height: 7, format: Format.R8G8B8A8_UNORM } };
  const tensor = { tensor: { element: 'i8', unsigned: true, shape: [1, 7, 13, 4] } };
  it.each([
    ['image first', [image, tensor]],
    ['tensor first', [tensor, image]],
    ['optimal', [{ image: { ...image.image, tiling: 'optimal' } }, tensor]],
  ])('share the pixels of a 13x7 image: %s', async (_, specs) => {
    const [first, second] = device.aliased(specs);
    first.write(pixels);
    expect(await second.read()).toEqual(pixels);
    second.write(pixels.toReversed());
    expect(await first.read()).toEqual(pixels.toReversed());
  });
});

describe('devices', () => {
  it('share an instance, drop what is not installed, and free everything with themselves', () => {
    const messages = [];
    using instance = new Instance({
      emulation: false,
      layers: ['VK_LAYER_absent'],
      log: ({ text }) => messages.push(text),
    });
    expect(messages).toEqual(['VK_LAYER_absent is not installed, and is left out']);
    const other = Device.open({ instance, device: 0 });
    const array = other.array(Uint8Array, 4);
    expect(() => array.copyTo(device.array(Uint8Array, 4))).toThrow('belongs to another device');
    expect(() => other.tensor({ element: 'i8', shape: [1] })).toThrow('no VK_ARM_tensors');
    other.dispose();
    expect(array.disposed).toBe(true);
    expect(() => Device.open({ instance, device: 'no such GPU' })).toThrow(/no Vulkan device named .*0 is /);
  });

  it('give an error, never zeros, once they are lost', async () => {
    using doomed = Device.open({ emulation: false });
    const [a, b] = [doomed.array(Uint32Array, [1]), doomed.array(Uint32Array, 1)];
    const wait = doomed.vk.waitForFences;
    vi.spyOn(doomed.vk, 'waitForFences').mockImplementation((handle, fences) => {
      wait(handle, fences, true, 2n ** 62n);
      throw errorOfResult('vkWaitForFences', vulkan.Result.ERROR_DEVICE_LOST);
    });
    await expect(async () => await a.copyTo(b)).rejects.toThrow(DeviceLostError);
    expect(() => b.read()).toThrow(DeviceLostError);
    expect(() => a.copyTo(b)).toThrow(DeviceLostError);
  });
});

it.each([
  [{ element: 'f32' }, Float32Array.of(1.5, -2), Float32Array.of(1.5, -2)],
  [{ element: 'f16' }, Uint16Array.of(0x3e00, 0xc000), Float32Array.of(1.5, -2)],
  [{ element: 'i8', tiling: 'optimal' }, Int8Array.of(-1, 2), Int8Array.of(-1, 2)],
  [{ element: 'i8', unsigned: true }, Int8Array.of(-1, 2), Uint8Array.of(255, 2)],
  [{ element: 'i48' }, BigInt64Array.of(-1n, 1n << 40n), BigInt64Array.of(-1n, 1n << 40n)],
])('a tensor of %j reads back typed', async (spec, stored, values) => {
  using tensor = device.tensor({ ...spec, shape: [2] });
  tensor.write(stored);
  expect(await tensor.readValues()).toEqual(values);
  expect(() => tensor.readValues(Float64Array)).toThrow(`come as a ${values.constructor.name}`);
});

it.each([
  [Int32Array, 1.9],
  [Int32Array, NaN],
  [Uint8Array, 256],
  [Uint32Array, -1],
  [Float32Array, 1e39],
  [Float32Array, '1'],
  [Float32Array, [1]],
  [BigInt64Array, 2n ** 63n],
])('a list for %o refuses %s', (type, value) => {
  expect(() => device.array(type, [1, value])).toThrow(/^element 1 is .* cannot hold$/);
});

it('a list may hold booleans, and integers of either kind', () => {
  expect(device.array(BigInt64Array, [true, -2, 2n ** 60n + 1n]).readSync()).toEqual(
    BigInt64Array.of(1n, -2n, 2n ** 60n + 1n),
  );
  expect(device.array(Float32Array, [0.1, NaN, 2n]).readSync()).toEqual(Float32Array.of(0.1, NaN, 2));
});
