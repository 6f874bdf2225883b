/** The entry point of the bundle that the C++ workload library embeds. */
import './text-codecs.js';
import { serve } from './serve.js';

Object.assign(globalThis, { scoriaPlan: serve });
