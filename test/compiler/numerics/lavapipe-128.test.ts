import { vi } from 'vitest';
import { testNumerics } from './other-driver.js';

vi.hoisted(() => (process.env.LP_NATIVE_VECTOR_WIDTH = '128'));

testNumerics(/llvmpipe/, 4, { SCORIA_SCHEDULE: 'gpu' }, 4);
