/* The release of Arm's workload library whose API these headers have. */
#pragma once

#define MLSDK_ML_WORKLOAD_LIBRARY_API_VERSION_MAJOR 0
#define MLSDK_ML_WORKLOAD_LIBRARY_API_VERSION_MINOR 11
#define MLSDK_ML_WORKLOAD_LIBRARY_API_VERSION_PATCH 0
#define MLSDK_ML_WORKLOAD_LIBRARY_API_VERSION_STRING "0.11.0"

/* Defined by Scoria's headers alone, for code that uses their additions and also builds with Arm's. */
#define SCORIA_WORKLOAD_LIBRARY 1
