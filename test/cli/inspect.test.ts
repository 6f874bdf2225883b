import { readFileSync, writeFileSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { range, sum } from '../../src/base/math.js';
import type { Inspection } from '../../src/cli/inspect/inspection.js';
import { edgesOf, rowsOf } from '../../src/cli/inspect/rows.js';
import { encodeModel, type NodeSpec } from '../formats/onnx/encode.js';
import { describeWith } from '../support/paths.js';
import { findChromium, runOk } from '../support/process.js';
import { workspace } from './fixtures.js';

const { path, report } = workspace();
const inspection: Inspection = report(
  'inspect classifier.onnx -i input.npy --html page.html --trace trace.json --repeat 3',
);
const [graph] = inspection.graphs;
const { kernels, arena, arenaBytes } = graph.execution!;

test('tells what was fused, and times each kernel beside its floor', () => {
  const operatorsOf = (main: string) =>
    kernels.find(({ operators }) => operators[0] === main)!.positions.map((at) => graph.operators[at].operator);
  expect(operatorsOf('DEPTHWISE_CONV2D')).toEqual(['DEPTHWISE_CONV2D', 'TANH', 'ADD']);
  for (const { ms, floor } of kernels) expect([floor.ms > 0, floor.ms <= ms * 1.000001]).toEqual([true, true]);
  expect(arena.length).toBeGreaterThan(1);
  expect(arena.every(({ offset, size }) => offset + size <= arenaBytes)).toBe(true);
});

test('the rows are one connected graph', () => {
  const rows = rowsOf(graph);
  const edges = edgesOf(rows);
  expect(new Set(edges.map(({ from }) => from))).toEqual(new Set(range(rows.length - 1)));
  expect(new Set(edges.map(({ to }) => to - 1))).toEqual(new Set(range(rows.length - 1)));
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
const DRIVER = `<iframe src="page.html" width="1400"></iframe><iframe src="large.html" width="1400"></iframe><script>
  onload = () => {
    const [small, large] = [frames[0].document, frames[1].document];
    small.querySelectorAll('.times rect')[2].dispatchEvent(new MouseEvent('click', { bubbles: true }));
    const search = large.querySelector('input');
    search.value = 'NODE77/';
    search.dispatchEvent(new Event('input'));
    large.querySelector('.row:not(.dim)').click();
    const seen = {
      picked: small.querySelector('.row.picked .number').textContent,
      heading: small.querySelector('.detail h3').textContent,
      rows: large.querySelectorAll('.row').length,
      found: [...large.querySelectorAll('.row:not(.dim) .name')].map((name) => name.textContent),
      detail: large.querySelector('.detail').textContent,
      injected: large.querySelectorAll('img, b.planted').length,
      overflows: large.documentElement.scrollWidth > 1400,
    };
    document.body.textContent = btoa(encodeURIComponent(JSON.stringify(seen)));
  };
</script>`;

describeWith(findChromium(), 'Chromium', 'in a browser', () => {
  test('the page answers clicks and searches at 1,000 operators, and names stay text', () => {
    const name = (i: number) => `node${Math.max(i, 0)}/"'></template></script><img/src=x><b/class=planted>&amp;`;
    const nodes = range(1000).map((i): NodeSpec => ['Add', `${name(i)} ${name(i - 30)}`, name(i + 1)]);
    writeFileSync(
      path('large.onnx'),
      encodeModel({ inputs: { [name(0)]: { dims: [4] } }, nodes, outputs: [name(1000)] }),
    );
    report('inspect large.onnx --html large.html --device reference');
    writeFileSync(path('driver.html'), DRIVER);

    const quiet = ['--disable-gpu', '--disable-background-networking', '--disable-component-update'];
    const flags = [
      '--headless',
      '--no-sandbox',
      ...quiet,
      '--allow-file-access-from-files',
      `--user-data-dir=${path('profile')}`,
    ];
    const [, shown] = /<body>([\w+/=]+)</.exec(
      runOk(findChromium()!, [...flags, '--dump-dom', pathToFileURL(path('driver.html')).href]),
    )!;
    expect(JSON.parse(decodeURIComponent(atob(shown)))).toEqual({
      picked: '1',
      heading: expect.stringContaining('Kernel 1'),
      rows: 1002,
      found: [name(77)],
      detail: expect.stringContaining(name(77)),
      injected: 0,
      overflows: false,
    });
  });
});
