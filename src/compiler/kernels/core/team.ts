/**
 * Many independent folds, such as the rows of a reduction or the windows of a pool. When there are too few to fill
 * the device, each goes to a *team* of threads, which share its elements and then exchange their partial results.
 */
import { ceilDiv, range, roundUp } from '../../../base/math.js';
import type { Machine } from '../../schedule/machine.js';
import { type Expr, vector } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import type { SharedArray } from '../../../spirv/shader/memory.js';
import type { Lane } from '../arithmetic/lane.js';
import type { Word } from './bundle.js';
import { Kernel } from './kernel.js';
import type { Program } from './program.js';

/** A thread's loop stays below this, whatever else would be best. */
const MOST_STEPS = 4096;
/** Teams whose members are not neighbours leave this many tasks side by side, so that loads still coalesce. */
const NEIGHBOURS = 8;

export interface Fold {
  readonly identity: readonly Lane[];
  combine(a: readonly Lane[], b: readonly Lane[]): Lane[];
}

export interface TeamWork {
  readonly tasks: number;
  /** Elements in each task's fold. */
  readonly length: number;
  /** Whether a fold's elements lie next to each other in memory; otherwise the tasks do. */
  readonly contiguous: boolean;
  /** Up to this many elements for each thread are unrolled, and what they read stays in registers. */
  readonly unrolled: number;
}

function teamSize({ tasks, length, contiguous, unrolled }: TeamWork, machine: Machine, largest: number): number {
  const wantsMore = (size: number): boolean => {
    const steps = ceilDiv(length, size);
    if (steps > MOST_STEPS) return true;
    if (machine.style === 'cpu' || steps === 1) return false;
    const idle = tasks * size < machine.threadsToFill;
    return contiguous ? idle || steps > unrolled || size < 4 : idle && steps > unrolled;
  };
  let size = 1;
  while (size < largest && wantsMore(size)) size *= 2;
  return size;
}

function toWords(lane: Lane): Word[] {
  if (lane.type === 'u32x2') return lane.components();
  return [lane.type === 'bool' ? lane.to('u32') : lane.as('u32')];
}

function fromWords(words: Word[], like: readonly Lane[]): Lane[] {
  let next = 0;
  return like.map(({ type }) => {
    if (type === 'u32x2') return vector(type, [words[next++], words[next++]]);
    return type === 'bool' ? words[next++].ne(0) : (words[next++].as(type) as Lane);
  });
}

export class Team {
  readonly kernel: Kernel;
  /** In bounds even for the threads beyond the last task, which must still reach every barrier. */
  readonly task: Index;
  /** Whether the task is a real one. */
  readonly active: Expr<'bool'>;
  readonly member: Index;
  readonly size: number;
  /** Threads from one member to the next. */
  private readonly spacing: number;
  private exchange?: SharedArray<'u32'>;

  constructor(
    program: Program,
    private readonly work: TeamWork,
    /** The most words in a fold's state. */
    private readonly words: number,
  ) {
    const { machine } = program;
    const { maxWorkgroupInvocations, maxSharedBytes, subgroupSize, features } = machine.device;
    const mostThreads = 2 ** Math.floor(Math.log2(Math.min(maxWorkgroupInvocations, 512, maxSharedBytes / 4 / words)));
    const neighbours = work.contiguous || work.tasks < NEIGHBOURS || machine.style === 'cpu' ? 1 : NEIGHBOURS;
    const size = (this.size = teamSize(work, machine, mostThreads / neighbours));
    const threads = Math.min(mostThreads, Math.max(size * neighbours, machine.style === 'cpu' ? 64 : 128));
    const teams = threads / size;
    const shuffles = features.subgroupArithmetic && features.subgroupSizeControl && threads % subgroupSize === 0;
    this.kernel = new Kernel(program, {
      threads,
      workgroups: ceilDiv(work.tasks, teams),
      subgroups: shuffles && size > 1,
    });

    const { thread, workgroup, shader } = this.kernel;
    this.spacing = work.contiguous ? 1 : teams;
    this.member = thread.div(this.spacing).mod(size);
    const task = (work.contiguous ? thread.div(size) : thread.mod(teams)).add(workgroup, teams);
    this.active = task.within(shader.emitter, work.tasks);
    this.task = task.clamp(0, work.tasks - 1);
  }

  /** Whether this thread stores a result that the whole team has. */
  get leads(): Expr<'bool'> {
    return this.active.and(this.member.within(this.kernel.shader.emitter, 1));
  }

  private get steps(): number {
    return ceilDiv(this.work.length, this.size);
  }

  /** Visits this member's share of the elements. Past the end it visits the last again, with `real` false. */
  each(visit: (element: Index, real: Expr<'bool'>) => void): void {
    const { length, unrolled } = this.work;
    const step = (count: Index): void => {
      const element = this.member.add(count, this.size);
      visit(element.clamp(0, length - 1), element.within(this.kernel.shader.emitter, length));
    };
    if (this.steps <= unrolled) return range(this.steps).forEach((count) => step(Index.from(count)));
    // A few elements in each iteration keep several loads in flight.
    const block = Math.min(unrolled, 4);
    const blocks = roundUp(this.steps, block) / block;
    this.kernel.repeat(blocks, (count) => range(block).forEach((i) => step(count.mul(block).add(i))));
  }

  /** Every member gets the result. */
  fold({ identity, combine }: Fold, read: (element: Index) => readonly Lane[]): Lane[] {
    const { shader } = this.kernel;
    const next = (state: readonly Lane[] | undefined, element: Index, real: Expr<'bool'>): Lane[] => {
      const lanes = read(element).map((lane, i) => selectLane(real, lane, identity[i]));
      return state ? combine(state, lanes) : lanes;
    };
    if (this.steps <= this.work.unrolled) {
      let state: Lane[] | undefined;
      this.each((element, real) => (state = next(state, element, real)));
      return this.share(state!, combine);
    }
    const variables = identity.map((lane) => shader.variable<Lane['type']>(lane));
    const current = (): Lane[] => variables.map((variable) => variable.get() as Lane);
    this.each((element, real) => next(current(), element, real).forEach((lane, i) => variables[i].set(lane)));
    return this.share(current(), combine);
  }

  private share(own: Lane[], combine: Fold['combine']): Lane[] {
    const { shader, grid, machine, thread } = this.kernel;
    const end = this.spacing * this.size;
    let [state, distance] = [own, this.spacing];
    for (; grid.subgroups && distance < Math.min(end, machine.device.subgroupSize); distance *= 2) {
      const theirs = state.flatMap(toWords).map((word) => shader.shuffleXor(word, distance));
      state = combine(state, fromWords(theirs, state));
    }
    // Through shared memory, up to sixteen partial results at a time.
    while (distance < end) {
      const exchange = (this.exchange ??= shader.shared('u32', grid.threads * this.words));
      const words = state.flatMap(toWords);
      const count = Math.min(16, end / distance);
      const first = thread.mod(distance).add(thread.div(distance * count), distance * count);
      words.forEach((word, i) => exchange.store(thread.add(i * grid.threads), word));
      shader.barrier();
      const partial = (other: number): Lane[] =>
        fromWords(
          words.map((_, i) => exchange.load(first.add(other * distance + i * grid.threads))),
          own,
        );
      state = range(count)
        .map(partial)
        .reduce((a, b) => combine(a, b));
      shader.barrier();
      distance *= count;
    }
    return state;
  }
}

function selectLane(condition: Expr<'bool'>, then: Lane, otherwise: Lane): Lane {
  return condition.select<Lane['type']>(then, otherwise) as Lane;
}
