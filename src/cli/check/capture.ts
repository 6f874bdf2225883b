/**
 * Reads what the layer saves under `SCORIA_CAPTURE`: for each graph pipeline, a folder with `capture.json` (the
 * compiler's request), `module.spv`, `constant-ID.bin`, and `tensor-SET-BINDING-ELEMENT.bin` from its first dispatch.
 */
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { wordsOf } from '../../base/byte-source.js';
import { ELEMENT_BYTES } from '../../base/element.js';
import { FormatError, ScoriaError, UnsupportedError } from '../../base/errors.js';
import { sum } from '../../base/math.js';
import { byteSize, formatType, packedStrides, type TensorType } from '../../base/shape.js';
import type { HostTensor } from '../../base/tensor.js';
import { loadPipelineGraph } from '../../compiler/load.js';
import type { Graph } from '../../graph/ir.js';
import { attempt, concerning } from '../../host/errors.js';
import { parseFile, readBytes, readText } from '../../host/read.js';

const CAPTURE_VERSION = 1;
const DESCRIPTION = 'capture.json';

const count = z.int().nonnegative();
const tensor = z.object({ format: count, shape: z.array(count), strides: z.array(count).optional() });
const REQUEST = z.object({
  entryPoint: z.string(),
  settings: z.record(z.string(), z.string()),
  specialization: z.array(z.object({ id: count, bytes: z.array(count) })),
  constants: z.array(z.object({ id: count, tensor })),
  resources: z.array(
    z.object({ set: count, binding: count, arrayElement: count, descriptorType: count, tensor: tensor.optional() }),
  ),
});

export interface Capture {
  readonly graph: Graph;
  /** Undefined where the pipeline was never dispatched. */
  readonly inputs: readonly (HostTensor | undefined)[];
  /** The compiler's settings in the application. */
  readonly settings: Readonly<Record<string, string>>;
}

/** The folder itself if it is one pipeline's, and otherwise those of its pipelines. */
export function findCaptures(folder: string): string[] {
  const isCapture = (path: string): boolean => existsSync(join(path, DESCRIPTION));
  if (isCapture(folder)) return [folder];
  const names = attempt(`read ${folder}`, () => readdirSync(folder));
  const inOrder = names.sort(new Intl.Collator('en', { numeric: true }).compare);
  const captures = inOrder.map((name) => join(folder, name)).filter(isCapture);
  if (captures.length > 0) return captures;
  throw new ScoriaError(`${folder} holds no capture: make one with \`scoria launch --capture ${folder} -- PROGRAM\``);
}

/** The request in a `capture.json`, which may be of any kind. */
export function parseCapture(text: string): unknown {
  let description: { version?: unknown; request?: unknown } | null;
  try {
    description = JSON.parse(text) as typeof description;
  } catch {
    throw new FormatError('it is not valid JSON');
  }
  if (description?.version !== CAPTURE_VERSION) throw new UnsupportedError(`it is not of version ${CAPTURE_VERSION}`);
  return description.request;
}

export function parseDescription(text: string): z.infer<typeof REQUEST> {
  const { data, error } = REQUEST.safeParse(parseCapture(text));
  if (!data) throw new FormatError(`${JSON.stringify(['request', ...error.issues[0].path].join('.'))} is malformed`);
  return data;
}

export function readCapture(folder: string): Capture {
  const text = readText(join(folder, DESCRIPTION));
  const request = concerning(join(folder, DESCRIPTION), () => parseDescription(text));
  const module = wordsOf(readBytes(join(folder, 'module.spv')));
  const readConstant = (id: number): Uint8Array => readBytes(join(folder, `constant-${id}.bin`));
  const { graph, inputSlots } = concerning(folder, () => loadPipelineGraph(request, { module, readConstant }));
  const inputs = inputSlots.map(({ set, binding, arrayElement }, index) => {
    const path = join(folder, `tensor-${set}-${binding}-${arrayElement}.bin`);
    const resource = request.resources.find(
      (each) => each.set === set && each.binding === binding && each.arrayElement === arrayElement,
    );
    const { type } = graph.inputs[index];
    return existsSync(path) ? parseFile(path, (bytes) => unpack(bytes, type, resource?.tensor?.strides)) : undefined;
  });
  return { graph, inputs, settings: request.settings };
}

/** A file of the packed size is packed. Any other follows the strides. */
function unpack(stored: Uint8Array, type: TensorType, strides: readonly number[] | undefined): HostTensor {
  const { element, shape } = type;
  const width = ELEMENT_BYTES[element];
  if (stored.length === byteSize(type)) return { ...type, bytes: stored };
  const reach =
    strides?.length === shape.length ? sum(shape.map((extent, axis) => (extent - 1) * strides[axis])) : Infinity;
  if (!strides || Math.max(reach + width, byteSize(type)) > stored.length) {
    throw new FormatError(`its ${stored.length} bytes do not hold ${formatType(type)}`);
  }
  const bytes = new Uint8Array(byteSize(type));
  const packed = packedStrides(shape, width);
  for (let to = 0; to < bytes.length; to += width) {
    const from = sum(shape.map((extent, axis) => (Math.floor(to / packed[axis]) % extent) * strides[axis]));
    bytes.set(stored.subarray(from, from + width), to);
  }
  return { ...type, bytes };
}
