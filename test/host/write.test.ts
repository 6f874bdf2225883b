import { chmodSync, linkSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { writeAllAtomically, writeAtomically } from '../../src/host/write.js';
import { repoPath, tempFolder } from '../support/paths.js';
import { runProgram } from '../support/process.js';

function folderWithFile(): [string, string] {
  const folder = tempFolder();
  writeFileSync(join(folder, 'old'), 'before');
  return [folder, join(folder, 'old')];
}

/** Runs `code` in a process of its own, after the shell's `prelude`. */
function inChild(prelude: string, code: string, cwd: string) {
  const script = `import * as io from '${pathToFileURL(repoPath('dist/host/write.js'))}'; ${code}`;
  return runProgram('sh', ['-c', `${prelude}; exec "$0" --input-type=module`, process.execPath], {
    cwd,
    input: script,
  });
}

test('a file keeps its permissions, and a link stays a link', () => {
  const [folder, old] = folderWithFile();
  chmodSync(old, 0o640);
  symlinkSync(old, join(folder, 'link'));
  writeAtomically(join(folder, 'link'), 'after');
  expect([readFileSync(old, 'utf8'), statSync(old).mode & 0o777]).toEqual(['after', 0o640]);
});

test('an input is never replaced, under any name', () => {
  const [folder, old] = folderWithFile();
  symlinkSync(old, join(folder, 'soft'));
  linkSync(old, join(folder, 'hard'));
  for (const name of ['old', 'soft', 'hard', 'absent/../old']) {
    expect(() => writeAtomically(`${folder}/${name}`, 'after', { inputs: [old] }), name).toThrow(
      'would replace the input',
    );
  }
  expect(readFileSync(old, 'utf8')).toBe('before');
});

test('if one file cannot be written, none is', () => {
  const [folder, old] = folderWithFile();
  const files = [old, join(folder, 'new'), join(old, 'below')].map((path) => ({ path, content: 'after' }));
  expect(() => writeAllAtomically(files)).toThrow('not a directory');
  expect([readdirSync(folder), readFileSync(old, 'utf8')]).toEqual([['old'], 'before']);
});

test('running out of room leaves the old file, and nothing else', () => {
  const [folder, old] = folderWithFile();
  const code = `io.writeAllAtomically([{ path: 'new', content: 'fits' }, { path: 'old', content: new Uint8Array(1 << 20) }])`;
  expect(inChild('ulimit -f 8', code, folder).stderr).toMatch('cannot write old: file too large');
  expect([readdirSync(folder), readFileSync(old, 'utf8')]).toEqual([['old'], 'before']);
});

test('a killed process leaves the old file, and the next write clears up after it', () => {
  const [folder, old] = folderWithFile();
  const code = `io.writeAtomically('old', (function* () { yield new Uint8Array(99); process.kill(process.pid, 'SIGKILL'); })())`;
  expect(inChild('true', code, folder).signal).toBe('SIGKILL');
  expect([readdirSync(folder).length, readFileSync(old, 'utf8')]).toEqual([2, 'before']);
  writeAtomically(old, 'after');
  expect(readdirSync(folder)).toEqual(['old']);
});
