/** The page's style and script. Neither holds anything from the model. */

export const ROW_HEIGHT = 26;

export const STYLE = `
:root { color-scheme: light dark; --paper: #fff; --panel: #f5f6f8; --ink: #1c2128; --faint: #626b77; --line: #d9dde3;
  --product: #2563c9; --window: #0b8276; --reduce: #9a4dc4; --map: #b8620a; --move: #6b7480; --pick: #fff2c4 }
@media (prefers-color-scheme: dark) { :root { --paper: #14171c; --panel: #1e232b; --ink: #e4e8ee; --faint: #98a2b0;
  --line: #343b46; --product: #6ea4f7; --window: #43c2b4; --reduce: #c78ee8; --map: #e8a04f; --move: #98a2b0; --pick: #453c17 } }
* { box-sizing: border-box }
body { margin: 0 auto; padding: 20px 28px; max-width: 1600px; min-width: 1000px; background: var(--paper); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums }
h1 { margin: 0; font-size: 22px; overflow-wrap: anywhere }
h2 { margin: 28px 0 0; font-size: 18px }
h3 { display: flow-root; margin: 18px 0 6px; font-size: 14px }
p { margin: 2px 0; overflow-wrap: anywhere }
p, small, .name, .type, .number, .floor, .head { color: var(--faint) }
small { font-size: 12px; font-weight: normal }
.product { --hue: var(--product) } .window { --hue: var(--window) } .reduce { --hue: var(--reduce) }
.map { --hue: var(--map) } .move, .port { --hue: var(--move) }
.figures { display: flex; gap: 10px; margin-top: 14px }
.figures div { flex: 1; padding: 8px 14px; border-radius: 6px; background: var(--panel) }
.figures b { display: block; font-size: 20px }
.chart { display: block; width: 100%; border-bottom: 1px solid var(--line); background: var(--panel) }
.chart rect { fill: var(--hue); opacity: .45; cursor: pointer }
.chart rect.solid { opacity: 1 } .chart rect:hover, .chart rect.picked { fill: var(--ink); opacity: .8 }
.arena rect { stroke: var(--panel); stroke-width: .5; vector-effect: non-scaling-stroke; opacity: .7 }
.columns { display: grid; grid-template-columns: minmax(0, 1fr) 300px; gap: 20px; align-items: start }
aside { position: sticky; top: 12px; max-height: calc(100vh - 24px); overflow: auto; padding: 0 14px 12px; margin-top: 18px;
  border-radius: 6px; background: var(--panel); font-size: 13px }
aside h3 { margin-top: 12px } aside p b { color: var(--ink) }
aside code { display: block; margin-bottom: 8px; font-size: 11px; color: var(--faint); overflow-wrap: anywhere }
aside button { display: grid; grid-template-columns: 28px auto minmax(0, 1fr) auto; gap: 4px; align-items: center; width: 100%; padding: 2px 0; border: 0;
  background: none; color: inherit; font: inherit; text-align: left; cursor: pointer }
input { float: right; width: 240px; padding: 2px 8px; font: inherit; font-weight: normal }
.graph { position: relative }
.graph > svg { position: absolute; top: 0; left: 0; fill: none; stroke: var(--faint); stroke-width: 1.3; pointer-events: none }
.graph circle { fill: var(--hue); stroke: var(--paper) }
.row, .head { display: grid; grid-template-columns: 34px minmax(0, 5fr) minmax(0, 2.2fr) 140px; gap: 8px; align-items: center;
  height: ${ROW_HEIGHT}px; padding-left: var(--gutter); border-bottom: 1px solid var(--line); font-size: 12px }
.timed :is(.row, .head) { grid-template-columns: 30px minmax(0, 5fr) minmax(0, 2.4fr) 120px 60px 60px 80px }
.row { cursor: pointer; content-visibility: auto } .row:hover { background: var(--panel) } .row.picked { background: var(--pick) }
.row.dim { opacity: .2 }
.row > *, aside button small { overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
/* A long name is cut at its start, as its end tells most. */
.name { direction: rtl; text-align: left }
.number, .time, .floor { text-align: right }
.chip { margin-right: 3px; padding: 1px 5px; border-radius: 3px; font-size: 11px; color: var(--hue);
  background: color-mix(in srgb, var(--hue) 13%, transparent) }
.chip:is(.product, .window, .reduce) { font-weight: 600 }
.bar { position: relative; height: 12px } .bar i { position: absolute; height: 100%; background: var(--hue) }
.bar i:first-child { opacity: .35 }
`;

export const SCRIPT = `
for (const section of document.querySelectorAll('section')) {
  const rows = [...section.querySelectorAll('.row')];
  const pick = ({ target }) => {
    const index = target.closest('[data-row]')?.dataset.row;
    if (index === undefined) return;
    for (const old of section.querySelectorAll('.picked')) old.classList.remove('picked');
    for (const each of section.querySelectorAll('[data-row="' + index + '"]')) each.classList.add('picked');
    section.querySelector('.detail').replaceChildren(rows[index].querySelector('template').content.cloneNode(true));
    if (!target.closest('.row')) rows[index].scrollIntoView({ block: 'center' });
  };
  section.addEventListener('click', pick);
  section.addEventListener('focusin', (event) => event.target.matches('.row') && pick(event));
  const search = section.querySelector('input');
  const textOf = (row) => (row.textContent + row.querySelector('template').content.textContent).toLowerCase();
  search.addEventListener('input', () => {
    for (const row of rows) row.classList.toggle('dim', !textOf(row).includes(search.value.toLowerCase()));
  });
  search.addEventListener('keydown', ({ key }) => {
    if (key === 'Enter') section.querySelector('.row:not(.dim)')?.focus();
  });
}
`;
