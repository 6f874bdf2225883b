/** `scoria/image`: PNG and JPEG files, and their way to and from tensors. */
export { IMAGENET, imageToTensor, type PixelMapping, tensorToImage } from './image-tensor.js';
export { decodeImage, encodeImage, type ImageFormat, type RgbaImage } from './image.js';
export type { Fit } from './resample.js';
