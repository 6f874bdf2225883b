/* What the three C headers share. */
#ifndef SCORIA_VGF_API_H
#define SCORIA_VGF_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Define MLSDK_DYNAMIC_LIB when linking the DLL. The CMake target does. */
#if defined(_WIN32) && defined(MLSDK_DYNAMIC_LIB)
#define MLSDKAPI __declspec(dllimport)
#else
#define MLSDKAPI
#endif

#if defined(__GNUC__)
#define MLSDK_DEPRECATED(advice) __attribute__((deprecated(advice)))
#elif defined(_MSC_VER)
#define MLSDK_DEPRECATED(advice) __declspec(deprecated(advice))
#else
#define MLSDK_DEPRECATED(advice)
#endif

#endif
