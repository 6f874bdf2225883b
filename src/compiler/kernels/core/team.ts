/** A team of threads that share the steps of a fold, as `Teams` in `schedule/form.ts` describes it. */
import { ceilDiv, range } from '../../../base/math.js';
import type { SpirvExpr } from '../../../spirv/shader/expr.js';
import { Index } from '../../../spirv/shader/indexing.js';
import type { SharedArray } from '../../../spirv/shader/memory.js';
import type { Teams, Workgroup } from '../../schedule/form.js';
import type { Lane } from '../arithmetic/lane.js';
import { lanesFromWords, wordsOfLane } from './bundle.js';
import type { KernelGrid, Kernel } from './kernel.js';

export interface Fold {
  readonly identity: readonly Lane[];
  combine(a: readonly Lane[], b: readonly Lane[]): Lane[];
}

/** For each so many of a thread's registers, one partial result is loaded from shared memory at a time. */
const REGISTERS_PER_PARTIAL = 15;

/** The grid in which each task has a team of its own. */
export function gridFor({ threads, subgroups }: Workgroup, { tasks, size }: Teams): KernelGrid {
  return { threads, subgroups, workgroups: ceilDiv(tasks, threads / size) };
}

/** Combines the states of the threads whose numbers differ in the bits from `first` up to, but not including, `end`. */
export function shuffled(kernel: Kernel, own: Lane[], combine: Fold['combine'], first: number, end: number): Lane[] {
  let state = own;
  for (let distance = first; distance < end; distance *= 2) {
    const theirs = state.flatMap(wordsOfLane).map((word) => kernel.shader.shuffleXor(word, distance));
    state = combine(state, lanesFromWords(theirs, state));
  }
  return state;
}

export class Team {
  readonly member: Index;
  /** In bounds even for the threads beyond the last task, which must still reach every barrier. */
  task: Index = Index.ZERO;
  /** Whether the task is a real one. */
  active: SpirvExpr<'bool'>;
  /** The number of teams in a workgroup. */
  private readonly count: number;
  /** The distance in threads from one member to the next. */
  private readonly spacing: number;
  private exchange?: { readonly array: SharedArray<'u32'>; readonly words: number };

  /** Where `isWhole`, each workgroup does all the tasks. Otherwise the grid has a team for each. */
  constructor(
    readonly kernel: Kernel,
    readonly teams: Teams,
    private readonly isWhole: boolean = false,
  ) {
    this.count = kernel.grid.threads / teams.size;
    this.spacing = teams.contiguous ? 1 : this.count;
    this.member = kernel.thread.div(this.spacing).mod(teams.size);
    this.active = this.take(isWhole ? Index.ZERO : kernel.workgroup);
  }

  private take(round: Index): SpirvExpr<'bool'> {
    const { kernel, teams, count } = this;
    const task = (teams.contiguous ? kernel.thread.div(teams.size) : kernel.thread.mod(count)).add(round, count);
    this.task = task.clamp(0, teams.tasks - 1);
    return (this.active = task.within(kernel.shader.emitter, teams.tasks));
  }

  /** Calls `body` for each task of this team, with `task` and `active` set. */
  forTasks(body: () => void): void {
    if (!this.isWhole) return body();
    this.kernel.repeat(ceilDiv(this.teams.tasks, this.count), (round) => {
      this.take(round);
      body();
    });
  }

  /** Whether this thread stores a result that the whole team has. */
  get leads(): SpirvExpr<'bool'> {
    return this.active.and(this.member.within(this.kernel.shader.emitter, 1));
  }

  private get steps(): number {
    return ceilDiv(this.teams.length, this.teams.size);
  }

  get isUnrolled(): boolean {
    return this.steps <= this.teams.unrolled;
  }

  /** Visits this member's share of the steps. Past the end it visits the last again, with `real` false. */
  each(visit: (step: Index, real: SpirvExpr<'bool'>) => void): void {
    const { length, unrolled, size } = this.teams;
    const take = (count: Index): void => {
      const step = this.member.add(count, size);
      visit(step.clamp(0, length - 1), step.within(this.kernel.shader.emitter, length));
    };
    if (this.isUnrolled) return range(this.steps).forEach((count) => take(Index.from(count)));
    // Several steps in each iteration keep several loads in flight.
    const blocks = ceilDiv(this.steps, Math.min(unrolled, 8));
    const block = ceilDiv(this.steps, blocks);
    this.kernel.repeat(blocks, (count) => range(block).forEach((i) => take(count.mul(block).add(i))));
  }

  /** Every member gets the result. */
  fold({ identity, combine }: Fold, read: (step: Index) => readonly Lane[]): Lane[] {
    const { shader } = this.kernel;
    const next = (state: readonly Lane[] | undefined, step: Index, real: SpirvExpr<'bool'>): Lane[] => {
      const lanes = read(step).map((lane, i) => real.select<Lane['type']>(lane, identity[i]) as Lane);
      return state ? combine(state, lanes) : lanes;
    };
    if (this.isUnrolled) {
      let state: Lane[] | undefined;
      this.each((step, real) => (state = next(state, step, real)));
      return this.share(state!, combine);
    }
    const variables = identity.map((lane) => shader.variable<Lane['type']>(lane));
    const current = (): Lane[] => variables.map((variable) => variable.get() as Lane);
    this.each((step, real) => next(current(), step, real).forEach((lane, i) => variables[i].set(lane)));
    return this.share(current(), combine);
  }

  private share(own: Lane[], combine: Fold['combine']): Lane[] {
    const { shader, grid, machine, thread } = this.kernel;
    const end = this.spacing * this.teams.size;
    const reach = grid.subgroups ? Math.min(end, machine.device.subgroupSize) : 1;
    let state = shuffled(this.kernel, own, combine, this.spacing, reach);
    for (let distance = Math.max(this.spacing, reach); distance < end;) {
      const words = state.flatMap(wordsOfLane);
      if ((this.exchange?.words ?? 0) < words.length) {
        this.exchange = { array: shader.shared('u32', grid.threads * words.length), words: words.length };
      }
      const { array } = this.exchange!;
      const atOnce = 2 ** Math.floor(Math.log2(machine.target.threadRegisters / REGISTERS_PER_PARTIAL));
      const count = Math.min(atOnce, end / distance);
      const first = thread.mod(distance).add(thread.div(distance * count), distance * count);
      words.forEach((word, i) => array.store(thread.add(i * grid.threads), word));
      shader.barrier();
      const partial = (other: number): Lane[] =>
        lanesFromWords(
          words.map((_, i) => array.load(first.add(other * distance + i * grid.threads))),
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
