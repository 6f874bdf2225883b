/** The manual's examples, run as they stand. */
import { chmodSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter } from 'node:path';
import { buildSync } from 'esbuild';
import { expect, test } from 'vitest';
import manifest from '../../package.json' with { type: 'json' };
import { newProgram } from '../../src/cli/frame.js';
import { COMMANDS } from '../../src/cli/registry.js';
import { encodeModel } from '../formats/onnx/encode.js';
import { CLASSIFIER } from '../formats/onnx/models.js';
import { repoPath } from '../support/paths.js';
import { CLI, runOk, runProgram } from '../support/process.js';
import { workspace } from './fixtures.js';

const page = (name: string) => readFileSync(repoPath('docs', `${name}.md`), 'utf8');

/** The classifier has fixed shapes here, as it has from `torch.onnx.export`. */
function exported() {
  const files = workspace();
  const inputs = { x: { dims: [1, 3, 16, 16] } };
  const nodes = [['Identity', 'x', 'image'], ...CLASSIFIER.nodes] as typeof CLASSIFIER.nodes;
  writeFileSync(files.path('classifier.onnx'), encodeModel({ ...CLASSIFIER, inputs, nodes }));
  return files;
}

/** Blocks marked `sh` run. Those marked `bash` need a download, Python or the reader's own program. */
test.for(['first-steps', 'files', 'onnx', 'debugging', 'moving-from-arm'])('the examples in %s', (name) => {
  const { folder, path } = exported();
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

function application(files: Record<string, string>) {
  const { folder, path } = exported();
  mkdirSync(path('node_modules'));
  symlinkSync(repoPath(), path('node_modules/scoria'));
  for (const [name, text] of Object.entries(files)) writeFileSync(path(name), text);
  return {
    path,
    node: (file: string) => runProgram(process.execPath, [file], { cwd: folder, env: { FORCE_COLOR: '0' } }),
  };
}

test.for(['docs/first-steps.md', 'docs/workloads.md', 'README.md'])('the program in %s', (file) => {
  const [, program] = /```ts\n([^]*?)```/.exec(readFileSync(repoPath(file), 'utf8'))!;
  const { stdout, stderr } = application({ 'main.mjs': program }).node('main.mjs');
  expect(stdout, stderr).toMatch('Float32Array(5)');
});

test('the later programs in workloads', () => {
  const [, ...programs] = [...page('workloads').matchAll(/```ts\n([^]*?)```/g)].map(([, program]) => program);
  const imports = programs.map((_, at) => `await import('./${at}.mjs');`).join('');
  const files = Object.fromEntries(programs.map((program, at) => [`${at}.mjs`, program]));
  const { path, node } = application({ ...files, 'main.mjs': imports });
  runOk(process.execPath, [CLI, 'convert', '-i', path('classifier.onnx'), '-o', path('model.vgf')]);
  const { stdout, stderr } = node('main.mjs');
  expect(stdout, stderr).toMatch(/stage: 'ready'.*\[ 1, 5 \] \[ 1, 5 \].*Float32Array\(5\)/s);
});

test('CommonJS works, and a bundle works with the remedy that it is given', () => {
  const { path, node } = application({
    'main.cjs': "console.log(require('scoria').loadModel('encoder.onnx', { device: 'reference' }).inputs[0].name);",
  });
  const bundle = (external: string[]) => {
    const options = { bundle: true, platform: 'node', logLevel: 'silent', external } as const;
    buildSync({ ...options, entryPoints: [path('main.cjs')], outfile: path('bundle.cjs') });
    return node('bundle.cjs');
  };
  expect(node('main.cjs').stdout).toBe('ids\n');
  expect(bundle([]).stderr).toContain('--external:scoria');
  expect(bundle(['scoria']).stdout).toBe('ids\n');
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
