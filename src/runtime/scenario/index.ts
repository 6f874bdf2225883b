/** `scoria/scenario`: loads, builds and runs the scenarios of Arm's scenario runner. */
import '../../host/unbundled.js';

export { readDds, writeDds, type DdsImage } from '../../formats/dds/index.js';
export { ScenarioBuilder, type CommandInfo, type Id, type MemoryId, type ResourceInfo } from './builder.js';
export type { PipelineCacheOptions, ScenarioLog, ScenarioOptions } from './options.js';
export {
  loadScenario,
  Scenario,
  type ResourceData,
  type ResourceSummary,
  type ScenarioRunOptions,
} from './scenario.js';
