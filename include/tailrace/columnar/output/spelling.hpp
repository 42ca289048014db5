#pragma once

// How single values are spelt in text output. Each `put_` writes at most `longest_value` bytes, and gives
// their end.

#include <arrow/buffer.h>
#include <fmt/compile.h>

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

#include "tailrace/columnar/status.hpp"
#include "tailrace/columnar/text/times.hpp"

namespace tailrace::columnar::detail {

inline constexpr std::size_t longest_value = 64;

/// Text that grows without clearing memory first.
class text_buffer {
 public:
  /// Where to write up to `count` bytes, which `advance_to` then takes in.
  char* room(std::size_t count) {
    if (static_cast<std::size_t>(limit_ - end_) < count) [[unlikely]]
      grow(count);
    return end_;
  }
  void advance_to(char* end) { end_ = end; }

  void append(std::string_view text) { end_ = std::ranges::copy(text, room(text.size())).out; }
  void append(char c) { *room(1) = c, ++end_; }
  void clear() { end_ = begin_; }
  std::string_view view() const { return {begin_, end_}; }

 private:
  void grow(std::size_t count) {
    auto const size = view().size();
    auto larger = unwrap(
        arrow::AllocateBuffer(static_cast<std::int64_t>(size + std::max({size, count, longest_value}))));
    std::ranges::copy(view(), larger->mutable_data_as<char>());
    storage_ = std::move(larger);
    begin_ = storage_->mutable_data_as<char>();
    end_ = begin_ + size;
    limit_ = begin_ + storage_->size();
  }

  std::unique_ptr<arrow::Buffer> storage_;
  char* begin_ = nullptr;
  char* end_ = nullptr;
  char* limit_ = nullptr;
};

inline char* put_text(char* out, std::string_view text) { return std::ranges::copy(text, out).out; }

inline constexpr auto digit_pairs = [] {
  std::array<char, 200> pairs{};
  for (std::size_t i = 0; i < 100; ++i) {
    pairs[2 * i] = static_cast<char>('0' + (i / 10));
    pairs[(2 * i) + 1] = static_cast<char>('0' + (i % 10));
  }
  return pairs;
}();

template <int Count>
char* put_digits(char* out, std::uint32_t value) {
  for (int left = Count; left >= 2; left -= 2, value /= 100)
    std::memcpy(out + left - 2, &digit_pairs[2 * (value % 100)], 2);
  if (Count % 2 == 1) *out = static_cast<char>('0' + value);
  return out + Count;
}

/// The eight digits of a number below 100,000,000, a byte each, with the first in the lowest.
inline std::uint64_t eight_digits(std::uint64_t value) {
  auto const fours = (value / 10'000) | ((value % 10'000) << 32U);
  auto const hundreds = ((fours * 10'486) >> 20U) & 0x7F'0000'007FU;
  auto const twos = hundreds | ((fours - (hundreds * 100)) << 16U);
  auto const tens = ((twos * 103) >> 10U) & 0x000F'000F'000F'000FU;
  return tens | ((twos - (tens * 10)) << 8U);
}

/// Puts all but the first `skipped` of them.
inline char* put_eight_digits(char* out, std::uint64_t digits, int skipped = 0) {
  digits = (digits | 0x3030'3030'3030'3030U) >> (8 * skipped);
  std::memcpy(out, &digits, sizeof digits);
  return out + 8 - skipped;
}

template <class Integer>
[[gnu::always_inline]] inline char* put_integer(char* out, Integer value) {
  constexpr std::uint64_t group = 100'000'000;
  auto size = static_cast<std::uint64_t>(value);
  if constexpr (std::is_signed_v<Integer>) {
    *out = '-';
    out += value < 0 ? 1 : 0;
    size = value < 0 ? 0 - size : size;
  }
  auto const put_first = [&](std::uint64_t part) {
    auto const digits = eight_digits(part);
    return put_eight_digits(out, digits, std::countr_zero(digits | (std::uint64_t{1} << 56U)) / 8);
  };
  if (size < group) return put_first(size);
  out = size < group * group
            ? put_first(size / group)
            : put_eight_digits(put_first(size / group / group), eight_digits(size / group % group));
  return put_eight_digits(out, eight_digits(size % group));
}

/// Prices and measurements have few decimals, and no two texts of up to 15 digits give the same double, so
/// one that reads back is the shortest. Null for any other number.
inline char* put_short_double(char* out, double value) {
  double const size = std::abs(value);
  if (!(size < 1e11)) return nullptr;
  auto const scaled =
      static_cast<std::int64_t>(size * 1e4 + 0.5);  // NOLINT(bugprone-incorrect-roundings): checked next
  if (static_cast<double>(scaled) / 1e4 != size) return nullptr;
  *out = '-';
  out = put_integer(out + (std::signbit(value) ? 1 : 0), static_cast<std::uint64_t>(scaled) / 10'000);
  *out++ = '.';
  auto const fraction = eight_digits(static_cast<std::uint64_t>(scaled) % 10'000);
  return put_eight_digits(out, fraction, 4) - (std::countl_zero(fraction | (std::uint64_t{1} << 32U)) / 8);
}

/// The shortest text that reads back as the same number. A whole one keeps its ".0".
template <class Float>
char* put_float(char* out, Float value) {
  if constexpr (std::same_as<Float, double>) {
    if (char* const end = put_short_double(out, value)) return end;
  }
  if (std::isnan(value)) return put_text(out, "NaN");
  if (std::isinf(value)) return put_text(out, value < 0 ? "-Infinity" : "Infinity");
  char* const end = fmt::format_to(out, FMT_COMPILE("{}"), value);
  if (std::abs(value) < 1e17 && value != static_cast<Float>(static_cast<std::int64_t>(value))) return end;
  return std::find_if(out, end, [](char c) { return c == '.' || c == 'e'; }) == end ? put_text(end, ".0")
                                                                                    : end;
}

/// The scale is from 0 to 38.
inline char* put_decimal(char* out, std::uint8_t const* bytes, int scale) {
  __extension__ __int128 value = 0;
  std::memcpy(&value, bytes, sizeof value);
  char* const digits = out + (value < 0 ? 1 : 0);
  auto const narrow = static_cast<std::int64_t>(value);
  char* end = narrow == value ? put_integer(out, narrow) : fmt::format_to(out, FMT_COMPILE("{}"), value);
  if (scale == 0) return end;
  if (auto const missing = scale + 1 - (end - digits); missing > 0) {
    std::copy_backward(digits, end, end + missing);
    std::fill_n(digits, missing, '0');
    end += missing;
  }
  std::copy_backward(end - scale, end, end + 1);
  *(end - scale) = '.';
  return end + 1;
}

inline char* put_date(char* out, std::int64_t days) {
  // std::chrono::year stops at 32767, but the calendar repeats every 400 years.
  constexpr std::int64_t cycle = 146'097;
  std::chrono::year_month_day const date{std::chrono::sys_days(std::chrono::days(days % cycle))};
  std::int64_t const year = static_cast<int>(date.year()) + (days / cycle * 400);
  out = year >= 0 && year <= 9999 ? put_digits<4>(out, static_cast<std::uint32_t>(year))
                                  : fmt::format_to(out, "{:+05}", year);
  *out++ = '-';
  out = put_digits<2>(out, static_cast<unsigned>(date.month()));
  *out++ = '-';
  return put_digits<2>(out, static_cast<unsigned>(date.day()));
}

/// Neighbouring rows mostly fall on one day.
class date_memo {
 public:
  char* put(char* out, std::int64_t days) {
    if (days != days_ || size_ == 0) {
      days_ = days;
      size_ = put_date(text_.data(), days) - text_.data();
    }
    std::memcpy(out, text_.data(), text_.size());
    return out + size_;
  }

 private:
  std::int64_t days_ = 0;
  std::ptrdiff_t size_ = 0;
  std::array<char, 24> text_{};
};

/// A fraction takes 3, 6 or 9 digits, or none.
template <std::int64_t Rate>
char* put_time(char* out, std::int64_t ticks) {
  auto const seconds = static_cast<std::uint32_t>(ticks / Rate);
  auto const nanos = static_cast<std::uint32_t>(ticks % Rate * (nanos_per_second / Rate));
  out = put_digits<2>(out, seconds / 3600);
  *out++ = ':';
  out = put_digits<2>(out, seconds / 60 % 60);
  *out++ = ':';
  out = put_digits<2>(out, seconds % 60);
  if (nanos == 0) return out;
  *out++ = '.';
  if (nanos % 1'000'000 == 0) return put_digits<3>(out, nanos / 1'000'000);
  return nanos % 1'000 == 0 ? put_digits<6>(out, nanos / 1'000) : put_digits<9>(out, nanos);
}

template <std::int64_t Rate>
char* put_timestamp(char* out, std::int64_t ticks, date_memo& dates) {
  constexpr std::int64_t day = Rate * seconds_per_day;
  auto const rest = ticks % day;
  out = dates.put(out, (ticks / day) - (rest < 0 ? 1 : 0));
  *out++ = 'T';
  return put_time<Rate>(out, rest < 0 ? rest + day : rest);
}

inline char* put_hex_byte(char* out, char byte) {
  constexpr std::string_view digits = "0123456789abcdef";
  *out++ = digits[static_cast<unsigned char>(byte) >> 4U];
  *out++ = digits[static_cast<unsigned char>(byte) & 15U];
  return out;
}

inline void append_hex(text_buffer& text, std::string_view bytes, bool as_uuid) {
  char* out = text.room((2 * bytes.size()) + 4);
  for (std::size_t i = 0; i < bytes.size(); ++i) {
    if (as_uuid && (i == 4 || i == 6 || i == 8 || i == 10)) *out++ = '-';
    out = put_hex_byte(out, bytes[i]);
  }
  text.advance_to(out);
}

constexpr bool needs_json_escape(char c) {
  return c == '"' || c == '\\' || static_cast<unsigned char>(c) < ' ';
}
constexpr bool needs_csv_quotes(char c) { return c == '"' || c == ',' || c == '\n' || c == '\r'; }

/// Looks at every byte, so that the compiler can use vector instructions.
template <bool (*Special)(char)>
bool has_any(std::string_view text) {
  unsigned char found = 0;
  for (char const c : text) found |= static_cast<unsigned char>(Special(c));
  return found != 0;
}

inline void append_json_string(text_buffer& text, std::string_view value) {
  text.append('"');
  for (char const c : value) {
    char* out = text.room(6);
    if (!needs_json_escape(c)) {
      *out++ = c;
    } else if (auto const at = std::string_view("\"\\\n\r\t").find(c); at != std::string_view::npos) {
      *out++ = '\\';
      *out++ = std::string_view("\"\\nrt")[at];
    } else {
      out = put_hex_byte(put_text(out, "\\u00"), c);
    }
    text.advance_to(out);
  }
  text.append('"');
}

/// The empty string is quoted, since an empty field is null.
inline void append_csv_string(text_buffer& text, std::string_view value) {
  if (!value.empty() && !has_any<needs_csv_quotes>(value)) return text.append(value);
  char* out = text.room((2 * value.size()) + 2);
  *out++ = '"';
  for (char const c : value) {
    out[0] = out[1] = c;
    out += c == '"' ? 2 : 1;
  }
  *out++ = '"';
  text.advance_to(out);
}

}  // namespace tailrace::columnar::detail
