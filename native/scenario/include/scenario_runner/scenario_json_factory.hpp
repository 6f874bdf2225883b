#pragma once

#include "scenario.hpp"
#include "scenario_options.hpp"

namespace mlsdk::scenariorunner {

class ScenarioJsonFactory {
  public:
    // Reads a JSON scenario. By default `src` is relative to its folder, and `dst` to the working folder.
    static std::unique_ptr<Scenario> make(const std::filesystem::path &scenarioFile,
                                          const std::filesystem::path &workDir = {},
                                          const std::filesystem::path &outputDir = {},
                                          const ScenarioOptions &options = {});
};

} // namespace mlsdk::scenariorunner
