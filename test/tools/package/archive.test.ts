import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { extract } from 'tar';
import { beforeAll, expect, it } from 'vitest';
import { findTool } from '../../../src/host/cache.js';
import { writeTree } from '../../../tools/support/files.js';
import { describeWith, repoPath, tempFolder } from '../../support/paths.js';
import { runOk } from '../../support/process.js';
import { bareMachine, buildPackage, buildWithCmake } from './installed.js';

describeWith(findTool('cmake') && findTool('c++'), 'CMake and a C++ compiler', 'the native archive', () => {
  let prefix: string;

  beforeAll(() => {
    prefix = tempFolder();
    extract({ file: buildPackage('archive'), cwd: prefix, strip: 1, sync: true });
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
    expect(runOk(join(buildWithCmake(source, prefix), 'user'), [], { cwd, env: bareMachine() })).toBe('passed\n');
    expect(readdirSync(cwd)).toEqual(['model.vgf']);
  });
});
