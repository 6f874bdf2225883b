/**
 * Moves operators between f32 and f16. Each value is kept in whichever of the two types its users want, with a CAST where
 * they differ, so integers, custom operators and operators that have no f16 form (the FFTs) are left as they are.
 */
import type { ElementType } from '../../base/element.js';
import { decodeElements, encodeElements } from '../../base/elements.js';
import { UnsupportedError } from '../../base/errors.js';
import { largestFinite, roundToFloat } from '../../base/float.js';
import { elementCount } from '../../base/shape.js';
import { FixedValues } from '../../graph/dataflow.js';
import {
  type AnyNode,
  type ConstantData,
  constantValue,
  type Dataflow,
  type Node,
  type Value,
} from '../../graph/ir.js';
import { NodeBuilder } from '../../graph/node-builder.js';
import { isOperator, operatorRow } from '../../graph/operators.js';
import { categoryOf, choosePrecision, isFloatCast, isHalfOrSingle, type Precision } from './precision.js';

export const TYPE_NARROWINGS = ['none', 'full', 'partial', 'full_preserve_io'] as const;

/** `partial` keeps the accumulators of products in f32; `full_preserve_io` keeps the model's inputs and outputs. */
export type TypeNarrowing = (typeof TYPE_NARROWINGS)[number];

type Retypable = Dataflow<AnyNode> & { readonly constants?: readonly Value[] };

export interface NarrowOptions {
  /** A larger constant is not converted, but gets a CAST. */
  readonly maxElements?: number;
  /** Adds back what large biases lose in f16. Scoria's compiler does that for nothing, and others would not. */
  readonly splitsBiases?: boolean;
  /** Is told of each value of the given graph that is rounded to f16. */
  readonly onRounded?: (value: Value) => void;
}

interface Retyping extends NarrowOptions, Precision {
  readonly mode: TypeNarrowing;
}

const LARGEST_HALF = largestFinite('f16');
const LEAST_SPLIT_BIAS = 1;

function narrow(element: ElementType): ElementType {
  return element === 'f32' ? 'f16' : element;
}

function widen(element: ElementType): ElementType {
  return element === 'f16' ? 'f32' : element;
}

/** Narrows f32 to f16, but for sums and what follows from them. */
export function narrowTypes<G extends Retypable>(graph: G, mode: TypeNarrowing, options: NarrowOptions = {}): G {
  return mode === 'none' ? graph : retype(graph, { ...options, ...choosePrecision(graph, () => false), mode });
}

/** Gives a graph that is in f16 already the f32 statistics that a narrowed one has. */
export function widenStatistics<G extends Retypable>(graph: G, mustRound: (cast: AnyNode) => boolean): G {
  const hasHalves = graph.nodes.some(({ outputs }) => outputs[0].type.element === 'f16');
  return hasHalves ? retype(graph, { ...choosePrecision(graph, mustRound), mode: 'none' }) : graph;
}

/** Computes in f32 whatever is not a cast. `onWidened` is told what stands for each input and result. */
export function widenAll<G extends Retypable>(graph: G, onWidened: (value: Value, original: Value) => void): G {
  const wide = new Set(graph.nodes.filter((node) => node.op !== 'CAST' && node.op !== 'CUSTOM'));
  const unrounded = new Set([...wide].flatMap(({ outputs }) => outputs));
  return retype(
    graph,
    { wide, unrounded, scorings: new Set(), masks: new Set(), mode: 'none', maxElements: 0 },
    onWidened,
  );
}

function retype<G extends Retypable>(graph: G, plan: Retyping, onDefined?: (form: Value, original: Value) => void): G {
  const { mode, wide, unrounded, scorings, masks, maxElements = Infinity, onRounded } = plan;
  const usual = (element: ElementType): ElementType => (mode === 'none' ? element : narrow(element));
  const b = new NodeBuilder();
  const fixed = new FixedValues(graph.nodes);
  /** For each original value, its forms so far. The first is the one from which others are cast. */
  const forms = new Map<Value, Value[]>();
  /** The f32 results of wide operators, which an output may take before they are rounded. */
  const exact = new Map<Value, Value>();

  function define(value: Value, element: ElementType): Value {
    const form = { name: value.name, type: { ...value.type, element } };
    forms.set(value, [form]);
    onDefined?.(form, value);
    if (element === 'f16') onRounded?.(value);
    return form;
  }

  function use(value: Value, element: ElementType): Value {
    if (!forms.has(value)) forms.set(value, [value]);
    const known = forms.get(value)!;
    const found = known.find(({ type }) => type.element === element);
    if (found) return found;
    const [source] = known;
    const isMask = element === 'f16' && masks.has(value);
    const isRead = source.constant && elementCount(source.type.shape) <= maxElements;
    if (element === 'f16' && !isMask) onRounded?.(value);
    if (element === 'f16' && !isMask && !isRead && source.constant) expectHalves(source.constant, b.location);
    const form = isRead
      ? convertConstant(source, element, isMask, b.location)
      : cast(isMask && (fixed.has(value) || unrounded.has(value)) ? saturated(b, source) : source, element);
    known.push(form);
    return form;
  }

  function cast(x: Value, element: ElementType): Value {
    const outputs = [{ type: { ...x.type, element } }];
    return b.append({ op: 'CAST', attributes: {}, inputs: [x], outputs, location: b.location })[0];
  }

  const atInterface = ({ type }: Value): ElementType =>
    mode === 'full_preserve_io' ? type.element : usual(type.element);
  // The convolutions of a grouped one must stay as its idiom spells them.
  const sliced = new Set(graph.nodes.flatMap(({ op, outputs }) => (op === 'SLICE' ? outputs : [])));
  const inputs = graph.inputs.map((value) => define(value, atInterface(value)));
  for (const node of graph.nodes) {
    const [[operand], [result], isWide] = [node.inputs, node.outputs, wide.has(node)];
    b.location = node.location;
    if (isFloatCast(node) && (isWide || mode !== 'none')) {
      forms.set(result, [use(operand, isWide && unrounded.has(operand) ? 'f32' : usual(operand.type.element))]);
      continue;
    }
    // Weights are worked out in their own type, and rounded once.
    const isWeightArithmetic = fixed.has(result) && categoryOf(node) !== 'view';
    // The scores of attention are the f32 sums of f16 factors.
    if (scorings.has(node)) {
      const inputs = node.inputs.map((value) => use(value, usual(value.type.element)));
      b.append({ ...node, inputs, outputs: [define(result, 'f32')] });
      continue;
    }
    const wanted = isWide ? widen : isWeightArithmetic ? undefined : usual;
    const change = wanted && hasForm(node, wanted) ? wanted : (element: ElementType): ElementType => element;
    const parts = plan.splitsBiases && change('f32') === 'f16' && !sliced.has(operand) ? biasParts(node) : undefined;
    const narrowed = {
      ...node,
      ...(change(operand?.type.element) === 'f16' &&
        mode !== 'none' &&
        isOperator(node) &&
        narrowAttributes(node, mode)),
      inputs: node.inputs.map((value, at) => (parts && at === 2 ? parts[0] : use(value, change(value.type.element)))),
      outputs: node.outputs.map((value) => define(value, change(value.type.element))),
    };
    if (parts) {
      const [sums] = b.append({ ...narrowed, outputs: [{ type: narrowed.outputs[0].type }] });
      b.append({
        op: 'ADD',
        attributes: {},
        inputs: [sums, parts[1]],
        outputs: narrowed.outputs,
        location: node.location,
      });
    } else b.append(narrowed);
    if (isWide && !unrounded.has(result) && isHalfOrSingle(result)) {
      exact.set(result, forms.get(result)![0]);
      forms.set(result, [use(result, usual(result.type.element))]);
    }
  }
  const outputs = graph.outputs.map((value) => {
    const element = atInterface(value);
    return (element === 'f32' ? exact.get(value) : undefined) ?? use(value, element);
  });
  const constants = graph.constants?.flatMap((value) => forms.get(value) ?? value);
  return { ...graph, inputs, outputs, nodes: b.all, constants };
}

/**
 * A folded batch norm leaves a large bias that cancels most of the sum, so its rounding error outweighs all others. These
 * are the bias in f16 and the rest of it, for each channel.
 */
function biasParts({ op, inputs: [, , bias] }: AnyNode): Value[] | undefined {
  if ((op !== 'CONV2D' && op !== 'DEPTHWISE_CONV2D') || bias.type.element !== 'f32' || !bias.constant) return undefined;
  const values = decodeElements('f32', bias.constant.read());
  const largest = values.reduce((most, each) => Math.max(most, Math.abs(each)), 0);
  if (values.length < 2 || !(largest >= LEAST_SPLIT_BIAS && largest <= LARGEST_HALF)) return undefined;
  const rest = values.map((each) => each - roundToFloat('f16', each));
  return [
    constantValue({ element: 'f16', shape: bias.type.shape }, encodeElements('f16', values)),
    constantValue({ element: 'f16', shape: [1, 1, 1, values.length] }, encodeElements('f16', rest)),
  ];
}

function hasForm(node: AnyNode, change: (element: ElementType) => ElementType): boolean {
  if (!isOperator(node)) return node.op === 'DIVIDE' || node.op === 'SQRT';
  const agree = (elements: readonly ElementType[], values: readonly Value[]): boolean =>
    values.every(({ type }, index) => change(type.element) === elements[Math.min(index, elements.length - 1)]);
  const { signatures } = operatorRow(node.op);
  return signatures.some((form) => agree(form.inputs, node.inputs) && agree(form.outputs, node.outputs));
}

function narrowAttributes(node: Node, mode: TypeNarrowing): { attributes: object } {
  const attributes: Record<string, unknown> = { ...node.attributes };
  if (mode !== 'partial' && node.op !== 'AVG_POOL2D' && attributes.accumulator === 'f32')
    attributes.accumulator = 'f16';
  for (const operand of operatorRow(node.op).operands) {
    if ('of' in operand && operand.of === 0)
      attributes[operand.key] = roundToFloat('f16', attributes[operand.key] as number);
  }
  return { attributes };
}

/** A finite mask stays finite: transformers multiply theirs by the lowest f32, and 0 × ∞ is NaN. */
function saturated(b: NodeBuilder, x: Value): Value {
  const clamped = b.elementwise('CLAMP', { min: -LARGEST_HALF, max: LARGEST_HALF, nanMode: 'propagate' }, [x]);
  const isHidden = b.elementwise('EQUAL', {}, [x, b.literal('f32', x.type.shape.length, -Infinity)], 'bool');
  return b.elementwise('SELECT', {}, [isHidden, x, clamped]);
}

function overflowingWeight(weight: number, user: string = 'the model'): UnsupportedError {
  return new UnsupportedError(`${user} has the weight ${weight}, which overflows f16: do not narrow it`);
}

const fitting = new WeakSet<ConstantData>();

/** The device rounds large f32 constants, and cannot refuse one. So each is looked through here, once. */
function expectHalves(constant: ConstantData, user?: string): void {
  if (fitting.has(constant)) return;
  const given = constant.read();
  const bytes = given.byteOffset % 4 === 0 ? given : new Uint8Array(given);
  const weights = new Float32Array(bytes.buffer, bytes.byteOffset, bytes.length / 4);
  for (let i = 0; i < weights.length; i++) {
    if (Math.abs(weights[i]) > LARGEST_HALF && Number.isFinite(weights[i])) throw overflowingWeight(weights[i], user);
  }
  fitting.add(constant);
}

function convertConstant({ type, name, constant }: Value, element: ElementType, isMask: boolean, user?: string): Value {
  let bytes: Uint8Array | undefined;
  const convert = (): Uint8Array => {
    const values = decodeElements(type.element, constant!.read());
    for (let i = 0; element === 'f16' && i < values.length; i++) {
      if (!(Math.abs(values[i]) > LARGEST_HALF && Number.isFinite(values[i]))) continue;
      if (!isMask) throw overflowingWeight(values[i], user);
      values[i] = Math.sign(values[i]) * LARGEST_HALF;
    }
    return encodeElements(element, values);
  };
  return { type: { ...type, element }, name, constant: { read: () => (bytes ??= convert()) } };
}
