/** The manual's links and the paths that it names lead somewhere. */
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { repoPath } from '../support/paths.js';

const docs = readdirSync(repoPath('docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : []));
const read = (page: string) => readFileSync(repoPath(page), 'utf8');
const captured = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map(([, found]) => found);

function anchorsOf(page: string): string[] {
  const headings = captured(read(page), /^#+ (.*)/gm);
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replaceAll(' ', '-')
      .replace(/[^\w-]/g, ''),
  );
}

test.for(['README.md', 'CHANGELOG.md', ...docs])('the links and paths in %s', (page) => {
  const prose = read(page).replace(/```[^]*?```|`[^`\n]*`/g, '');
  const broken = captured(prose, /\]\((?!https:)([^)]+)\)/g).filter((link) => {
    const [file, anchor] = link.split('#');
    const target = file ? join(dirname(page), file) : page;
    return !existsSync(repoPath(target)) || (anchor && !anchorsOf(target).includes(anchor));
  });
  expect(broken).toEqual([]);
  const paths = captured(read(page), /[` ]((?:src|test|tools|bench|native|examples)\/[\w/.-]*\w)/g);
  expect(paths.filter((path) => !existsSync(repoPath(path)))).toEqual([]);
});

test('the README lists every page', () => {
  expect(docs.filter((page) => !read('README.md').includes(`](${page}) `))).toEqual([]);
});
