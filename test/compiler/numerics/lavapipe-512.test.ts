import { vi } from 'vitest';
import { testNumerics } from './other-driver.js';

vi.hoisted(() => (process.env.LP_NATIVE_VECTOR_WIDTH = '512'));

testNumerics(/llvmpipe/, 16, { SCORIA_SCHEDULE: 'gpu' }, 4);
