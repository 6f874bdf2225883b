// logging.h for C++: any callable can be the callback.
#pragma once

#include "logging.h"

#include <functional>
#include <ostream>
#include <string>

// <windows.h> defines ERROR.
#pragma push_macro("ERROR")
#pragma push_macro("DEBUG")
#undef ERROR
#undef DEBUG

namespace mlsdk::vgflib::logging {

enum class LogLevel { INFO, WARNING, DEBUG, ERROR };

inline std::ostream &operator<<(std::ostream &stream, LogLevel level) {
    constexpr const char *names[] = {"INFO", "WARNING", "DEBUG", "ERROR"};
    return stream << names[static_cast<int>(level)];
}

using LoggingCallback = std::function<void(LogLevel level, const std::string &message)>;

inline void DisableLogging() { mlsdk_logging_disable(); }

// Call it before other threads use the library. The callback must not throw.
inline void EnableLogging(const LoggingCallback &callback) {
    static LoggingCallback current;
    current = callback;
    mlsdk_logging_enable([](mlsdk_logging_log_level level, const char *message) {
        if (current) current(static_cast<LogLevel>(level), message);
    });
}

} // namespace mlsdk::vgflib::logging

#pragma pop_macro("DEBUG")
#pragma pop_macro("ERROR")
