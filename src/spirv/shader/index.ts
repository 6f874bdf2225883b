/** The typed shader builder, as `scoria/compute` offers it. */
export { type Expr, type Operand, vector } from './expr.js';
export type { Access, BufferBinding, MemoryArray, SharedArray, Storable, StorageBuffer, Variable } from './memory.js';
export { type LoopControl, Shader, type ShaderOptions } from './shader.js';
export type { Integer, Numeric, Scalar, ShaderType, Vector } from './types.js';
