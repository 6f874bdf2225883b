/** A table of the kernels or, without a device, of the operators. The page's script sorts it. */
import { sum } from '../../../base/math.js';
import { formatBytes, formatMs } from '../../report.js';
import { type GraphEntry, type KernelEntry, kindsIn, locationOf } from '../inspection.js';
import { chip } from './families.js';
import { html, type Markup } from './html.js';

const number = (value: number, text: string = value.toLocaleString('en')): Markup =>
  html`<td class="number" data-value="${String(value)}">${text}</td>`;
const name = (text: string): Markup => html`<td class="name"><bdi>${text}</bdi></td>`;

function table(headings: readonly string[], rows: readonly Markup[]): Markup {
  const cells = headings.map((heading, at) => {
    const isText = at >= 1 && at <= 3;
    return html`<th class="${isText ? '' : 'number'}" aria-sort="${at === 0 ? 'ascending' : 'none'}">
      <button>${heading}</button>
    </th>`;
  });
  return html`<div class="listing">
    <table>
      <thead>
        <tr>
          ${cells}
        </tr>
      </thead>
      <tbody>
        ${rows}
      </tbody>
    </table>
  </div>`;
}

export function kernelTable(graph: GraphEntry, kernels: readonly KernelEntry[]): Markup {
  const rows = kernels.map((kernel, step) => {
    const { positions, ms, floor, operations, bytes } = kernel;
    const result = graph.operators[positions.reduce((a, b) => Math.max(a, b), -1)]?.type;
    return html`<tr data-kernel="${step}" tabindex="0">
      ${number(step)}
      <td>${kindsIn(graph, kernel).map((kind) => chip(...kind))}</td>
      ${name(locationOf(graph, kernel))}
      <td>${result}</td>
      ${floor && [ms!, floor.ms].map((each) => number(each, formatMs(each)))}${number(operations)}
      ${number(bytes, formatBytes(bytes))}
    </tr>`;
  });
  const times = kernels[0].floor ? ['time', 'floor'] : [];
  return table(['#', 'operators', 'name', 'result', ...times, 'operations', 'bytes'], rows);
}

export function operatorTable({ operators }: GraphEntry): Markup {
  const rows = operators.map(
    ({ operator, location = '', type, weights = [] }, position) =>
      html`<tr data-node="${position}" tabindex="0">
        ${number(position)}
        <td>${chip(operator)}</td>
        ${name(location)}
        <td>${type}</td>
        ${number(sum(weights.map(({ count }) => count)))}
      </tr>`,
  );
  return table(['#', 'operator', 'name', 'result', 'weights'], rows);
}
