#pragma once

// Single values: partition values, bounds and the operands of filters.

#include <arrow/buffer.h>
#include <arrow/scalar.h>
#include <arrow/util/decimal.h>

#include <bit>
#include <cmath>
#include <compare>
#include <cstring>
#include <string>
#include <string_view>
#include <variant>

#include "tailrace/columnar/status.hpp"
#include "tailrace/iceberg/arrow_schema.hpp"

namespace tailrace::iceberg {

static_assert(std::endian::native == std::endian::little, "Iceberg's bytes are read as little-endian");

/// Null; a boolean; an int, long, date, time or timestamp in its own unit; a float or double; a decimal's
/// unscaled number; the bytes of a string, binary, fixed or UUID. Widening a type leaves its values alone.
using value = std::variant<std::monostate, bool, std::int64_t, double, arrow::Decimal128, std::string>;

inline bool is_null(value const& of) { return of.index() == 0; }

inline bool is_nan(value const& of) {
  auto const* number = std::get_if<double>(&of);
  return number && std::isnan(*number);
}

/// Iceberg's total order: null first, -0.0 before 0.0, every NaN equal and last, bytes unsigned.
inline std::weak_ordering compare(value const& a, value const& b) {
  if (a.index() != b.index()) return a.index() <=> b.index();
  if (auto const* x = std::get_if<double>(&a)) {
    double const y = std::get<double>(b);
    if (std::isnan(*x) || std::isnan(y)) return std::isnan(*x) <=> std::isnan(y);
    if (*x == y) return std::signbit(y) <=> std::signbit(*x);
  }
  if (a == b) return std::weak_ordering::equivalent;
  return a < b ? std::weak_ordering::less : std::weak_ordering::greater;
}

/// Orders tuples of values, such as partitions, for use as keys.
struct values_less {
  bool operator()(std::span<value const> a, std::span<value const> b) const {
    return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(), compare) < 0;
  }
};

namespace detail {

inline constexpr std::int64_t micros_per_day = 86'400'000'000;

template <class T>
T load(char const* bytes) {
  T loaded;
  std::memcpy(&loaded, bytes, sizeof loaded);
  return loaded;
}

template <class T>
std::string little_endian(T number) {
  auto const bytes = std::bit_cast<std::array<char, sizeof(T)>>(number);
  return {bytes.data(), bytes.size()};
}

inline arrow::Decimal128 decimal_from_bytes(std::string_view bytes) {
  return columnar::unwrap(arrow::Decimal128::FromBigEndian(
      reinterpret_cast<std::uint8_t const*>(bytes.data()), static_cast<std::int32_t>(bytes.size())));
}

/// A date as a value of the type that its column has now; nothing if that cannot hold it.
inline std::optional<std::int64_t> promote_date(std::int64_t days, type_id to) {
  std::int64_t const factor = to == type_id::timestamp      ? micros_per_day
                              : to == type_id::timestamp_ns ? micros_per_day * 1000
                                                            : 1;
  std::int64_t promoted = 0;
  if (__builtin_mul_overflow(days, factor, &promoted)) return std::nullopt;
  return promoted;
}

}  // namespace detail

/// The bytes of a bound. `of` is not null.
inline std::string to_bytes(value const& of, type const& as) {
  if (auto const* flag = std::get_if<bool>(&of))
    return detail::little_endian(static_cast<std::uint8_t>(*flag));
  if (auto const* number = std::get_if<std::int64_t>(&of)) {
    bool const narrow = as.id == type_id::int32 || as.id == type_id::date;
    return narrow ? detail::little_endian(static_cast<std::int32_t>(*number))
                  : detail::little_endian(*number);
  }
  if (auto const* number = std::get_if<double>(&of)) {
    return as.id == type_id::float32 ? detail::little_endian(static_cast<float>(*number))
                                     : detail::little_endian(*number);
  }
  if (auto const* decimal = std::get_if<arrow::Decimal128>(&of)) {
    auto const little = decimal->ToBytes();
    std::size_t size = little.size();
    while (size > 1 && little.at(size - 1) == (little.at(size - 2) < 0x80 ? 0x00 : 0xff)) --size;
    return {little.rend() - static_cast<std::ptrdiff_t>(size), little.rend()};
  }
  return std::get<std::string>(of);
}

/// A bound, which may have been written before its column was widened to `as`. Null if the bytes do not fit
/// the type or the type has no order, so that such a bound rules nothing out.
inline value from_bytes(std::string_view bytes, type const& as) {
  switch (as.id) {
    case type_id::boolean:
      if (bytes.size() == 1) return bytes[0] != 0;
      break;
    case type_id::int32:
    case type_id::int64:
    case type_id::date:
    case type_id::time:
    case type_id::timestamp:
    case type_id::timestamptz:
    case type_id::timestamp_ns:
    case type_id::timestamptz_ns:
      if (bytes.size() == 8) return detail::load<std::int64_t>(bytes.data());
      if (bytes.size() != 4) break;
      if (auto const number = detail::promote_date(detail::load<std::int32_t>(bytes.data()), as.id))
        return *number;
      break;
    case type_id::float32:
    case type_id::float64:
      if (bytes.size() == 8) return detail::load<double>(bytes.data());
      if (bytes.size() == 4) return double{detail::load<float>(bytes.data())};
      break;
    case type_id::decimal:
      if (!bytes.empty() && bytes.size() <= 16) return detail::decimal_from_bytes(bytes);
      break;
    case type_id::string:
    case type_id::binary:
    case type_id::fixed:
    case type_id::uuid:
      return std::string(bytes);
    default:
      break;
  }
  return {};
}

/// A scalar of `to_arrow(as)`. Throws data_error if the value is not of that type.
inline std::shared_ptr<arrow::Scalar> to_scalar(value const& of, type const& as) {
  auto const target = to_arrow(as);
  auto made = std::visit(
      [&]<class T>(T const& held) -> arrow::Result<std::shared_ptr<arrow::Scalar>> {
        if constexpr (std::is_same_v<T, std::monostate>) {
          return arrow::MakeNullScalar(target);
        } else if constexpr (std::is_same_v<T, std::string>) {
          if (target->id() == arrow::Type::FIXED_SIZE_BINARY && target->byte_width() != std::ssize(held)) {
            return arrow::Status::Invalid("wrong length");
          }
          return arrow::MakeScalar(target, arrow::Buffer::FromString(held));
        } else {
          return arrow::MakeScalar(target, T{held});
        }
      },
      of);
  if (!made.ok()) fail<data_error>("a partition value or default is not of type {}", format_as(as));
  return std::move(made).ValueUnsafe();
}

/// Takes a scalar of any type that `to_arrow` gives for a primitive.
inline value from_scalar(arrow::Scalar const& from) {
  using arrow::Type;
  if (!from.is_valid) return {};
  auto const bytes = [&] { return static_cast<arrow::internal::PrimitiveScalarBase const&>(from).view(); };
  switch (from.type->id()) {
    case Type::BOOL:
      return static_cast<arrow::BooleanScalar const&>(from).value;
    case Type::INT32:
    case Type::DATE32:
      return std::int64_t{detail::load<std::int32_t>(bytes().data())};
    case Type::INT64:
    case Type::TIME64:
    case Type::TIMESTAMP:
      return detail::load<std::int64_t>(bytes().data());
    case Type::FLOAT:
      return double{detail::load<float>(bytes().data())};
    case Type::DOUBLE:
      return detail::load<double>(bytes().data());
    case Type::DECIMAL128:
      return static_cast<arrow::Decimal128Scalar const&>(from).value;
    case Type::STRING:
    case Type::BINARY:
    case Type::FIXED_SIZE_BINARY:
      return std::string(bytes());
    default:
      fail<unsupported_error>("{} is not a primitive type of Iceberg", from.type->ToString());
  }
}

}  // namespace tailrace::iceberg
