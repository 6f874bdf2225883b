/** Applies the operator table to one use of an operator: rejects it, or gives the types of its results. */
import { integerRange, isInteger, type ElementType } from '../base/element.js';
import { GraphError, LimitError } from '../base/errors.js';
import { byteSize, DYNAMIC, formatType, isShaped, type Shape, type TensorType } from '../base/shape.js';
import type { Node } from './ir.js';
import { isTensorOperand, sourceElement, type AttributeOperand, type TensorOperand } from './operands.js';
import { operatorRow, type AnyOperatorRow } from './operators.js';
import { formatAttributes } from './print.js';
import { errorIf, LEVEL, levelCheck } from './rules.js';
import type { Signature } from './signatures.js';

/** A node whose results may not exist yet. */
export type Application = Omit<Node, 'outputs'>;

type AttributeValues = Readonly<Record<string, unknown>>;

const LISTED_INPUTS = 8;
const LONGEST_LIST = 2 * LEVEL.rank;

/** Adds the operator, its place, its inputs and its attributes to a broken rule. Other errors pass unchanged. */
export function blame(error: unknown, { op, location, inputs, attributes }: Application): unknown {
  if (!(error instanceof GraphError || error instanceof LimitError)) return error;
  const types = inputs.slice(0, LISTED_INPUTS).map((input) => formatType(input.type));
  if (inputs.length > LISTED_INPUTS) types.push('…');
  const place = location === undefined ? '' : ` at ${location}`;
  error.message = `${op}(${types.join(', ')})${place}: ${error.message}${formatAttributes(attributes)}`;
  return error;
}

export function checkTensorType(type: TensorType): void {
  levelCheck(type.shape.length, LEVEL.rank, 'the rank of a tensor');
  for (const extent of type.shape) {
    if (extent !== DYNAMIC && !(Number.isInteger(extent) && extent >= 1)) {
      throw new GraphError(`every extent of ${formatType(type)} must be a whole number, at least 1`);
    }
  }
  if (isShaped(type) && byteSize(type) > LEVEL.tensorBytes) {
    levelCheck(byteSize(type), LEVEL.tensorBytes, `the size in bytes of ${formatType(type)}`);
  }
}

function checkRank({ name, ranks: [lowest, highest] }: TensorOperand, type: TensorType): void {
  if (type.unranked || (type.shape.length >= lowest && type.shape.length <= highest)) return;
  throw new GraphError(`${name} must have rank ${lowest}${highest > lowest ? ' or more' : ''}`);
}

function checkInputs(row: AnyOperatorRow, inputs: Application['inputs']): void {
  let next = 0;
  for (const operand of row.operands) {
    if (!isTensorOperand(operand)) continue;
    if (next >= inputs.length) throw new GraphError(`its input ${operand.name} is missing`);
    const end = operand.kind === 'tensors' ? inputs.length : next + 1;
    while (next < end) checkRank(operand, inputs[next++].type);
  }
  errorIf(next < inputs.length, 'it has too many inputs');
}

function isInt32(value: unknown): boolean {
  return typeof value === 'number' && (value | 0) === value;
}

function holds(element: ElementType, value: unknown): boolean {
  if (typeof value !== 'number') return false;
  if (element === 'bool') return value === 0 || value === 1;
  if (!isInteger(element)) return true;
  const [lowest, highest] = integerRange(element);
  return Number.isInteger(value) && value >= lowest && value <= highest;
}

/** What the attribute should have been, if it is not. */
function unmetForm(operand: AttributeOperand, value: unknown, element: ElementType): string | undefined {
  switch (operand.kind) {
    case 'int':
      return isInt32(value) ? undefined : 'an integer';
    case 'bool':
      return typeof value === 'boolean' ? undefined : 'true or false';
    case 'enum':
      return operand.cases.includes(value as string) ? undefined : `one of ${operand.cases.join(', ')}`;
    case 'ints':
    case 'shape': {
      const isList = Array.isArray(value) && value.length <= LONGEST_LIST && value.every(isInt32);
      if (isList && value.length === (operand.length ?? value.length)) return undefined;
      return `a list of ${operand.length ?? `at most ${LONGEST_LIST}`} 32-bit integers`;
    }
    case 'zeroPoint':
      if (element !== 'i8') return value === 0 ? undefined : `0 for ${element}`;
      return holds(element, value) ? undefined : 'a value of i8';
    case 'scalar':
    case 'element':
      return holds(element, value) ? undefined : `a value of ${element}`;
  }
}

function checkAttributes(node: Application, elements: readonly ElementType[], result: ElementType): void {
  for (const operand of operatorRow(node.op).operands) {
    if (isTensorOperand(operand)) continue;
    const value = (node.attributes as AttributeValues)[operand.key];
    // RESCALE's own rule knows the ranges of its zero points, which depend on its flags.
    const isFree = node.op === 'RESCALE' && operand.kind === 'zeroPoint';
    const element = 'of' in operand ? sourceElement(operand.of, elements, result) : result;
    const unmet = unmetForm(isFree ? { ...operand, kind: 'int' } : operand, value, element);
    if (unmet !== undefined) throw new GraphError(`${operand.name} must be ${unmet}`);
  }
}

function takes({ inputs }: Signature, elements: readonly ElementType[]): boolean {
  for (let i = 0; i < elements.length; i++) {
    if (elements[i] !== inputs[Math.min(i, inputs.length - 1)]) return false;
  }
  return true;
}

function formatSignature({ inputs, outputs, accumulator }: Omit<Signature, 'requires'>): string {
  const sum = accumulator === undefined ? '' : ` with acc_type ${accumulator}`;
  return `(${inputs.join(', ')})${outputs.length > 0 ? ` to ${outputs.join(', ')}` : ''}${sum}`;
}

/** The first of the operator's signatures that agrees with all that is given. */
export function findSignature(
  op: Node['op'],
  inputs: readonly ElementType[],
  outputs: readonly ElementType[] = [],
  accumulator?: ElementType,
): Signature {
  const { signatures } = operatorRow(op);
  for (const candidate of signatures) {
    if (!takes(candidate, inputs) || (accumulator !== undefined && candidate.accumulator !== accumulator)) continue;
    if (outputs.every((element, i) => element === candidate.outputs[i])) return candidate;
  }
  const near = signatures.filter((candidate) => candidate.inputs[0] === inputs[0]);
  const remedy =
    near.length > 0
      ? near.map(formatSignature).join(' or ')
      : `a first input of ${[...new Set(signatures.map((candidate) => candidate.inputs[0]))].join(', ')}`;
  const wanted = formatSignature({ inputs: inputs.slice(0, LISTED_INPUTS), outputs, accumulator });
  throw new GraphError(`the element types ${wanted} are not allowed; it takes ${remedy}`);
}

function replaceExtents(shape: Shape, from: number, to: number): Shape {
  return shape.includes(from) ? shape.map((extent) => (Object.is(extent, from) ? to : extent)) : shape;
}

/**
 * Checks every rule and returns the results' types, with `DYNAMIC` where the inputs leave an extent open.
 * `resultElements` picks among the signatures. Pass what is thrown through `blame`.
 */
export function resultTypes(node: Application, resultElements: readonly ElementType[]): TensorType[] {
  const row = operatorRow(node.op);
  const attributes = node.attributes as AttributeValues;
  const elements = node.inputs.map((input) => input.type.element);
  checkInputs(row, node.inputs);
  const { outputs } = findSignature(node.op, elements, resultElements, attributes.accumulator as ElementType);
  checkAttributes(node, elements, outputs[0]);
  if (node.inputs.some((input) => input.type.unranked)) {
    return outputs.map((element) => ({ element, shape: [], unranked: true }));
  }
  const shapes = node.inputs.map((input) => replaceExtents(input.type.shape, DYNAMIC, NaN));
  return row.rule({ attributes, shapes, elements, result: outputs[0] }).map((shape, i) => {
    errorIf(Math.min(...shape) < 1, 'the result must not be empty');
    const type = { element: outputs[i], shape: replaceExtents(shape, NaN, DYNAMIC) };
    checkTensorType(type);
    return type;
  });
}

/** All that two descriptions of one tensor say about its shape, or undefined if they disagree. */
export function mergeShapes(declared: TensorType, found: Omit<TensorType, 'element'>): TensorType | undefined {
  if (found.unranked) return declared;
  if (declared.unranked) return { element: declared.element, shape: found.shape };
  // SPIR-V and Vulkan have no rank 0, and store such a tensor as [1].
  const rank = declared.shape.length;
  if (rank === 0 && found.shape.length === 1 && found.shape[0] === 1) return declared;
  const known = rank === 1 && found.shape.length === 0 ? [1] : found.shape;
  if (known.length !== rank) return undefined;
  for (let axis = 0; axis < rank; axis++) {
    const extent = declared.shape[axis];
    if (extent !== known[axis] && extent !== DYNAMIC && known[axis] !== DYNAMIC) return undefined;
  }
  if (isShaped(declared)) return declared;
  return { ...declared, shape: declared.shape.map((extent, axis) => (extent === DYNAMIC ? known[axis] : extent)) };
}

/** Checks a node against what it declares, and returns its results' types with all that is known of their shapes. */
export function checkNode(node: Node): TensorType[] {
  try {
    const found = resultTypes(
      node,
      node.outputs.map((output) => output.type.element),
    );
    errorIf(found.length !== node.outputs.length, 'it has too few results');
    return node.outputs.map(({ type }, i) => {
      const merged = mergeShapes(type, found[i]);
      if (merged === undefined) {
        throw new GraphError(`the result must be ${formatType(found[i])}, but is declared as ${formatType(type)}`);
      }
      if (!isShaped(found[i])) checkTensorType(merged);
      return merged;
    });
  } catch (error) {
    throw blame(error, node);
  }
}

/** Replaces the `DYNAMIC` that RESHAPE and SLICE may hold with the extent that it stands for. */
export function resolveAttributes(node: Node): Node {
  const { type } = node.outputs[0];
  if (node.op === 'RESHAPE' && node.attributes.shape.includes(DYNAMIC) && isShaped(type)) {
    return { ...node, attributes: { shape: type.shape } };
  }
  if (node.op === 'SLICE' && node.attributes.size.includes(DYNAMIC) && isShaped(type)) {
    return { ...node, attributes: { ...node.attributes, size: type.shape } };
  }
  return node;
}
