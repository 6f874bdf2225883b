/** Android has no manifests: its loader asks the library itself, as this does. The answers must be the manifests'. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import koffi from 'koffi';
import { expect, test } from 'vitest';
import { LAYER_MANIFESTS } from '../../../src/host/package.js';

const NAME_BYTES = 256;
const LAYER_NOT_PRESENT = -6;

const layers = readdirSync(LAYER_MANIFESTS).map(
  (file) => JSON.parse(readFileSync(join(LAYER_MANIFESTS, file), 'utf8')).layer,
);
const library = koffi.load(join(LAYER_MANIFESTS, layers[0].library_path));
const listExtensions = library.func('int vkEnumerateDeviceExtensionProperties(void *, const char *, void *, void *)');

/** Each structure's name, and the number that follows it. */
function enumerate(call, structureBytes) {
  const count = new Uint32Array(1);
  expect(call(count, null)).toBe(0);
  const all = Buffer.alloc(count[0] * structureBytes);
  expect(call(count, all)).toBe(0);
  return Array.from({ length: count[0] }, (_, i) => {
    const start = i * structureBytes;
    return [all.toString('utf8', start, all.indexOf(0, start)), all.readUInt32LE(start + NAME_BYTES)];
  });
}

test.each([
  ['int vkEnumerateInstanceLayerProperties(void *, void *)', []],
  ['int vkEnumerateDeviceLayerProperties(void *, void *, void *)', [null]],
])('%s lists both layers', (prototype, leading) => {
  const list = library.func(prototype);
  const found = enumerate((count, out) => list(...leading, count, out), 2 * NAME_BYTES + 8);
  const version = (packed) => [packed >> 22, (packed >> 12) & 0x3ff, packed & 0xfff].join('.');
  expect(found.map(([name, packed]) => [name, version(packed)])).toEqual(
    layers.map((layer) => [layer.name, layer.api_version]),
  );
});

test.each(layers)('$name has its extensions and entry points', ({ name, device_extensions }) => {
  expect(enumerate((count, out) => listExtensions(null, name, count, out), NAME_BYTES + 4)).toEqual(
    device_extensions.map((extension) => [extension.name, Number(extension.spec_version)]),
  );
  for (const level of ['Instance', 'Device']) {
    const find = library.func(`void *${name}Get${level}ProcAddr(void *, const char *)`);
    expect(find(null, `vkGet${level}ProcAddr`)).not.toBeNull();
    expect(find(null, 'vkNothing')).toBeNull();
  }
});

test('another layer is not claimed', () => {
  expect(listExtensions(null, 'VK_LAYER_other', new Uint32Array(1), null)).toBe(LAYER_NOT_PRESENT);
});
