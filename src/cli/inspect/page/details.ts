/** What the side panel shows of each node and kernel, as templates that the page's script copies. */
import { formatBytes, formatNumber } from '../../report.js';
import { type GraphEntry, type KernelEntry, shownMs } from '../inspection.js';
import type { WeightSummary } from '../weights.js';
import { chip } from './families.js';
import type { DrawnNode } from './groups.js';
import { html, type Markup } from './html.js';

const LISTED_NODES = 40;

export function details(graph: GraphEntry, nodes: readonly DrawnNode[]): Markup {
  const kernels = graph.execution?.kernels ?? [];
  const [readers, computers] = [0, 1].map(() => nodes.map((): number[] => []));
  nodes.forEach(({ sources }, node) => sources.forEach((source) => readers[source].push(node)));
  kernels.forEach(({ positions }, step) => positions.forEach((position) => computers[position].push(step)));

  const list = (title: string, members: readonly number[]): Markup | false => {
    const buttons = members
      .slice(0, LISTED_NODES)
      .map(
        (node) =>
          html`<button data-node="${node}">${chip(nodes[node].kind)}<small>${nodes[node].type}</small></button>`,
      );
    const rest = members.length > LISTED_NODES && html`<p>and ${members.length - LISTED_NODES} more</p>`;
    return (
      members.length > 0 &&
      html`<h4>${title}</h4>
        ${buttons}${rest}`
    );
  };
  const ofNodes = nodes.map(({ kind, name, type, sources }, node) => {
    const { signature = type, weights = [] } = graph.operators[node] ?? {};
    const steps = computers[node].map(
      (step) => html`<button data-kernel="${step}">kernel ${step}<small>${shownMs(kernels[step].ms)}</small></button>`,
    );
    const isFree = kernels.length > 0 && node < graph.operators.length && steps.length === 0;
    return html`<template data-of="node ${node}"
      ><h3>${kind}</h3>
      <p class="source">${name}</p>
      <code>${signature}</code>${steps}${isFree && html`<p>No kernel of its own runs for it.</p>`}
      ${
        weights.length > 0 &&
        html`<h4>Constants</h4>
          ${weights.map(weight)}`
      }${list('Reads', sources)}${list('Read by', readers[node])}</template
    >`;
  });
  const ofKernels = kernels.map(
    (kernel, step) =>
      html`<template data-of="kernel ${step}"
        >${kernelFacts(kernel, step)}${list('Computes', kernel.positions)}</template
      >`,
  );
  return html`${ofNodes}${ofKernels}`;
}

function kernelFacts({ name, ms, floor, operations, bytes, workgroups, schedule }: KernelEntry, step: number): Markup {
  return html`<h3>Kernel ${step} <small>${name}</small></h3>
    ${floor && html`<p><b>${shownMs(ms)}</b>; ${floor.bound} sets a floor of ${shownMs(floor.ms)}</p>`}
    <p>${operations.toLocaleString('en')} operations on ${formatBytes(bytes)}</p>
    <code>${workgroups.join('×')} workgroups${schedule && `, ${schedule}`}</code>`;
}

function weight({ name, type, count, min, max, mean, deviation, zeros, nonFinite, histogram }: WeightSummary): Markup {
  const [low, high, centre, spread] = [min, max, mean, deviation].map(formatNumber);
  const tallest = Math.max(...histogram);
  const bars = histogram.map(
    (each, bin) => each > 0 && html`M${bin + 0.5} 20v${-Math.max((20 * each) / tallest, 0.7)}`,
  );
  const distribution = html`${low} to ${high}<br />mean ${centre}, deviation ${spread}, ${(100 * zeros) / count}% zeros
    <svg viewBox="0 0 ${histogram.length} 20" preserveAspectRatio="none"><path d="${bars}" /></svg>`;
  return html`<p class="weight">
    <b>${type}</b> ${name} ${nonFinite < count && (max > min ? distribution : `${count > 1 ? 'all' : 'is'} ${low}`)}
    ${nonFinite > 0 && html`<strong>${nonFinite} infinite or NaN</strong>`}
  </p>`;
}
