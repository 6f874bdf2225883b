/** Help with names that were mistyped. */
import { distance } from 'fastest-levenshtein';

const LONGEST_COMPARED = 80;
const MOST_COMPARED = 10_000;

/** The candidate that takes the fewest edits, whatever its case, and how many. */
export function nearest(name: string, candidates: Iterable<string>): { name: string; edits: number } | undefined {
  const plain = (text: string): string => text.slice(0, LONGEST_COMPARED).toLowerCase();
  let best: { name: string; edits: number } | undefined;
  for (const candidate of [...candidates].slice(0, MOST_COMPARED)) {
    const edits = distance(plain(name), plain(candidate));
    if (!best || edits < best.edits) best = { name: candidate, edits };
  }
  return best;
}

/** Quotes a user's text on one line of bounded length. */
export function quote(text: string): string {
  return JSON.stringify(text.length > LONGEST_COMPARED ? `${text.slice(0, LONGEST_COMPARED)}…` : text);
}

/** Words an error, as in `there is no shader "ad"; the nearest is "add"`. */
export function unknownName(what: string, name: string, candidates: Iterable<string>): string {
  const best = nearest(name, candidates);
  return `there is no ${what} ${quote(name)}${best ? `; the nearest is ${quote(best.name)}` : ''}`;
}
