/** The graph as SVG. Each kernel's operators are laid out alone, and then the kernels are, as boxes. */
import { sum } from '../../../base/math.js';
import { formatMs } from '../../report.js';
import type { GraphEntry } from '../inspection.js';
import { familyOf } from './families.js';
import { type DrawnNode, type DrawnGroup, drawnGroups } from './groups.js';
import { html, type Markup } from './html.js';
import { type PageLayout, layOut, type Edge, type Point, type Size } from './layout.js';

const NODE: Size = { width: 236, height: 38 };
/** Around a kernel's operators. Links to and from those within run in the side margins. */
const FRAME = { side: 14, top: 24, bottom: 9 };
const GAP = { inKernel: 14, betweenKernels: 26 };
const MARGIN = 20;
/** Links that were given no way bow out to the right by up to this much. */
const MOST_BOW = 240;
/** How many characters fit in a node: of the name's line, and of the line with the kind and the type. */
const CHARACTERS = { name: 36, first: 34 };

interface Box extends Size {
  readonly group: DrawnGroup;
  readonly inner: PageLayout;
  /** Between the places of nodes in `group`. */
  readonly links: readonly Edge[];
  /** Where `inner` starts. */
  readonly inset: Point;
}

interface PlacedNode extends Point {
  readonly box: Box & Point;
}

export function drawGraph(graph: GraphEntry, nodes: readonly DrawnNode[]): Markup {
  const boxes = drawnGroups(graph, nodes).map((group) => boxOf(group, nodes));
  const boxOfNode = new Map(boxes.flatMap(({ group }, box) => group.nodes.map((node) => [node, box] as const)));
  const crossing = nodes
    .flatMap(({ sources }, to) => sources.map((from) => ({ from, to })))
    .filter(({ from, to }) => boxOfNode.get(from) !== boxOfNode.get(to));
  const links = crossing.map(({ from, to }) => ({ from: boxOfNode.get(from)!, to: boxOfNode.get(to)! }));
  const outer = layOut(boxes, links, GAP.betweenKernels);

  const placed: PlacedNode[] = [];
  const edges: Markup[] = [];
  const frames = boxes.map((each, at) => {
    const box = { ...each, ...outer.places[at] };
    const moved = ({ x, y }: Point): Point => ({ x: x + box.x + box.inset.x, y: y + box.y + box.inset.y });
    const members = box.group.nodes;
    members.forEach((node, place) => (placed[node] = { ...moved(box.inner.places[place]), box }));
    box.links.forEach(({ from, to }, link) => {
      const route = box.inner.routes[link]?.map(moved);
      const [source, target] = [placed[members[from]], placed[members[to]]];
      const path = route && curveThrough([foot(source), ...route, head(target)]);
      edges.push(edge(members[from], members[to], path, placed));
    });
    return box.group.kernels.length > 0 && frame(graph, box);
  });
  crossing.forEach(({ from, to }, link) => {
    const route = outer.routes[link];
    edges.push(edge(from, to, route && pathBetweenBoxes(placed[from], route, placed[to]), placed));
  });

  const bows = [outer, ...boxes.map(({ inner }) => inner)].some(({ routes }) => routes.includes(undefined));
  const [width, height] = [outer.width + 2 * MARGIN + (bows ? MOST_BOW : 0), outer.height + 2 * MARGIN];
  return html`<svg class="graph" width="${width}" height="${height}" viewBox="${-MARGIN} ${-MARGIN} ${width} ${height}">
    ${frames}${edges}${nodes.map((node, number) => drawNode(graph, node, number, placed[number]))}
  </svg>`;
}

function boxOf(group: DrawnGroup, nodes: readonly DrawnNode[]): Box {
  const placeOf = new Map(group.nodes.map((node, place) => [node, place]));
  const links = group.nodes.flatMap((node, to) =>
    nodes[node].sources.flatMap((source) => (placeOf.has(source) ? { from: placeOf.get(source)!, to } : [])),
  );
  const inner = layOut(
    group.nodes.map(() => NODE),
    links,
    GAP.inKernel,
  );
  const { side, top, bottom } = group.kernels.length > 0 ? FRAME : { side: 0, top: 0, bottom: 0 };
  return {
    group,
    inner,
    links,
    inset: { x: side, y: top },
    width: inner.width + 2 * side,
    height: inner.height + top + bottom,
  };
}

const head = ({ x, y }: Point): Point => ({ x: x + NODE.width / 2, y });
const foot = ({ x, y }: Point): Point => ({ x: x + NODE.width / 2, y: y + NODE.height });

/** Leaves and reaches each point going down. */
function curveThrough([first, ...rest]: readonly Point[], command: string = 'M'): Markup {
  const curves = rest.map(({ x, y }, at) => {
    const before = rest[at - 1] ?? first;
    const middle = (before.y + y) / 2;
    return Math.abs(x - before.x) < 0.5 ? html`V${y}` : html`C${before.x} ${middle} ${x} ${middle} ${x} ${y}`;
  });
  return html`${command}${first.x} ${first.y}${curves}`;
}

/** A node that is not at the edge of its kernel is reached from the side, through the frame's margin. */
function pathBetweenBoxes(source: PlacedNode, route: readonly Point[], target: PlacedNode): Markup {
  const marginNear = ({ box }: PlacedNode, { x }: Point): number =>
    x < box.x + box.width / 2 ? box.x + FRAME.side / 2 : box.x + box.width - FRAME.side / 2;
  const sideNear = (node: PlacedNode, x: number): number => (x < node.x ? node.x : node.x + NODE.width);
  const isLast = source.y + NODE.height + 1 >= source.box.y + source.box.inset.y + source.box.inner.height;
  const isFirst = target.y - 1 <= target.box.y + target.box.inset.y;
  const exit = { x: isLast ? foot(source).x : marginNear(source, route[0]), y: source.box.y + source.box.height };
  const entry = { x: isFirst ? head(target).x : marginNear(target, route[route.length - 1]), y: target.box.y };
  const start = isLast
    ? html`M${exit.x} ${foot(source).y}`
    : html`M${sideNear(source, exit.x)} ${source.y + 0.7 * NODE.height}H${exit.x}`;
  const end = isFirst ? html`V${target.y}` : html`V${target.y + 0.3 * NODE.height}H${sideNear(target, entry.x)}`;
  return html`${start}${curveThrough([exit, ...route, entry], 'L')}${end}`;
}

function edge(from: number, to: number, path: Markup | undefined, placed: readonly Point[]): Markup {
  if (path) return html`<path class="edge" data-from="${from}" data-to="${to}" d="${path}" />`;
  const [a, b] = [placed[from], placed[to]].map(({ x, y }) => ({ x: x + NODE.width, y: y + NODE.height / 2 }));
  const bow = Math.max(a.x, b.x) + Math.min(40 + 3 * Math.sqrt(Math.abs(b.y - a.y)), MOST_BOW);
  const bowed = html`M${a.x} ${a.y}C${bow} ${a.y} ${bow} ${b.y} ${b.x} ${b.y}`;
  return html`<path class="edge far" data-from="${from}" data-to="${to}" d="${bowed}" />`;
}

function frame({ execution }: GraphEntry, { group, x, y, width, height }: Box & Point): Markup {
  const kernels = group.kernels.map((step) => execution!.kernels[step]);
  const numbers = group.kernels.length > 2 ? `${group.kernels[0]} +${kernels.length - 1}` : group.kernels.join(', ');
  return html`<g
    class="kernel ${familyOf(kernels[0].operators[0])}"
    data-kernel="${group.kernels.join(' ')}"
    transform="translate(${x} ${y})"
    ><rect width="${width}" height="${height}" rx="8" /><text x="${FRAME.side}" y="16">kernel ${numbers}</text
    ><text x="${width - FRAME.side}" y="16" class="end"
      >${execution!.ceilings && formatMs(sum(kernels.map(({ ms }) => ms!)))}</text
    ></g
  >`;
}

/** A long text is cut at its start, as its end tells most. */
function tail(text: string, count: number): string {
  const characters = [...text];
  return characters.length > count ? `…${characters.slice(characters.length - Math.max(count - 1, 0)).join('')}` : text;
}

function drawNode({ operators }: GraphEntry, { kind, name, type }: DrawnNode, number: number, { x, y }: Point): Markup {
  const isSuspect = operators[number]?.weights?.some(({ nonFinite }) => nonFinite > 0);
  return html`<g
    class="node ${familyOf(kind)}${isSuspect ? ' suspect' : ''}"
    data-node="${number}"
    transform="translate(${x} ${y})"
    ><rect width="${NODE.width}" height="${NODE.height}" rx="${number < operators.length ? 4 : 14}" /><text
      x="9"
      y="16"
      class="kind"
      >${kind}</text
    ><text x="${NODE.width - 9}" y="16" class="end">${tail(type, CHARACTERS.first - kind.length)}</text
    ><text x="9" y="31">${tail(name, CHARACTERS.name)}</text></g
  >`;
}
