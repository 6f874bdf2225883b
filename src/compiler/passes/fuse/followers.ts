/**
 * Stages that follow a tiled product in its kernel. A depthwise convolution or a pool saves a dispatch that way, and
 * often the largest tensor of a network. Moments save a pass over the product's result.
 */
import { isFloat } from '../../../base/element.js';
import { sameShape } from '../../../base/shape.js';
import type { Value } from '../../../graph/ir.js';
import type { Form } from '../../schedule/form.js';
import type { Stage } from '../../schedule/group.js';
import { depthOf, hasFewRows } from '../../schedule/product-shape.js';
import type { PassContext } from '../context.js';
import { blockForm, isBlock } from '../tile/block.js';
import { chainForm } from '../tile/chain.js';
import { followerOf, needsOf } from '../tile/needs.js';
import type { GroupList } from './group-list.js';
import { onlyReshapes, readsIn, reshapesBehind } from './reads.js';

/** Where windows overlap, tiles compute their margins twice, which only short dot products can afford. */
const MOST_REPEATED_DEPTH = 256;

/** The position and stage of the product that alone gives `value`, with no other stage in its kernel. */
function productBehind(list: GroupList, value: Value, position: number): [number, Stage<'product'>] | [] {
  const writer = list.writerOf(value);
  const [stage, ...others] = writer === undefined ? [] : list.at(writer).stages;
  const isAlone = stage?.kind === 'product' && others.length === 0 && stage.exits.length === 1;
  return isAlone && list.at(writer!).constant === list.at(position).constant ? [writer!, stage] : [];
}

export function joinFollowers(list: GroupList, { tiles, machine }: PassContext): void {
  list.each('forwards', ({ stages }, position) => {
    const [window] = stages;
    const follower = window.kind === 'window' && stages.length === 1 ? followerOf(window.anchor) : undefined;
    if (!follower || window.kind !== 'window') return;
    const [x] = window.anchor.inputs;
    const [writer, leader] = productBehind(list, x, position);
    if (
      !leader ||
      leader.exits[0].path.length > 0 ||
      list.isNeededBeyond(x, [position]) ||
      readsIn(window).get(x)!.size > 1
    )
      return;
    const { shape } = leader.anchor.attributes;
    const isAffordable = depthOf(shape) <= MOST_REPEATED_DEPTH || sameShape(follower.kernel, follower.stride);
    if (shape.kernel.length !== 2 || shape.groups > 1 || !isAffordable) return;
    const joined =
      tiles.choose({ ...shape, follower }, needsOf(leader, list.graph, machine)) &&
      list.joined([position, writer!], [leader, window]);
    if (joined) list.replace([position, writer!], joined);
  });
}

export function joinMoments(list: GroupList): void {
  list.each('forwards', ({ stages, inputs }, position) => {
    const [moments] = stages;
    if (moments.kind !== 'moments') return;
    const x = reshapesBehind(moments, moments.anchor.inputs[0], true).at(-1)!;
    const [writer, product] = productBehind(list, x, position);
    if (!product || !isFloat(x.type.element) || !onlyReshapes(product.exits[0].path) || list.graph.placements.has(x))
      return;
    const { shape } = product.anchor.attributes;
    const [images, , channels] = moments.anchor.inputs[0].type.shape;
    const isByColumn =
      images === shape.images && shape.groups === 1 && shape.columns % channels === 0 && !hasFewRows(shape);
    if (
      !isByColumn ||
      readsIn(moments).get(x)!.size > 1 ||
      inputs.some((input) => input !== x && list.completedAt(input) >= writer!)
    )
      return;
    // The product's result is stored in any case, so that a tiling which cannot take the moments leaves them a pass of their own.
    const joined = list.joined([writer!, position], [product, moments], 2);
    if (joined) list.replace([writer!, position], { ...joined, outputs: [...new Set([x, ...joined.outputs])] });
  });
}

/** A third layer spoils more of each rectangle than its tensor costs to store. */
const MOST_LINKS = 2;

/** A product, or its follower, whose result only the next product reads leaves it in shared memory. */
export function joinChains(list: GroupList, { machine, tiles, disabled }: PassContext): void {
  const isProduct = (stage: Stage): stage is Stage<'product'> => stage.kind === 'product';
  list.each('forwards', ({ stages, constant }, position) => {
    const [next] = stages;
    if (!isProduct(next) || stages.length > 1 || constant) return;
    const [x] = next.anchor.inputs;
    const writer = list.writerOf(x);
    const links = writer === undefined ? [] : [...list.at(writer).stages, next];
    const products = links.filter(isProduct);
    const isChain = links.length === MOST_LINKS && products.length === MOST_LINKS;
    if (!(isChain || (isBlock(links) && !disabled.has('blocks'))) || list.at(writer!).constant) return;
    const { exits } = links[links.length - 2];
    const isPrivate =
      exits.length === 1 &&
      exits[0].path.length === 0 &&
      !list.isNeededBeyond(x, [position]) &&
      readsIn(next).get(x)!.size === 1;
    const isFree = products.every(
      ({ anchor }) => !tiles.isTuned(anchor.attributes.shape) && !list.graph.decoded.has(anchor.inputs[1]),
    );
    const formOf = (): Form | undefined => (isBlock(links) ? blockForm(links, tiles) : chainForm(products, machine));
    const joined = isPrivate && isFree && formOf() && list.joined([position, writer!], links);
    if (joined) list.replace([position, writer!], joined);
  });
}
