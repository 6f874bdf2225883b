/** The prototypes of the C APIs of the VGF library and the workload library. */
import { join } from 'node:path';
import { NATIVE_FOLDER } from '../build/cargo.js';
import { readTree } from '../support/files.js';
import type { Section } from './section.js';

export function nativeReport(): Section[] {
  const headers = (crate: string): string =>
    Object.values(readTree(join(NATIVE_FOLDER, crate, 'include'), '')).join('\n');
  const prototypes = [
    ...headers('vgf').matchAll(/^MLSDKAPI ([^;]*;)/gm),
    ...headers('workload').matchAll(/^(\w[\w ]*[ *]scoria_workload_\w+\([^;{]*;)/gm),
  ].map(([, prototype]) => prototype.replace(/\s+/g, ' ').replace(/([(*]) /g, '$1'));
  return [['C functions', prototypes.sort()]];
}
