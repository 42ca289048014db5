#pragma once

#include <chrono>
#include <cstdint>

namespace tailrace {

/// A commit time. Every backend stamps in milliseconds since the epoch.
using timestamp = std::chrono::sys_time<std::chrono::milliseconds>;

constexpr timestamp from_epoch_millis(std::int64_t millis) {
  return timestamp{std::chrono::milliseconds{millis}};
}

constexpr std::int64_t epoch_millis(timestamp time) { return time.time_since_epoch().count(); }

inline timestamp now() {
  return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
}

}  // namespace tailrace
