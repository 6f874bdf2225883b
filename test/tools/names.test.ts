/** A reader who meets a type's name anywhere in the source can tell what it means. */
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { listFiles } from '../../tools/support/files.js';
import { repoPath } from '../support/paths.js';

test('no two files export a type of one name', () => {
  const homes = new Map<string, Set<string>>();
  for (const file of listFiles(repoPath('src')).filter(
    (path) => path.endsWith('.ts') && !path.includes('generated/'),
  )) {
    const source = readFileSync(repoPath('src', file), 'utf8');
    for (const [, name] of source.matchAll(/^export (?:abstract )?(?:class|interface|type|enum) (\w+)/gm)) {
      homes.set(name, (homes.get(name) ?? new Set<string>()).add(file));
    }
  }
  expect(homes.size).toBeGreaterThan(500);
  expect([...homes].filter(([, files]) => files.size > 1)).toEqual([]);
});
