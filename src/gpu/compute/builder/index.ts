/** The shader builder that `scoria/compute` offers. It checks every call, which the compiler's own does not. */
export { type Expr, type Operand, vector } from './expr.js';
export type { ShaderArray, Variable } from './memory.js';
export { Shader, type ShaderOptions } from './shader.js';
export type { Storable, ValueType } from './types.js';
