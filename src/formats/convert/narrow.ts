/**
 * Narrows f32 to f16. Each value is kept in whichever of the two types its users want, with a CAST where they differ, so
 * integers, custom operators and operators that have no f16 form (the FFTs) are left as they are.
 */
import type { ElementType } from '../../base/element.js';
import { decodeElements, encodeElements } from '../../base/elements.js';
import { largestFinite, roundToFloat } from '../../base/float.js';
import type { Node, Value } from '../../graph/ir.js';
import { operatorRow } from '../../graph/operators.js';
import type { Model, ModelNode } from '../tosa/model.js';

export const TYPE_NARROWINGS = ['none', 'full', 'partial', 'full_preserve_io'] as const;

/** `partial` keeps accumulators in f32; `full_preserve_io` keeps the model's inputs and outputs. */
export type TypeNarrowing = (typeof TYPE_NARROWINGS)[number];

function narrow(element: ElementType): ElementType {
  return element === 'f32' ? 'f16' : element;
}

export function narrowTypes(model: Model, mode: TypeNarrowing): Model {
  if (mode === 'none') return model;
  const nodes: ModelNode[] = [];
  /** For each original value, its forms so far. The first is the one that was defined. */
  const forms = new Map<Value, Value[]>();

  function define(value: Value, element: ElementType): Value {
    const form = { name: value.name, type: { ...value.type, element } };
    forms.set(value, [form]);
    return form;
  }

  function use(value: Value, element: ElementType): Value {
    const known = forms.get(value) ?? [value];
    let form = known.find(({ type }) => type.element === element);
    if (form) return form;
    form = known[0].constant ? convertConstant(known[0], element) : { type: { ...value.type, element } };
    if (!form.constant) nodes.push({ op: 'CAST', attributes: {}, inputs: [known[0]], outputs: [form] });
    forms.set(value, [...known, form]);
    return form;
  }

  const atInterface = ({ type }: Value): ElementType =>
    mode === 'full_preserve_io' ? type.element : narrow(type.element);
  const inputs = model.inputs.map((value) => define(value, atInterface(value)));
  for (const node of model.nodes) {
    if (node.op === 'CAST' && narrow(node.inputs[0].type.element) === narrow(node.outputs[0].type.element)) {
      forms.set(node.outputs[0], [use(node.inputs[0], narrow(node.inputs[0].type.element))]);
      continue;
    }
    const narrows = node.op !== 'CUSTOM' && hasNarrowForm(node);
    const elementOf = ({ type }: Value): ElementType => (narrows ? narrow(type.element) : type.element);
    nodes.push({
      ...(narrows ? narrowAttributes(node, mode) : node),
      inputs: node.inputs.map((value) => use(value, elementOf(value))),
      outputs: node.outputs.map((value) => define(value, elementOf(value))),
    });
  }
  const outputs = model.outputs.map((value) => use(value, atInterface(value)));
  const constants = model.constants?.flatMap((value) => forms.get(value) ?? value);
  return { ...model, inputs, outputs, nodes, constants };
}

function hasNarrowForm({ op, inputs, outputs }: Node): boolean {
  const agree = (elements: readonly ElementType[], values: readonly Value[]): boolean =>
    values.every(({ type }, index) => narrow(type.element) === elements[Math.min(index, elements.length - 1)]);
  return operatorRow(op).signatures.some((form) => agree(form.inputs, inputs) && agree(form.outputs, outputs));
}

function narrowAttributes(node: Node, mode: TypeNarrowing): Node {
  const attributes: Record<string, unknown> = { ...node.attributes };
  const element = node.inputs[0].type.element;
  // bf16 has no narrower accumulator.
  if (mode !== 'partial' && narrow(element) === 'f16' && attributes.accumulator === 'f32')
    attributes.accumulator = 'f16';
  for (const operand of operatorRow(node.op).operands) {
    if (element !== 'f32' || !('of' in operand) || operand.of !== 0) continue;
    attributes[operand.key] = roundToFloat('f16', attributes[operand.key] as number);
  }
  return { ...node, attributes } as Node;
}

function convertConstant({ type, name, constant }: Value, element: ElementType): Value {
  let bytes: Uint8Array | undefined;
  const read = (): Uint8Array =>
    (bytes ??= encodeElements(element, saturate(decodeElements(type.element, constant!.read()), element)));
  return { type: { ...type, element }, name, constant: { read } };
}

/** A finite constant stays finite: transformers multiply their masks by the lowest f32, and 0 × ∞ is NaN. */
function saturate(values: Float64Array, element: ElementType): Float64Array {
  const largest = element === 'f16' ? largestFinite('f16') : Infinity;
  for (let i = 0; i < values.length; i++) {
    if (Math.abs(values[i]) > largest && Number.isFinite(values[i])) values[i] = Math.sign(values[i]) * largest;
  }
  return values;
}
