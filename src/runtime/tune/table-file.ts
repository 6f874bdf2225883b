/** The file in which the layer looks for a device's tuning table. */
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { cacheFolder } from '../../host/cache.js';
import { readText } from '../../host/read.js';
import { writeAtomically } from '../../host/write.js';
import type { DeviceProfile } from '../../compiler/plan/device.js';
import { parseTuningTable, TUNING_VERSION, type TuningTable } from '../../compiler/schedule/tuning-table.js';
import type { Choices } from './trial.js';

export function tablePath({ vendorId, deviceId }: DeviceProfile): string {
  const name = [vendorId, deviceId].map((id) => id.toString(16).padStart(4, '0')).join('-');
  return join(process.env.SCORIA_TUNING || join(cacheFolder(), 'tuning'), `${name}.json`);
}

/** An empty table if there is none. One that cannot be read is an error, so that it is never overwritten. */
export function readTable(device: DeviceProfile): TuningTable {
  const path = tablePath(device);
  return existsSync(path)
    ? parseTuningTable(readText(path), path)
    : { version: TUNING_VERSION, device: device.name, choices: {} };
}

export function storeChoices(device: DeviceProfile, choices: Choices): void {
  const table = readTable(device);
  writeAtomically(
    tablePath(device),
    `${JSON.stringify({ ...table, choices: { ...table.choices, ...choices } }, undefined, 2)}\n`,
  );
}
