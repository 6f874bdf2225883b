/** The prototypes of the VGF C API. */
import { join } from 'node:path';
import { NATIVE_FOLDER } from '../build/cargo.js';
import { readTree } from '../support/files.js';
import type { Section } from './section.js';

export function nativeReport(): Section[] {
  const headers = Object.values(readTree(join(NATIVE_FOLDER, 'vgf/include'), '')).join('\n');
  const prototypes = [...headers.matchAll(/^MLSDKAPI ([^;]*;)/gm)].map(([, prototype]) =>
    prototype.replace(/\s+/g, ' ').replace(/([(*]) /g, '$1'),
  );
  return [['C functions', prototypes.sort()]];
}
