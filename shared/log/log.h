#pragma once

#include <fmt/core.h>

// A daemon's own log, on stderr, from any thread. Each message is one line: control characters are escaped,
// so untrusted text can be passed as it is. TRIMUS_LOG_LEVEL picks the level.
namespace trimus::log {

enum class Level { debug, info, warn, error };

void write(Level level, fmt::string_view format, fmt::format_args args) noexcept;

template <class... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) noexcept {
  write(Level::debug, format, fmt::make_format_args(args...));
}

template <class... Args>
void info(fmt::format_string<Args...> format, Args&&... args) noexcept {
  write(Level::info, format, fmt::make_format_args(args...));
}

template <class... Args>
void warn(fmt::format_string<Args...> format, Args&&... args) noexcept {
  write(Level::warn, format, fmt::make_format_args(args...));
}

template <class... Args>
void error(fmt::format_string<Args...> format, Args&&... args) noexcept {
  write(Level::error, format, fmt::make_format_args(args...));
}

}  // namespace trimus::log
