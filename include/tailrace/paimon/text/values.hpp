#pragma once

// Single values as Paimon spells them in folder names and in CSV and JSON files.

#include <arrow/type.h>
#include <arrow/util/base64.h>
#include <arrow/util/decimal.h>
#include <simdjson.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "tailrace/columnar/output/spelling.hpp"
#include "tailrace/columnar/text/cells.hpp"

namespace tailrace::paimon::detail {

using columnar::detail::wide_integer;

/// Its type says which member counts.
struct flat_value {
  /// Also a boolean, days, ticks, or a decimal without its point.
  wide_integer whole = 0;
  double real = 0;
  std::string_view bytes{};
};

inline arrow::Decimal128 to_decimal(wide_integer whole) {
  return {static_cast<std::int64_t>(whole >> 64), static_cast<std::uint64_t>(whole)};
}

inline wide_integer from_decimal(arrow::Decimal128 const& decimal) {
  return (wide_integer{decimal.high_bits()} << 64) | decimal.low_bits();
}

/// What to do with more digits than a type keeps: Paimon cuts them off in files.
enum class excess : std::uint8_t { refuse, cut };

/// Reads and writes the values of one flat type. Instants without an offset are in UTC.
class value_text {
 public:
  value_text(arrow::DataType const& type, excess digits) : id_(type.id()), exact_(digits == excess::refuse) {
    if (id_ == arrow::Type::DECIMAL128) {
      precision_ = static_cast<arrow::DecimalType const&>(type).precision();
      scale_ = static_cast<arrow::DecimalType const&>(type).scale();
    } else if (id_ == arrow::Type::TIMESTAMP) {
      auto const& stamp = static_cast<arrow::TimestampType const&>(type);
      scale_ = 3 * static_cast<int>(stamp.unit());
      rate_ = columnar::ticks_per_second(stamp.unit());
      instant_ = !stamp.timezone().empty();
    } else if (id_ == arrow::Type::TIME32) {
      scale_ = 3;
      rate_ = 1000;
    }
  }

  arrow::Type::type id() const { return id_; }

  /// False if the type has no such value. `value.bytes` points into `text` or, for binary, into `spare`.
  bool parse(std::string_view text, flat_value& value, std::string& spare) const {
    switch (id_) {
        // clang-format off
      case arrow::Type::INT8: return number<std::int8_t>(text, value.whole);
      case arrow::Type::INT16: return number<std::int16_t>(text, value.whole);
      case arrow::Type::INT32: return number<std::int32_t>(text, value.whole);
      case arrow::Type::INT64: return number<std::int64_t>(text, value.whole);
      case arrow::Type::FLOAT: return number<float>(text, value.real);
      case arrow::Type::DOUBLE: return number<double>(text, value.real);
      case arrow::Type::BOOL: return boolean(text, value.whole);
      case arrow::Type::DECIMAL128: return decimal(text, value.whole);
      case arrow::Type::DATE32: return date(text, value.whole);
      case arrow::Type::TIME32: return time_of_day(text, value.whole);
      case arrow::Type::TIMESTAMP: return moment(text, value.whole);
      case arrow::Type::BINARY: return base64(text, value.bytes, spare);
      // clang-format on
      default:
        value.bytes = text;
        return simdjson::validate_utf8(text.data(), text.size());
    }
  }

  /// False for a date outside the years 0 to 9999, which Paimon has no text for.
  [[nodiscard]] bool format(flat_value const& value, std::string& out) const {
    if (id_ == arrow::Type::STRING) {
      out += value.bytes;
    } else if (id_ == arrow::Type::BINARY) {
      out += arrow::util::base64_encode(value.bytes);
    } else {
      std::array<char, columnar::detail::longest_value> text{};
      char const* const end = put(text.data(), value);
      if (end == nullptr) return false;
      out.append(text.data(), static_cast<std::size_t>(end - text.data()));
    }
    return true;
  }

 private:
  static constexpr std::int64_t first_day = -719'528;
  static constexpr std::int64_t last_day = 2'932'896;

  template <class Number, class Into>
  static bool number(std::string_view text, Into& into) {
    if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
    Number value{};
    if (!columnar::detail::parse_plain(text, value)) return false;
    into = value;
    return true;
  }

  static bool boolean(std::string_view text, wide_integer& into) {
    constexpr std::array<std::string_view, 10> words{"false", "true", "0",   "1", "f",
                                                     "t",     "no",   "yes", "n", "y"};
    auto const* const word = std::ranges::find_if(
        words, [&](auto candidate) { return tailrace::detail::equal_ignoring_case(text, candidate); });
    into = (word - words.begin()) % 2;
    return word != words.end();
  }

  bool decimal(std::string_view text, wide_integer& into) const {
    if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
    auto value = columnar::detail::scaled_integer(text, precision_, scale_);
    auto const point = text.find('.');
    if (!value && !exact_ && point != std::string_view::npos && point + 1 + scale_ < text.size()) {
      auto const kept = text.substr(0, point + 1 + scale_);
      auto const rest = text.substr(kept.size());
      if (!std::ranges::all_of(rest, columnar::detail::is_digit)) return false;
      value = columnar::detail::scaled_integer(std::string(kept) + '0', precision_, scale_);
      if (value && rest.front() >= '5') *value += text.starts_with('-') ? -1 : 1;
    }
    into = value.value_or(0);
    return value && to_decimal(into).FitsInPrecision(precision_);
  }

  static bool base64(std::string_view text, std::string_view& into, std::string& spare) {
    auto const body = text.substr(0, text.find_last_not_of('=') + 1);
    bool const valid = std::ranges::all_of(body, [](char c) {
      return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '+' ||
             c == '/';
    });
    if (!valid || body.size() % 4 == 1 || text.size() - body.size() > 2) return false;
    auto decoded = arrow::util::base64_decode(std::string(body).append((4 - (body.size() % 4)) % 4, '='));
    if (!decoded.ok()) return false;
    into = spare = *std::move(decoded);
    return true;
  }

  static bool date_and_time(std::string_view text, std::int64_t& days, columnar::detail::clock_time& time) {
    if (columnar::detail::iso_reader().read(text, days, time)) return true;
    columnar::detail::time_scanner scanner(text);
    auto const day = scanner.date();
    auto const clock = day && !day->either_order ? scanner.time_after_date() : std::nullopt;
    auto const count = clock ? columnar::detail::days_since_epoch(*day) : std::nullopt;
    if (!count) return false;
    days = *count;
    time = *clock;
    return true;
  }

  /// A bare number counts days.
  bool date(std::string_view text, wide_integer& into) const {
    std::int64_t days = 0;
    columnar::detail::clock_time time;
    if (!number<std::int64_t>(text, days) && !date_and_time(text, days, time)) return false;
    into = days;
    return days >= first_day && days <= last_day && (!exact_ || (time.seconds == 0 && time.nanos == 0));
  }

  bool ticks(std::int64_t seconds, std::int64_t nanos, wide_integer& into) const {
    auto const step = columnar::detail::nanos_per_second / rate_;
    into = (wide_integer{seconds} * rate_) + (nanos / step);
    return into == static_cast<std::int64_t>(into) && (!exact_ || nanos % step == 0);
  }

  bool time_of_day(std::string_view text, wide_integer& into) const {
    if (number<std::int32_t>(text, into))
      return into >= 0 && into < rate_ * columnar::detail::seconds_per_day;
    auto const time = columnar::detail::time_scanner(text).time();
    return time && !time->offset && ticks(time->seconds, time->nanos, into);
  }

  bool moment(std::string_view text, wide_integer& into) const {
    if (number<std::int64_t>(text, into)) return true;
    std::int64_t days = 0;
    columnar::detail::clock_time time;
    if (!date_and_time(text, days, time) || (time.offset.value_or(0) != 0 && !instant_)) return false;
    return ticks((days * columnar::detail::seconds_per_day) + time.seconds - time.offset.value_or(0),
                 time.nanos, into);
  }

  /// Null where `format` is false.
  char* put(char* out, flat_value const& value) const {
    namespace spelling = columnar::detail;
    auto const whole = static_cast<std::int64_t>(value.whole);
    switch (id_) {
        // clang-format off
      case arrow::Type::BOOL: return spelling::put_text(out, whole != 0 ? "true" : "false");
      case arrow::Type::FLOAT: return spelling::put_float(out, static_cast<float>(value.real));
      case arrow::Type::DOUBLE: return spelling::put_float(out, value.real);
      case arrow::Type::DECIMAL128: return spelling::put_decimal(out, to_decimal(value.whole).native_endian_bytes(), scale_);
      case arrow::Type::DATE32: return put_date(out, whole);
      case arrow::Type::TIME32: return put_time(out, whole);
      // clang-format on
      case arrow::Type::TIMESTAMP: {
        auto const day = rate_ * spelling::seconds_per_day;
        auto const rest = whole % day;
        out = put_date(out, (whole / day) - (rest < 0 ? 1 : 0));
        return out == nullptr ? out : put_time(spelling::put_text(out, " "), rest < 0 ? rest + day : rest);
      }
      default:
        return spelling::put_integer(out, whole);
    }
  }

  static char* put_date(char* out, std::int64_t days) {
    return days < first_day || days > last_day ? nullptr : columnar::detail::put_date(out, days);
  }

  /// With every digit that the type keeps.
  char* put_time(char* out, std::int64_t since_midnight) const {
    auto const seconds = since_midnight / rate_;
    if (since_midnight < 0 || seconds >= columnar::detail::seconds_per_day) return nullptr;
    out = columnar::detail::put_time<1>(out, seconds);
    if (scale_ == 0) return out;
    // A leading 1 keeps the zeros, and the point takes its place.
    char* const end = columnar::detail::put_integer(out, rate_ + (since_midnight % rate_));
    *out = '.';
    return end;
  }

  arrow::Type::type id_;
  bool exact_;
  bool instant_ = false;
  int precision_ = 0;
  int scale_ = 0;
  std::int64_t rate_ = 1;
};

}  // namespace tailrace::paimon::detail
