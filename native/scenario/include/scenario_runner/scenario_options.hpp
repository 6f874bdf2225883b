#pragma once

#include <vulkan/vulkan.hpp>

#include <filesystem>
#include <string>
#include <vector>

// Older Vulkan headers lack this extension.
#ifndef VK_ARM_data_graph_neural_accelerator_statistics
namespace vk {
enum class NeuralAcceleratorStatisticsModeARM { eDisabled, eStatistics0, eStatistics1 };
}
#endif

namespace mlsdk::scenariorunner {

// The flags of `scenario-runner`. An empty path turns its dump off, and `pipelineCachePath` is a file.
struct ScenarioOptions {
    bool enablePipelineCaching = false;
    bool clearPipelineCache = false;
    bool failOnPipelineCacheMiss = false;
    bool enableGPUDebugMarkers = false;
    bool captureFrame = false;
    bool enableRobustnessFeatures = false;
    std::filesystem::path pipelineCachePath{};
    std::filesystem::path neuralDebugDatabaseDumpDir{};
    std::filesystem::path neuralStatisticsDumpDir{};
    std::filesystem::path graphProfilingDumpDir{};
    std::filesystem::path sessionRAMsDumpDir{};
    std::filesystem::path perfCountersPath{};
    std::filesystem::path profilingPath{};
    std::vector<std::string> disabledExtensions{};
    vk::NeuralAcceleratorStatisticsModeARM neuralStatisticsMode{};

    bool shouldDumpNeuralDebugDatabase() const { return !neuralDebugDatabaseDumpDir.empty(); }
    bool shouldDumpNeuralStatistics() const { return !neuralStatisticsDumpDir.empty(); }
    bool shouldDumpGraphProfiling() const { return !graphProfilingDumpDir.empty(); }
};

} // namespace mlsdk::scenariorunner
