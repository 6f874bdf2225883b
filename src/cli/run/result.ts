/** One run of a model, from its input files to its output files, and the report of it. */
import { ScoriaError } from '../../base/errors.js';
import { formatType, type TensorType } from '../../base/shape.js';
import type { HostTensor } from '../../base/tensor.js';
import type { Preprocessing } from '../../host/image-tensor.js';
import type { ClassArea, DrawingKind } from '../../host/images/drawing.js';
import { formatSize, type FramePlacement, sameSize } from '../../host/images/framing.js';
import { numbersOf, valueRange } from '../../host/numbers.js';
import type { OutputFile } from '../../host/write.js';
import type { ModelOutput, Port } from '../../runtime/ports.js';
import { describeClasses, type Labels, type RankedClass, topClasses } from '../classes.js';
import type { ImageFile, InputFile, InputFiles } from '../inputs/files.js';
import { formatNumber } from '../report.js';
import type { RunFlags } from './flags.js';
import { looksLikeImage, outputFiles, type OutputPath } from './outputs.js';

interface NamedType extends TensorType {
  readonly name: string;
}

interface InputReport extends NamedType {
  readonly file: string;
  readonly resizedFrom?: string;
  /** Where a resized image lies in the input, with which boxes and points can be taken back to it. */
  readonly placement?: FramePlacement;
}

interface OutputReport extends NamedType {
  readonly min: number;
  readonly max: number;
  readonly files: readonly string[];
  readonly drawnAs?: DrawingKind;
  /** The values that are drawn black and white. */
  readonly range?: readonly [number, number];
  readonly areas?: readonly (ClassArea & { readonly label?: string })[];
}

export interface Result {
  readonly inputs: readonly InputReport[];
  readonly outputs: readonly OutputReport[];
  /** A list for each item of the batch. */
  readonly classes?: readonly RankedClass[][];
}

/** What stays the same from run to run. */
export interface RunSetting {
  readonly flags: RunFlags;
  readonly preprocessing: Preprocessing;
  readonly ports: readonly Port[];
  readonly labels?: Labels;
  readonly target?: OutputPath;
}

export interface Prepared {
  readonly files: readonly InputFile[];
  readonly tensors: readonly HostTensor[];
}

const LISTED_AREAS = 8;

export async function prepare(given: InputFiles, ports: readonly Port[]): Promise<Prepared> {
  const files = given.filesFor(ports);
  const missing = ports.filter((_, at) => !files[at]).map((port) => `${port.name} ${formatType(port)}`);
  if (missing.length > 0)
    throw new ScoriaError(`give each input a file with -i: there is none for ${missing.join(', ')}`);
  return { files: files as InputFile[], tensors: (await given.tensorsFor(ports)) as HostTensor[] };
}

/** The report of a run, and the files that it says are written. `name` is the item's, in a job. */
export async function conclude(
  { files, tensors }: Prepared,
  outputs: readonly ModelOutput[],
  { flags, preprocessing, ports, labels, target }: RunSetting,
  name?: string,
): Promise<{ result: Result; files: OutputFile[] }> {
  const first = files.findIndex((file) => 'plan' in file);
  const image =
    target && first >= 0
      ? { ...(files[first] as ImageFile), least: valueRange(numbersOf(tensors[first]))[0] }
      : undefined;
  const origin = { flags, preprocessing, name, image };
  const written = target ? await outputFiles(outputs, target, origin) : [];
  const namesAreas = written.some(({ drawing }) => drawing?.classes);
  const lists = outputs.filter((output, at) => !written[at]?.drawing?.classes || !looksLikeImage(output, origin));
  const classes =
    labels && !(namesAreas && lists.length < outputs.length) ? topClasses(lists, labels, flags.top) : undefined;
  const inputs = files.map((file, at): InputReport => {
    const report = { name: ports[at].name, element: tensors[at].element, shape: tensors[at].shape, file: file.path };
    if (!('plan' in file) || (sameSize(file.info, file.plan.frame) && sameSize(file.info, file.plan.placement.resized)))
      return report;
    return { ...report, resizedFrom: formatSize(file.info), placement: file.plan.placement };
  });
  const reports = outputs.map((output, at): OutputReport => {
    const { files: own = [], drawing } = written[at] ?? {};
    const [min, max] = valueRange(numbersOf(output));
    const areas = drawing?.classes?.map((area) => ({
      ...area,
      label: labels?.names[area.index - (labels.offset ?? 0)],
    }));
    const { name, element, shape } = output;
    return {
      name,
      element,
      shape,
      min,
      max,
      files: own.map(({ path }) => path),
      drawnAs: drawing?.kind,
      range: drawing?.range,
      areas,
    };
  });
  return { result: { inputs, outputs: reports, classes }, files: [...new Set(written.flatMap((each) => each.files))] };
}

export function describePorts({ inputs, outputs }: Result): string[] {
  return [
    ...inputs.map((input) => {
      const note = input.resizedFrom ? `, resized from ${input.resizedFrom}` : '';
      return `Input:  ${input.name} ${formatType(input)} from ${input.file}${note}`;
    }),
    ...outputs.flatMap((output) => {
      const place = output.files.length > 0 ? `, in ${output.files.join(' and ')}` : '';
      const line = `Output: ${output.name} ${formatType(output)}, ${formatNumber(output.min)} to ${formatNumber(output.max)}${place}`;
      return [line, ...describeDrawing(output).map((each) => `        ${each}`)];
    }),
  ];
}

function describeDrawing({ drawnAs, range, areas = [] }: OutputReport): string[] {
  if (range) return [`drawn from black at ${formatNumber(range[0])} to white at ${formatNumber(range[1])}`];
  if (drawnAs === 'mask') return ['drawn from black at 0 to white at 1'];
  const lines = areas.map(
    ({ index, label, colour, share }) =>
      `${colour} ${(100 * share).toFixed(1).padStart(5)}%  ${label === undefined ? `class ${index}` : `${label} (${index})`}`,
  );
  return lines.length > LISTED_AREAS
    ? [...lines.slice(0, LISTED_AREAS), `and ${lines.length - LISTED_AREAS} more classes`]
    : lines;
}

export function describeRankings({ classes = [] }: Result): string[] {
  return classes.flatMap((row) => ['', ...describeClasses(row)]);
}
