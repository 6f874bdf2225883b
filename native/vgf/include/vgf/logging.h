/* Why a call failed. The library itself prints nothing. */
#ifndef SCORIA_VGF_LOGGING_H
#define SCORIA_VGF_LOGGING_H

#include "api.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    mlsdk_logging_log_level_info,
    mlsdk_logging_log_level_warning,
    mlsdk_logging_log_level_debug,
    mlsdk_logging_log_level_error
} mlsdk_logging_log_level;

/* Runs on the thread whose call failed. The message is one line, and lasts until the callback returns. */
typedef void (*mlsdk_logging_callback)(mlsdk_logging_log_level level, const char *message);

/* There is one callback for the whole process. */
MLSDKAPI void mlsdk_logging_enable(mlsdk_logging_callback callback);
MLSDKAPI void mlsdk_logging_disable(void);

/* Only in Scoria. This thread's first error since the last call, or null. It lasts until the thread's next error. */
MLSDKAPI const char *scoria_vgf_take_error(void);

#ifdef __cplusplus
}
#endif

#endif
