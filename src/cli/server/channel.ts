/**
 * Messages over standard input and output. A message is a list of byte strings: their count, then the length of each,
 * all as little-endian 64-bit words, and then the strings. Arrays travel as they are, with no encoding.
 */
import { readSync, writeSync } from 'node:fs';
import koffi from 'koffi';
import { bytesOf } from '../../base/byte-source.js';
import { invariant } from '../../base/errors.js';

const [STDIN, STDOUT, STDERR] = [0, 1, 2];
/** One system call moves at most 2 GiB. */
const LARGEST_TRANSFER = 1 << 30;

export class Channel {
  private readonly output = claimStandardOutput();

  /** Blocks until a message has come. Gives nothing once the client has closed its end. */
  receive(): Uint8Array[] | undefined {
    const count = new BigUint64Array(1);
    if (!fill(bytesOf(count))) return undefined;
    const lengths = new BigUint64Array(Number(count[0]));
    if (!fill(bytesOf(lengths))) return undefined;
    const parts = Array.from(lengths, (length) => new Uint8Array(Number(length)));
    return parts.every(fill) ? parts : undefined;
  }

  /** Returns whether the client was still there. */
  send(parts: readonly Uint8Array[]): boolean {
    const header = BigUint64Array.from([parts.length, ...parts.map(({ length }) => length)], BigInt);
    return [bytesOf(header), ...parts].every((part) =>
      transfer(part, (at, length) => writeSync(this.output, part, at, length)),
    );
  }
}

function fill(bytes: Uint8Array): boolean {
  return transfer(bytes, (at, length) => readSync(STDIN, bytes, at, length, null));
}

function transfer(bytes: Uint8Array, move: (at: number, length: number) => number): boolean {
  try {
    for (let at = 0, moved; at < bytes.length; at += moved) {
      moved = move(at, Math.min(bytes.length - at, LARGEST_TRANSFER));
      if (moved === 0) return false;
    }
    return true;
  } catch (error) {
    if (['EPIPE', 'ECONNRESET', 'EOF'].includes((error as NodeJS.ErrnoException).code ?? '')) return false;
    throw error;
  }
}

/** Drivers and layers print to standard output, so that is sent to standard error. Returns the original's descriptor. */
function claimStandardOutput(): number {
  console.log = console.error;
  if (process.platform === 'win32') {
    // Node has its own descriptors there, and the libraries that are loaded later ask the system for theirs.
    const [outputHandle, errorHandle] = [-11, -12];
    const system = koffi.load('kernel32.dll');
    const stderr = system.func('void *GetStdHandle(int)')(errorHandle);
    system.func('int SetStdHandle(int, void *)')(outputHandle, stderr);
    return STDOUT;
  }
  const libc = koffi.load(null);
  const original = libc.func('int dup(int)')(STDOUT) as number;
  invariant(original >= 0 && libc.func('int dup2(int, int)')(STDERR, STDOUT) >= 0, 'cannot move standard output');
  return original;
}
