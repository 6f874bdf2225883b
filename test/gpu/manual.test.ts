/** The whole programs in the pages on compute and scenarios run on plain Node, and print what their comments say. */
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { repoPath } from '../support/paths.js';
import { runOk } from '../support/process.js';

test.for(['compute', 'shader', 'scenarios'])('the programs in %s', (page) => {
  const programs = [...readFileSync(repoPath('docs', `${page}.md`), 'utf8').matchAll(/```ts\n(import [^]*?)```/g)];
  expect(programs.length).toBeGreaterThan(0);
  for (const [, input] of programs) {
    const output = runOk(process.execPath, ['--input-type=module'], {
      input,
      cwd: repoPath(),
      env: { FORCE_COLOR: '0' },
    });
    const printed = output
      .split('\n')
      .filter(Boolean)
      .map((line) => line.replace(/^.*\[ (.*) \]$/, '$1'));
    expect(printed).toEqual([...input.matchAll(/console\.log.*\/\/ (.*)/g)].map(([, said]) => said));
  }
});
