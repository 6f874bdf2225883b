/** `scoria`: loads and runs models. `scoria/compute` has the arrays, images and kernels around them. */
import './host/unbundled.js';

export type { ElementType } from './base/element.js';
export { checkedTensorOf as tensorOf, ValueError } from './base/convert-values.js';
export { tensorValues } from './base/elements.js';
export { FormatError, GraphError, LimitError, ScoriaError, UnsupportedError } from './base/errors.js';
export { DYNAMIC, type Shape } from './base/shape.js';
export type { HostTensor } from './base/tensor.js';
export type { Batch, MeasureOptions, Timings } from './gpu/compute/batch.js';
export { Device, type DeviceOptions } from './gpu/compute/device.js';
export type { GraphPipeline, GraphProfile, GraphSession } from './gpu/compute/graph-pipeline.js';
export { CacheMissError, PipelineCache } from './gpu/compute/pipeline-cache.js';
export { canCompile } from './gpu/compute/shader-code.js';
export { BindingSet } from './runtime/binding-set.js';
export { CompiledWorkload, type CompileOptions, type ModuleOptions } from './runtime/compiled.js';
export type {
  ComputeDescription,
  GraphConstant,
  GraphDescription,
  ResourceDescription,
} from './runtime/description.js';
export { estimateFlow, type EstimateFlowOptions, type FlowField } from './runtime/estimate-flow.js';
export type { AnyModel } from './runtime/model-source.js';
export type { ModelInput, ModelInputs } from './runtime/model-inputs.js';
export type { AsyncModelOptions, LoadProgress, ModelOptions } from './runtime/model-options.js';
export type { Named, OutputTarget, OutputTargets } from './runtime/model-outputs.js';
export type { RunOptions } from './runtime/model-run.js';
export { loadModel, loadModelAsync, Model } from './runtime/model.js';
export { FlowSession, OpticalFlow } from './runtime/optical-flow.js';
export type { FlowDispatch, FlowFlag, FlowImages, FlowLevel, OpticalFlowSpec } from './runtime/optical-flow.js';
export type { ModelOutput, Port } from './runtime/ports.js';
export type { ResourceLayout, WorkloadResource } from './runtime/resource.js';
export { Session, type ResourceList, type SessionOptions } from './runtime/session.js';
export { ModelState } from './runtime/state.js';
export { Workload, type Executable, type ResourceKey, type WorkloadModule } from './runtime/workload.js';
export { DeviceLostError, NoDeviceError, OutOfMemoryError, UsageError, VulkanError } from './gpu/vulkan/errors.js';
export type { DeviceHandles } from './gpu/vulkan/logical-device.js';
