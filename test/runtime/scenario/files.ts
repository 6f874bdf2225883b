import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bytesOf } from '../../../src/base/byte-source.js';
import { readNpy, writeNpy } from '../../../src/formats/npy/index.js';
import { tempFolder } from '../../support/paths.js';

export const npy = (values, shape = [values.length]) =>
  writeNpy({ dtype: 'float32', shape, bytes: bytesOf(Float32Array.from(values)) });

export const SCALE = `#version 450
  layout(constant_id = 0) const float factor = 1;
  layout(push_constant) uniform P { float offset; };
  layout(binding = 0) readonly buffer I { float source[]; };
  layout(binding = 1) writeonly buffer O { float target[]; };
  void main() { target[gl_WorkGroupID.x] = source[gl_WorkGroupID.x] * factor + offset + EXTRA; }`;

export const bind = (...uids) => uids.map((resource_ref, id) => ({ set: 0, id, resource_ref }));

/** `out = 2 * in + 0.5 + 100`, on three floats. */
export function scaleScenario() {
  return {
    resources: [
      {
        shader: {
          uid: 'scale',
          src: 'scale.comp',
          type: 'GLSL',
          build_options: '-DEXTRA=100',
          specialization_constants: [{ id: 0, value: 2 }],
        },
      },
      { buffer: { uid: 'in', size: 12, shader_access: 'readonly', src: 'in.npy' } },
      { buffer: { uid: 'out', size: 12, shader_access: 'writeonly', dst: 'out.npy' } },
      { raw_data: { uid: 'offset', src: 'offset.npy' } },
    ],
    commands: [
      { dispatch_compute: { shader_ref: 'scale', rangeND: [3], bindings: bind('in', 'out'), push_data_ref: 'offset' } },
    ],
  };
}
export const SCALE_FILES = { 'scale.comp': SCALE, 'in.npy': npy([1, 2, 3]), 'offset.npy': npy([0.5]) };
export const SCALED = [102.5, 104.5, 106.5];

/** A folder with `scenario.json` and the given files. */
export function stage(scenario, files = {}) {
  const folder = tempFolder();
  const content = typeof scenario === 'string' || scenario instanceof Uint8Array ? scenario : JSON.stringify(scenario);
  for (const [name, data] of Object.entries({ ...files, 'scenario.json': content }))
    writeFileSync(join(folder, name), data);
  const read = (name) => new Uint8Array(readFileSync(join(folder, name)));
  return {
    folder,
    path: join(folder, 'scenario.json'),
    read,
    json: (name) => JSON.parse(readFileSync(join(folder, name), 'utf8')),
    floats: (name) => [...new Float32Array(readNpy(read(name)).bytes.slice().buffer)],
  };
}
