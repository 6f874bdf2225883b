/** What an application will ask the compiler for: worked out from its model, or read from what the layer saved. */
import { join } from 'node:path';
import { z } from 'zod';
import { wordsOf } from '../../base/byte-source.js';
import { FormatError, UsageError } from '../../base/errors.js';
import { DescriptorType } from '../../base/generated/vulkan.js';
import { DYNAMIC, formatShape } from '../../base/shape.js';
import type { CompilerHost, GraphRequest, TensorDescription } from '../../compiler/plan/request.js';
import { chooseEntryPoint, readConstant, shapeModel } from '../../compiler/workload/graph-segment.js';
import { type PlannedSegment, planWorkload } from '../../compiler/workload/plan.js';
import { tensorLayout, type TensorSpec } from '../../compiler/workload/tensor-layout.js';
import type { InputShapes } from '../../formats/tosa/input-shapes.js';
import type { VgfModel, VgfModule } from '../../formats/vgf/model.js';
import { concerning } from '../../host/errors.js';
import { readBytes, readText } from '../../host/read.js';
import { SpirvModule } from '../../spirv/module.js';
import { findCaptures, parseCapture } from '../check/capture.js';

export interface CompileJob extends Pick<CompilerHost, 'module'> {
  /** What messages call it. */
  readonly name: string;
  /** A `CompileRequest` without its device, settings and tuning table. */
  readonly request: { readonly kind: string };
  readonly readConstant: (id: number) => Uint8Array;
}

function jobWithoutConstants(name: string, kind: string, module: Uint32Array): CompileJob {
  return { name, request: { kind }, module, readConstant: (): Uint8Array => new Uint8Array() };
}

/** Any application may copy a tensor with padded rows. */
export const COPY_JOB: CompileJob = jobWithoutConstants('tensor copies', 'copy', new Uint32Array());

function describeTensor(spec: TensorSpec): TensorDescription {
  const { format, shape, strides } = tensorLayout(spec);
  return { format, shape, strides };
}

function graphJob({ name, bindings, constants }: PlannedSegment, module: Uint32Array, entryPoint: string): CompileJob {
  const request: Omit<GraphRequest, 'device' | 'settings'> = {
    kind: 'graph',
    entryPoint: chooseEntryPoint(new SpirvModule(module), entryPoint || undefined),
    specialization: [],
    resources: bindings.map(({ set, binding, resource: { format, shape, strides } }) => ({
      set,
      binding,
      arrayElement: 0,
      descriptorType: DescriptorType.TENSOR_ARM,
      tensor: describeTensor({ format, shape, strides }),
    })),
    constants: constants.map(({ id, format, shape }) => ({ id, tensor: describeTensor({ format, shape }) })),
  };
  const byId = new Map(constants.map((constant) => [constant.id, constant]));
  return { name, request, module, readConstant: (id: number): Uint8Array => readConstant(byId.get(id)!) };
}

function wordsIn({ code }: VgfModule): Uint32Array | undefined {
  return code?.language === 'spirv' && code.words?.length ? code.words : undefined;
}

/** Without `shapes`, the model is taken as it stands. */
export function modelJobs(
  model: VgfModel,
  shapes: InputShapes | undefined,
  warn: (message: string) => void,
): CompileJob[] {
  const shaped = shapes ? shapeModel(model, shapes).shaped : model;
  const { resources, intermediates, segments } = planWorkload(shaped);
  const free = [...resources, ...intermediates].find(({ shape }) => shape.includes(DYNAMIC));
  if (free) throw new UsageError(`${free.name} is ${formatShape(free.shape)}: give --input-shape`);
  return segments.flatMap((segment) => {
    const own = model.modules[model.segments[segment.index].module];
    const words = wordsIn(own);
    const usesTensors = segment.bindings.some(({ resource }) => resource.kind === 'tensor');
    if (!words && usesTensors)
      warn(`${segment.name} holds no SPIR-V, so it is left out: precompile a dump of the application for it`);
    if (!words || !usesTensors) return [];
    if (segment.type === 'compute') return [jobWithoutConstants(segment.name, 'rewrite', words)];
    // An application passes the module as it is, while Scoria's own libraries write the shapes into it first.
    const modules = new Set([words, wordsIn(shaped.modules[segment.module])!]);
    return [...modules].map((module) => graphJob(segment, module, own.entryPoint));
  });
}

const SAVED_REQUEST = z.looseObject({
  kind: z.enum(['graph', 'flow', 'rewrite', 'copy', 'snapshot', 'intermediates']),
});
const DEVICE_FIELDS = ['device', 'settings', 'tuning'];

/** The jobs in a folder of `SCORIA_DUMP` or `SCORIA_CAPTURE`. */
export function savedJobs(folder: string): CompileJob[] {
  return findCaptures(folder).flatMap((each) => {
    const path = join(each, 'capture.json');
    const text = readText(path);
    const saved = concerning(path, () => {
      const { data } = SAVED_REQUEST.safeParse(parseCapture(text));
      if (!data) throw new FormatError('it holds no request');
      return data;
    });
    if (!['graph', 'flow', 'rewrite'].includes(saved.kind)) return [];
    const fields = Object.entries(saved).filter(([name]) => !DEVICE_FIELDS.includes(name));
    return {
      name: each,
      request: { ...Object.fromEntries(fields), kind: saved.kind },
      module: wordsOf(readBytes(join(each, 'module.spv'))),
      readConstant: (id: number): Uint8Array => readBytes(join(each, `constant-${id}.bin`)),
    };
  });
}
