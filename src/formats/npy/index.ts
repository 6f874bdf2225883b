export { npyToTensor, npyTypeOf, tensorToNpy, type NpyArray, type NpyType } from './array.js';
export { isNpy, readNpy } from './read.js';
export { writeNpy } from './write.js';
