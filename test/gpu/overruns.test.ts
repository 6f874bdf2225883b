import { afterAll, describe, expect, it } from 'vitest';
import { Device, Shader } from '../../src/gpu/compute/index.js';
import { toSpirv } from '../../src/gpu/compute/shader-code.js';
import { guardStores } from '../../src/spirv/guard-stores.js';
import { glsl, validatedDevice } from '../support/device.js';
import { assemble, spirvProblems } from '../support/spirv.js';

const opened = validatedDevice();
const wrapped = Device.wrap({ ...opened.handles, features: undefined });
afterAll(() => wrapped.dispose());

function built() {
  const s = new Shader({ workgroupSize: 256 });
  const [values, i] = [s.buffer('u32', { binding: 0 }), s.globalId()];
  values.store(i, 1);
  values.atomic('add', i, values.load(i.sub(1000)).add(6));
  return s;
}

/** The loop's header stores, as it does in optimized code. */
const loopOfOneBlock = () =>
  assemble(`
    OpCapability Shader
    OpMemoryModel Logical GLSL450
    OpEntryPoint GLCompute %main "main" %buffer
    OpExecutionMode %main LocalSize 256 1 1
    OpDecorate %array ArrayStride 4
    OpDecorate %block Block
    OpMemberDecorate %block 0 Offset 0
    OpDecorate %buffer DescriptorSet 0
    OpDecorate %buffer Binding 0
    %void = OpTypeVoid
    %function = OpTypeFunction %void
    %bool = OpTypeBool
    %int = OpTypeInt 32 1
    %array = OpTypeRuntimeArray %int
    %block = OpTypeStruct %array
    %toBlock = OpTypePointer StorageBuffer %block
    %toInt = OpTypePointer StorageBuffer %int
    %buffer = OpVariable %toBlock StorageBuffer
    %zero = OpConstant %int 0
    %one = OpConstant %int 1
    %seven = OpConstant %int 7
    %end = OpConstant %int 256
    %main = OpFunction %void None %function
    %entry = OpLabel
    OpBranch %loop
    %loop = OpLabel
    %i = OpPhi %int %zero %entry %next %loop
    %element = OpAccessChain %toInt %buffer %zero %i
    OpStore %element %seven
    %next = OpIAdd %int %i %one
    %more = OpSLessThan %bool %next %end
    OpLoopMerge %done %loop None
    OpBranchConditional %more %loop %done
    %done = OpLabel
    OpReturn
    OpFunctionEnd`);

const KERNELS = {
  'a Shader': built,
  GLSL: () =>
    glsl(
      'layout(binding = 0) buffer B { uint v[]; };',
      'v[i] = 1; if (atomicAdd(v[i], 2) == 1) v[i] += 4;',
      'local_size_x = 256',
    ),
  'SPIR-V': loopOfOneBlock,
};

describe.each([
  ['an opened device', opened],
  ["an application's device", wrapped],
])('on %s', (_, device) => {
  it.each(Object.keys(KERNELS))('%s that overruns reaches no other array, and no other view', (kernel) => {
    const program = device.program(KERNELS[kernel]());
    const arrays = [0, 1, 2, 3].map(() => device.array(Uint32Array, 10));
    const whole = device.array(Uint32Array, 300);
    for (const target of [arrays[0], whole.view(0, 3)]) program.run({ threads: target.length, bindings: [target] });
    expect(arrays.map((array) => [...new Set(array.readSync())])).toEqual([[7], [0], [0], [0]]);
    expect([...whole.readSync()]).toEqual([7, 7, 7, ...new Array(297).fill(0)]);
  });
});

it('a stray store reaches no other shared array, and a stray load gives zero', () => {
  const s = new Shader({ workgroupSize: 16 });
  const [before, short, after] = [16, 4, 16].map((length) => s.shared('i32', length));
  const [result, i] = [s.buffer('i32', { binding: 0 }), s.localId()];
  for (const neighbour of [before, after]) neighbour.store(i, 100);
  s.barrier();
  short.store(i.sub(6), 1);
  s.barrier();
  result.store(i, before.load(i).add(after.load(i)).add(short.load(i)));
  const array = opened.array(Int32Array, 16);
  opened.program(s).run({ groups: 1, bindings: [array] });
  expect([...array.readSync()]).toEqual([...new Array(4).fill(201), ...new Array(12).fill(200)]);
});

it('guards structures, arrays of buffers and stores in the parts of a loop', () => {
  const words = toSpirv(
    glsl(
      'struct S { vec3 v; float f[3]; }; layout(binding = 0) buffer B { uint n; S s[]; } b[2];',
      'for (; b[0].n++ < 9 && (b[1].s[i].f[i] += 1) < 5; b[1].s[i].v.x++) b[0].s[i] = b[1].s[0];',
    ),
  );
  expect(guardStores(words).length).toBeGreaterThan(words.length);
  expect(spirvProblems(guardStores(words))).toBe('');
});
