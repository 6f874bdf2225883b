/** The page's script: zooming, picking, searching and sorting. It holds nothing from the model. */
export const SCRIPT = `
function enableZoom(section) {
  const [viewport, graph] = [section.querySelector('.viewport'), section.querySelector('.graph')];
  const { width, height } = graph.viewBox.baseVal;
  const whole = () => Math.min((viewport.clientWidth - 2) / width, (viewport.clientHeight - 2) / height, 1);
  let scale = 1;
  // The point of the graph that is under (x, y) of the window stays there.
  const zoomTo = (wanted, x, y) => {
    const [frame, before] = [viewport.getBoundingClientRect(), graph.getBoundingClientRect()];
    x ??= frame.left + viewport.clientWidth / 2;
    y ??= frame.top + viewport.clientHeight / 2;
    const [across, down] = [(x - before.left) / scale, (y - before.top) / scale];
    scale = Math.min(Math.max(wanted, Math.min(whole(), 0.25)), 4);
    graph.setAttribute('width', width * scale);
    graph.setAttribute('height', height * scale);
    graph.classList.toggle('tiny', scale < 0.3);
    section.querySelector('.scale').textContent = Number((100 * scale).toPrecision(scale < 1 ? 2 : 3)) + '%';
    const after = graph.getBoundingClientRect();
    viewport.scrollBy(after.left + across * scale - x, after.top + down * scale - y);
  };
  const actions = { '+': () => zoomTo(scale * 1.4), '-': () => zoomTo(scale / 1.4), 0: () => zoomTo(whole()), 1: () => zoomTo(1) };
  for (const button of section.querySelectorAll('[data-zoom]')) button.addEventListener('click', actions[button.dataset.zoom]);
  viewport.addEventListener('keydown', ({ key, ctrlKey, metaKey }) => ctrlKey || metaKey || actions[key === '=' ? '+' : key]?.());
  const onWheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoomTo(scale * 2 ** (-Math.max(Math.min(event.deltaY, 40), -40) / 100), event.clientX, event.clientY);
  };
  viewport.addEventListener('wheel', onWheel, { passive: false });

  let [last, dragged] = [undefined, 0];
  viewport.addEventListener('mousedown', (event) => {
    const isOnScrollbar = event.target === viewport && (event.offsetX >= viewport.clientWidth || event.offsetY >= viewport.clientHeight);
    [last, dragged] = [event.button === 0 && !isOnScrollbar ? event : undefined, 0];
  });
  addEventListener('mouseup', () => (last = undefined));
  addEventListener('mousemove', (event) => {
    if (!last) return;
    viewport.scrollBy(last.clientX - event.clientX, last.clientY - event.clientY);
    dragged += Math.hypot(last.clientX - event.clientX, last.clientY - event.clientY);
    last = event;
  });
  // The click that ends a drag picks nothing.
  viewport.addEventListener('click', (event) => {
    if (dragged > 4) event.stopPropagation();
    dragged = 0;
  });

  const centre = (element) => {
    if (scale < 0.6) zoomTo(1);
    const [frame, box] = [viewport.getBoundingClientRect(), element.getBoundingClientRect()];
    const down = box.top - frame.top - Math.max((viewport.clientHeight - box.height) / 2, 20);
    viewport.scrollBy(box.left - frame.left - (viewport.clientWidth - box.width) / 2, down);
  };
  const [first] = [...graph.querySelectorAll('.port')].sort((a, b) => a.getCTM().f - b.getCTM().f);
  if (first) centre(first);
  viewport.scrollTop = 0;
  return centre;
}

function enablePicking(section, centre) {
  const all = (selector) => [...section.querySelectorAll(selector)];
  const templates = new Map(all('template').map((template) => [template.dataset.of, template.content]));
  const pick = (kind, number, reveals) => {
    for (const old of all('.picked')) old.classList.remove('picked');
    const edges = kind === 'node' ? all('[data-from="' + number + '"], [data-to="' + number + '"]') : [];
    for (const each of [...all('[data-' + kind + '~="' + number + '"]'), ...edges]) each.classList.add('picked');
    section.querySelector('.detail').replaceChildren(templates.get(kind + ' ' + number).cloneNode(true));
    section.querySelector('aside').scrollTop = 0;
    const drawn = section.querySelector('.graph .picked:not(.edge)');
    if (reveals) section.querySelector('.columns').scrollIntoView({ block: 'nearest' });
    if (reveals && drawn) centre(drawn);
  };
  const onChoice = ({ target }) => {
    const { node, kernel } = target.closest('[data-node], [data-kernel]')?.dataset ?? {};
    if (node ?? kernel) pick(node ? 'node' : 'kernel', parseInt(node ?? kernel), !target.closest('.graph'));
  };
  section.addEventListener('click', onChoice);
  section.querySelector('tbody').addEventListener('keydown', (event) => event.key === 'Enter' && onChoice(event));

  const [search, tally, nodes] = [section.querySelector('input'), section.querySelector('.found'), all('.node')];
  const textOf = (node) => [...templates.get('node ' + node.dataset.node).children].slice(0, 3).map((part) => part.textContent);
  const texts = nodes.map((node) => textOf(node).join(' ').toLowerCase());
  let [found, at] = [[], 0];
  const show = () => {
    tally.textContent = !search.value ? '' : found.length > 0 ? at + 1 + ' of ' + found.length : 'none';
    if (search.value && found.length > 0) pick('node', found[at].dataset.node, true);
  };
  search.addEventListener('input', () => {
    const wanted = search.value.toLowerCase();
    [found, at] = [nodes.filter((node, index) => !node.classList.toggle('dim', !texts[index].includes(wanted))), 0];
    show();
  });
  search.addEventListener('keydown', ({ key, shiftKey }) => {
    if (key !== 'Enter' || found.length === 0) return;
    at = (at + (shiftKey ? found.length - 1 : 1)) % found.length;
    show();
  });
}

function enableSorting(table) {
  const [headings, [body]] = [[...table.querySelectorAll('th')], table.tBodies];
  const { compare } = new Intl.Collator('en', { numeric: true });
  headings.forEach((heading, column) =>
    heading.addEventListener('click', () => {
      // Amounts start with the largest, and names with the first.
      const [isNumber, was] = [heading.matches('.number'), heading.getAttribute('aria-sort')];
      const sign = (was === 'none' ? isNumber && column > 0 : was === 'ascending') ? -1 : 1;
      for (const each of headings) each.setAttribute('aria-sort', each !== heading ? 'none' : sign > 0 ? 'ascending' : 'descending');
      const keyed = [...body.rows].map((row) => [isNumber ? Number(row.cells[column].dataset.value) : row.cells[column].textContent, row]);
      keyed.sort(([a], [b]) => sign * (isNumber ? a - b : compare(a, b)));
      body.replaceChildren();
      for (const [, row] of keyed) body.append(row);
    }),
  );
}

for (const section of document.querySelectorAll('section')) {
  enablePicking(section, enableZoom(section));
  enableSorting(section.querySelector('table'));
}
`;
