/** `scoria/vgf`: reads and writes VGF files. It uses no Node API, so it runs in a browser too. */
export { type ByteSource, toByteSource } from '../../base/byte-source.js';
export { decodeVgf, isVgf } from './decode.js';
export { describeVgf, scenarioTemplate, type ScenarioTemplateOptions } from './describe.js';
export { encodeVgf, encodeVgfChunks, type VgfEncodeOptions } from './encode.js';
export type { VgfVersionName } from './layout.js';
export { type VulkanEnum, vulkanName, vulkanValue } from './names.js';
export type * from './model.js';
