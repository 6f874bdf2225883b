/**
 * Where the resources' bytes live, and the commands of one run.
 *
 * A store is one piece of linear memory, or one image. The tensors and buffers of an alias group share a store, and so
 * do its images of one format and extent. Between a group's stores the bytes are copied when they are next needed. That
 * keeps images optimally tiled, and the schedule the same on every device, whatever its row pitches are.
 */
import { formatInfo } from '../../../base/format-info.js';
import { sameShape } from '../../../base/shape.js';
import { groupsOf, type WorkloadPlan } from '../plan.js';
import type { WorkloadResource } from '../resource.js';
import { possibleAccess, type NativeResource } from './resources.js';

export interface Store {
  readonly members: WorkloadResource[];
  readonly isImage: boolean;
  /** Whether its first member is the caller's, who then supplies the memory or the image. */
  readonly isCallers: boolean;
  bytes: number;
  /** Whether a run reads what the run before left there. Such memory starts zeroed. */
  isCarried: boolean;
}

export type WorkloadStep =
  | { readonly kind: 'dispatch'; readonly segment: number }
  /** One side is linear. `rowTexels` is zero where rows are packed. */
  | { readonly kind: 'copy'; readonly from: Store; readonly to: Store; readonly rowTexels: number }
  | { readonly kind: 'barrier' };

type Describe = (resource: WorkloadResource) => NativeResource;

class Group {
  readonly stores: Store[] = [];
  /** The linear store that copies pass through. */
  private readonly hub?: Store;
  /** The stores that hold the group's latest bytes. */
  private fresh: Store[];

  constructor(
    members: readonly WorkloadResource[],
    private readonly describe: Describe,
    isReadFirst: boolean,
  ) {
    for (const member of members) this.place(member);
    const callers = this.stores.filter(({ isCallers }) => isCallers);
    const isCarried = isReadFirst && callers.length === 0;
    if (this.stores.length > 1 || isCarried) {
      this.hub = this.linearStore(Math.max(...this.stores.map(({ bytes }) => bytes)));
      this.hub.isCarried = isCarried;
    }
    const inputs = callers.filter(({ members: [first] }) => first.role === 'input');
    this.fresh = [inputs, callers].find((list) => list.length > 0) ?? [this.hub ?? this.stores[0]];
  }

  /** The copies that bring a store up to date. */
  refresh(store: Store): WorkloadStep[] {
    const { hub } = this;
    if (this.fresh.includes(store) || hub === undefined) return [];
    const before = store === hub ? [] : this.refresh(hub);
    const from = store === hub ? this.fresh[0] : hub;
    this.fresh.push(store);
    return [...before, { kind: 'copy', from, to: store, rowTexels: this.rowTexels(store.isImage ? store : from) }];
  }

  noteWrites(stores: readonly Store[]): void {
    const written = this.stores.filter((store) => stores.includes(store));
    if (written.length > 0) this.fresh = written;
  }

  /** The copies that end a run. */
  finish(): WorkloadStep[] {
    return this.stores.filter((store) => store.isCallers || store.isCarried).flatMap((store) => this.refresh(store));
  }

  private place(member: WorkloadResource): void {
    const { byteSize, format, extent } = this.describe(member);
    const isImage = member.kind === 'image';
    const isAlike = ({ isImage: holdsImage, members: [first] }: Store): boolean =>
      holdsImage && first.format === format && sameShape(this.describe(first).extent, extent);
    if (member.role !== 'intermediate') this.add(isImage, true, byteSize).members.push(member);
    else if (isImage) (this.stores.find(isAlike) ?? this.add(true, false, byteSize)).members.push(member);
    else this.linearStore(byteSize).members.push(member);
  }

  private add(isImage: boolean, isCallers: boolean, bytes: number): Store {
    const store = { members: [], isImage, isCallers, bytes, isCarried: false };
    this.stores.push(store);
    return store;
  }

  private linearStore(bytes: number): Store {
    const store = this.stores.find((each) => !each.isImage && (!each.isCallers || each.bytes >= bytes));
    if (store) store.bytes = Math.max(store.bytes, bytes);
    return store ?? this.add(false, false, bytes);
  }

  /** An image's rows lie as far apart as those of a tensor of its height that states its strides. */
  private rowTexels({ isImage, members: [image] }: Store): number {
    if (!isImage) return 0;
    const [width, height, depth] = this.describe(image).extent;
    const texelBytes = formatInfo(image.format).bytes;
    const { bytes, members } = this.hub as Store;
    const pitches = members.flatMap(({ shape, strides }) => strides.filter((_, axis) => shape[axis] === height));
    const fits = (texels: number): boolean =>
      Number.isInteger(texels) && texels >= width && ((height * depth - 1) * texels + width) * texelBytes <= bytes;
    return pitches.map((pitch) => pitch / texelBytes).find(fits) ?? 0;
  }
}

/** A step, with the stores that it reads and writes. */
interface Work {
  readonly step: WorkloadStep;
  readonly reads: readonly Store[];
  readonly writes: readonly Store[];
}

export function schedule(plan: WorkloadPlan, describe: Describe): { stores: Store[]; steps: WorkloadStep[] } {
  const isReadFirst = (members: readonly WorkloadResource[]): boolean => {
    const uses = plan.segments.map(({ bindings }) => bindings.filter(({ resource }) => members.includes(resource)));
    return uses.find((list) => list.length > 0)?.some(({ access }) => access !== 'write') ?? false;
  };
  const groups = groupsOf(plan).map((members) => new Group(members, describe, isReadFirst(members)));
  const stores = groups.flatMap((group) => group.stores);
  const storeOf = new Map(stores.flatMap((store) => store.members.map((member) => [member, store])));
  const groupOf = new Map(groups.flatMap((group) => group.stores.map((store) => [store, group])));
  const copying = (steps: WorkloadStep[]): Work[] =>
    steps.flatMap((step) => (step.kind === 'copy' ? { step, reads: [step.from], writes: [step.to] } : []));

  const work = plan.segments.flatMap(({ index, bindings }): Work[] => {
    const [reads, writes] = ['write', 'read'].map((other) =>
      bindings
        .filter(({ resource, access }) => possibleAccess(resource, access) !== other)
        .map(({ resource }) => storeOf.get(resource) as Store),
    );
    const copies = copying(reads.flatMap((store) => (groupOf.get(store) as Group).refresh(store)));
    for (const store of writes) groupOf.get(store)?.noteWrites(writes);
    return [...copies, { step: { kind: 'dispatch', segment: index }, reads, writes }];
  });
  return { stores, steps: withBarriers([...work, ...copying(groups.flatMap((group) => group.finish()))]) };
}

/**
 * Steps that do not depend on each other share a barrier. The caller puts its own around a run, but those are for
 * shaders and graphs, so a copy must have one of the library's on each side.
 */
function withBarriers(work: readonly Work[]): WorkloadStep[] {
  // The caller may bind one object to several resources, so all of the caller's stores count as one.
  const keys = (stores: readonly Store[]): (Store | 'callers')[] =>
    stores.map((store) => (store.isCallers ? 'callers' : store));
  const steps: WorkloadStep[] = [];
  let [read, written]: (Store | 'callers')[][] = [[], []];
  let hasBarrier = false;
  for (const { step, reads, writes } of work) {
    const conflicts =
      keys([...reads, ...writes]).some((key) => written.includes(key)) ||
      keys(writes).some((key) => read.includes(key));
    if (conflicts || (step.kind === 'copy' && !hasBarrier)) {
      steps.push({ kind: 'barrier' });
      [read, written, hasBarrier] = [[], [], true];
    }
    read.push(...keys(reads));
    written.push(...keys(writes));
    steps.push(step);
  }
  const kinds = steps.map(({ kind }) => kind);
  return kinds.lastIndexOf('copy') > kinds.lastIndexOf('barrier') ? [...steps, { kind: 'barrier' }] : steps;
}
