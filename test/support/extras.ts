/** The tests that are no part of CI's run. Each kind is selected by a variable, and without it is not even listed. */
import { describe, type SuiteFactory } from 'vitest';

export const EXTRAS = {
  /** Slow tests, and the full counts of repeated ones. */
  soak: Boolean(process.env.SCORIA_SOAK),
  /** Tests of what lavapipe lacks. `VK_DRIVER_FILES` names the GPU's driver. */
  gpu: Boolean(process.env.SCORIA_TEST_GPU),
  /** Tests on real models and an independent client, which the repository does not hold. */
  shared: Boolean(process.env.SCORIA_SHARED),
};

export function describeExtra(kind: keyof typeof EXTRAS, name: string, body: SuiteFactory): void {
  if (EXTRAS[kind]) describe(name, body);
}
