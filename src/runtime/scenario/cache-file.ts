/** The pipeline cache of `--pipeline-caching`. Scripts look for these log lines, so they are worded as Arm's are. */
import { existsSync, rmSync } from 'node:fs';
import { viewOf } from '../../base/byte-source.js';
import type { Device } from '../../gpu/compute/device.js';
import { PipelineCache } from '../../gpu/compute/pipeline-cache.js';
import { attempt } from '../../host/errors.js';
import { readBytes } from '../../host/read.js';
import { writeAtomically } from '../../host/write.js';
import type { PipelineCacheOptions, ScenarioLog } from './options.js';

const HEADER_BYTES = 32;
const HEADER_VERSION = 1;

export class CacheFile {
  readonly cache: PipelineCache;
  /** There can be no miss where nothing was loaded. */
  readonly failsOnMiss: boolean;

  constructor(
    device: Device,
    private readonly options: PipelineCacheOptions,
    private readonly log: ScenarioLog,
  ) {
    const data = this.load(device);
    this.cache = new PipelineCache(device, data);
    this.failsOnMiss = Boolean(options.failOnMiss && data);
  }

  save(): void {
    if (!this.failsOnMiss) writeAtomically(this.options.path, this.cache.data(), { mode: 0o600 });
    this.log('info', this.failsOnMiss ? 'Pipeline Cache not stored' : 'Pipeline Cache stored');
  }

  private load(device: Device): Uint8Array | undefined {
    const { path, clear } = this.options;
    if (clear) {
      attempt(`remove ${path}`, () => rmSync(path, { force: true }));
      this.log('info', 'Pipeline Cache cleared');
    }
    if (!existsSync(path)) return undefined;
    const data = readBytes(path);
    const fault = headerFault(data, device);
    if (fault) this.log('warning', `Pipeline validation: ${fault}`);
    if (fault) this.log('warning', 'Pipeline Cache skipped: failed to validate.');
    else this.log('info', 'Pipeline Cache loaded and validated.');
    return fault ? undefined : data;
  }
}

function headerFault(data: Uint8Array, { physical }: Device): string | undefined {
  const word = (index: number): number => viewOf(data).getUint32(4 * index, true);
  if (data.length < HEADER_BYTES || word(0) !== HEADER_BYTES) return 'Incorrect pipeline cache header size';
  if (word(1) !== HEADER_VERSION) return `the header has version ${word(1)}`;
  const { vendorID, deviceID } = physical.properties;
  return word(2) === vendorID && word(3) === deviceID ? undefined : 'the cache is from another device';
}
