import { describe, expect, it } from 'vitest';
import { Shader, UsageError, vector } from '../../src/gpu/compute/index.js';
import { validatedDevice } from '../support/device.js';
import { spirvProblems } from '../support/spirv.js';

const device = validatedDevice({ emulation: false });
const ARRAYS = { f32: Float32Array, i32: Int32Array, u32: Uint32Array };

/** Runs `write` in one thread for each input, and returns a row of results for each value that it returns. */
function evaluate(from, inputs, to, write) {
  const s = new Shader({ workgroupSize: inputs.length });
  const output = s.buffer(to, { binding: 1 });
  const values = write(s.buffer(from, { binding: 0, access: 'read' }).load(s.globalId()), s);
  values.forEach((value, row) => output.store(s.globalId().add(row * inputs.length), value.to(to)));
  const result = device.array(ARRAYS[to], values.length * inputs.length);
  device.program(s).run({ groups: 1, bindings: [device.array(ARRAYS[from], inputs), result] });
  const all = [...result.readSync()];
  return values.map((_, row) => all.slice(row * inputs.length, (row + 1) * inputs.length));
}

function expectRows(from, inputs, to, cases) {
  const rows = evaluate(from, inputs, to, (x, s) => cases.map(([write]) => write(x, s)));
  const near = (value) => (to === 'f32' && Number.isFinite(value) ? expect.closeTo(value, 3) : value);
  cases.forEach(([write, expected], row) => expect(rows[row], `${write}`).toEqual(inputs.map(expected).map(near)));
}

function start() {
  const s = new Shader({ workgroupSize: 4 });
  const [o, f] = [s.buffer('i32', { binding: 0 }), s.buffer('f32', { binding: 1, access: 'read' })];
  return { s, o, f, i: s.globalId() };
}

function leaked(run) {
  let value;
  run((made) => (value = made));
  return value;
}

describe('misuse is refused at its call, and leaves a valid module', () => {
  it.each([
    ['use .add', ({ o, i }) => o.store(i, o.load(i) + 1)],
    ['use .add', ({ i }) => i < 3],
    ['use .add', ({ i }) => Math.sqrt(i)],
    ['.load and .store', ({ o, i }) => o[i]],
    ['with .get()', ({ s, o, i }) => o.store(i, s.variable(i))],
    ['not false: compare with .eq', ({ s, i }) => s.if(i === 0, () => {})],
    ['not undefined', ({ o, i }) => o.store(i)],
    ['not "1"', ({ i }) => i.add('1')],
    ['not 1n', ({ i }) => i.add(1n)],
    ['with s.constant', ({ s }) => s.variable(0)],
    [
      'inside s.if, and does not exist after it. Use a variable',
      ({ s, i }) => leaked((keep) => s.if(i.lt(1), () => keep(i.add(1)))).add(1),
    ],
    [
      'inside s.loop',
      ({ s, o, i }) =>
        o.store(
          0,
          leaked((keep) => s.loop(4, () => keep(i.add(1)))),
        ),
    ],
    [
      'inside s.loop',
      ({ s, o }) =>
        o.store(
          0,
          leaked((keep) => s.loop(1, keep)),
        ),
    ],
    [
      'inside s.if',
      ({ s, o, i }) =>
        o.store(
          0,
          leaked((keep) => s.if(i.lt(1), () => keep(s.constant('i32', 1)))),
        ),
    ],
    ['variable was made inside', ({ s, i }) => leaked((keep) => s.if(i.lt(1), () => keep(s.variable(i)))).get()],
    ['another shader', ({ i }) => i.add(start().i)],
    ['another shader', ({ o }) => o.load(start().i)],
    ['another shader', ({ i }) => vector('i32x2', [i, start().i])],
    ['0.5 is no integer', ({ i }) => i.mul(0.5)],
    ['NaN is no integer', ({ o }) => o.store(0, NaN)],
    ['1.5 is no integer', ({ s }) => s.loop(1.5, () => {})],
    ['not 3000000000', ({ i }) => i.add(3e9)],
    ['not -1', ({ o }) => o.load(-1)],
    ['too large for f16', ({ s }) => s.constant('f16', 1e6)],
    ['divided by 0', ({ i }) => i.rem(0)],
    ['from 0 to 31, not 32', ({ i }) => i.shl(32)],
    ['from 0 to 24, not 30', ({ i }) => i.bits(30, 8)],
    ['from 0 to 3, not 4', ({ s }) => s.shared('f32', 4).load(4)],
    ['from 0 to 1, not 2', ({ i }) => vector('i32x2', [i, 0]).at(2)],
    ['from 0 to 2, not 3', ({ s }) => s.globalId(3)],
    ['needs i32, not f32', ({ o, f }) => o.store(0, f.load(0))],
    ['needs i32 or u32, not f32', ({ o, f }) => o.load(f.load(0))],
    ['applies to floats, not to i32', ({ i }) => i.sqrt()],
    ['applies to bool, not to i32', ({ s, i }) => s.if(i, () => {})],
    ['applies to scalar numbers', ({ i }) => vector('i32x2', [i, i]).lt(0)],
    ['applies to i32 and u32, not to f32', ({ s }) => s.shared('f32', 1).atomic('add', 0, 1)],
    ['applies to integers, not to f32', ({ s, f }) => s.subgroupReduce('xor', f.load(0))],
    ['differ in size', ({ i }) => i.as('f16')],
    ['number of components', ({ i }) => i.to('f32x2')],
    ["access: 'read'", ({ f }) => f.store(0, 1)],
    ['"mul" is no atomic operation', ({ o }) => o.atomic('mul', 0, 1)],
    ['"toString" is no function', ({ f }) => f.load(0).call('toString')],
    ['"f64" is no type', ({ s }) => s.buffer('f64', { binding: 2 })],
    ['"readonly" is no kind of access', ({ s }) => s.buffer('f32', { binding: 2, access: 'readonly' })],
    ['"acess" is no option', ({ s }) => s.buffer('f32', { binding: 2, acess: 'read' })],
    ['"Device" is no scope', ({ s }) => s.barrier('Device')],
    ['already has a buffer at set 0, binding 0', ({ s }) => s.buffer('f32', { binding: 0 })],
    ['already has a parameter named "a"', ({ s }) => [s.parameter('f32', 'a'), s.parameter('i32', 'a')]],
    ['takes a function', ({ s, o, i }) => s.if(i.lt(1), o.load(0))],
    ['workgroupSize', () => new Shader({ workgroupSize: [8, 0.5] })],
    ['is finished', ({ s, i }) => s.finish() && i.add(1)],
  ])('%s (%#)', (message, misuse) => {
    const parts = start();
    expect(() => misuse(parts)).toThrow(
      expect.objectContaining({ name: 'UsageError', message: expect.stringContaining(message) }),
    );
    // The validation layer judges the module.
    device.program(parts.s).dispose();
  });
});

it.each([
  ['no async function', ({ s, i }) => s.if(i.lt(1), async () => {})],
  [
    'never changes',
    ({ s, i }) =>
      s.while(
        () => i.lt(4),
        () => {},
      ),
  ],
  [
    'different types: [i32] and [f32]',
    ({ s, i }) =>
      s.choose(
        i.lt(1),
        () => [i],
        () => [i.to('f32')],
      ),
  ],
  ['cannot be finished inside s.loop', ({ s }) => s.loop(2, () => s.finish())],
])('an error inside a block ends the shader: %s', (message, misuse) => {
  const parts = start();
  expect(() => misuse(parts)).toThrow(message);
  expect(() => device.program(parts.s)).toThrow('incomplete');
});

it("finds a condition that went to JavaScript's own if, and points at it", () => {
  const { s, o, i } = start();
  function guardedByJavaScript() {
    if (i.lt(2)) o.store(i, 1);
  }
  guardedByJavaScript();
  expect(() => device.program(s)).toThrow(
    expect.objectContaining({ stack: expect.stringMatching(/use s\.if[^]*guardedByJavaScript/) }),
  );
  expect(() => (o[0] = 1)).toThrow(TypeError);
});

it('refuses more shared memory than the device has', () => {
  const { s } = start();
  s.shared('f32x4', 1 << 20);
  expect(() => device.program(s)).toThrow('shared arrays take 16777216 bytes');
});

it('every method either refuses a type or writes valid SPIR-V for it', () => {
  const scalars = ['i32', 'u32', 'f32', 'f16', 'i8', 'u8', 'u16'];
  const types = ['bool', ...scalars, ...scalars.map((type) => `${type}x2`), 'f32x3', 'u8x4'];
  const s = new Shader({ workgroupSize: 1 });
  const methodsOf = (object) => {
    const prototype = Object.getPrototypeOf(object);
    return prototype === Object.prototype ? [] : [...Object.getOwnPropertyNames(prototype), ...methodsOf(prototype)];
  };
  const hidden = ['constructor', 'apply', 'bitwise', 'shift', 'fieldOffset', 'draft', 'usedIn'];
  let accepted = 0;
  const attempt = (call) => {
    try {
      const value = call();
      for (const each of [value].flat()) if (each?.type) s.variable(each);
      accepted++;
    } catch (error) {
      if (!(error instanceof UsageError)) throw error;
    }
  };
  types.forEach((type, binding) => {
    for (const x of [s.constant(type, 1), s.variable(s.constant(type, 1)).get()]) {
      const lists = [[x, x, 1], [1, 1, 1], [s.localId(), 3], ...types.map((other) => [other])];
      for (const method of methodsOf(x).filter((name) => !hidden.includes(name))) {
        for (const list of lists) attempt(() => x[method](...list));
      }
      for (const operation of ['add', 'min', 'xor']) attempt(() => s.subgroupExclusiveScan(operation, x));
      for (const method of ['shuffle', 'shuffleXor', 'shuffleUp', 'shuffleDown', 'subgroupFirst', 'subgroupBallot']) {
        attempt(() => s[method](x, s.localId()));
      }
      const address = s.parameter('u32x2');
      for (const make of [
        () => s.shared(type, 2),
        () => s.buffer(type, { binding }),
        () => s.arrayAt(address, type, 2),
      ]) {
        attempt(() => ((array) => array.store(s.localId(), array.load(s.localId()).add(x)))(make()));
      }
    }
  });
  expect(accepted).toBeGreaterThan(5000);
  expect(spirvProblems(s.finish())).toBe('');
});

it('computes the functions of floats', () => {
  const names = 'sqrt exp log log2 log10 sin cos tan asin acos atan sinh cosh tanh asinh atanh floor ceil trunc';
  expectRows('f32', [0.25, 0.5, 0.75], 'f32', [
    ...names.split(' ').map((name) => [(x) => x[name](), (x) => Math[name](x)]),
    [(x) => x.rsqrt(), (x) => x ** -0.5],
    [(x) => x.add(1).acosh(), (x) => Math.acosh(x + 1)],
    [(x) => x.neg().fract(), (x) => 1 - x],
    [(x) => x.mix(2, 0.25), (x) => 0.75 * x + 0.5],
    [(x) => x.smoothstep(0, 1), (x) => x * x * (3 - 2 * x)],
    [(x) => x.to('f16').log(), Math.log],
    [(x) => vector('f32x2', [x, 2]).mul(x).dot(1), (x) => x * x + 2 * x],
    [
      (x) =>
        vector('f32x3', [x, 0, 0])
          .cross(vector('f32x3', [x, 2, 0]))
          .norm(),
      (x) => 2 * x,
    ],
  ]);
  expectRows('f32', [-200, -2, 0, 3, 200], 'f32', [
    [(x) => x.tanh(), Math.tanh],
    [(x) => x.asinh(), Math.asinh],
    [(x) => x.sign(), Math.sign],
    [(x) => x.atan2(0), (x) => Math.atan2(x, 0)],
    ...[0, 0.5, 2, 3, -1].map((power) => [(x) => x.div(100).pow(power), (x) => (x / 100) ** power]),
  ]);
});

it('computes with integers as JavaScript does', () => {
  expectRows('i32', [-7, -1, 0, 6, 300], 'i32', [
    [(x) => x.rem(4), (x) => (x % 4) + 0 || 0],
    [(x) => x.div(4), (x) => (x / 4) | 0],
    [(x, s) => s.constant('i32', 5).shl(x), (x) => 5 << x],
    [(x) => x.and(0xfffffff0), (x) => x & 0xfffffff0],
    [(x) => x.highestBit(), (x) => 31 - Math.clz32(x)],
    [(x) => x.lowestBit(), (x) => 31 - Math.clz32(x & -x)],
    [(x) => x.bitCount(), (x) => (x >>> 0).toString(2).replaceAll('0', '').length],
    [(x) => x.to('u8').add(200), (x) => (x + 200) & 255],
    [(x) => x.as('u32').to('i8'), (x) => (x << 24) >> 24],
    [(x) => x.lt(0).eq(x.lt(7)).select(9, x), (x) => (x < 0 === x < 7 ? 9 : x)],
  ]);
});

it.each(['i32', 'u32'])('has every atomic for %s, in buffers and in shared arrays', (type) => {
  const inputs = ARRAYS[type].of(5, -3, 12, 9);
  const folds = {
    add: (a, b) => a + b,
    sub: (a, b) => a - b,
    min: (a, b) => Math.min(a, b),
    max: (a, b) => Math.max(a, b),
    and: (a, b) => a & b,
    or: (a, b) => a | b,
    xor: (a, b) => a ^ b,
  };
  const s = new Shader({ workgroupSize: 4 });
  const [given, totals] = [0, 1].map((binding) => s.buffer(type, { binding }));
  const [shared, i] = [s.shared(type, 1), s.localId()];
  Object.keys(folds).forEach((operation, at) => totals.atomic(operation, at, given.load(i)));
  shared.store(0, 7);
  s.barrier();
  s.if(shared.compareExchange(0, 7, 1).eq(7), () => totals.atomic('add', 7, 1));
  totals.atomic('add', 8, totals.atomic('exchange', 9, 1));
  const result = device.array(ARRAYS[type], new Array(10).fill(7));
  device.program(s).run({ groups: 1, bindings: [device.array(ARRAYS[type], inputs), result] });
  expect(result.readSync()).toEqual(
    ARRAYS[type].of(...Object.values(folds).map((fold) => inputs.reduce(fold, 7)), 8, 17, 1),
  );
});

it('works across subgroups', () => {
  const inputs = Array.from({ length: 128 }, (_, index) => ((index * 37) % 101) - 50);
  const [[size]] = evaluate('i32', inputs, 'i32', (_, s) => [s.subgroupSize()]);
  const group = (at) => inputs.slice(at - (at % size), at - (at % size) + size);
  const total = (values) => values.reduce((a, b) => a + b, 0);
  expectRows('i32', inputs, 'i32', [
    [(_, s) => s.subgroupCount(), () => 128 / size],
    [(x, s) => s.subgroupReduce('max', x), (_, at) => Math.max(...group(at))],
    [(x, s) => s.subgroupInclusiveScan('add', x), (_, at) => total(group(at).slice(0, (at % size) + 1))],
    [(x, s) => s.subgroupExclusiveScan('add', x.to('f32')), (_, at) => total(group(at).slice(0, at % size))],
    [(x, s) => s.subgroupAll(x.gt(-45)), (_, at) => +group(at).every((x) => x > -45)],
    [(x, s) => s.subgroupAny(x.gt(45)), (_, at) => +group(at).some((x) => x > 45)],
    [(x, s) => s.subgroupBallot(x.gt(0)).at(0).bits(1, 1), (_, at) => +(group(at)[1] > 0)],
    [(_, s) => s.subgroupElect(), (_, at) => +(at % size === 0)],
    [(x, s) => s.subgroupFirst(x), (_, at) => group(at)[0]],
    [(x, s) => s.shuffle(x, 2), (_, at) => group(at)[2]],
    [(x, s) => s.shuffleXor(x, 1), (_, at) => inputs[at ^ 1]],
    [(x, s) => s.shuffle(s.shuffleUp(x, 1), 3), (_, at) => group(at)[2]],
    [(x, s) => s.shuffle(s.shuffleDown(x, 1), 0), (_, at) => group(at)[1]],
  ]);
});

it('branches and loops on the device', () => {
  const steps = (x) => (x === 1 ? 0 : 1 + steps(x % 2 ? 3 * x + 1 : x / 2));
  const collatz = (x, s) => {
    const [value, count] = [s.variable(x), s.variable(s.constant('i32', 0))];
    const step = () => {
      const now = value.get();
      value.set(
        s.choose(
          now.and(1).eq(1),
          () => [now.mulAdd(3, 1)],
          () => [now.shr(1)],
        )[0],
      );
      count.set(count.get().add(1));
    };
    s.while(() => value.get().ne(1), step);
    return count.get();
  };
  expectRows('i32', [1, 6, 27], 'i32', [[collatz, steps]]);
});
