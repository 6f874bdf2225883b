/**
 * Packs the tensors bound to a graph into `transient`, for `SCORIA_CAPTURE`. The kernels read through the graph's own
 * descriptors, so they see what it sees, however those were written.
 */
import { bytesOf } from '../../base/byte-source.js';
import { ELEMENT_BYTES } from '../../base/element.js';
import { ceilDiv, range, roundUp } from '../../base/math.js';
import { elementCount, packedStrides } from '../../base/shape.js';
import { elementOfFormat } from '../../base/vk-format.js';
import { type CapturePlan, type CompiledPlan, PLAN_VERSION, REGION_ALIGNMENT, type Step } from '../plan/plan.js';
import type { PortDescription, SnapshotRequest } from '../plan/request.js';
import { VIEW_RECORD } from '../plan/view-record.js';
import { type SpirvExpr, vector } from '../../spirv/shader/expr.js';
import { ShaderWriter } from '../../spirv/shader/shader.js';
import { loadFrom } from './tensor-copy.js';

const THREADS = 128;
const WORD = 4;
const MAX_GROUPS = 65535;

/** Each thread gathers one word. `byteShape` has an element's bytes as its last axis. */
function snapshotKernel(resource: PortDescription, byteShape: readonly number[]): Uint32Array {
  const { set, binding, arrayElement } = resource;
  const shader = new ShaderWriter({ workgroupSize: THREADS });
  const target = shader.arrayAt(shader.parameter('u32x2'), 'u32');
  const record = shader.buffer('u32', { set, binding, arrayElement, access: 'read' });
  const address = vector('u32x2', [record.load(VIEW_RECORD.address), record.load(VIEW_RECORD.address + 1)]);
  const packed = packedStrides(byteShape);
  const byteAt = (position: SpirvExpr<'u32'>): SpirvExpr<'u32'> => {
    const terms = byteShape.map((extent, axis) =>
      position
        .div(packed[axis])
        .rem(extent)
        .mul(axis === byteShape.length - 1 ? 1 : record.load(VIEW_RECORD.strides + axis)),
    );
    return loadFrom(shader, { address, offset: terms.reduce((sum, term) => sum.add(term)) }).and(0xff);
  };
  const word = shader
    .globalId(1)
    .mulAdd(MAX_GROUPS * THREADS, shader.globalId(0))
    .as('u32');
  shader.if(word.lt(ceilDiv(elementCount(byteShape), WORD)), () => {
    const bytes = range(WORD).map((byte) => byteAt(word.mulAdd(WORD, byte)).shl(8 * byte));
    const joined = bytes.reduce((all, byte) => all.or(byte));
    target.store(word, joined);
  });
  return shader.finish();
}

export function planTensorSnapshot({ resources }: SnapshotRequest): CompiledPlan {
  const blobs: Uint8Array[] = [];
  const steps: Step[] = [];
  const files: CapturePlan['files'][number][] = [];
  let offset = 0;
  for (const resource of resources) {
    const { set, binding, arrayElement, tensor } = resource;
    const element = tensor && elementOfFormat(tensor.format)?.element;
    if (!element) continue;
    const byteShape = [...tensor.shape, ELEMENT_BYTES[element]];
    const size = elementCount(byteShape);
    const groups = ceilDiv(size, WORD * THREADS);
    steps.push({
      kernel: blobs.push(bytesOf(snapshotKernel(resource, byteShape))) - 1,
      groups: [Math.min(groups, MAX_GROUPS), ceilDiv(groups, MAX_GROUPS), 1],
      arguments: [{ region: 'transient', offset }],
      barrier: false,
      info: { kind: 'graph_op', operators: ['SNAPSHOT'] },
    });
    files.push({ name: `tensor-${set}-${binding}-${arrayElement}.bin`, offset, size });
    offset += roundUp(size, REGION_ALIGNMENT);
  }
  const kernels = files.map(({ name }, blob) => ({ name, blob }));
  const regionBytes = { staging: 0, weights: 0, transient: offset, persistent: 0 };
  const plan: CapturePlan = { version: PLAN_VERSION, kernels, regionBytes, uploads: [], setup: [], steps, files };
  return { plan, blobs };
}
