import { readFileSync, writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { encodeElements } from '../../src/base/elements.js';
import { range, sum } from '../../src/base/math.js';
import type { Inspection } from '../../src/cli/inspect/inspection.js';
import { drawnGroups, drawnNodes } from '../../src/cli/inspect/page/groups.js';
import { layOut } from '../../src/cli/inspect/page/layout.js';
import { summarizeWeight } from '../../src/cli/inspect/weights.js';
import { constantValue } from '../../src/graph/ir.js';
import { encodeModel, type NodeSpec } from '../formats/onnx/encode.js';
import { describeWith } from '../support/paths.js';
import { findChromium, runOk } from '../support/process.js';
import { workspace } from './fixtures.js';

const { path, report, scoria } = workspace();
const inspection: Inspection = report(
  'inspect classifier.onnx -i input.npy --html page.html --trace trace.json --repeat 3',
);
const [graph] = inspection.graphs;
const { kernels, arena, arenaBytes } = graph.execution!;

test('tells what was fused, and times each kernel beside its floor', () => {
  const operatorsOf = (main: string) =>
    kernels.find(({ operators }) => operators[0] === main)!.positions.map((at) => graph.operators[at].operator);
  expect(operatorsOf('DEPTHWISE_CONV2D')).toEqual(['DEPTHWISE_CONV2D', 'TANH', 'ADD']);
  const { bytes, operations } = graph.execution!.ceilings!;
  for (const kernel of kernels) {
    expect(kernel.ms).toBeGreaterThan(0);
    expect(kernel.floor!.ms).toBeCloseTo(1000 * Math.max(kernel.bytes / bytes, kernel.operations / operations.f32!), 9);
  }
  expect(inspection.dispatches).toBe(kernels.length);
  expect(arena.length).toBeGreaterThan(1);
  expect(arena.every(({ offset, size }) => offset + size <= arenaBytes)).toBe(true);
});

test('a target that is not there gives kernels and no times, with no driver', () => {
  const line = 'inspect upscaler.onnx --input-shape 1x3x90x160 --type-narrowing full --target nvidia-h100';
  const { dispatches, device, graphs }: Inspection = report(`${line} --html target.html`, { VK_DRIVER_FILES: 'none' });
  const { execution } = graphs[0];
  expect([device, dispatches, execution!.ms]).toEqual(['NVIDIA H100 80GB HBM3', execution!.kernels.length, undefined]);
  expect(execution!.kernels.some(({ schedule }) => schedule?.startsWith('matrix'))).toBe(true);
  const page = readFileSync(path('target.html'), 'utf8');
  expect(page).toContain('Arena over time');
  expect(page).not.toMatch(/Time of each kernel|>NaN|undefined</);
  expect(scoria(line).stdout).toMatch(/Kernels: +\d+\. The largest:/);
  expect(scoria('inspect upscaler.onnx --target h1000').stderr).toMatch(/no target "h1000"; choose from .*nvidia-h100/);
});

test('each node is drawn once, and each kernel frames the operator that it is named for', () => {
  const nodes = drawnNodes(graph);
  const groups = drawnGroups(graph, nodes);
  expect(groups.flatMap((group) => group.nodes).sort((a, b) => a - b)).toEqual(range(nodes.length));
  kernels.forEach(({ positions }, step) =>
    expect(groups.find((group) => group.kernels.includes(step))!.nodes).toContain(positions[0]),
  );
});

test('a graph of several bands flows down, and no boxes overlap', () => {
  const boxes = range(400).map((at) => ({ width: 50 + (at % 7), height: 20 + (at % 5) }));
  const links = range(399).flatMap((at) =>
    [...new Set([at - (at % 4), Math.max(at - 9, 0)])].map((from) => ({ from, to: at + 1 })),
  );
  const { places } = layOut(boxes, links, 10);
  const isAbove = (a: number, b: number) => places[a].y + boxes[a].height <= places[b].y;
  const isLeft = (a: number, b: number) => places[a].x + boxes[a].width <= places[b].x;
  expect(links.filter(({ from, to }) => !isAbove(from, to))).toEqual([]);
  expect(
    range(400).filter((a) => range(a).some((b) => !(isAbove(a, b) || isAbove(b, a) || isLeft(a, b) || isLeft(b, a)))),
  ).toEqual([]);
});

test("a constant's statistics", () => {
  const weight = constantValue({ element: 'f16', shape: [5] }, encodeElements('f16', [0, 2, 2, 4, NaN]));
  expect(summarizeWeight(weight)).toMatchObject({
    min: 0,
    max: 4,
    mean: 2,
    deviation: Math.SQRT2,
    zeros: 1,
    nonFinite: 1,
  });
});

test('the trace has a slice for each kernel, end to end', () => {
  const { traceEvents } = JSON.parse(readFileSync(path('trace.json'), 'utf8')) as {
    traceEvents: { ph: string; ts: number; dur: number }[];
  };
  const slices = traceEvents.filter(({ ph }) => ph === 'X');
  expect(slices.map(({ dur }) => dur)).toEqual(kernels.map(({ ms }) => expect.closeTo(1000 * ms, 2)));
  expect(slices.at(-1)!.ts).toBeCloseTo(sum(slices.slice(0, -1).map(({ dur }) => dur)), 2);
});

/** Opens both pages in frames, uses them, and leaves what it saw in its own body. */
const DRIVER = `<iframe src="page.html" width="1400" height="900"></iframe><iframe src="large.html" width="1400" height="900"></iframe><script>
  onload = () => {
    const [small, large] = [frames[0].document, frames[1].document];
    const fire = (target, Event, type, options) => target.dispatchEvent(new Event(type, { bubbles: true, cancelable: true, ...options }));
    const texts = (page, selector) => [...page.querySelectorAll(selector)].map((each) => each.textContent);
    const [viewport, graph] = [large.querySelector('.viewport'), large.querySelector('.graph')];
    const within = (inner, outer) => {
      const [a, b] = [inner.getBoundingClientRect(), outer.getBoundingClientRect()];
      return a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
    };
    const seen = { nodes: large.querySelectorAll('.node').length, edges: large.querySelectorAll('.edge').length };

    fire(small.querySelectorAll('.times rect')[2], MouseEvent, 'click');
    seen.kernel = [texts(small, '.detail h3')[0], texts(small, 'tr.picked td')[0], small.querySelector('.kernel.picked').dataset.kernel];
    seen.framed = [...small.querySelectorAll('.kernel')].map((frame) => [...small.querySelectorAll('.node')].some((node) => within(node, frame)));
    seen.axes = ['.times .tick', '.arena .tick', '.legend span'].map((selector) => texts(small, selector).length > 4);
    small.querySelectorAll('th')[4].click();
    seen.byTime = texts(small, 'td:first-child').map(Number);
    fire(small.querySelector('.node.product'), MouseEvent, 'click');
    seen.weights = texts(small, '.detail .weight')[0];

    const search = large.querySelector('input');
    search.value = 'NODE1777/';
    fire(search, Event, 'input');
    const found = large.querySelector('.node.picked');
    seen.found = [texts(large, '.found')[0], texts(large, '.detail .source')[0], within(found, viewport)];
    const before = found.getBoundingClientRect();
    fire(found, WheelEvent, 'wheel', { ctrlKey: true, deltaY: -40, clientX: before.left, clientY: before.top });
    const zoomed = found.getBoundingClientRect();
    seen.zoom = [zoomed.width / before.width > 1.3, Math.abs(zoomed.top - before.top) < 2];
    for (const [type, clientY] of [['mousedown', 100], ['mousemove', 60], ['mouseup', 60]]) fire(graph, MouseEvent, type, { clientY });
    seen.dragged = Math.round(found.getBoundingClientRect().top - zoomed.top);
    large.querySelector('[data-zoom="0"]').click();
    seen.fits = within(graph, viewport);
    seen.injected = large.querySelectorAll('img, b.planted').length;
    seen.overflows = large.documentElement.scrollWidth > 1400;
    document.body.textContent = btoa(encodeURIComponent(JSON.stringify(seen)));
  };
</script>`;

describeWith(findChromium(), 'Chromium', 'in a browser', () => {
  test('the page zooms, searches and sorts at 2,000 operators, and names stay text', () => {
    const name = (i: number) => `node${i}/"'></template></script><img/src=x><b/class=planted>&amp;`;
    // Residual blocks, a few of which also read the input from afar.
    const other = (i: number) => name(i % 100 === 99 ? 0 : i % 5 === 4 ? i - 4 : i);
    const nodes = range(2000).map((i): NodeSpec => ['Add', `${name(i)} ${other(i)}`, name(i + 1)]);
    writeFileSync(
      path('large.onnx'),
      encodeModel({ inputs: { [name(0)]: { dims: [4] } }, nodes, outputs: [name(2000)] }),
    );
    report('inspect large.onnx --html large.html --device reference');
    writeFileSync(path('driver.html'), DRIVER);

    const quiet = ['--disable-gpu', '--disable-background-networking', '--disable-component-update'];
    const flags = [
      '--headless',
      ...(process.getuid?.() === 0 ? ['--no-sandbox'] : []),
      ...quiet,
      '--allow-file-access-from-files',
      `--user-data-dir=${path('profile')}`,
    ];
    const [, shown] = /<body>([\w+/=]+)</.exec(
      runOk(findChromium()!, [...flags, '--dump-dom', pathToFileURL(path('driver.html')).href]),
    )!;
    expect(JSON.parse(decodeURIComponent(atob(shown)))).toEqual({
      nodes: 2002,
      edges: 2401,
      kernel: [expect.stringContaining('Kernel 1'), '1', expect.stringMatching(/\b1\b/)],
      framed: drawnGroups(graph, drawnNodes(graph)).flatMap((group) => (group.kernels.length > 0 ? [true] : [])),
      axes: [true, true, true],
      byTime: range(kernels.length).sort((a, b) => kernels[b].ms - kernels[a].ms),
      weights: expect.stringMatching(/f32.*mean.*deviation/),
      found: ['1 of 1', name(1777), true],
      zoom: [true, true],
      dragged: -40,
      fits: true,
      injected: 0,
      overflows: false,
    });
  });
});
