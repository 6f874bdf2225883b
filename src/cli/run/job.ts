/** Many items through one loaded model. While the device runs one, others are being decoded and encoded. */
import { ScoriaError } from '../../base/errors.js';
import { range } from '../../base/math.js';
import { concerningAsync } from '../../host/errors.js';
import { SeriesWriter } from '../../host/write.js';
import type { Model } from '../../runtime/model.js';
import { classCells } from '../classes.js';
import type { InputReader } from '../inputs/files.js';
import type { Item } from '../inputs/items.js';
import type { Progress } from '../progress/progress.js';
import { formatNumber, tabulate, warn } from '../report.js';
import { conclude, prepare, type Result, type RunSetting } from './result.js';

export type ItemReport = { readonly name: string } & (Result | { readonly error: string });

export interface Job {
  readonly model: Model;
  readonly reader: InputReader;
  readonly setting: RunSetting;
  /** The files that are not items' but were read, such as the model. */
  readonly sources: Iterable<string>;
  readonly progress: Progress;
}

/** Items in flight: as many as the threads on which Node lets sharp work. */
const LANES = 4;

/** An item that fails is reported, and the rest go on. */
export async function runJob(
  items: readonly Item[],
  { model, reader, setting, sources, progress }: Job,
): Promise<ItemReport[]> {
  const writer = new SeriesWriter([...sources, ...items.flatMap(({ paths }) => paths.map(({ path }) => path))]);
  const reports = new Array<ItemReport>(items.length);
  const runItem = async (item: Item): Promise<Result> => {
    const prepared = await prepare(await reader.read(item), setting.ports);
    return concerningAsync(item.name, async () => {
      const { result, files } = await conclude(prepared, await model.run(prepared.tensors), setting, item.name);
      writer.write(files);
      return result;
    });
  };
  let [next, done] = [0, 0];
  const lane = async (): Promise<void> => {
    while (next < items.length) {
      const at = next++;
      const { name } = items[at];
      reports[at] = await runItem(items[at]).then(
        (result) => ({ name, ...result }),
        (error: unknown) => {
          if (!(error instanceof ScoriaError)) throw error;
          warn(error.message);
          return { name, error: error.message };
        },
      );
      progress.show('running', ++done, items.length);
    }
  };
  progress.show('running', 0, items.length);
  await Promise.all(range(LANES).map(lane));
  return reports;
}

/** A line for each item: its files, and then its best class or else its ranges, which vary most in length. */
export function describeItems(items: readonly ItemReport[]): string[] {
  const rows = items.map((item) => {
    if ('error' in item) return [item.name, 'failed'];
    const ranges = item.outputs.map(({ min, max }) => `${formatNumber(min)} to ${formatNumber(max)}`).join(', ');
    const best = item.classes?.[0][0];
    const cells = best ? classCells(best).map((cell) => cell.padStart(6)) : [ranges];
    const written = item.outputs.flatMap(({ files }) => files).join(' ');
    return [item.name, ...(written ? [written] : []), cells.join('  ')];
  });
  return tabulate(rows).map((line) => `  ${line}`);
}
