/** A model's inputs and outputs. They keep ONNX's order of axes, so the same arrays serve ONNX Runtime and Scoria. */
import { GraphError, UnsupportedError } from '../../base/errors.js';
import { range } from '../../base/math.js';
import { DYNAMIC, formatShape, sameShape, type Shape } from '../../base/shape.js';
import { checkTensorType } from '../../graph/check.js';
import type { Value } from '../../graph/ir.js';
import type { GraphEmitter } from './emitter.js';
import type { OnnxGraph, OnnxPort } from './model.js';
import { rescale } from './rules/quantization.js';
import { storedShape, ImportedTensor } from './tensor.js';
import { codeOf, type DataType, dataTypeOf } from './types.js';

/** Older models list their weights among their inputs. */
export function inputPorts(graph: OnnxGraph): OnnxPort[] {
  const initialized = new Set(graph.initializers.map(({ name }) => name));
  return graph.inputs.filter(({ name }) => !initialized.has(name));
}

export function portType({ dataType }: OnnxPort): DataType {
  if (dataType === undefined) throw new UnsupportedError('it is a sequence, a map or an optional, not a tensor');
  return dataTypeOf(dataType);
}

function describe({ name, dims }: OnnxPort): string {
  return `${JSON.stringify(name)} [${dims?.map((dimension) => dimension ?? '?').join(',') ?? '*'}]`;
}

/** The shape of each input, where its rank is known. A named extent that one given shape fixes is fixed for all. */
export function resolveShapes(
  ports: readonly OnnxPort[],
  given: readonly (Shape | undefined)[],
): (Shape | undefined)[] {
  const named = new Map<string, number>();
  const fixed = ports.map((port, index) => {
    const [shape, { dims }] = [given[index], port];
    if (!shape || !dims) return shape;
    if (dims.length === 0 && sameShape(shape, [1])) return [];
    if (shape.length !== dims.length || dims.some((dim, axis) => typeof dim === 'number' && dim !== shape[axis])) {
      throw new GraphError(`input ${describe(port)} cannot take the shape ${formatShape(shape)}`.replace(/\s+/g, ' '));
    }
    dims.forEach((dim, axis) => typeof dim === 'string' && named.set(dim, shape[axis]));
    return shape;
  });
  const extentOf = (dim: number | string | undefined): number =>
    (typeof dim === 'string' ? named.get(dim) : dim) ?? DYNAMIC;
  return ports.map(({ dims }, index) => fixed[index] ?? dims?.map(extentOf));
}

export function requireStatic(ports: readonly OnnxPort[], shapes: readonly (Shape | undefined)[]): Shape[] {
  const open = ports.filter((_, index) => shapes[index]?.includes(DYNAMIC) ?? true);
  if (open.length === 0) return shapes as Shape[];
  const example = shapes[ports.indexOf(open[0])]?.map((extent) => (extent === DYNAMIC ? 1 : extent)) ?? [
    1, 3, 224, 224,
  ];
  const remedy = `give each a shape, as in --input-shape ${open[0].name}=${example.join('x')}`;
  throw new GraphError(
    `these inputs have free extents: ${open.map(describe).join(', ')}; ${remedy}`.replace(/\s+/g, ' '),
  );
}

/** The value of an input, and the tensor that rules see. A RESCALE takes off an unsigned type's offset. An empty input has no value. */
export function declareInput(emitter: GraphEmitter, port: OnnxPort, shape: Shape): [Value | undefined, ImportedTensor] {
  const type = portType(port);
  if (shape.includes(0)) return [undefined, ImportedTensor.constant(emitter, type, shape, [])];
  const value = { name: port.name, type: { element: type.element, shape: storedShape(shape) } };
  checkTensorType(value.type);
  const tensor = new ImportedTensor(emitter, type, value, range(shape.length));
  if (type.offset === 0) return [value, tensor];
  return [value, rescale(tensor, [1], { type, zeroPoint: 0 }, { inputZp: type.offset, inputUnsigned: true })];
}

/** What the port of an output does not tell. */
export interface OutputNote {
  readonly dataType: number;
  readonly isScalar: boolean;
  /** The true shape of an empty tensor. Its port then has one element, which means nothing. */
  readonly emptyShape?: Shape;
}

export function noteOf(y: ImportedTensor): OutputNote {
  return { dataType: codeOf(y.type), isScalar: y.rank === 0, emptyShape: y.size === 0 ? y.shape : undefined };
}

export function outputValue(y: ImportedTensor): Value {
  if (y.size === 0) return outputValue(y.like([1], [0]));
  const { type } = y;
  const packed = y.with(y.packed(), type, range(y.rank));
  checkTensorType(packed.value.type);
  if (type.offset === 0) return packed.value;
  return rescale(packed, [1], { type, zeroPoint: type.offset }, { outputUnsigned: true }).value;
}
