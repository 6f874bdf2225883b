/** The page's style sheet. */
export const STYLE = `
:root { color-scheme: light dark; --paper: #fff; --panel: #f5f6f8; --ink: #1c2128; --faint: #626b77; --line: #d9dde3; --bad: #d1242f;
  --product: #2563c9; --window: #0b8276; --reduce: #9a4dc4; --map: #b8620a; --move: #6b7480; --pick: #fff2c4 }
@media (prefers-color-scheme: dark) { :root { --paper: #14171c; --panel: #1e232b; --ink: #e4e8ee; --faint: #98a2b0; --bad: #ff7b72;
  --line: #343b46; --product: #6ea4f7; --window: #43c2b4; --reduce: #c78ee8; --map: #e8a04f; --move: #98a2b0; --pick: #453c17 } }
* { box-sizing: border-box }
body { margin: 0 auto; padding: 20px 28px; max-width: 1600px; min-width: 900px; background: var(--paper); color: var(--ink);
  font: 14px/1.45 system-ui, sans-serif; font-variant-numeric: tabular-nums }
h1 { margin: 0; font-size: 22px; overflow-wrap: anywhere }
h2 { margin: 28px 0 0; font-size: 18px }
h3 { margin: 18px 0 6px; font-size: 14px }
h4 { margin: 12px 0 2px; font-size: 12px }
p { margin: 2px 0; overflow-wrap: anywhere }
p, small, th, output { color: var(--faint) }
small { font-size: 12px; font-weight: normal }
button, input { font: inherit; color: inherit } button { cursor: pointer }
.product { --hue: var(--product) } .window { --hue: var(--window) } .reduce { --hue: var(--reduce) }
.map { --hue: var(--map) } .move { --hue: var(--move) } .port { --hue: var(--ink) }
.chip { margin-right: 3px; padding: 1px 5px; border-radius: 3px; font-size: 11px; color: var(--hue);
  background: color-mix(in srgb, var(--hue) 13%, transparent) }
.figures { display: flex; gap: 10px; margin-top: 14px }
.figures div { flex: 1; padding: 8px 14px; border-radius: 6px; background: var(--panel) }
.figures b { display: block; font-size: 20px }
.legend { display: flex; flex-wrap: wrap; gap: 0 16px; margin-top: 4px; font-size: 12px }
.legend i { display: inline-block; width: 10px; height: 10px; margin-right: 5px; border-radius: 2px; background: var(--hue) }
.legend .pale { opacity: .45 } .legend .far { width: 18px; height: 4px; border-top: 2px dotted var(--faint) }
.legend .suspect { border: 2px solid var(--bad) }
svg text { font-size: 11px; fill: var(--faint) } .end { text-anchor: end } .middle { text-anchor: middle }

.tools { display: flex; gap: 6px; align-items: center; margin: 16px 0 6px }
.tools h3 { margin: 0 auto 0 0 } .tools input { width: 240px; padding: 2px 8px } .tools output { min-width: 44px; text-align: center }
.tools button { min-width: 28px; border: 1px solid var(--line); border-radius: 4px; background: var(--panel) }
.columns { display: grid; grid-template-columns: minmax(0, 1fr) 320px; gap: 14px; height: max(420px, 100vh - 270px) }
.viewport { display: flex; overflow: auto; border: 1px solid var(--line); border-radius: 6px; cursor: grab; user-select: none }
.graph { flex: none; margin: auto }
.kernel, .node, .chart rect, tbody tr { cursor: pointer }
.kernel rect { fill: var(--hue); fill-opacity: .07; stroke: var(--hue); stroke-opacity: .4 }
.kernel.picked rect { fill: var(--pick); fill-opacity: 1; stroke-opacity: 1 }
.node rect { fill: color-mix(in srgb, var(--hue) 9%, var(--paper)); stroke: var(--hue) }
.node text { font: 10px ui-monospace, monospace } .node .kind { font-weight: bold; font-size: 11px; fill: var(--hue) }
.node.suspect rect { stroke: var(--bad); stroke-width: 2.5 } .node.picked rect { fill: var(--pick); stroke-width: 2.5 }
.node.dim { opacity: .25 } .graph.tiny text { display: none } .graph.tiny .node rect { fill: var(--hue) }
.edge { fill: none; stroke: var(--faint); stroke-width: 1.2; marker-end: url(#arrow) }
.edge.far { stroke-dasharray: 2 4; opacity: .5 } .edge.picked { stroke: var(--ink); stroke-width: 2.4; opacity: 1 }
.markers { position: absolute } #arrow { fill: var(--faint) }

aside { overflow: auto; padding: 0 14px 12px; border-radius: 6px; background: var(--panel); font-size: 13px }
aside h3 { margin-top: 12px } aside p b, aside .source { color: var(--ink) } aside strong { color: var(--bad) }
aside code { display: block; margin: 4px 0 8px; font-size: 11px; color: var(--faint); overflow-wrap: anywhere }
aside button { display: flex; gap: 6px; align-items: center; width: 100%; padding: 2px 0; border: 0; background: none; white-space: nowrap }
aside button:hover { background: var(--pick) } aside button small { margin-left: auto; overflow: hidden; text-overflow: ellipsis }
.detail:not(:empty) { padding-bottom: 12px; border-bottom: 1px solid var(--line) }
.weight { font-size: 12px; margin-bottom: 6px }
.weight svg { display: block; width: 100%; height: 30px; stroke: var(--product); stroke-width: .85 }

.chart { display: block; width: 100% } .chart path { stroke: var(--line) }
.chart rect { fill: var(--hue); opacity: .45 }
.chart rect.solid { opacity: 1 } .chart rect:hover, .chart rect.picked { fill: var(--ink); opacity: .8 }
.arena rect { stroke: var(--paper); stroke-width: .5; opacity: .7 }

.listing { max-height: 80vh; overflow: auto; border: 1px solid var(--line); border-radius: 6px }
table { width: 100%; border-collapse: collapse; table-layout: fixed; font-size: 12px }
th { position: sticky; top: 0; background: var(--panel); text-align: left }
th:first-child { width: 60px } th:nth-child(4) { width: 150px } th:nth-child(n + 5) { width: 104px }
th button { padding: 0; border: 0; background: none }
th[aria-sort=ascending] button::after { content: ' ▲' } th[aria-sort=descending] button::after { content: ' ▼' }
td, th { padding: 4px 8px; overflow: hidden; text-overflow: ellipsis; white-space: nowrap }
td { border-top: 1px solid var(--line) } tbody tr:hover { background: var(--panel) } tbody tr.picked { background: var(--pick) }
.number { text-align: right }
/* A long name is cut at its start, as its end tells most. */
.name { direction: rtl; text-align: left }
`;
