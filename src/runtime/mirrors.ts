/**
 * A shader takes a buffer to be packed, while a driver may pad an image's rows. So where an alias group has both, its
 * images get memory of their own, and copies keep them equal to the buffer.
 */
import type { Command } from '../gpu/compute/batch.js';
import type { WorkloadResource } from './resource.js';

type Group = readonly WorkloadResource[];

export interface Mirror {
  readonly members: Group;
  readonly buffer: WorkloadResource;
  readonly images: Group;
}

/** The groups that truly share memory, and the mirrors between them. */
export function splitGroups(whole: readonly Group[]): { groups: Group[]; mirrors: Mirror[] } {
  const mirrors: Mirror[] = [];
  const groups = whole.flatMap((members) => {
    const images = members.filter(({ kind }) => kind === 'image');
    const bytes = Math.max(...images.map(({ byteLength = 0 }) => byteLength));
    const buffer = members.find(({ kind, byteLength = 0 }) => kind === 'buffer' && byteLength >= bytes);
    // Callers who bind several members put them in one place themselves.
    const isCallers = members.filter(({ role }) => role !== 'intermediate').length > 1;
    if (images.length === 0 || !buffer || isCallers) return [members];
    mirrors.push({ members, buffer, images });
    return [members.filter((member) => !images.includes(member)), ...images.map((image) => [image])];
  });
  return { groups, mirrors };
}

/** The copies that follow a change to the resources in `changed`. */
export function refreshMirrors(
  mirrors: readonly Mirror[],
  changed: Group,
  copy: (from: WorkloadResource, to: WorkloadResource, image: WorkloadResource) => Command[],
): Command[] {
  return mirrors.flatMap(({ members, buffer, images }) => {
    const source = changed.find((resource) => members.includes(resource));
    if (!source) return [];
    const toImages = images.filter((image) => image !== source).flatMap((image) => copy(buffer, image, image));
    return images.includes(source) ? [...copy(source, buffer, source), ...toImages] : toImages;
  });
}
