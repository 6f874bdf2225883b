/** File helpers for builds that run while other processes build, or use the outputs. */
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { lock } from 'proper-lockfile';

/**
 * Replaces a file by a rename, so that a process that has the old one mapped keeps it whole.
 * Equal content is left alone, since a new time stamp would make cargo rebuild.
 */
export function updateFile(path: string, content: string | Uint8Array, mode = 0o644): void {
  const bytes = Buffer.from(content);
  if (existsSync(path) && readFileSync(path).equals(bytes)) return;
  mkdirSync(dirname(path), { recursive: true });
  const temporary = `${path}.${process.pid}.tmp`;
  writeFileSync(temporary, bytes, { mode });
  renameSync(temporary, path);
}

/** Every file below `folder`, as sorted relative paths with forward slashes. */
export function listFiles(folder: string): string[] {
  if (!existsSync(folder)) return [];
  return readdirSync(folder, { withFileTypes: true })
    .flatMap((entry) =>
      entry.isDirectory() ? listFiles(join(folder, entry.name)).map((file) => `${entry.name}/${file}`) : [entry.name],
    )
    .sort();
}

/** The contents of a package or a build's output, by relative paths with forward slashes. */
export type FileTree = Readonly<Record<string, string | Uint8Array>>;

/** Reads every file below `folder`, to be placed below `prefix`. */
export function readTree(folder: string, prefix: string): FileTree {
  return Object.fromEntries(listFiles(folder).map((file) => [`${prefix}/${file}`, readFileSync(join(folder, file))]));
}

export function moveTree(tree: FileTree, prefix: string): FileTree {
  return Object.fromEntries(Object.entries(tree).map(([file, content]) => [`${prefix}/${file}`, content]));
}

export function writeTree(folder: string, tree: FileTree): void {
  for (const [file, content] of Object.entries(tree)) updateFile(join(folder, file), content, fileMode(file));
}

export function fileMode(file: string): number {
  return /\.(so|dylib|dll)$|(^|\/)bin\/[^./]+$/.test(file) ? 0o755 : 0o644;
}

/** Runs `work` while no other process holds the lock on `path`. A killed holder's lock expires within a minute. */
export async function withLock<T>(path: string, work: () => Promise<T>): Promise<T> {
  mkdirSync(dirname(path), { recursive: true });
  const retries = { forever: true, retries: 8, minTimeout: 50, maxTimeout: 1000 };
  const release = await lock(path, { realpath: false, stale: 60_000, retries });
  try {
    return await work();
  } finally {
    await release();
  }
}
