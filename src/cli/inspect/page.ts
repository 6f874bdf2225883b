/** An inspection as one HTML page that needs no other file. */
import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import { sum } from '../../base/math.js';
import { formatBytes, formatMs } from '../report.js';
import { html, Markup } from './html.js';
import {
  type Execution,
  type GraphEntry,
  type Inspection,
  type KernelEntry,
  operatorCounts,
  slowest,
} from './inspection.js';
import { ROW_HEIGHT, SCRIPT, STYLE } from './page-assets.js';
import { edgesOf, type Row, rowsOf } from './rows.js';

/** The first pattern that an operator's name matches gives its colour. */
const FAMILIES: readonly (readonly [string, RegExp])[] = [
  ['port', /^(input|output)$/],
  ['window', /DEPTHWISE|POOL|RESIZE|SAD/],
  ['product', /CONV|MATMUL|FFT/],
  ['reduce', /REDUCE|ARGMAX/],
  ['move', /RESHAPE|TRANSPOSE|SLICE|CONCAT|PAD|TILE|REVERSE|GATHER|SCATTER/],
];

const LISTED_KERNELS = 10;
const LANES = { pitch: 12, widest: 110, margin: 10 };

const CEILINGS: Readonly<Record<Execution['ceilings'], string>> = {
  known: "the device's peak rates",
  observed: 'the best rates that any of these kernels reached',
};

function familyOf(operator: string): string {
  return FAMILIES.find(([, pattern]) => pattern.test(operator))?.[0] ?? 'map';
}

function hueOf({ labels }: Row): string {
  return familyOf(labels[0][0]);
}

function largest(values: readonly number[]): number {
  return values.reduce((a, b) => Math.max(a, b), 0);
}

export function writePage({ model, device, inputs, outputs, graphs, shaders }: Inspection): string {
  const ports = [inputs, outputs].map((list) => list.map(({ name, type }) => `${name} ${type}`).join(', '));
  const hash = createHash('sha256').update(SCRIPT).digest('base64');
  const policy = `default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-${hash}'`;
  const [style, script] = [`<style>${STYLE}</style>`, `<script>${SCRIPT}</script>`].map((text) => new Markup(text));
  return html`<!doctype html>
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta http-equiv="Content-Security-Policy" content="${policy}" />
        <title>${basename(model)} · Scoria</title>
        ${style}
      </head>
      <body>
        <h1>${model}</h1>
        <p>${ports.join(' → ')} · ${device ?? 'no device, so no kernels or times'}</p>
        ${shaders.length > 0 && html`<p>Compute shaders, not shown: ${shaders.join(', ')}</p>`}
        ${graphs.map((graph) => section(graph, graphs.length + shaders.length > 1))} ${script}
      </body>
    </html>`.text;
}

function section(graph: GraphEntry, isTitled: boolean): Markup {
  const rows = rowsOf(graph);
  const timed = graph.execution?.kernels.length ? graph.execution : undefined;
  const counts = operatorCounts(graph).map(([name, count]) => html`${chip(name, count)} `);
  return html`<section class="${timed ? 'timed' : ''}">
    ${isTitled && html`<h2>${graph.name}</h2>`} ${figures(graph)} ${timed && charts(timed, rows, graph.inputs.length)}
    <div class="columns">
      <div>
        <h3>
          <input type="search" placeholder="Find an operator or a name" aria-label="Find" />
          Graph
          <small
            >${timed ? 'Each row is one kernel, with the operators fused into it.' : 'One operator to a row.'}</small
          >
        </h3>
        ${table(graph, rows)}
      </div>
      <aside>
        <div class="detail"></div>
        ${timed && ranking(timed, rows, graph.inputs.length)}
        <h3>Operators</h3>
        ${counts}
      </aside>
    </div>
  </section>`;
}

function figures({ operators, weightBytes, execution }: GraphEntry): Markup {
  const kernels = execution?.kernels.length ? execution.kernels : undefined;
  const all: [string, string | number | undefined][] = [
    ['operators', operators.length],
    ['kernels', kernels?.length],
    ['time of a run', execution && formatMs(execution.ms)],
    ['sum of floors', kernels && formatMs(sum(kernels.map(({ floor }) => floor.ms)))],
    ['weights', formatBytes(weightBytes)],
    ['arena', execution && formatBytes(execution.arenaBytes)],
  ];
  const tiles = all.map(
    ([label, value]) => value !== undefined && html`<div><b>${value}</b><small>${label}</small></div>`,
  );
  return html`<div class="figures">${tiles}</div>`;
}

/** Both charts have a column for each kernel. `first` is the row of kernel 0. */
function charts({ kernels, arena, arenaBytes, ceilings }: Execution, rows: readonly Row[], first: number): Markup {
  const longest = largest(kernels.map(({ ms }) => ms));
  // In hundredths of the chart's height, from its foot.
  const box = (step: number, width: number, low: number, height: number, title: string, extra: string = ''): Markup =>
    html`<rect
      class="${hueOf(rows[first + step])} ${extra}"
      data-row="${first + step}"
      x="${step}"
      width="${width}"
      y="${100 - low - height}"
      height="${height}"
      ><title>${title}</title></rect
    >`;
  const times = kernels.map(({ ms, floor, operators }, step) => {
    const title = `${step} ${operators[0]}: ${formatMs(ms)}, floor ${formatMs(floor.ms)}`;
    const share = (time: number): number => (96 * time) / (longest || 1);
    return [box(step, 0.85, 0, share(ms), title), box(step, 0.85, 0, share(floor.ms), title, 'solid')];
  });
  const blocks = arena.map(({ offset, size, firstStep, lastStep }) => {
    const title = `${formatBytes(size)}, from kernel ${firstStep} to ${lastStep}`;
    return box(
      firstStep,
      lastStep - firstStep + 1,
      (100 * offset) / arenaBytes,
      Math.max((100 * size) / arenaBytes, 0.8),
      title,
    );
  });
  const chart = (kind: string, content: readonly (Markup | Markup[])[]): Markup =>
    html`<svg class="chart ${kind}" height="120" viewBox="0 0 ${kernels.length} 100" preserveAspectRatio="none">
      ${content}
    </svg>`;
  return html`<h3>
      Time of each kernel
      <small>Up to ${formatMs(longest)}. The dark part is its floor, at ${CEILINGS[ceilings]}.</small>
    </h3>
    ${chart('times', times)}
    <h3>
      Arena over time
      <small
        >Each block is a tensor: its place in the ${formatBytes(arenaBytes)}, and the kernels that it lives
        through.</small
      >
    </h3>
    ${chart('arena', blocks)}`;
}

function ranking(execution: Execution, rows: readonly Row[], first: number): Markup {
  const entries = slowest(execution, LISTED_KERNELS).map(
    ([step, { ms, operators }]) =>
      html`<button data-row="${first + step}">
        <span class="number">${step}</span>${chip(operators[0])}<small class="name"
          ><bdi>${rows[first + step].name}</bdi></small
        >${formatMs(ms)}
      </button>`,
  );
  return html`<h3>Slowest kernels</h3>
    ${entries}`;
}

function chip(operator: string, count: number = 1): Markup {
  return html`<span class="chip ${familyOf(operator)}">${operator}${count > 1 && html`&nbsp;×${count}`}</span>`;
}

function table(graph: GraphEntry, rows: readonly Row[]): Markup {
  const edges = edgesOf(rows);
  const lanes = largest(edges.map(({ lane }) => lane));
  const pitch = Math.min(LANES.pitch, LANES.widest / lanes);
  const spine = LANES.margin + lanes * pitch;
  const y = (row: number): number => (row + 0.5) * ROW_HEIGHT;
  const lines = edges.map(({ from, to, lane }) => {
    const [x, bend] = [spine - lane * pitch, ROW_HEIGHT / 2];
    return html`M${spine} ${y(from)}Q${x} ${y(from)} ${x} ${y(from) + bend}V${y(to) - bend}Q${x} ${y(to)} ${spine}
    ${y(to)}`;
  });
  const dots = rows.map((row, index) => html`<circle class="${hueOf(row)}" cx="${spine}" cy="${y(index)}" r="4.5" />`);
  const longest = largest(rows.map(({ kernel }) => kernel?.ms ?? 0));
  const body = rows.map(
    (row, index) =>
      html`<div class="row" data-row="${index}" tabindex="0">
        <span class="number">${row.number}</span><span>${row.labels.map((label) => chip(...label))}</span
        ><span class="name"><bdi>${row.name}</bdi></span>
        <span class="type">${row.type}</span>${row.kernel && timeCells(row, row.kernel, longest)}
        <template>${detail(graph, row)}</template>
      </div>`,
  );
  return html`<div style="--gutter: ${spine + 4}px">
    <div class="head">
      <span class="number">#</span><span>operators</span><span>name</span><span>result</span>
      ${longest > 0 && html`<span class="time">time</span><span class="floor">floor</span>`}
    </div>
    <div class="graph">
      ${body}<svg width="${spine + LANES.margin}" height="${rows.length * ROW_HEIGHT}">
        <path d="${lines}" />
        ${dots}
      </svg>
    </div>
  </div>`;
}

function timeCells(row: Row, { ms, floor }: KernelEntry, longest: number): Markup {
  const bars = [ms, floor.ms].map((time) => html`<i style="width: ${(100 * time) / (longest || 1)}%"></i>`);
  return html`<span class="time">${formatMs(ms)}</span><span class="floor">${formatMs(floor.ms)}</span
    ><span class="bar ${hueOf(row)}">${bars}</span>`;
}

function detail({ operators }: GraphEntry, { kernel, number, positions, labels, name, type }: Row): Markup {
  if (number === undefined)
    return html`<h3>${labels[0][0]}</h3>
      <p>${name} ${type}</p>`;
  const members = positions.map((position) => {
    const { operator, location, signature } = operators[position];
    return html`<p>${chip(operator)}${location}</p>
      <code>${signature}</code>`;
  });
  if (!kernel)
    return html`<h3>Operator ${number}</h3>
      ${members}`;
  const { ms, floor, operations, bytes, workgroups, schedule } = kernel;
  return html`<h3>Kernel ${number} <small>${kernel.name}</small></h3>
    <p><b>${formatMs(ms)}</b>; ${floor.bound} sets a floor of ${formatMs(floor.ms)}</p>
    <p>${operations.toLocaleString('en')} operations on ${formatBytes(bytes)}</p>
    <code>${workgroups.join('×')} workgroups${schedule && `, ${schedule}`}</code>${members}`;
}
