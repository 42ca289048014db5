#pragma once

#include <chrono>
#include <concepts>

#include "tailrace/error.hpp"
#include "tailrace/time/timestamp.hpp"

namespace tailrace {

using wall_time = std::chrono::local_time<std::chrono::milliseconds>;

/// What `std::chrono::time_zone` and its forerunner in the date library both offer.
template <class Z>
concept zone_rules = requires(Z const& rules, std::chrono::local_seconds time) {
  { rules.get_info(time).first.offset } -> std::convertible_to<std::chrono::seconds>;
};

/// Turns wall-clock times into instants. A time in a daylight-saving gap moves forward by the gap, and of a
/// repeated time the earlier instant is taken. The default zone is none, and refuses to guess.
class zone {
 public:
  using lookup = std::chrono::seconds (*)(void const* rules, std::chrono::local_seconds time);

  constexpr zone() = default;

  /// `rules` must outlive the zone, as those of the standard database do.
  template <zone_rules Rules>
  constexpr zone(Rules const* rules)  // NOLINT(google-explicit-constructor)
      : zone(rules, [](void const* erased, std::chrono::local_seconds time) -> std::chrono::seconds {
          // In a gap and in an overlap alike, `first` is the offset that held before the change.
          return static_cast<Rules const*>(erased)->get_info(time).first.offset;
        }) {}

  constexpr zone(void const* rules, lookup offset_at) : rules_(rules), offset_at_(offset_at) {}

  static constexpr zone fixed(std::chrono::seconds ahead_of_utc) {
    zone result;
    result.is_fixed_ = true;
    result.fixed_offset_ = ahead_of_utc;
    return result;
  }

  constexpr timestamp to_instant(wall_time time) const {
    if (is_fixed_) return timestamp{time.time_since_epoch() - fixed_offset_};
    if (offset_at_ == nullptr) {
      fail<usage_error>(
          "a wall-clock time needs a time zone; pass one, or write an offset such as Z or +02:00");
    }
    return timestamp{time.time_since_epoch() -
                     offset_at_(rules_, std::chrono::floor<std::chrono::seconds>(time))};
  }

 private:
  void const* rules_ = nullptr;
  lookup offset_at_ = nullptr;
  bool is_fixed_ = false;
  std::chrono::seconds fixed_offset_{};
};

inline constexpr zone utc = zone::fixed(std::chrono::seconds{0});

}  // namespace tailrace
