import { describe, expect, it, vi } from 'vitest';
import { Device, Filter, Format, FragmentProgram, Shader, ShaderCompileError } from '../../src/gpu/compute/index.js';
import { toSpirv } from '../../src/gpu/compute/shader-code.js';
import { reflectShader } from '../../src/spirv/reflection.js';
import { fuzzBytes } from '../support/fuzz.js';
import { glsl, validatedDevice } from '../support/device.js';

const device = validatedDevice();

const SAXPY = toSpirv(
  glsl(
    `layout(constant_id = 1) const float bias = 0;
     layout(push_constant) uniform P { uint count; float a; };
     layout(binding = 0) buffer Y { float y[]; };
     layout(binding = 1) readonly buffer X { float x[]; };`,
    'if (i < count) y[i] += a * x[i] + bias;',
    'local_size_x_id = 0',
  ),
);
const saxpy = device.program(SAXPY, { specialization: [2] });
const pair = () => [device.array(Float32Array, [1, 2, 3]), device.array(Float32Array, [10, 20, 30])];

describe('programs', () => {
  it('take bindings, push constants and specialization by order or by name', async () => {
    const [y, x] = pair();
    await saxpy.run({ groups: 2, bindings: [y, x], params: [3, 1] });
    saxpy.specialize({ bias: 0.5 }).runSync({ threads: 3, bindings: { x, y }, params: { a: 2, count: 3 } });
    expect(saxpy.workgroupSize).toEqual([2, 1, 1]);
    expect([...y.readSync()]).toEqual([31.5, 62.5, 93.5]);
  });

  it('give each of three dispatches in a batch its own push constants, and order them', async () => {
    const [y, x] = pair();
    using batch = device.batch();
    batch.dispatch(saxpy, { threads: 3, bindings: [y, x], params: [1, 1] });
    batch.dispatch(saxpy, { threads: 3, bindings: [x, y], params: [2, 10] });
    batch.dispatch(saxpy, { threads: 3, bindings: [y, x], params: [3, -1] });
    await batch.run();
    expect([...y.readSync(), ...x.readSync()]).toEqual([-109, -38, -27, 120, 40, 30]);
  });

  it('get a barrier where they conflict, and only there', () => {
    const barriersIn = (...pairs) => {
      using batch = device.batch();
      for (const bindings of pairs) batch.dispatch(saxpy, { groups: 1, bindings, params: [1, 1] });
      using barriers = vi.spyOn(device.vk, 'cmdPipelineBarrier2');
      batch.runSync();
      // One starts every batch, and one ends it.
      return barriers.mock.calls.length - 2;
    };
    const [[a, b], [c]] = [pair(), pair()];
    const whole = device.array(Float32Array, 128);
    const [left, right] = [whole.view(0, 64), whole.view(64)];
    const [first, second] = device.aliased([0, 1].map(() => ({ array: Float32Array, length: 3 })));
    expect(barriersIn([a, b], [c, b], [left, b], [right, b])).toBe(0);
    expect(barriersIn([a, b], [c, a])).toBe(1);
    expect(barriersIn([a, b], [b, c])).toBe(1);
    expect(barriersIn([left, b], [a, whole])).toBe(1);
    expect(barriersIn([first, b], [a, second])).toBe(1);
  });

  it('are bound once and run many times, without waiting', async () => {
    const [y, x] = pair();
    using bound = saxpy.bind({ threads: 3, bindings: [y, x], params: [3, 1] });
    await Promise.all(Array.from({ length: 100 }, () => bound.run()));
    expect([...y.readSync()]).toEqual([1001, 2002, 3003]);
    expect(bound.measure({ repeat: 2 }).gpuMs).toHaveLength(2);
    x.dispose();
    expect(() => bound.run()).toThrow('disposed');
  });

  it('leave the event loop running while they are awaited', async () => {
    const s = new Shader({ workgroupSize: 64 });
    const values = s.buffer('u32', { binding: 0 });
    const state = s.variable(s.globalId().as('u32'));
    s.loop(60_000, () => state.set(state.get().mul(1664525).xor(state.get().shr(7))));
    values.store(s.globalId(), state.get());
    const task = device.program(s).run({ groups: 64, bindings: [device.array(Uint32Array, 4096)] });
    let turns = 0;
    const timer = setInterval(() => turns++, 1);
    await task;
    clearInterval(timer);
    expect(turns).toBeGreaterThan(0);
    expect(task.wait(0)).toBe(true);
  });

  it.each([
    ['takes 2 resources, not 1', ([y]) => ({ bindings: [y] })],
    ['no binding "z"', ([y]) => ({ bindings: { z: y } })],
    ['binding 1 (x): no resource is bound', ([y]) => ({ bindings: { y } })],
    ['holds float32, and cannot be a Int32Array', ([y]) => ({ bindings: [y, device.array(Int32Array, 3)] })],
    [
      'this image cannot be bound as a storage buffer',
      ([y]) => ({ bindings: [y, device.image({ width: 1, height: 1, format: Format.R32_SFLOAT })] }),
    ],
    ['must start at a multiple of', ([y, x]) => ({ bindings: [y, x.view(1)] })],
    ['params.a is missing', () => ({ params: { count: 3 } })],
    ['params has no member "b"', () => ({ params: { count: 3, b: 1 } })],
    ['params.count is uint32, and cannot be -1', () => ({ params: [-1, 1] })],
    ['take 8 bytes, not 4', () => ({ params: new Uint8Array(4) })],
    ['the number of workgroups along x', () => ({ threads: 2 ** 40 })],
    ['either groups or threads', () => ({ groups: 1 })],
  ])('refuse a dispatch: %s', (message, change) => {
    const bindings = pair();
    expect(() => saxpy.run({ threads: 3, bindings, params: [3, 1], ...change(bindings) })).toThrow(message);
  });

  it('pack vectors, matrices, arrays and structures, and bind uniform buffers', () => {
    const program = device.program(
      glsl(
        `struct Pair { int a; vec2 b; };
         layout(push_constant) uniform P { bool flag; vec3 v; mat2 m; layout(row_major) mat2 r; Pair pairs[2]; };
         layout(binding = 0) uniform U { vec4 u; };
         layout(set = 1, binding = 3) writeonly buffer O { float o[6]; };`,
        'o = float[](float(flag), v.z, m[1][0], r[1][0], pairs[1].a + pairs[1].b.y, u.w);',
      ),
    );
    const matrix = [
      [1, 2],
      [3, 4],
    ];
    const params = { flag: true, v: [5, 6, 7], m: matrix, r: matrix, pairs: [{ a: 0, b: [0, 0] }, [-10, [0, 0.5]]] };
    const [u, o] = [device.array(Float32Array, [0, 0, 0, 8]), device.array(Float32Array, 6)];
    program.run({ groups: 1, bindings: { u, o }, params });
    expect([...o.readSync()]).toEqual([1, 7, 3, 3, -9.5, 8]);
    expect(() => program.run({ groups: 1, bindings: { u, o: o.view(0, 5) }, params })).toThrow(
      'at least 24 bytes, not 20',
    );
  });

  it('sample images, from HLSL too', () => {
    const hlsl = `[[vk::binding(0)]] Texture2D<float> source; [[vk::binding(0)]] SamplerState smooth;
      [[vk::binding(1)]] RWStructuredBuffer<float> result;
      [numthreads(1, 1, 1)] void middle() { result[0] = SCALE * source.SampleLevel(smooth, float2(0.5, 0.5), 0); }`;
    const image = device.image({
      width: 2,
      height: 1,
      format: Format.R32_SFLOAT,
      sampler: { magFilter: Filter.LINEAR, minFilter: Filter.LINEAR },
    });
    const result = device.array(Float32Array, 1);
    image.write(Float32Array.of(2, 4));
    device
      .program({ hlsl, buildOptions: '-DSCALE=10' }, { entryPoint: 'middle' })
      .run({ groups: 1, bindings: [image, result] });
    expect([...result.readSync()]).toEqual([30]);
  });

  it('load from a storage image in HLSL, with a mip level that it ignores', () => {
    const hlsl = `RWTexture2D<uint> source : register(u0); RWStructuredBuffer<uint> result : register(u1);
      [numthreads(1, 1, 1)] void main() { result[0] = source.Load(int3(1, 0, 0)); }`;
    const [image, result] = [
      device.image({ width: 2, height: 1, format: Format.R32_UINT }),
      device.array(Uint32Array, 1),
    ];
    image.write(Uint32Array.of(5, 7));
    device.program({ hlsl }).run({ groups: 1, bindings: [image, result] });
    expect([...result.readSync()]).toEqual([7]);
  });

  it('draw with a fragment shader', () => {
    const program = new FragmentProgram(device, {
      vertex: {
        code: {
          glsl: '#version 450\nvoid main() { gl_Position = vec4(vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4 - 1, 0, 1); }',
        },
      },
      fragment: {
        code: {
          glsl: '#version 450\nlayout(location = 0) out uint o; void main() { o = uint(gl_FragCoord.x) + 10 * uint(gl_FragCoord.y); }',
        },
      },
      formats: [Format.R8_UINT],
    });
    const image = device.image({ width: 3, height: 2, format: Format.R8_UINT, uses: ['attachment'] });
    device
      .batch()
      .dispatch(program, { attachments: [image] })
      .runOnce();
    expect([...image.readSync()]).toEqual([0, 1, 2, 10, 11, 12]);
  });

  it('refuse an fp64 kernel on a device without fp64', () => {
    using plain = Device.open({
      emulation: false,
      features: { VkPhysicalDeviceFeatures2: { features: { shaderFloat64: false } } },
    });
    const kernel = glsl('layout(binding = 0) buffer B { double d[]; };', 'd[i] *= d[i];');
    expect(() => plain.program(kernel)).toThrow('the kernel uses Float64, which needs shaderFloat64');
  });

  it('say what is wrong with a kernel', () => {
    expect(() => device.program(glsl('', 'j++;'))).toThrow(ShaderCompileError);
    expect(() => device.program(glsl('', 'j++;'))).toThrow(/^cannot compile the GLSL kernel: line 4: 'j'/);
    expect(() => device.program({ glsl: '', compiler: '/no/such/glslang' })).toThrow('cannot run the shader compiler');
    expect(() => device.program(new Uint8Array(40))).toThrow('not a SPIR-V module');
    expect(() => saxpy.specialize({ nothing: 1 })).toThrow('no specialization constant nothing');
    expect(() => saxpy.specialize([1 << 20])).toThrow("the kernel's workgroup is 1048576x1x1");
  });

  it('are reflected or refused, however damaged', () => {
    const counts = fuzzBytes([new Uint8Array(SAXPY.buffer, SAXPY.byteOffset, SAXPY.byteLength)], (bytes) =>
      reflectShader(toSpirv(bytes)),
    );
    expect(Math.min(counts.accepted, counts.refused)).toBeGreaterThan(0);
  });
});
