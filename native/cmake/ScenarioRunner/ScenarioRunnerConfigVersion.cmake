# The release of Arm's scenario runner whose API this one has, as in scenariorunner/version.hpp.
set(PACKAGE_VERSION 0.11.0)
include("${CMAKE_CURRENT_LIST_DIR}/../Scoria/CompareVersion.cmake")
