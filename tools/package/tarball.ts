import { mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { create } from 'tar';
import { type FileTree, writeTree } from '../support/files.js';

/** Replaces `path` in one step by a gzipped tar file that holds `files` in a folder named `root`. Returns the path. */
export function writeTarball(path: string, root: string, files: FileTree): string {
  mkdirSync(dirname(path), { recursive: true });
  const staging = mkdtempSync(join(dirname(path), '.staging-'));
  try {
    writeTree(join(staging, root), files);
    create({ cwd: staging, file: join(staging, 'archive'), gzip: { level: 1 }, portable: true, sync: true }, [root]);
    renameSync(join(staging, 'archive'), path);
  } finally {
    rmSync(staging, { recursive: true });
  }
  return path;
}
