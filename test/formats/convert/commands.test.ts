/** `convert`, `dump` and `update`, under Scoria's names and Arm's. */
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import manifest from '../../../package.json' with { type: 'json' };
import { convertModel } from '../../../src/formats/convert/index.js';
import { readNpy } from '../../../src/formats/npy/index.js';
import { readTosa, writeTosa } from '../../../src/formats/tosa/index.js';
import { decodeVgf, describeVgf, encodeVgf } from '../../../src/formats/vgf/index.js';
import { toPlain } from '../../native/vgf/random-vgf.js';
import { describeExtra } from '../../support/extras.js';
import { repoPath, sharedPath, tempFolder } from '../../support/paths.js';
import { runProgram, runScoria } from '../../support/process.js';
import { alternatingModel, quantizedModel, withShaders } from './models.js';

const cwd = tempFolder();
const read = (name: string) => readFileSync(join(cwd, name));
const write = (name: string, content: string | Uint8Array) => writeFileSync(join(cwd, name), content);
const run = (command: keyof typeof manifest.bin, line: string, input?: string) =>
  runProgram(process.execPath, [repoPath(manifest.bin[command]), ...line.split(' ')], { cwd, input });

const CUSTOM = `func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
  %y = tosa.abs %x : (tensor<?xf32>) -> tensor<?xf32>
  %z = tosa.custom %y {domain_name = "a:b", operator_name = "op", implementation_attrs = "x"} : (tensor<?xf32>) -> tensor<?xf32>
  return %z : tensor<?xf32>
}`;
const shaders = convertModel(withShaders(alternatingModel()));
write('model.tosa', writeTosa(quantizedModel()));
write('shaders.vgf', encodeVgf(shaders));

describe('model-converter', () => {
  test('says first which version of the SDK it stands for', () => {
    expect(/\d+\.\d+\.\d+/.exec(run('model_converter', '--version').stdout)![0]).toBe('0.11.0');
  });

  test('converts a file, and warns when it overwrites one', () => {
    write('model.vgf', 'old');
    const { status, stdout, stderr } = run('model-converter', '-i model.tosa -o model.vgf --vgf-version 0.4.3');
    expect([status, stdout]).toEqual([0, 'Successfully saved vgf output to "model.vgf"\n']);
    expect(stderr).toMatch(/warning: overwrote/);
    expect(decodeVgf(read('model.vgf')).version).toEqual({ major: 0, minor: 4, patch: 3 });
  });

  test('reads standard input, maps a domain, fixes a shape and dumps its passes', () => {
    const flags = '--custom-op-domain-to-opcode a:b:7 --input-shape 5 --dump-mlir --emit-debug-info';
    const { status, stderr } = run('model-converter', `-o custom.vgf ${flags}`, CUSTOM);
    expect(status).toBe(0);
    expect(stderr).toMatch(/IR Dump After import[^]*"tosa.abs".*tensor<5xf32>[^]*IR Dump After constant folding/);
    expect(['Arm.ExperimentalMLOperations.1', 'line 2'].map((text) => read('custom.vgf').includes(text))).toEqual([
      true,
      true,
    ]);
  });

  test('reports on each operator, and fails with 255 and no file', () => {
    const { status, stderr } = run('model-converter', '-o none.vgf --experimental-analysis', CUSTOM);
    expect(stderr).toMatch(
      /Successfully lowered: tosa.abs at line 2\nFailed to lower: tosa.custom: .*--custom-op-domain/,
    );
    expect([status, existsSync(join(cwd, 'none.vgf'))]).toEqual([255, false]);
  });

  test('writes TOSA, as a FlatBuffer or as JSON', () => {
    expect(runScoria(['convert', '-i', 'model.tosa', '-o', 'again.tosa', '--tosa-flatbuffer'], { cwd }).status).toBe(0);
    const ops = quantizedModel().nodes.map(({ op }) => op);
    expect(readTosa(read('again.tosa')).nodes.map(({ op }) => op)).toEqual(ops);
    write('tosa.fbs', 'root_type TosaGraph;');
    const json = JSON.parse(
      run('model-converter', '-i model.tosa --tosa-flatbuffer --tosa-flatbuffer-schema tosa.fbs').stdout,
    );
    const operators: { op: string }[] = json.regions[0].blocks[0].operators;
    expect(operators.map(({ op }) => op).filter((op) => op !== 'CONST')).toEqual(ops);
  });

  test.for([
    ['-i model.tosa -o ./model.tosa', /would replace the input/],
    ['-i absent.tosa', /cannot read absent.tosa: no such file/],
    ['-i model.tosa --type-narrowing half', /none, full, partial, full_preserve_io/],
    ['-i model.tosa --custom-op-domain-to-opcode com.arm.bespoke:1', /use --enable-bespoke/],
  ] as const)('%s fails', ([line, message]) => {
    const before = readdirSync(cwd);
    const { status, stdout, stderr } = run('model-converter', line);
    expect([status, stdout, stderr.trim().split('\n')]).toEqual([255, '', [expect.stringMatching(message)]]);
    expect(readdirSync(cwd)).toEqual(before);
  });
});

describe('vgf_dump', () => {
  test('prints the tables', () => {
    const { modules, model_sequence } = JSON.parse(run('vgf_dump', '-i shaders.vgf').stdout);
    expect(modules[1]).toMatchObject({ type: 'COMPUTE', shader_type: 'GLSL', shader_code_available: true });
    expect(model_sequence.segments[1].dispatch_shape).toEqual([50, 1, 1]);
  });

  test('extracts code and constants', () => {
    expect(run('vgf_dump', '-i shaders.vgf --dump-glsl 1').stdout).toMatch(/^#version 460/);
    run('vgf_dump', '-i shaders.vgf --dump-constant 0 -o weight.npy');
    const { bytes, ...type } = readNpy(read('weight.npy'));
    expect(type).toEqual({ dtype: 'float32', shape: [2, 3, 3, 2] });
    expect([...bytes]).toEqual([...shaders.constants[0].data.read()]);
  });

  test.for([
    ['--dump-spirv 1', /module 1 has no stored SPIRV code/],
    ['--dump-constant 1', /constant index 1 is out of bounds/],
    ['--dump-spirv 0 --scenario-template', /cannot be used with/],
  ] as const)('%s fails', ([flags, message]) => {
    expect(run('vgf_dump', `-i shaders.vgf ${flags}`)).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(message),
    });
  });
});

test('vgf_updater writes nothing for a current file', () => {
  const { status, stdout } = run('vgf_updater', '-i shaders.vgf -o same.vgf');
  expect([status, stdout]).toEqual([0, 'VGF file is already at the latest version: 0.5.0\n']);
  expect(existsSync(join(cwd, 'same.vgf'))).toBe(false);
});

describeExtra('shared', 'vgf_updater on real files', () => {
  test.for([
    'mobilenet-v2/model.vgf',
    'vgf/simple_conv2d_rescale_graph_outdated.vgf',
    'vgf/single_maxpool_graph_pre_v0_4_0.vgf',
  ])('%s becomes an equal current file', (name) => {
    write('old.vgf', readFileSync(sharedPath('models', name)));
    expect(run('vgf_updater', '-i old.vgf -o new.vgf').status).toBe(0);
    const [old, current] = [decodeVgf(read('old.vgf')), decodeVgf(read('new.vgf'))];
    expect([old.version.minor, current.version.minor]).toEqual([3, 5]);
    expect(describeVgf({ ...current, version: old.version })).toBe(describeVgf(old));
    expect(JSON.stringify(toPlain(current)) === JSON.stringify(toPlain(old))).toBe(true);
  });
});
