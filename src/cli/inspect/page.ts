/** An inspection as one HTML page that needs no other file. `page/` draws its parts. */
import { createHash } from 'node:crypto';
import { basename } from 'node:path';
import { formatBytes } from '../report.js';
import {
  type Execution,
  type GraphEntry,
  type Inspection,
  floorsMs,
  heaviest,
  operatorCounts,
  shownMs,
} from './inspection.js';
import { charts } from './page/charts.js';
import { details } from './page/details.js';
import { drawGraph } from './page/drawing.js';
import { chip, legend, legendEntry } from './page/families.js';
import { drawnNodes } from './page/groups.js';
import { html, Markup } from './page/html.js';
import { SCRIPT } from './page/script.js';
import { STYLE } from './page/style.js';
import { kernelTable, operatorTable } from './page/table.js';

const LISTED_KERNELS = 10;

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
        <svg class="markers" width="0" height="0">
          <marker
            id="arrow"
            markerUnits="userSpaceOnUse"
            markerWidth="6"
            markerHeight="7"
            refX="6"
            refY="3.5"
            orient="auto"
          >
            <path d="M0 0L6 3.5L0 7z" />
          </marker>
        </svg>
        <h1>${model}</h1>
        <p>${ports.join(' → ')} · ${device ?? 'no device, so no kernels or times'}</p>
        ${shaders.length > 0 && html`<p>Compute shaders, not shown: ${shaders.join(', ')}</p>`}
        ${graphs.map((graph) => section(graph, graphs.length + shaders.length > 1))} ${script}
      </body>
    </html>`.text;
}

function section(graph: GraphEntry, isTitled: boolean): Markup {
  const nodes = drawnNodes(graph);
  const compiled = graph.execution?.kernels.length ? graph.execution : undefined;
  const marks = [
    legendEntry('far', 'a link to a distant operator'),
    legendEntry('suspect', 'infinite or NaN constants'),
  ];
  return html`<section>
    ${isTitled && html`<h2>${graph.name}</h2>`} ${figures(graph)}
    <div class="tools">
      <h3>Graph <small>${compiled && 'Each frame is a kernel. '}Drag to move; Ctrl and the wheel zoom.</small></h3>
      <output class="found"></output>
      <input type="search" placeholder="Operator, name or shape" aria-label="Find" />
      <button data-zoom="-" aria-label="Zoom out">−</button><output class="scale">100%</output>
      <button data-zoom="+" aria-label="Zoom in">+</button><button data-zoom="1">1:1</button>
      <button data-zoom="0">Fit</button>
    </div>
    <div class="columns">
      <div class="viewport" tabindex="0">${drawGraph(graph, nodes)}</div>
      <aside>
        <div class="detail"></div>
        ${compiled && ranking(compiled)}
        <h3>Operators</h3>
        ${operatorCounts(graph).map(([name, count]) => html`${chip(name, count)} `)}
      </aside>
    </div>
    ${legend(
      nodes.map(({ kind }) => kind),
      ...marks,
    )}
    ${compiled && charts(compiled)}
    <h3>${compiled ? 'Kernels' : 'Operators'} <small>A heading sorts by its column.</small></h3>
    ${compiled ? kernelTable(graph, compiled.kernels) : operatorTable(graph)} ${details(graph, nodes)}
  </section>`;
}

function figures({ operators, weightBytes, execution }: GraphEntry): Markup {
  const kernels = execution?.kernels.length ? execution.kernels : undefined;
  const all: [string, string | number | undefined][] = [
    ['operators', operators.length],
    ['kernels', kernels?.length],
    ['time of a run', shownMs(execution?.ms) || undefined],
    ['sum of floors', shownMs(execution && floorsMs(execution)) || undefined],
    ['weights', formatBytes(weightBytes)],
    ['arena', execution && formatBytes(execution.arenaBytes)],
  ];
  const tiles = all.map(
    ([label, value]) => value !== undefined && html`<div><b>${value}</b><small>${label}</small></div>`,
  );
  return html`<div class="figures">${tiles}</div>`;
}

function ranking(execution: Execution): Markup {
  const entries = heaviest(execution, LISTED_KERNELS).map(
    ([step, { ms, operators }]) =>
      html`<button data-kernel="${step}">${step} ${chip(operators[0])}<small>${shownMs(ms)}</small></button>`,
  );
  return html`<h3>${execution.ms === undefined ? 'Largest' : 'Slowest'} kernels</h3>
    ${entries}`;
}
