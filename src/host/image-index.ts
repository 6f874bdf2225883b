/** `scoria/image`: image files, and their way to and from tensors. */
import './unbundled.js';

export { type ImageTensor, imageToTensor, type Preprocessing, readImageTensor } from './image-tensor.js';
export { decodeImage, encodeImage, type RgbaImage } from './image.js';
export { tensorToImage } from './images/drawing.js';
export type { ImageFormat } from './images/formats.js';
export type { Filter, Fit, Size } from './images/framing.js';
export type { Layout } from './images/layout.js';
export { readPreprocessorConfig } from './images/preprocessor-config.js';
export { IMAGENET, normalization, type PixelMapping, type Quantization } from './images/mapping.js';
