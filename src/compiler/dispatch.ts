/** Serves each kind of request that the layer makes. */
import { bytesOf, wordsOf } from '../base/byte-source.js';
import { LimitError, ScoriaError, UnsupportedError } from '../base/errors.js';
import { loadPipelineGraph } from './load.js';
import { printGraphModule } from '../formats/spirv-graph/print.js';
import { planOpticalFlow } from './kernels/flow/index.js';
import { planTensorCopy } from './kernels/tensor-copy.js';
import { planTensorSnapshot } from './kernels/tensor-snapshot.js';
import type { CompiledPlan, Plan } from './plan/plan.js';
import type { CompileReply, CompileRequest, CompilerHost } from './plan/request.js';
import { rewriteTensorShader } from './tensor-shaders/index.js';
import { compileGraph } from './compile-graph.js';
import { planIntermediates } from './intermediates.js';
import type { DeviceProfile } from './plan/device.js';
import type { Machine } from './schedule/machine.js';
import { machineFor, readOptions, storedChoices } from './settings.js';

function planReply({ plan, blobs }: CompiledPlan): CompileReply {
  return { json: JSON.stringify(plan), blobs };
}

/** The plan, and the module that came in and those that go out as SPIR-V assembly. */
function withDumps({ module, dump }: CompilerHost, answer: () => CompileReply): CompileReply {
  if (dump === undefined) return answer();
  if (module.length > 0) dump('0-module.spvasm', printGraphModule(module));
  const reply = answer();
  if ('error' in reply) return reply;
  dump('plan.json', reply.json);
  const { kernels = [{ name: 'rewritten', blob: 0 }] } = JSON.parse(reply.json) as Partial<Plan>;
  kernels.forEach(({ name, blob }, i) => {
    dump(`kernel-${i}-${name.replace(/\W+/g, '-').slice(0, 80)}.spvasm`, printGraphModule(wordsOf(reply.blobs[blob])));
  });
  return reply;
}

/** Optical flow tells a CPU driver by the device's kind. */
function inStyle({ device, style }: Machine): DeviceProfile {
  return { ...device, kind: style === 'cpu' ? 'cpu' : 'discrete' };
}

function serve(request: CompileRequest, host: CompilerHost): CompileReply {
  const machine = machineFor(request);
  const { device } = machine;
  switch (request.kind) {
    case 'graph': {
      const { plan, blobs } = compileGraph(
        loadPipelineGraph(request, host),
        request.resources,
        readOptions(request),
        host,
      );
      return planReply({ plan: { ...plan, tuningFault: storedChoices(request.tuning).fault }, blobs });
    }
    case 'intermediates':
      return planReply(planIntermediates(request, host));
    case 'flow':
      return planReply(planOpticalFlow({ ...request, device: inStyle(machine) }));
    case 'copy':
      return planReply(planTensorCopy(device));
    case 'snapshot':
      return planReply(planTensorSnapshot(request));
    case 'rewrite':
      return { json: '{}', blobs: [bytesOf(rewriteTensorShader(host.module, device))] };
  }
}

/** Never throws. */
export function compile(requestJson: string, host: CompilerHost): CompileReply {
  try {
    return withDumps(host, () => serve(JSON.parse(requestJson) as CompileRequest, host));
  } catch (error) {
    if (!(error instanceof ScoriaError)) {
      return { error: error instanceof Error ? `${error.message}\n${error.stack}` : String(error), cause: 'internal' };
    }
    const isValid = error instanceof UnsupportedError || error instanceof LimitError;
    return { error: error.message, cause: isValid ? 'unsupported' : 'invalid' };
  }
}
