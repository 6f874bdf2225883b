import { expect, test } from 'vitest';
import { wordsOf } from '../../../src/base/byte-source.js';
import { planOpticalFlow } from '../../../src/compiler/kernels/flow/index.js';
import type { DeviceProfile } from '../../../src/compiler/plan/device.js';
import type { FlowRequest } from '../../../src/compiler/plan/request.js';
import {
  DataGraphPipelineNodeConnectionType,
  DescriptorType,
  Format,
} from '../../../src/gpu/vulkan/generated/constants.js';
import { spirvProblems } from '../../support/spirv.js';

const CONNECTIONS = Object.values(DataGraphPipelineNodeConnectionType).map((connection, binding) => ({
  connection,
  set: 1,
  binding,
}));
const [INPUT, REFERENCE, HINT, VECTORS, COST] = CONNECTIONS;

function resources(descriptorType: number) {
  return CONNECTIONS.map(({ set, binding }) => ({ set, binding, arrayElement: 0, descriptorType }));
}

const REQUEST: FlowRequest = {
  kind: 'flow',
  device: { kind: 'discrete', features: { float16: true } } as DeviceProfile,
  settings: {},
  width: 8192,
  height: 65,
  imageFormat: Format.R8_UNORM,
  flowVectorFormat: Format.R16G16_SFLOAT,
  costFormat: Format.R16_UINT,
  outputGridSize: 1,
  hintGridSize: 1,
  performanceLevel: 2,
  flags: 3,
  resources: resources(DescriptorType.STORAGE_IMAGE),
  connections: CONNECTIONS,
};

test.each([
  ['R8_UNORM', 'discrete', true],
  ['R8G8B8_UNORM', 'cpu', true],
  ['B8G8R8_UNORM', 'integrated', false],
  ['B10G11R11_UFLOAT_PACK32', 'cpu', false],
] as const)('the kernels for %s on a %s device, with fp16 %s, are valid', (format, kind, float16) => {
  const device = { kind, features: { float16 } } as DeviceProfile;
  const { blobs } = planOpticalFlow({ ...REQUEST, device, imageFormat: Format[format] });
  expect(blobs.map((blob) => spirvProblems(wordsOf(blob)))).toEqual(['', '', '', '', '', '']);
});

test.each<[Partial<FlowRequest>, RegExp]>([
  [{ connections: [INPUT, HINT, VECTORS, COST] }, /lacks its REFERENCE connection/],
  [{ connections: [INPUT, REFERENCE, HINT, VECTORS] }, /lacks its COST connection/],
  [{ flags: 2 }, /HINT connection, but ENABLE_HINT is not set/],
  [{ connections: [...CONNECTIONS, { ...INPUT, binding: 9 }] }, /two INPUT connections/],
  [{ connections: [INPUT, { ...REFERENCE, binding: 0 }] }, /INPUT and REFERENCE connections both use set 1, binding 0/],
  [{ connections: [{ ...INPUT, connection: 7 }] }, /connection type 7/],
  [{ resources: [] }, /INPUT connection at set 1, binding 0 has no resource/],
  [{ resources: resources(DescriptorType.SAMPLED_IMAGE) }, /FLOW_VECTOR connection.*use a storage image/],
  [{ resources: resources(DescriptorType.STORAGE_BUFFER) }, /INPUT connection.*sampled or storage/],
  [{ hintGridSize: 2 }, /hint grid size 2/],
  [{ performanceLevel: 4 }, /performance level 4/],
  [{ flags: 7 }, /create flags 0x7/],
  [{ flowVectorFormat: Format.R32G32_SFLOAT }, /flow vector format/],
  [{ costFormat: Format.R8_UINT }, /cost format/],
])('bad request %# is refused by name', (change, message) => {
  expect(() => planOpticalFlow({ ...REQUEST, ...change })).toThrow(message);
});
