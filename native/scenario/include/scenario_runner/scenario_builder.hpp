// Builds a scenario in code.
#pragma once

#include "command_types.hpp"
#include "scenario.hpp"
#include "scenario_options.hpp"

namespace mlsdk::scenariorunner {

// Takes copies of what it is given. An id that it never returned, and any call after `build`, is a std::runtime_error.
class ScenarioBuilder {
  public:
    virtual ~ScenarioBuilder() = default;

    virtual BufferId addBuffer(const BufferInfo &info) = 0;
    virtual ImageId addImage(const ImageInfo &info) = 0;
    virtual TensorId addTensor(const TensorInfo &info) = 0;
    virtual ShaderId addShader(const ShaderInfo &info) = 0;
    virtual RawDataId addRawData(const RawDataInfo &info) = 0;
    virtual VgfId addVgf(const VgfInfo &info) = 0;
    virtual GraphConstantResourceId addGraphConstant(const GraphConstantInfo &info) = 0;
    virtual ImageBarrierId addImageBarrier(const ImageBarrierInfo &info) = 0;
    virtual BufferBarrierId addBufferBarrier(const BufferBarrierInfo &info) = 0;
    virtual TensorBarrierId addTensorBarrier(const TensorBarrierInfo &info) = 0;
    virtual MemoryBarrierId addMemoryBarrier(const MemoryBarrierInfo &info) = 0;

    // The resources of a group share memory, each from its `memoryOffset`.
    virtual MemoryGroupId createMemoryGroup() = 0;
    virtual void addResourceToMemoryGroup(MemoryGroupId group, MemoryResourceId resource) = 0;

    // Commands run in the order that they are added.
    virtual void addDispatchCompute(DispatchComputeData command) = 0;
    virtual void addDispatchFragment(DispatchFragmentData command) = 0;
    virtual void addDispatchVgf(DispatchVgfData command) = 0;
    virtual void addDispatchDataGraph(DispatchDataGraphData command) = 0;
    virtual void addDispatchOpticalFlow(DispatchOpticalFlowData command) = 0;
    virtual void addPipelineBarrier(PipelineBarrierData command) = 0;
    virtual void addFrameBoundary(FrameBoundaryData command) = 0;

    // Checks the scenario whole, and makes its resources and pipelines.
    virtual std::unique_ptr<Scenario> build(const ScenarioOptions &options) = 0;
};

std::unique_ptr<ScenarioBuilder> createScenarioBuilder();

} // namespace mlsdk::scenariorunner
