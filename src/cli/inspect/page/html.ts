/** Markup in which every interpolated string is text. Only what `html` itself made is taken as markup. */

export class Markup {
  constructor(readonly text: string) {}
}

type Piece = string | number | Markup | undefined | false | readonly Piece[];

function render(piece: Piece): string {
  if (piece instanceof Markup) return piece.text;
  if (piece === undefined || piece === false) return '';
  if (typeof piece === 'number') return String(Number(piece.toFixed(2)));
  if (typeof piece === 'string') return piece.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
  return piece.map(render).join('');
}

export function html(parts: TemplateStringsArray, ...pieces: readonly Piece[]): Markup {
  return new Markup(parts.map((part, index) => part.replace(/\n\s*/g, ' ') + render(pieces[index])).join(''));
}
