import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { compileC } from '../../../support/vulkan.js';

/** Compiles a layer, puts its manifest in `folder`, and returns the path of its library. */
export function buildMockLayer(name: string, source: string, folder: string): string {
  const library = compileC([source], ['-shared', '-fPIC']);
  const layer = {
    name,
    type: 'GLOBAL',
    library_path: library,
    api_version: '1.4.0',
    implementation_version: '1',
    description: 'A mock',
  };
  writeFileSync(join(folder, `${name}.json`), JSON.stringify({ file_format_version: '1.2.0', layer }));
  return library;
}
