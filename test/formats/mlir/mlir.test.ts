import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { decodeElements } from '../../../src/base/elements.js';
import { LimitError } from '../../../src/base/errors.js';
import { formatType } from '../../../src/base/shape.js';
import { encodeUtf8 } from '../../../src/base/utf8.js';
import { convertModel, encodeGraph } from '../../../src/formats/convert/index.js';
import { importModel } from '../../../src/formats/convert/import.js';
import { printMlir } from '../../../src/formats/mlir/print.js';
import { raiseModel } from '../../../src/formats/tosa/raise.js';
import { encodeVgf } from '../../../src/formats/vgf/index.js';
import type { Graph, Node, Value } from '../../../src/graph/ir.js';
import { everyOperator } from '../convert/models.js';
import { fuzzBytes, fuzzText } from '../../support/fuzz.js';

const fixture = (name: string) => readFileSync(new URL(name, import.meta.url));
const text = fixture('sample.mlir').toString();
const bytecode = [fixture('sample.v0.mlirbc'), fixture('sample.v6.mlirbc')];

const read = (source: string | Uint8Array, warn?: (message: string) => void) =>
  importModel(typeof source === 'string' ? encodeUtf8(source) : source, { warn });
const valuesOf = ({ type, constant }: Value) => [...decodeElements(type.element, constant!.read())];

/** A function of one `type` argument, `%x`, whose body defines `%y`. */
const wrap = (body: string, type = 'tensor<2xf32>', result = type) =>
  `func.func @main(%x: ${type}) -> ${result} {\n${body}\nreturn %y : ${result}\n}`;
const constant = (values: string, type: string) =>
  wrap(`%y = "tosa.const"() {values = ${values} : ${type}} : () -> ${type}`, 'tensor<2xf32>', type);
const UNARY = '(tensor<2xf32>) -> tensor<2xf32>';

describe.for([
  ['text', text],
  ['text with CRLF and a byte-order mark', `\ufeff${text.replaceAll('\n', '\r\n')}`],
  ['text in UTF-16', Buffer.from(`\ufeff${text}`, 'utf16le')],
  ['bytecode 0', bytecode[0]],
  ['bytecode 6', bytecode[1]],
] as const)('the sample as %s', ([, source]) => {
  const warnings: string[] = [];
  const model = read(source, (message) => warnings.push(message));
  const [rescale, convolution, , , multiply, slice, clamp] = model.nodes as Node[];

  test('has its interface', () => {
    expect(model.inputNames).toEqual(['image:0', 'wave']);
    expect(model.inputs.map(({ type }) => formatType(type))).toEqual(['i8[?,4,4,2]', 'f32[1,2,4]']);
    expect(model.outputNames!.join('')).toBe('abcdefghij');
  });

  test('has its operators', () => {
    expect(model.nodes.map(({ op }) => op).join()).toBe('RESCALE,CONV2D,CAST,RFFT2D,MUL,SLICE,CLAMP');
    const locations = model.nodes.slice(1).map(({ location }) => location);
    expect(locations).toEqual(['stem', 'cast', 'net.py:9:1', 'mul', 'slice', 'clamp']);
    expect(rescale.attributes).toMatchObject({ inputUnsigned: true, inputZp: 128, rounding: 'double' });
    expect(convolution.attributes).toMatchObject({ pad: [1, 1, 1, 1], accumulator: 'i32', localBound: false });
    expect(valuesOf(convolution.inputs[1]).slice(-3)).toEqual([16, 17, -1]);
    expect(multiply.inputs[0]).toBe(model.nodes[3].outputs[1]);
    expect(valuesOf(multiply.inputs[1])).toEqual([1, 2, -3]);
    expect(slice.attributes).toEqual({ start: [0, 0, 0], size: [1, 2, 3] });
    expect(clamp.attributes).toEqual({ min: -1.5, max: Infinity, nanMode: 'ignore' });
  });

  test('has its constants', () => {
    expect(model.outputs.slice(2).map(valuesOf)).toEqual([
      [1, 0, 1, 1, 0, 0, 0, 0, 1],
      [-1, 2 ** 47 - 1, -(2 ** 47)],
      [-7, 0, 7],
      [448, -0.125],
      [-Infinity, 1.5],
      [-5, 2 ** 31 - 1],
      [Math.fround(0.1), Math.fround(-2e30)],
      [65504, 65504, 65504, 65504],
    ]);
    expect(warnings).toEqual([]);
  });
});

test.for([
  ['dense<[1, 2147483648]>', 'tensor<2xi64>', 'holds 2147483648, but i64 runs in 32 bits'],
  ['dense<[1.0, -2.0e+300]>', 'tensor<2xf64>', 'holds -2e+300, but f64 runs in 32 bits'],
])('%s does not fit, and is refused', ([values, type, message]) => {
  expect(() => read(constant(values, type))).toThrow(message);
});

test('every operator survives printing and parsing', () => {
  const graph = everyOperator(8);
  const parsed = read(printMlir(raiseModel(graph))) as Graph;
  expect(Buffer.compare(encodeGraph(parsed), encodeGraph(graph))).toBe(0);
});

test.for([
  '{nan_mode = "IGNORE"}',
  '{nan_mode = IGNORE}',
  '{nan_mode = #tosa.nan_mode<IGNORE>}',
  '{"nan_mode" = #tosa<nan_mode IGNORE>, other.dialect}',
  '<{nan_mode = #tosa.nan_mode<IGNORE>}>',
  'nan_mode<IGNORE>',
])('an enum may be written as %s', (attribute) => {
  const { nodes } = read(
    wrap(`%y = tosa.maximum %x, %x ${attribute} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>`),
  );
  expect((nodes[0] as Node).attributes).toEqual({ nanMode: 'ignore' });
});

test.for([
  ['dense<"0x0D01">', 'tensor<9xi1>', [1, 0, 1, 1, 0, 0, 0, 0, 1]],
  ['dense<"0x010001">', 'tensor<3xi1>', [1, 0, 1]],
  ['dense<"0xFF">', 'tensor<9xi1>', Array(9).fill(1)],
  ['dense<"0x0000803f">', 'tensor<3xf32>', [1, 1, 1]],
  ['dense<[[1, 255], [0x10, -0x10]]>', 'tensor<2x2xi8>', [1, -1, 16, -16]],
  ['dense<-0.0>', 'tensor<f32>', [-0]],
] as const)('%s : %s', ([values, type, expected]) => {
  expect(valuesOf(read(constant(values, type)).outputs[0])).toEqual(expected);
});

test('a quantized type is read as the integer that stores it', () => {
  const source = wrap('', 'tensor<2x!quant.uniform<i16<-127:127>:f32, 0.5:3>>').replace('%y', '%x');
  expect(formatType(read(source).inputs[0].type)).toBe('i16[2]');
});

test('the generic form of a module and a function is read', () => {
  const model = read(`"builtin.module"() ({
    "func.func"() <{function_type = ${UNARY}, sym_name = "forward"}> ({
    ^bb0(%arg0: tensor<2xf32>):
      %0 = "tosa.abs"(%arg0) : ${UNARY}
      "func.return"(%0) : (tensor<2xf32>) -> ()
    }) : () -> ()
  }) : () -> ()`);
  expect(model.nodes).toMatchObject([{ op: 'ABS', location: 'line 4' }]);
});

test('main is chosen among several functions, with a warning', () => {
  const unary = (op: string) => wrap(`%y = tosa.${op} %x : ${UNARY}`);
  const warnings: string[] = [];
  const { nodes } = read(unary('abs').replace('@main', '@other') + unary('exp'), (message) => warnings.push(message));
  expect([nodes[0].op, warnings]).toEqual(['EXP', [expect.stringContaining('@main is taken')]]);
});

test.for([
  [wrap(`%y = tosa.while_loop (%a = %x) : ${UNARY} {}`), /WHILE_LOOP at line 2: .*control flow.*unroll/],
  [wrap(`%y = "tosa.cond_if"(%x) ({ "tosa.yield"(%x) : (tensor<2xf32>) -> () }) : ${UNARY}`), /COND_IF at line 2/],
  [`tosa.variable @state : tensor<2xf32>\n${wrap('')}`, /VARIABLE at line 1: .*export the state/],
  [wrap('%y = arith.addf %x, %x : tensor<2xf32>'), /arith.addf at line 2: only the tosa dialect/],
  [wrap(`%y = call @helper(%x) : ${UNARY}`), /func.call at line 2: .*inline/],
  [wrap(`%y = "tfl.abs"(%x) : ${UNARY}`), /tfl.abs at line 2: only the tosa dialect/],
  [wrap(`%y = tosa.row_gather %x : ${UNARY}`), /ROW_GATHER at line 2: this is not an operator of TOSA 1.0/],
  [constant('dense<1.0>', 'tensor<2xf32>').replace('values', 'value'), /line 2 is of TOSA 0.80.*export/],
  [wrap(`%y = tosa.reshape %x {new_shape = array<i64: 2>} : ${UNARY}`), /in TOSA 1.0 it takes \(input1, shape\)/],
  [wrap('%y = tosa.cast %x : (tensor<2xui8>) -> tensor<2xf32>', 'tensor<2xui8>', 'tensor<2xf32>'), /unsigned.*RESCALE/],
  [wrap(`%y = tosa.abs %x : ${UNARY}`, 'tensor<2xf16>'), /line 2.*is tensor<2xf16>, but is used as tensor<2xf32>/],
  [wrap(`%y = tosa.abs %z : ${UNARY}`), /line 2, column 15: %z is used, but nothing/],
  [wrap(`%x = tosa.abs %x : ${UNARY}`), /%x is defined twice/],
  [wrap(`%y = tosa.reduce_sum %x {axis = "one"} : ${UNARY}`), /axis is not a value that TOSA 1.0 allows/],
  [wrap('', 'tensor<2xcomplex<f32>>').replace('%y', '%x'), /argument 0 has the type tensor<2xcomplex>/],
  [constant('dense_resource<__elided__>', 'tensor<2xf32>'), /"__elided__".*without eliding/],
  [constant('dense<[1, 2, 3]>', 'tensor<2xi8>'), /do not have the shape of tensor<2xi8>/],
  [constant('dense<[1, 256]>', 'tensor<2xi8>'), /256 is not a value of i8/],
  [constant('dense<"0x010203">', 'tensor<2xi8>'), /has 3 bytes, but i8\[2\] takes 2/],
  [constant('dense<"0x01ZZ">', 'tensor<2xi8>'), /expected hexadecimal digits/],
  [text.slice(0, 900), /MLIR line 12, column \d+: .*the text ends/],
  ['module {}', /holds no function/],
  ['{"model": 1}', /this is JSON/],
] as const)('refusal %#', ([source, message]) => {
  expect(() => encodeVgf(convertModel(encodeUtf8(source)))).toThrow(message);
});

test('bytecode that is cut short or too new is refused', () => {
  expect(() => read(bytecode[1].subarray(0, 700))).toThrow(/damaged: it is cut short/);
  expect(() => read(bytecode[1].with(4, (7 << 1) | 1))).toThrow(/version 7 is newer than 6: export the model as text/);
});

test.for([
  ['nested modules', () => 'module {'.repeat(100_000)],
  ['nested attributes', () => `#a = ${'['.repeat(100_000)}`],
  ['nested types', () => `!a = ${'tensor<'.repeat(100_000)}`],
  ['a long list', () => `#a = array<i8: ${'1,'.repeat(500_001)}1>`],
  ['a long word', () => 'a'.repeat(10_000)],
  ['a large splat', () => constant('dense<1.0>', 'tensor<8192x8193xf32>')],
  ['an enormous splat', () => constant('dense<1.0>', `tensor<${'4294967296x'.repeat(40)}f32>`)],
] as const)('past a limit: %s', ([, source]) => {
  expect(() => read(source())).toThrow(LimitError);
});

test('damaged text gives a VGF or a clear error', () => {
  const counts = fuzzText([text], (source) => encodeVgf(convertModel(encodeUtf8(source))), { runs: 700 });
  expect(Math.min(counts.accepted, counts.refused)).toBeGreaterThan(10);
});

test('damaged bytecode gives a VGF or a clear error', () => {
  const counts = fuzzBytes(bytecode, (source) => encodeVgf(convertModel(source)), { runs: 700 });
  expect(Math.min(counts.accepted, counts.refused)).toBeGreaterThan(10);
});
