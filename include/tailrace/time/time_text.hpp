#pragma once

// The grammar of times as text. Each function reads all of its input or gives nothing.

#include <chrono>
#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "tailrace/options.hpp"
#include "tailrace/time/zone.hpp"

namespace tailrace::detail {

class time_scanner {
 public:
  constexpr explicit time_scanner(std::string_view text) : rest_(text) {}

  constexpr bool done() const { return rest_.empty(); }
  constexpr bool at_digit() const { return !done() && rest_.front() >= '0' && rest_.front() <= '9'; }

  /// Letter case is ignored.
  constexpr bool skip(std::string_view word) {
    if (!equal_ignoring_case(rest_.substr(0, word.size()), word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  constexpr int digit() {
    int const value = rest_.front() - '0';
    rest_.remove_prefix(1);
    return value;
  }

  /// Exactly `count` digits, or -1.
  constexpr int digits(int count) {
    int value = 0;
    for (int i = 0; i < count; ++i) {
      if (!at_digit()) return -1;
      value = value * 10 + digit();
    }
    return value;
  }

  /// One or more digits whose value is at most `limit`, or -1.
  constexpr std::int64_t number(std::int64_t limit) {
    if (!at_digit()) return -1;
    std::int64_t value = 0;
    while (at_digit()) {
      int const next = digit();
      if (value > (limit - next) / 10) return -1;
      value = value * 10 + next;
    }
    return value;
  }

  /// 1, -1, or 0 where there is no sign.
  constexpr int sign() {
    if (skip("+")) return 1;
    return skip("-") ? -1 : 0;
  }

 private:
  std::string_view rest_;
};

/// `Z`, `UTC`, or a sign and `hh`, `hhmm` or `hh:mm`, which may follow `UTC` or `GMT`.
constexpr std::optional<std::chrono::seconds> parse_utc_offset(time_scanner in) {
  if ((in.skip("Z") || in.skip("UTC") || in.skip("GMT")) && in.done()) return std::chrono::seconds{0};
  int const sign = in.sign();
  int const hours = in.digits(2);
  int const minutes = in.skip(":") || !in.done() ? in.digits(2) : 0;
  if (sign == 0 || hours < 0 || hours > 18 || minutes < 0 || minutes > 59 || !in.done()) return std::nullopt;
  return std::chrono::minutes{sign * (hours * 60 + minutes)};
}

/// Fields as written, not yet checked against the calendar.
struct calendar_time {
  int year = 0;
  int month = 0;
  int day = 0;
  int hour = 0;
  int minute = 0;
  int second = 0;
  int millisecond = 0;
  std::optional<std::chrono::seconds> utc_offset;

  constexpr std::chrono::year_month_day date() const { return std::chrono::year{year} / month / day; }
  constexpr bool exists() const {
    bool const end_of_day = hour == 24 && minute == 0 && second == 0 && millisecond == 0;
    return date().ok() && (hour < 24 || end_of_day) && minute < 60 && second < 60;
  }
  constexpr wall_time wall() const {
    using namespace std::chrono;
    return local_days{date()} + hours{hour} + minutes{minute} + seconds{second} + milliseconds{millisecond};
  }
};

/// ISO 8601, extended or basic, with `T` or a space before the time. A fraction is cut to milliseconds.
constexpr std::optional<calendar_time> parse_calendar_time(std::string_view text) {
  time_scanner in(text);
  calendar_time time;
  time.year = in.digits(4);
  bool const extended = in.skip("-");
  time.month = in.digits(2);
  if (extended && !in.skip("-")) return std::nullopt;
  time.day = in.digits(2);
  if (in.skip("T") || in.skip(" ") || (!extended && in.at_digit())) {
    auto const has_field = [&] { return extended ? in.skip(":") : in.at_digit(); };
    time.hour = in.digits(2);
    if (has_field()) {
      time.minute = in.digits(2);
      if (has_field()) {
        time.second = in.digits(2);
        if (in.skip(".") || in.skip(",")) {
          if (!in.at_digit()) return std::nullopt;
          for (int scale = 100; in.at_digit(); scale /= 10) time.millisecond += scale * in.digit();
        }
      }
    }
    in.skip(" ");
  }
  if ((time.year | time.month | time.day | time.hour | time.minute | time.second) < 0) return std::nullopt;
  if (in.done()) return time;
  time.utc_offset = parse_utc_offset(in);
  if (!time.utc_offset) return std::nullopt;
  return time;
}

/// `now`, or a signed run of amounts such as `-1h30m`, which may follow `now`. At most 10,000 years.
constexpr std::optional<std::chrono::milliseconds> parse_relative_time(std::string_view text) {
  constexpr std::int64_t day = 86'400'000;
  constexpr std::int64_t limit = day * 366 * 10'000;
  struct unit {
    std::string_view name;
    std::int64_t millis;
  };
  time_scanner in(text);
  if (in.skip("now") && in.done()) return std::chrono::milliseconds{0};
  int const sign = in.sign();
  // A capital M is months to many, so it is refused rather than read as minutes.
  if (sign == 0 || in.done() || text.find('M') != std::string_view::npos) return std::nullopt;
  std::int64_t total = 0;
  while (!in.done()) {
    std::int64_t const amount = in.number(limit);
    std::int64_t millis = 0;
    for (unit const candidate : {unit{"ms", 1}, unit{"min", 60'000}, unit{"s", 1000}, unit{"m", 60'000},
                                 unit{"h", 3'600'000}, unit{"d", day}, unit{"w", 7 * day}}) {
      if (millis == 0 && in.skip(candidate.name)) millis = candidate.millis;
    }
    if (amount < 0 || millis == 0 || amount > (limit - total) / millis) return std::nullopt;
    total += amount * millis;
  }
  return std::chrono::milliseconds{sign * total};
}

}  // namespace tailrace::detail
