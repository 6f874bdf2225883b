/**
 * Places boxes in layers from top to bottom, with dagre. It is slow beyond a few hundred boxes, and overflows the stack
 * on thousands, so a long graph is cut into bands where few links pass. The box at a cut ends one band and starts the next.
 */
import { Graph, layout } from '@dagrejs/dagre';
import { range } from '../../../base/math.js';
import type { Size } from '../../../host/images/framing.js';

export type { Size };

export interface Point {
  readonly x: number;
  readonly y: number;
}

export interface Edge {
  readonly from: number;
  readonly to: number;
}

export interface PageLayout extends Size {
  /** The top left corner of each box. */
  readonly places: readonly Point[];
  /** The points through which each link passes between its boxes. A link too long to be given a way has none. */
  readonly routes: readonly (readonly Point[] | undefined)[];
}

const BAND = { shortest: 60, longest: 160 };
/** A link costs a hidden box in each layer that it crosses. A band gives the shortest links this many in all. */
const MOST_CROSSED_LAYERS = 500;

/** `boxes` should be in the order of the links. `gap` parts the layers. */
export function layOut(boxes: readonly Size[], links: readonly Edge[], gap: number): PageLayout {
  const places: Point[] = boxes.map(() => ({ x: 0, y: 0 }));
  const routes = links.map((): Point[] | undefined => undefined);
  const cuts = cutsOf(boxes.length, links);
  for (let band = 1; band < cuts.length; band++) {
    const [first, last] = [cuts[band - 1], cuts[band]];
    const inside = range(links.length).filter((at) =>
      [links[at].from, links[at].to].every((end) => end >= first && end <= last),
    );
    const graph = new Graph().setGraph({ ranksep: gap, nodesep: 24, edgesep: 12 });
    for (let box = first; box <= last; box++)
      graph.setNode(String(box), { width: boxes[box].width, height: boxes[box].height });
    const routed = affordable(inside.map((at) => links[at]));
    for (const { from, to } of routed) graph.setEdge(String(from), String(to), {});
    // Nothing may stand above the box that starts a band, or below the one that ends it.
    const tie = (from: string, to: string): unknown => from !== to && graph.setEdge(from, to, { weight: 0.01 });
    if (band > 1) for (const source of graph.sources()) tie(String(first), source);
    if (band < cuts.length - 1) for (const sink of graph.sinks()) tie(sink, String(last));
    layout(graph);

    const corner = (box: number): Point => {
      const { x, y } = graph.node(String(box)) as Point;
      return { x: x - boxes[box].width / 2, y: y - boxes[box].height / 2 };
    };
    const [start, wanted] = [corner(first), places[first]];
    const moved = ({ x, y }: Point): Point => ({ x: x + wanted.x - start.x, y: y + wanted.y - start.y });
    for (let box = first; box <= last; box++) places[box] = moved(corner(box));
    for (const at of inside.filter((each) => routed.has(links[each]))) {
      const { points } = graph.edge(String(links[at].from), String(links[at].to)) as { points: Point[] };
      routes[at] = points.slice(1, -1).map(moved);
    }
  }
  return fromOrigin(boxes, places, routes);
}

/** The boxes at which bands start and end. */
function cutsOf(count: number, links: readonly Edge[]): number[] {
  const passing = new Array<number>(count + 1).fill(0);
  for (const { from, to } of links) {
    passing[Math.min(from, to) + 1]++;
    passing[Math.max(from, to)]--;
  }
  for (let box = 1; box < count; box++) passing[box] += passing[box - 1];
  const cuts = [0];
  for (let start = 0; count - start > BAND.longest; cuts.push(start)) {
    const candidates = range(BAND.longest - BAND.shortest).map((at) => start + BAND.shortest + at);
    start = candidates.reduce((best, box) => (passing[box] <= passing[best] ? box : best));
  }
  return count > 1 ? [...cuts, count - 1] : [];
}

function affordable(links: readonly Edge[]): Set<Edge> {
  const layers = new Map<number, number>();
  const layerOf = (box: number): number => layers.get(box) ?? 0;
  for (const { from, to } of links.toSorted((a, b) => a.to - b.to)) {
    if (from < to) layers.set(to, Math.max(layerOf(to), layerOf(from) + 1));
  }
  // The layout moves a box that reads nothing down to its first reader.
  const nearest = new Map<number, number>();
  for (const { from, to } of links)
    if (!layers.has(from)) nearest.set(from, Math.min(nearest.get(from) ?? Infinity, layerOf(to) - 1));
  const crossed = ({ from, to }: Edge): number =>
    Math.max(Math.abs(layerOf(to) - (nearest.get(from) ?? layerOf(from))) - 1, 0);
  let spent = 0;
  return new Set(
    links.toSorted((a, b) => crossed(a) - crossed(b)).filter((link) => (spent += crossed(link)) <= MOST_CROSSED_LAYERS),
  );
}

function fromOrigin(boxes: readonly Size[], places: readonly Point[], routes: PageLayout['routes']): PageLayout {
  const corners = places.map(({ x, y }, at) => ({ x: x + boxes[at].width, y: y + boxes[at].height }));
  const all = [...places, ...corners, ...routes.flatMap((route) => route ?? [])];
  const [[left, top], [right, bottom]] = [Math.min, Math.max].map((pick) =>
    (['x', 'y'] as const).map((axis) => all.reduce((best, point) => pick(best, point[axis]), all[0]?.[axis] ?? 0)),
  );
  const moved = ({ x, y }: Point): Point => ({ x: x - left, y: y - top });
  return {
    width: right - left,
    height: bottom - top,
    places: places.map(moved),
    routes: routes.map((route) => route?.map(moved)),
  };
}
