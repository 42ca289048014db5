#pragma once

#include <fmt/format.h>

#include <optional>

#include "tailrace/time/time_bound.hpp"

namespace tailrace {

/// The commit times from `start`, inclusive, to `end`, exclusive. It is never empty, and is fixed once made.
/// A bad window throws usage_error, which in a constant is a compile error.
class window {
 public:
  /// With no end, it reaches to the latest committed data. The clock is read once, and only for a relative
  /// bound.
  constexpr window(time_bound start, std::optional<time_bound> end, zone const& where = {}) {
    timestamp const present = start.is_relative() || (end && end->is_relative()) ? now() : timestamp{};
    start_ = start.resolve(where, present);
    if (!end) return;
    end_ = end->resolve(where, present);
    if (start_ >= *end_) start_must_be_before_end(start_, *end_);
  }

  static constexpr window since(time_bound start, zone const& where = {}) {
    return {start, std::nullopt, where};
  }

  /// For bounds that may be absent: neither gives no window, and an end alone is refused.
  static constexpr std::optional<window> from_bounds(std::optional<time_bound> start,
                                                     std::optional<time_bound> end, zone const& where = {}) {
    if (start) return window(*start, end, where);
    if (end) fail<usage_error>("a window has an end but no start; give a start too");
    return std::nullopt;
  }

  constexpr timestamp start() const { return start_; }
  constexpr std::optional<timestamp> end() const { return end_; }

  constexpr bool is_before(timestamp time) const { return end_ && *end_ <= time; }
  constexpr bool is_after(timestamp time) const { return time < start_; }
  constexpr bool contains(timestamp time) const { return !is_after(time) && !is_before(time); }

  friend constexpr bool operator==(window const&, window const&) = default;

 private:
  // Its name is what a compiler prints for a bad constant.
  [[noreturn]] static void start_must_be_before_end(timestamp start, timestamp end) {
    fail<usage_error>("a window's start must be before its end, but it is [{}, {}) in epoch milliseconds",
                      epoch_millis(start), epoch_millis(end));
  }

  timestamp start_{};
  std::optional<timestamp> end_;
};

}  // namespace tailrace

template <>
struct fmt::formatter<tailrace::window> : fmt::formatter<std::string_view> {
  auto format(tailrace::window const& span, fmt::format_context& out) const {
    auto const end = span.end();
    return fmt::formatter<std::string_view>::format(
        fmt::format("[{}, {})", tailrace::epoch_millis(span.start()),
                    end ? fmt::to_string(tailrace::epoch_millis(*end)) : "latest"),
        out);
  }
};
