import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { extract } from 'tar';
import { beforeAll, expect, it } from 'vitest';
import { findTool } from '../../../src/host/cache.js';
import { writeTree } from '../../../tools/support/files.js';
import { describeWith, repoPath, tempFolder } from '../../support/paths.js';
import { runOk, runProgram } from '../../support/process.js';
import { bareMachine, bestCase, buildPackage, expectSameFile, smallCase } from './installed.js';

describeWith(findTool('cmake') && findTool('c++'), 'CMake and a C++ compiler', 'the native archive', () => {
  const env = bareMachine('cmake', 'make', 'cc', 'c++', 'as', 'ld', 'uname', 'sh');
  let prefix: string;
  let engine: string;

  function cmake(source: string): string {
    const build = tempFolder();
    const compilers = [`-DCMAKE_C_COMPILER=${findTool('cc')}`, `-DCMAKE_CXX_COMPILER=${findTool('c++')}`];
    runOk('cmake', ['-S', source, '-B', build, `-DCMAKE_PREFIX_PATH=${prefix}`, ...compilers], { env });
    runOk('cmake', ['--build', build], { env });
    return build;
  }

  beforeAll(() => {
    prefix = tempFolder();
    extract({ file: buildPackage('archive'), cwd: prefix, strip: 1, sync: true });
    engine = join(cmake(join(prefix, 'share/scoria/examples/engine')), 'engine');
  });

  it('builds the C++ example, which runs a model without Node', () => {
    const { model, input, expected } = bestCase();
    const output = join(tempFolder(), 'output.npy');
    runOk(engine, [model, input, output], { env: bareMachine() });
    expectSameFile(output, expected);
  });

  it('has an example that refuses bad files in one line', () => {
    const { model, input, expected } = smallCase();
    const [cut, output] = ['cut', 'output.npy'].map((name) => join(tempFolder(), name));
    const refusal = (...args: string[]) => {
      const { status, stderr } = runProgram(engine, [...args, output], { env });
      expect([status, existsSync(output)]).toEqual([1, false]);
      return stderr;
    };
    writeFileSync(cut, readFileSync(model).subarray(0, 500));
    expect(refusal(cut, input)).toMatch(/^engine: .* runs past the end of the file\n$/);
    writeFileSync(cut, readFileSync(input).subarray(0, 200));
    expect(refusal(model, cut)).toMatch(/^engine: .* its data is cut short\n$/);
    expect(refusal(model, expected)).toMatch(/^engine: .* does not have the input's shape and type\n$/);
    expect(refusal(`${model}.absent`, input)).toMatch(/^engine: cannot map .*\n$/);
  });

  it("answers to the name of Arm's CMake package, with a shared library for plain C", () => {
    const source = tempFolder();
    writeTree(source, {
      'main.c': readFileSync(repoPath('test/native/vgf/misuse.c')),
      'CMakeLists.txt': `cmake_minimum_required(VERSION 3.20)
        project(user C)
        find_package(VGF 0.11 REQUIRED)
        add_executable(user main.c)
        target_link_libraries(user VGF::vgf-shared)`,
    });
    const cwd = tempFolder();
    runOk(join(cmake(source), 'user'), [], { cwd, env });
    expect(readdirSync(cwd)).toEqual(['model.vgf']);
  });
});
