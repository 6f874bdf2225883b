# The release of Arm's workload library whose API this one has, as in mlworkloadlib/version.h.
set(PACKAGE_VERSION 0.11.0)
include("${CMAKE_CURRENT_LIST_DIR}/../Scoria/CompareVersion.cmake")
