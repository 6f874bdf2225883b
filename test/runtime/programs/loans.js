/** Borrows large buffers as fast as a GPU's runs would. The memory is never touched. */
import process from 'node:process';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Device } from 'scoria';

const { pinned } = Device.open();
for (let i = 0; i < 150; i++) {
  pinned.lend(pinned.reserve(100 << 20), 100 << 20);
  await nextTurn();
}
process.stdout.write('lent');
