/**
 * Atomic writes. Every file is written in full beside its destination before the first is renamed into place, so a
 * full disk or a killed process leaves each destination as it was or complete, never half-written.
 */
import { createHash, randomBytes } from 'node:crypto';
import {
  chmodSync,
  closeSync,
  existsSync,
  fsyncSync,
  mkdirSync,
  openSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from 'node:fs';
import { hostname } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { ScoriaError } from '../base/errors.js';
import { attempt } from './errors.js';

/** Pieces are written as they come, so a file may be larger than memory. */
export type Content = Uint8Array | string | Iterable<Uint8Array>;

export interface OutputFile {
  readonly path: string;
  readonly content: Content;
}

export interface WriteOptions {
  /** Files that the outputs were made from. Replacing one, under any of its names, is refused. */
  readonly inputs?: readonly string[];
  /** Permissions of new files, such as 0o600. A file that is replaced keeps its own. */
  readonly mode?: number;
}

interface Destination extends OutputFile {
  /** Where the path leads, past symbolic links. */
  readonly target: string;
  readonly existing: Stats | undefined;
}

export function writeAtomically(path: string, content: Content, options: WriteOptions = {}): void {
  writeAllAtomically([{ path, content }], options);
}

/** Makes missing folders. If any file cannot be written, none is replaced. */
export function writeAllAtomically(files: readonly OutputFile[], options: WriteOptions = {}): void {
  new SeriesWriter(options.inputs, options.mode).write(files);
}

/** Serves many calls of `writeAllAtomically`: it looks at each input, and lists each folder, only once. */
export class SeriesWriter {
  /** The inputs' paths, by device and inode. */
  private readonly inputs = new Map<string, string>();
  private readonly hiddenNames = new Map<string, string[]>();

  constructor(
    inputs: readonly string[] = [],
    private readonly mode?: number,
  ) {
    for (const input of new Set(inputs)) if (existsSync(input)) this.inputs.set(inodeOf(statSync(input)), input);
  }

  write(files: readonly OutputFile[]): void {
    const destinations = files.map((file) => locate(file, this.inputs));
    replaceAll(destinations, this.mode, (target) => this.removeAbandoned(target));
  }

  /** Removes what processes that were killed while writing `target` left beside it. */
  private removeAbandoned(target: string): void {
    const [folder, prefix] = [dirname(target), temporaryPrefix(target)];
    try {
      const names = this.hiddenNames.get(folder) ?? readdirSync(folder).filter((name) => name.startsWith('.'));
      this.hiddenNames.set(folder, names);
      for (const name of names.filter((each) => each.startsWith(prefix))) {
        const owner = /^(\d+)-[\da-f]{8}$/.exec(name.slice(prefix.length))?.[1];
        if (owner && hasEnded(Number(owner))) rmSync(join(folder, name));
      }
    } catch {
      // Tidying is never a reason to fail.
    }
  }
}

function inodeOf({ dev, ino }: Stats): string {
  return `${dev} ${ino}`;
}

function replaceAll(
  destinations: readonly Destination[],
  mode: number | undefined,
  tidy: (target: string) => void,
): void {
  const staged = new Map<string, Destination>();
  try {
    for (const destination of destinations.filter((each) => !isStream(each))) {
      const { target } = destination;
      const temporary = join(
        dirname(target),
        `${temporaryPrefix(target)}${process.pid}-${randomBytes(4).toString('hex')}`,
      );
      attempt(`make the folder ${dirname(destination.path)}`, () => mkdirSync(dirname(target), { recursive: true }));
      tidy(target);
      staged.set(temporary, destination);
      stage(temporary, destination, mode);
    }
    for (const { path, content } of destinations.filter(isStream)) {
      attempt(`write ${path}`, () => writeContent(openSync(path, 'w'), content, false));
    }
    for (const [temporary, { path, target }] of staged) attempt(`write ${path}`, () => renameSync(temporary, target));
  } catch (error) {
    for (const temporary of staged.keys()) rmSync(temporary, { force: true });
    throw error;
  }
}

/** Names this machine too, since a process id means nothing to another that shares the folder. */
function temporaryPrefix(target: string): string {
  return `.${basename(target).slice(0, 32)}.${createHash('sha256').update(hostname()).digest('hex').slice(0, 6)}-`;
}

function hasEnded(processId: number): boolean {
  try {
    return !process.kill(processId, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH';
  }
}

function locate(file: OutputFile, inputs: ReadonlyMap<string, string>): Destination {
  const { path } = file;
  const existing = attempt(
    `write ${path}`,
    () => statSync(path, { throwIfNoEntry: false }) ?? statSync(resolve(path), { throwIfNoEntry: false }),
  );
  if (existing?.isDirectory()) throw new ScoriaError(`cannot write ${path}: it is a folder`);
  if (!existing?.isFile()) return { ...file, existing, target: resolve(path) };
  const input = inputs.get(inodeOf(existing));
  if (input !== undefined) throw new ScoriaError(`cannot write ${path}: that would replace the input ${input}`);
  return { ...file, existing, target: existsSync(path) ? realpathSync.native(path) : realpathSync(resolve(path)) };
}

/** A pipe or a device, such as /dev/stdout, is written in place: renaming would replace it. */
function isStream({ existing }: Destination): boolean {
  return existing !== undefined && !existing.isFile();
}

function stage(temporary: string, { path, content, existing }: Destination, mode: number | undefined): void {
  attempt(`write ${path}`, () => {
    writeContent(openSync(temporary, 'wx', mode), content, true);
    if (existing) chmodSync(temporary, existing.mode & 0o777);
  });
}

export function piecesOf(content: Content): Iterable<Uint8Array | string> {
  return typeof content === 'string' || content instanceof Uint8Array ? [content] : content;
}

/** Closes the descriptor, whatever happens. */
function writeContent(descriptor: number, content: Content, flush: boolean): void {
  try {
    for (const piece of piecesOf(content)) writeFileSync(descriptor, piece);
    if (flush) fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
