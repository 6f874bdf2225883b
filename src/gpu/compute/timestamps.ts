import { UnsupportedError } from '../../base/errors.js';
import { PipelineStage2, QueryResult, QueryType } from '../vulkan/generated/constants.js';
import { orDispose } from '../vulkan/owned.js';
import type { Command } from './batch.js';
import { DeviceObject } from './device-object.js';
import type { Device } from './device.js';

/** Numbered readings of the device's clock. */
export class Timestamps extends DeviceObject {
  private readonly pool: bigint;

  constructor(
    device: Device,
    readonly count: number,
  ) {
    if (device.timestampBits === 0) throw new UnsupportedError(`${device.name} has no timestamps`);
    super('set of timestamps', device);
    const info = { queryType: QueryType.TIMESTAMP, queryCount: count };
    const { vk, handle } = device;
    this.pool = orDispose(this, () => this.hold(vk.createQueryPool(handle, info), vk.destroyQueryPool));
  }

  /** Must run before the timestamps are taken, each time. */
  reset(): Command {
    const { vk } = this.device;
    return {
      uses: [],
      objects: [this],
      record: (commands) => vk.cmdResetQueryPool(commands, this.pool, 0, this.count),
    };
  }

  /** Reads the clock once all earlier commands have finished. */
  take(index: number): Command {
    const { vk } = this.device;
    const record = (commands: bigint): void =>
      vk.cmdWriteTimestamp2(commands, PipelineStage2.ALL_COMMANDS, this.pool, index);
    return { uses: [], objects: [this], record };
  }

  /** The readings in ticks. All of them must have been taken, by work that is over. */
  read(): BigUint64Array {
    this.assertLive();
    const ticks = new BigUint64Array(this.count);
    const { vk, handle } = this.device;
    vk.getQueryPoolResults(handle, this.pool, 0, this.count, ticks, 8, QueryResult['64'] | QueryResult.WAIT);
    return ticks;
  }

  /** The time between two readings, across a wrap of the counter too. */
  milliseconds(from: bigint, to: bigint): number {
    const { timestampBits, limits } = this.device;
    return Number(BigInt.asUintN(timestampBits, to - from)) * limits.timestampPeriod * 1e-6;
  }
}
