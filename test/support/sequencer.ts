import { BaseSequencer, type TestSpecification } from 'vitest/node';

/** The files that install, build or compute for long. Vitest would go by their size, which says little of that. */
const SLOW = /peers\/|native\/|package\/|numerics\/|bench\/|gpus|metal/;

/** Starts the slow files first, so that no core waits for another at the end of the run. */
export class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const isSlow = ({ moduleId, project }: TestSpecification) => SLOW.test(moduleId.slice(project.config.root.length));
    return (await super.sort(files)).sort((a, b) => Number(isSlow(b)) - Number(isSlow(a)));
  }
}
