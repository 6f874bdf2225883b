/** The entry point of the bundle that the layer embeds. */
import { compile } from './dispatch.js';

Object.assign(globalThis, { scoriaCompile: compile });
