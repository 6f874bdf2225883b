/** Deals the folds of a stage out to teams of threads, and chooses how many elements a thread takes at once. */
import { ELEMENT_BYTES } from '../../../base/element.js';
import { ceilDiv, gcd, sum } from '../../../base/math.js';
import { elementCount, type Shape } from '../../../base/shape.js';
import type { Teams, TeamsForm, Workgroup } from '../../schedule/form.js';
import { resultsOf, type Stage } from '../../schedule/group.js';
import type { Machine } from '../../schedule/machine.js';
import { movesInnermostAxis, windowSize } from '../../schedule/operation.js';
import { rowsOf } from '../../schedule/product-shape.js';
import type { VectorProduct } from '../../schedule/tiling.js';
import { nodesOfOperand } from './needs.js';

const VECTOR_BYTES = 16;
const MOST_COMPUTED_LANES = 8;
/** A thread's loop stays below this, whatever else would be best. */
const MOST_STEPS = 4096;
/** Teams whose members are not neighbours leave this many tasks side by side, so that loads still coalesce. */
const NEIGHBOURS = 8;
/** The elements of a row that one thread keeps in registers. */
const KEPT_ELEMENTS = 16;
/** A larger window loops over its lines: straight code runs once, from a cold instruction cache. */
const UNROLLED_TAPS = 25;
/** Each sum of a window comes with its inputs, weights and scales. */
const REGISTERS_PER_WINDOW_SUM = 6;
const LONGEST_UNROLLED_LINE = 15;
/** A thread of a kept stage, or of a product of a few rows, has one load in flight for each so many of its registers. */
const REGISTERS_PER_LOAD = 20;
const MOST_THREADS = 512;

/** The work of a stage, before the size of its teams is chosen. `words` is the size of a fold's state. */
export type TeamWork = Omit<Teams, 'size'> & { readonly words: number };

/** How many threads share a stage: those that fill the device, or those of one workgroup. */
export type Crowd = Pick<Machine, 'style' | 'threadsToFill' | 'target'>;

/**
 * The widest vector that divides `extent`. Narrower ones give more threads, which wins while the `elements` in all do
 * not fill the device, but a thread never moves less than a word.
 */
export function vectorWidth(stage: Stage, { style, threadsToFill }: Crowd, extent: number, elements: number): number {
  const large = [...stage.inputs, ...resultsOf(stage)].filter(({ type }) => elementCount(type.shape) * 4 >= elements);
  const bytes = Math.min(4, ...large.map(({ type }) => ELEMENT_BYTES[type.element]));
  let width = gcd(extent, Math.min(VECTOR_BYTES / bytes, MOST_COMPUTED_LANES));
  while (width * bytes > 4 && (style === 'cpu' || elements / width < threadsToFill)) width /= 2;
  return width;
}

/** Vectors run along the row if it is the innermost axis, and across rows otherwise. */
export function rowWork(stage: Stage, crowd: Crowd, shape: Shape, axis: number): TeamWork {
  const [length, inner, elements] = [shape[axis], elementCount(shape.slice(axis + 1)), elementCount(shape)];
  const contiguous = inner === 1;
  const width = vectorWidth(stage, crowd, contiguous ? length : inner, elements);
  const rows = contiguous ? 1 : width;
  const unrolled = crowd.style === 'cpu' ? 2 : Math.min(8, KEPT_ELEMENTS / (contiguous ? width : width / 4));
  return {
    tasks: elements / length / rows,
    length: (length * rows) / width,
    contiguous,
    unrolled,
    width,
    results: 1,
    stride: 1,
    words: 2 * rows,
  };
}

function windowWork(stage: Stage<'window'>, crowd: Crowd): TeamWork {
  const { anchor } = stage;
  const { shape } = anchor.outputs[0].type;
  const [height, line] = windowSize(anchor);
  const [taps, elements] = [height * line, elementCount(shape)];
  const isSliding = shape[1] * shape[2] > 1;
  const isLarge = taps > UNROLLED_TAPS && isSliding && line <= LONGEST_UNROLLED_LINE && crowd.style === 'gpu';
  const channels =
    anchor.op === 'NARROW_GROUPS' ? gcd(shape[3] / anchor.attributes.groups, 4) : isLarge ? gcd(shape[3], 4) : shape[3];
  // A team shares a large window, so a pool over a whole image has threads enough for wide vectors.
  let width =
    anchor.op === 'NARROW_GROUPS'
      ? channels
      : vectorWidth(stage, crowd, channels, isSliding || taps <= UNROLLED_TAPS ? elements : elements * taps);
  const isUnrolled = taps <= UNROLLED_TAPS && !isLarge;
  let pixels = isUnrolled || isLarge ? gcd(shape[2], !isLarge && taps * width > 36 ? 2 : 4) : 1;
  // In a large window, pixels that share their loads are worth more than threads.
  const wanted = crowd.threadsToFill / (isLarge || anchor.op === 'NARROW_GROUPS' ? 2 : 1);
  if (isLarge && width > 2 && elements / width / pixels < wanted) width /= 2;
  const mostSums = crowd.target.threadRegisters / REGISTERS_PER_WINDOW_SUM;
  while (pixels > 1 && (elements / width / pixels < wanted || width * pixels > mostSums)) pixels /= 2;
  const stride = isLarge && !isUnrolled ? line : 1;
  const unrolled = isUnrolled ? taps : isLarge ? 1 : crowd.style === 'cpu' ? 4 : Math.min(8, loadsInFlight(crowd));
  const words = width * pixels * (anchor.outputs[0].type.element === 'i48' ? 2 : 1);
  return {
    tasks: elements / width / pixels,
    length: taps / stride,
    contiguous: false,
    unrolled,
    width,
    results: pixels,
    stride,
    words,
  };
}

function loadsInFlight({ target }: Crowd): number {
  return Math.floor(target.threadRegisters / REGISTERS_PER_LOAD);
}

/** Vectors run along the depth, unless the weights lie the other way in memory. */
function productWork(stage: Stage<'product'>, { shape, tiling }: VectorProduct, crowd: Crowd): TeamWork {
  const contiguous = !nodesOfOperand(stage, 1).some(movesInnermostAxis);
  const widest = VECTOR_BYTES / ELEMENT_BYTES[shape.operand];
  const width = contiguous ? gcd(shape.channels, widest) : gcd(shape.columns, Math.min(widest, 4));
  const results = contiguous ? gcd(shape.columns, tiling.columns) : width;
  const tasks = ((shape.batched ? shape.images : 1) * shape.columns) / results;
  const unrolled = Math.max(2, Math.floor(loadsInFlight(crowd) / (contiguous ? results : 1)));
  const words = results * rowsOf(shape) * (shape.accumulator === 'i48' ? 2 : 1);
  return {
    tasks,
    length: contiguous ? shape.channels / width : shape.channels,
    contiguous,
    unrolled,
    width,
    results,
    stride: 1,
    words,
  };
}

function workOf(stage: Stage, crowd: Crowd, product: VectorProduct | undefined): TeamWork {
  if (stage.kind === 'rows') return rowWork(stage, crowd, stage.shape, stage.axis);
  if (stage.kind === 'argmax')
    return rowWork(stage, crowd, stage.anchor.inputs[0].type.shape, stage.anchor.attributes.axis);
  if (stage.kind === 'window') return windowWork(stage, crowd);
  if (stage.kind === 'product') return productWork(stage, product!, crowd);
  const elements = elementCount((stage as Stage<'map'>).shape);
  const width = vectorWidth(stage, crowd, elements, elements);
  return { tasks: elements / width, length: 1, contiguous: true, unrolled: 1, width, results: 1, stride: 1, words: 1 };
}

function powerOfTwoIn(most: number): number {
  return 2 ** Math.floor(Math.log2(most));
}

function teamSize(
  { tasks, length, contiguous, unrolled }: TeamWork,
  { style, threadsToFill }: Crowd,
  largest: number,
): number {
  const wantsMore = (size: number): boolean => {
    const steps = ceilDiv(length, size);
    if (steps > MOST_STEPS) return true;
    if (style === 'cpu' || steps === 1) return false;
    const idle = tasks * size < threadsToFill;
    return contiguous ? idle || steps > unrolled || size < 4 : idle && steps > unrolled;
  };
  let size = 1;
  while (size < largest && wantsMore(size)) size *= 2;
  return size;
}

export function hasShuffles({ device }: Machine, threads: number): boolean {
  return (
    device.features.subgroupArithmetic && device.features.subgroupSizeControl && threads % device.subgroupSize === 0
  );
}

/** Teams for work that all workgroups share. `sharedBytes` are free for their exchanges. */
export function spreadTeams(
  work: TeamWork,
  machine: Machine,
  wanted?: number,
  sharedBytes: number = machine.device.maxSharedBytes,
): Workgroup & Teams {
  const { style, device } = machine;
  const { words, ...teams } = work;
  const mostThreads = powerOfTwoIn(Math.min(device.maxWorkgroupInvocations, MOST_THREADS, sharedBytes / 4 / words));
  // Few tasks side by side would leave them to few workgroups.
  const neighbours =
    work.contiguous || style === 'cpu'
      ? 1
      : work.tasks >= NEIGHBOURS * (work.length > 256 ? 8 : 1)
        ? NEIGHBOURS
        : work.tasks >= NEIGHBOURS
          ? 2
          : 1;
  const largest = mostThreads / neighbours;
  const size =
    wanted === undefined || work.length > wanted * MOST_STEPS
      ? teamSize(work, machine, largest)
      : Math.min(wanted, largest);
  const threads = Math.min(mostThreads, Math.max(size * neighbours, style === 'cpu' ? 64 : 128));
  return { ...teams, size, threads, subgroups: hasShuffles(machine, threads) && size > 1 };
}

/** Teams for work that each workgroup does whole. They stay within a subgroup where that is about as quick. */
export function keptTeams(work: TeamWork, threads: number, machine: Machine): Teams {
  const { words: _, ...teams } = work;
  const unrolled = Math.max(
    work.unrolled,
    Math.min(loadsInFlight(machine), work.contiguous ? (4 * KEPT_ELEMENTS) / work.width / work.results : 0),
  );
  const most = powerOfTwoIn(Math.max(1, Math.min(threads / work.tasks, 2 * work.length - 1)));
  const subgroup = machine.device.subgroupSize;
  const size = work.contiguous
    ? Math.max(
        most > subgroup && work.length <= subgroup * unrolled ? subgroup : most,
        Math.min(4, powerOfTwoIn(work.length)),
      )
    : most;
  return { ...teams, unrolled, size: gcd(size, threads) };
}

/** `productOf` gives the tiling of each stage that is a product. */
export function teamsForm(
  stages: readonly Stage[],
  machine: Machine,
  productOf: (stage: Stage) => VectorProduct | undefined,
): TeamsForm {
  const [leaders, last] = [stages.slice(0, -1), stages[stages.length - 1]];
  const product = productOf(last);
  const work = workOf(last, machine, product);
  const wanted = work.contiguous ? product?.tiling.team : undefined;
  if (leaders.length === 0) {
    const { threads, subgroups, ...teams } = spreadTeams(work, machine, wanted);
    return { kind: 'teams', threads, subgroups, teams: [teams], product };
  }
  const { device } = machine;
  const works = (threads: number): TeamWork[] =>
    leaders.map((stage) => workOf(stage, { ...machine, style: 'gpu', threadsToFill: threads }, productOf(stage)));
  const steps = Math.max(...works(MOST_THREADS).map(({ tasks, length, results }) => tasks * length * results));
  const kept = 4 * sum(leaders.flatMap(resultsOf).map(({ type }) => elementCount(type.shape)));
  let threads = powerOfTwoIn(Math.min(device.maxWorkgroupInvocations, MOST_THREADS, Math.max(128, steps / 2)));
  while (
    threads > 1 &&
    kept + 4 * threads * sum([...works(threads), work].map(({ words }) => words)) > device.maxSharedBytes
  )
    threads /= 2;
  const { words: _, ...own } = work;
  const size = Math.min(spreadTeams(work, machine, wanted).size, threads);
  const teams = [...works(threads).map((each) => keptTeams(each, threads, machine)), { ...own, size }];
  return { kind: 'teams', threads, subgroups: hasShuffles(machine, threads), teams, product };
}
