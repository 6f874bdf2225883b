/** The thread on which `callCodec` has its work done. */
import { runAsWorker } from 'synckit';
import * as codec from './codec.js';

runAsWorker((name: keyof typeof codec, args: never[]) =>
  (codec[name] as (...all: never[]) => Promise<unknown>)(...args),
);
