/** The colours of operators. */
import { html, type Markup } from './html.js';

/** A class of the style sheet, its name in the legend, and its operators. The first pattern that matches counts. */
const FAMILIES: readonly (readonly [string, string, RegExp])[] = [
  ['port', 'input or output', /^(input|output)$/],
  ['window', 'window', /DEPTHWISE|POOL|RESIZE|SAD/],
  ['product', 'product', /CONV|MATMUL|FFT|ATTENTION/],
  ['reduce', 'reduction', /REDUCE|ARGMAX/],
  ['move', 'movement', /RESHAPE|TRANSPOSE|SLICE|CONCAT|PAD|TILE|REVERSE|GATHER|SCATTER/],
  ['map', 'elementwise', /^/],
];

export function familyOf(operator: string = ''): string {
  return FAMILIES.find(([, , pattern]) => pattern.test(operator))![0];
}

export function chip(operator: string, count: number = 1): Markup {
  return html`<span class="chip ${familyOf(operator)}">${operator}${count > 1 && html`&nbsp;×${count}`}</span>`;
}

/** Names the colours of these operators, followed by `others`. */
export function legend(operators: readonly string[], ...others: readonly Markup[]): Markup {
  const used = new Set(operators.map(familyOf));
  const entries = FAMILIES.filter(([family]) => used.has(family)).map(([family, name]) => legendEntry(family, name));
  return html`<p class="legend">${entries}${others}</p>`;
}

export function legendEntry(style: string, name: string): Markup {
  return html`<span><i class="${style}"></i>${name}</span>`;
}
