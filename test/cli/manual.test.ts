/** The manual's examples, run as they stand. */
import { chmodSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter } from 'node:path';
import { expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { newProgram } from '../../src/cli/frame.js';
import { COMMANDS } from '../../src/cli/registry.js';
import { repoPath } from '../support/paths.js';
import { CLI, runOk } from '../support/process.js';
import { workspace } from './fixtures.js';

const page = (name: string) => readFileSync(repoPath('docs', `${name}.md`), 'utf8');

/** Blocks marked `sh` run. Those marked `bash` need a download, Python or the reader's own program. */
test.for(['first-steps', 'onnx', 'debugging', 'moving-from-arm'])('the examples in %s', (name) => {
  const { folder, path } = workspace();
  mkdirSync(path('bin'));
  const programs = {
    ...Object.fromEntries(
      Object.entries(manifest.bin).map(([bin, file]) => [`bin/${bin}`, `"${repoPath(file)}" "$@"`]),
    ),
    'my-application': `"${CLI}" run encoder.onnx -i ids.npy`,
  };
  for (const [file, line] of Object.entries(programs)) {
    writeFileSync(path(file), `#!/bin/sh\nexec "${process.execPath}" ${line}\n`);
    chmodSync(path(file), 0o755);
  }
  const script = [...page(name).matchAll(/```sh\n([^]*?)```/g)].map(([, block]) => block).join('');
  expect(script).toMatch('scoria');
  runOk('sh', ['-ex', '-c', script], { cwd: folder, env: { PATH: `${path('bin')}${delimiter}${process.env.PATH}` } });
});

test('the program in first-steps', () => {
  const { folder, path } = workspace();
  mkdirSync(path('node_modules'));
  symlinkSync(repoPath(), path('node_modules/scoria'));
  writeFileSync(path('main.mjs'), /```ts\n([^]*?)```/.exec(page('first-steps'))![1]);
  expect(runOk(process.execPath, ['main.mjs'], { cwd: folder, env: { FORCE_COLOR: '0' } })).toMatch(
    '[ 1, 5 ] Float32Array(5)',
  );
});

test.for(Object.entries(COMMANDS))(
  '%s has an example in its help, and a place in the manual',
  async ([name, entry]) => {
    let help = '';
    const command = newProgram('scoria')
      .enablePositionalOptions()
      .configureOutput({ writeOut: (text) => (help += text) })
      .command(name);
    (await entry.load()).define(command);
    command.outputHelp();
    expect(help).toMatch(new RegExp(`Examples?:\n  scoria ${name}`));
    expect(page('commands')).toContain(`\`scoria ${name}`);
    if (!page('commands').includes(`## scoria ${name}\n`)) return;
    expect(command.options.map(({ long }) => long!).filter((flag) => !page('commands').includes(flag))).toEqual([]);
  },
);
