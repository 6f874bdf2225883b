/** The table of idioms, and the passes between a graph's TOSA form and its form with idioms as single nodes. */
import { nodesBetween } from '../dataflow.js';
import type { AnyNode, Dataflow, Node, Source, Value } from '../ir.js';
import { OPERATORS } from '../operators.js';
import { rewrite, type Rule } from '../rewrite.js';
import { DIVIDE } from './division.js';
import { GROUPED_CONV2D } from './grouped-convolution.js';
import type { Idiom } from './idiom.js';
import { REMAINDER } from './remainder.js';
import { REMAP } from './remap.js';
import { SQRT } from './root.js';

export const IDIOMS = { DIVIDE, GROUPED_CONV2D, REMAINDER, REMAP, SQRT };

export type IdiomName = keyof typeof IDIOMS;

export interface IdiomNodeOf<Op extends IdiomName> extends AnyNode {
  readonly op: Op;
  readonly attributes: (typeof IDIOMS)[Op] extends Idiom<infer Attributes> ? Attributes : never;
}

export type IdiomNode<Op extends IdiomName = IdiomName> = { [Name in Op]: IdiomNodeOf<Name> }[Op];

export const IDIOM_NAMES = Object.keys(IDIOMS) as readonly IdiomName[];

export function isIdiom(node: AnyNode): node is IdiomNode {
  return Object.hasOwn(IDIOMS, node.op);
}

/** The operators of the source model that these nodes stand for. Those that compute come before views. */
export function sourcesOf(nodes: readonly AnyNode[]): Source[] {
  const sources = nodes.flatMap((node) => node.sources ?? ({ op: node.op, location: node.location } as Source));
  const isView = ({ op }: Source): boolean => OPERATORS[op].category === 'view';
  return [...sources.filter((source) => !isView(source)), ...sources.filter(isView)];
}

export function recognitionRule<N extends AnyNode>(op: IdiomName): Rule<N | IdiomNode> {
  const idiom: Idiom<object> = IDIOMS[op];
  return {
    name: `recognize ${op}`,
    ops: idiom.endsIn,
    apply(node, b): Value | undefined {
      const [result] = node.outputs;
      const guess = idiom.recognize(b, node as AnyNode as Node);
      if (!guess || idiom.spell(b, guess.inputs, guess.attributes) !== result) return undefined;
      const sources = sourcesOf(nodesBetween((value) => b.producerOf(value), guess.inputs, [result]));
      return b.add({ op, ...guess, outputs: [{ ...result }], location: node.location, sources } as IdiomNode)[0];
    },
  };
}

export function spellingRule<N extends AnyNode>(op: IdiomName): Rule<N | IdiomNode> {
  const idiom: Idiom<object> = IDIOMS[op];
  return { name: `spell ${op}`, ops: [op], apply: (node, b) => idiom.spell(b, node.inputs, node.attributes!) };
}

export function recognizeIdioms<N extends AnyNode>(
  graph: Dataflow<N | IdiomNode>,
  names: readonly IdiomName[] = IDIOM_NAMES,
  applied?: Map<string, number>,
): Dataflow<N | IdiomNode> {
  return rewrite(graph, names.map(recognitionRule<N>), applied);
}

export function spellIdioms<N extends AnyNode>(graph: Dataflow<N | IdiomNode>): Dataflow<N> {
  return rewrite(graph, IDIOM_NAMES.map(spellingRule<N>)) as Dataflow<N>;
}
