/** sharp only has promises. Where the caller cannot wait for one, a worker thread does, and the caller blocks. */
import { createRequire } from 'node:module';
import { join } from 'node:path';
import type * as synckit from 'synckit';
import { FormatError, LimitError, UnsupportedError } from '../../base/errors.js';
import { PACKAGE_ROOT } from '../package.js';
import type * as codec from './codec.js';

type Codec = typeof codec;

export function callCodec<Name extends keyof Codec>(
  name: Name,
  ...args: Parameters<Codec[Name]>
): Awaited<ReturnType<Codec[Name]>> {
  const { createSyncFn } = createRequire(join(PACKAGE_ROOT, 'package.json'))('synckit') as typeof synckit;
  const call = createSyncFn(join(PACKAGE_ROOT, 'dist/host/images/worker.js'));
  try {
    return call(name, args) as Awaited<ReturnType<Codec[Name]>>;
  } catch (error) {
    // An error loses its class between threads.
    const { name: className, message } = error as Error;
    const Class = [FormatError, LimitError, UnsupportedError].find((each) => new each().name === className);
    throw Class ? new Class(message) : error;
  }
}
