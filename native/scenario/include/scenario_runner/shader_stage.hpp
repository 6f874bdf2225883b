#pragma once

namespace mlsdk::scenariorunner {

// A shader of no known stage is a compute shader.
enum class ShaderStage { Unknown, Compute, Vertex, Fragment };

} // namespace mlsdk::scenariorunner
