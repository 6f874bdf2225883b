/** The charts of a graph's kernels. Both have a column for each kernel. */
import { range } from '../../../base/math.js';
import { valueRange } from '../../../host/numbers.js';
import { formatBytes, formatMs } from '../../report.js';
import type { Execution, KernelEntry } from '../inspection.js';
import { familyOf, legend, legendEntry } from './families.js';
import { html, type Markup } from './html.js';

const PLOT = { left: 84, top: 10, width: 1200, height: 150, right: 16, bottom: 38 };

interface Axis {
  readonly title: string;
  readonly step: number;
  readonly top: number;
  format(value: number): string;
}

interface Bar {
  readonly step: number;
  /** The width, counted in kernels. */
  readonly width: number;
  readonly low: number;
  readonly size: number;
  readonly title: string;
  readonly solid?: boolean;
}

/** The least of 1, 2 and 5 times a power of ten that parts `span` into at most `count`. */
function roundStep(span: number, count: number): number {
  const power = 10 ** Math.floor(Math.log10(span / count));
  return power * [1, 2, 5, 10].find((factor) => power * factor * count >= span)!;
}

function axisTo(largest: number, step: number, title: string, format: Axis['format']): Axis {
  return { title, step, top: step * Math.max(Math.ceil(largest / step), 1), format };
}

function timeChart(execution: Execution, mains: readonly string[]): Markup {
  const kernels = execution.kernels as readonly Required<KernelEntry>[];
  const longest = valueRange(kernels.flatMap(({ ms, floor }) => [ms, floor.ms]))[1] || 1;
  const times = kernels.flatMap(({ ms, floor, operators }, step): Bar[] => {
    const bar = {
      step,
      width: 0.85,
      low: 0,
      title: `${step} ${operators[0]}: ${formatMs(ms)}, floor ${formatMs(floor.ms)}`,
    };
    return [
      { ...bar, size: ms },
      { ...bar, size: floor.ms, solid: true },
    ];
  });
  return html`<h3>Time of each kernel</h3>
    ${chart('times', execution, times, axisTo(longest, roundStep(longest, 5), 'time', formatMs))}
    ${legend(mains, legendEntry('move pale', 'time'), legendEntry('move', "floor, at the device's measured ceilings"))}`;
}

export function charts(execution: Execution): Markup {
  const { kernels, arena, arenaBytes, ceilings } = execution;
  const blocks = arena.map(({ offset: low, size, firstStep: step, lastStep }): Bar => {
    const title = `${formatBytes(size)}, from kernel ${step} to ${lastStep}`;
    return { step, width: lastStep - step + 1, low, size, title };
  });
  const mains = kernels.map(({ operators }) => operators[0]);
  const byteStep = 2 ** Math.ceil(Math.log2(Math.max(arenaBytes / 5, 1)));
  return html`${ceilings && timeChart(execution, mains)}
    <h3>Arena over time <small>Each block is a tensor, in the colour of the kernel that writes it.</small></h3>
    ${chart('arena', execution, blocks, axisTo(arenaBytes, byteStep, 'offset', formatBytes))} ${legend(mains)}`;
}

function chart(kind: string, { kernels }: Execution, bars: readonly Bar[], axis: Axis): Markup {
  const { left, top, width, height } = PLOT;
  const x = (step: number): number => left + (width * step) / kernels.length;
  const y = (value: number): number => top + height * (1 - value / axis.top);
  const levels = range(Math.round(axis.top / axis.step) + 1).map((at) => {
    const value = at * axis.step;
    return html`<path d="M${left - 4} ${y(value)}H${left + width}" /><text
        class="tick end"
        x="${left - 8}"
        y="${y(value) + 4}"
        >${at === 0 ? '0' : axis.format(value)}</text
      >`;
  });
  const stride = Math.max(roundStep(kernels.length, 24), 1);
  const columns = range(Math.ceil(kernels.length / stride)).map(
    (at) => html`<text class="tick middle" x="${x(at * stride + 0.45)}" y="${top + height + 15}">${at * stride}</text>`,
  );
  const boxes = bars.map(
    (bar) =>
      html`<rect
        class="${familyOf(kernels[bar.step]?.operators[0])}${bar.solid ? ' solid' : ''}"
        data-kernel="${bar.step}"
        x="${x(bar.step)}"
        width="${x(bar.width) - left}"
        y="${y(bar.low + bar.size)}"
        height="${Math.max(y(0) - y(bar.size), 0.6)}"
        ><title>${bar.title}</title></rect
      >`,
  );
  return html`<svg class="chart ${kind}" viewBox="0 0 ${left + width + PLOT.right} ${top + height + PLOT.bottom}">
    ${levels}${columns}${boxes}
    <text class="middle" x="${left + width / 2}" y="${top + height + 32}">kernel, in the order of execution</text>
    <text class="middle" transform="translate(12 ${top + height / 2}) rotate(-90)">${axis.title}</text>
  </svg>`;
}
