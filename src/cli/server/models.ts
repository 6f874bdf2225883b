/** `import scoria`: models on NumPy's arrays, over the public API. An array is its type's name, its shape and its bytes. */
import * as z from 'zod';
import { bytesOf } from '../../base/byte-source.js';
import { storedValues, type StoredType } from '../../base/convert-values.js';
import { ELEMENT_BYTES, type ElementType } from '../../base/element.js';
import { tensorValues } from '../../base/elements.js';
import { UsageError } from '../../base/errors.js';
import type { TypedArray } from '../../gpu/compute/array.js';
import type { ModelInput } from '../../runtime/model-inputs.js';
import { loadModel, type Model, type ModelOptions } from '../../runtime/model.js';
import type { ModelOutput, Port } from '../../runtime/ports.js';
import type { ModelState } from '../../runtime/state.js';
import { byteString, call, Remote, type ServerCall, type Calls } from './calls.js';

/** The element types, by the names that NumPy and `ml_dtypes` have for them. */
const STORED_TYPES: Readonly<Record<string, StoredType>> = {
  bool: { element: 'bool' },
  int8: { element: 'i8' },
  uint8: { element: 'i8', unsigned: true },
  int16: { element: 'i16' },
  uint16: { element: 'i16', unsigned: true },
  int32: { element: 'i32' },
  uint32: { element: 'i32', unsigned: true },
  int64: { element: 'i64' },
  uint64: { element: 'i64', unsigned: true },
  float8_e4m3fn: { element: 'fp8e4m3' },
  float8_e5m2: { element: 'fp8e5m2' },
  bfloat16: { element: 'bf16' },
  float16: { element: 'f16' },
  float32: { element: 'f32' },
  float64: { element: 'f64' },
};

/** NumPy lacks these, and float32 holds each of their values. */
const WIDENED: readonly ElementType[] = ['bf16', 'fp8e4m3', 'fp8e5m2'];

const ARRAY = z.object({
  dtype: z.string(),
  shape: z.array(z.int()),
  bytes: byteString,
  is_list: z.boolean().optional(),
});
const INPUTS = z.union([z.array(ARRAY), z.record(z.string(), ARRAY)]);
type HostArray = z.output<typeof ARRAY>;

export const FUNCTIONS: Calls = {
  // `loadModel` checks the options.
  load: call({ source: z.union([z.string(), byteString]), options: z.looseObject({}) }, ({ source, options }) =>
    remoteModel(loadModel(source, options as ModelOptions)),
  ),
};

function remoteModel(model: Model): Remote {
  const methods: Calls = {
    describe: () => ({
      inputs: model.inputs.map(describe),
      outputs: model.outputs.map(describe),
      output_names: model.outputNames,
      device_name: model.deviceName,
      fallback_reason: model.fallbackReason ?? null,
    }),
    run: runCall(model),
    createState: call({ links: z.record(z.string(), z.string()).optional() }, ({ links }) =>
      remoteState(model, model.createState(links)),
    ),
    measure: call({ inputs: INPUTS, options: z.looseObject({}) }, ({ inputs, options }) =>
      model.measure(modelInputs(inputs), options),
    ),
  };
  return new Remote(methods, () => model.dispose());
}

function remoteState(model: Model, state: ModelState): Remote {
  const methods: Calls = {
    run: runCall(model, state),
    read: call({ input: z.string() }, async ({ input }) => arrayOf(await state.read(input))),
    reset: () => state.reset(),
  };
  return new Remote(methods, () => state.dispose());
}

function runCall(model: Model, state?: ModelState): ServerCall {
  return call({ inputs: INPUTS, outputs: z.array(z.union([z.string(), z.int()])).optional() }, ({ inputs, outputs }) =>
    model.runSync(modelInputs(inputs), { outputs, state }).map(arrayOf),
  );
}

function modelInputs(arrays: z.output<typeof INPUTS>): ModelInput[] | Record<string, ModelInput> {
  if (Array.isArray(arrays)) return arrays.map(inputOf);
  return Object.fromEntries(Object.entries(arrays).map(([name, array]) => [name, inputOf(array)]));
}

function inputOf({ dtype, shape, bytes, is_list }: HostArray): ModelInput {
  if (!Object.hasOwn(STORED_TYPES, dtype)) throw new UsageError(`a model takes no array of ${dtype}`);
  const type = STORED_TYPES[dtype];
  // The numbers of a list have no type of their own, so its integers suit a float.
  if (is_list) return { data: Array.from(storedValues(bytes, type), (value) => value as number), shape };
  // A Uint16Array would be taken for the bits of 16-bit floats.
  if (dtype === 'uint16') return { data: Uint32Array.from(storedValues(bytes, type), Number), shape };
  // JavaScript has no typed arrays of these, so they go as tensors.
  if (['bool', 'f16', ...WIDENED].includes(type.element)) return { element: type.element as ElementType, shape, bytes };
  return { data: storedValues(bytes, type) as TypedArray, shape };
}

function dtypeOf({ element, unsigned }: Port): string {
  if (element === 'bool') return 'bool';
  if (!element.startsWith('i')) return element === 'f16' ? 'float16' : 'float32';
  return `${unsigned ? 'u' : ''}int${8 * ELEMENT_BYTES[element]}`;
}

function describe(port: Port): object {
  return { name: port.name, shape: port.shape, dtype: dtypeOf(port) };
}

function arrayOf(output: ModelOutput): HostArray & { name: string } {
  const data = WIDENED.includes(output.element) ? Float32Array.from(tensorValues(output)) : output.bytes;
  return { name: output.name, dtype: dtypeOf(output), shape: [...output.dims], bytes: bytesOf(data) };
}
