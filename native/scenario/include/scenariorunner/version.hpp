// The release of Arm's scenario runner whose API this one has.
#pragma once

#include <string>

namespace mlsdk::scenariorunner::details {

const std::string version = R"({"version": "0.11.0", "revision": "scoria", "dependencies": []})";

} // namespace mlsdk::scenariorunner::details
