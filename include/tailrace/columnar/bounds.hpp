#pragma once

// Decides from a column's bounds whether a file, row group or partition can hold a wanted row.

#include <arrow/scalar.h>
#include <arrow/type.h>

#include <algorithm>
#include <cmath>
#include <compare>
#include <memory>

#include "tailrace/columnar/part.hpp"

namespace tailrace::columnar {

/// What is known of one column in a set of rows. The defaults say that nothing is.
struct column_facts {
  /// Inclusive bounds of the values other than null and NaN, in the column's type. Either may be unset.
  std::shared_ptr<arrow::Scalar> min;
  std::shared_ptr<arrow::Scalar> max;
  bool may_have_null = true;
  /// False if every row is null. NaN is a value.
  bool may_have_value = true;
  bool may_have_nan = true;
};

namespace detail {

template <class Scalar>
std::partial_ordering compare_as(arrow::Scalar const& a, arrow::Scalar const& b) {
  auto const& left = static_cast<Scalar const&>(a).value;
  auto const& right = static_cast<Scalar const&>(b).value;
  if (left < right) return std::partial_ordering::less;
  if (right < left) return std::partial_ordering::greater;
  return left == right ? std::partial_ordering::equivalent : std::partial_ordering::unordered;
}

inline arrow::Scalar const& storage_of(arrow::Scalar const& value) {
  if (value.type->id() != arrow::Type::EXTENSION) return value;
  return *static_cast<arrow::ExtensionScalar const&>(value).value;
}

}  // namespace detail

/// Unordered for null, NaN, nested values and values of different types.
inline std::partial_ordering compare_values(arrow::Scalar const& left, arrow::Scalar const& right) {
  if (!left.is_valid || !right.is_valid) return std::partial_ordering::unordered;
  auto const& a = detail::storage_of(left);
  auto const& b = detail::storage_of(right);
  if (a.type != b.type && !a.type->Equals(*b.type)) return std::partial_ordering::unordered;
  switch (a.type->id()) {
      // clang-format off
    case arrow::Type::BOOL: return detail::compare_as<arrow::BooleanScalar>(a, b);
    case arrow::Type::INT8: return detail::compare_as<arrow::Int8Scalar>(a, b);
    case arrow::Type::INT16: return detail::compare_as<arrow::Int16Scalar>(a, b);
    case arrow::Type::INT32: return detail::compare_as<arrow::Int32Scalar>(a, b);
    case arrow::Type::INT64: return detail::compare_as<arrow::Int64Scalar>(a, b);
    case arrow::Type::UINT8: return detail::compare_as<arrow::UInt8Scalar>(a, b);
    case arrow::Type::UINT16: return detail::compare_as<arrow::UInt16Scalar>(a, b);
    case arrow::Type::UINT32: return detail::compare_as<arrow::UInt32Scalar>(a, b);
    case arrow::Type::UINT64: return detail::compare_as<arrow::UInt64Scalar>(a, b);
    case arrow::Type::FLOAT: return detail::compare_as<arrow::FloatScalar>(a, b);
    case arrow::Type::DOUBLE: return detail::compare_as<arrow::DoubleScalar>(a, b);
    case arrow::Type::DATE32: return detail::compare_as<arrow::Date32Scalar>(a, b);
    case arrow::Type::DATE64: return detail::compare_as<arrow::Date64Scalar>(a, b);
    case arrow::Type::TIME32: return detail::compare_as<arrow::Time32Scalar>(a, b);
    case arrow::Type::TIME64: return detail::compare_as<arrow::Time64Scalar>(a, b);
    case arrow::Type::TIMESTAMP: return detail::compare_as<arrow::TimestampScalar>(a, b);
    case arrow::Type::DURATION: return detail::compare_as<arrow::DurationScalar>(a, b);
    case arrow::Type::DECIMAL128: return detail::compare_as<arrow::Decimal128Scalar>(a, b);
    // clang-format on
    case arrow::Type::STRING:
    case arrow::Type::LARGE_STRING:
    case arrow::Type::BINARY:
    case arrow::Type::LARGE_BINARY:
    case arrow::Type::FIXED_SIZE_BINARY:
      return static_cast<arrow::BaseBinaryScalar const&>(a).view() <=>
             static_cast<arrow::BaseBinaryScalar const&>(b).view();
    default:
      return std::partial_ordering::unordered;
  }
}

inline bool is_nan(arrow::Scalar const& value) {
  if (!value.is_valid) return false;
  if (value.type->id() == arrow::Type::FLOAT) {
    return std::isnan(static_cast<arrow::FloatScalar const&>(value).value);
  }
  return value.type->id() == arrow::Type::DOUBLE &&
         std::isnan(static_cast<arrow::DoubleScalar const&>(value).value);
}

/// False only if no row with these facts passes the test. Bounds that cannot be compared rule nothing out.
inline bool may_match(comparison const& test, column_facts const& facts) {
  if (test.op == comparator::is_null) return facts.may_have_null;
  if (!facts.may_have_value) return false;
  auto const order = [](std::shared_ptr<arrow::Scalar> const& bound, arrow::Scalar const& value) {
    return bound ? compare_values(*bound, value) : std::partial_ordering::unordered;
  };
  return test.op == comparator::not_null || std::ranges::any_of(test.values, [&](auto const& value) {
           auto const low = order(facts.min, *value);
           auto const high = order(facts.max, *value);
           switch (test.op) {
             case comparator::ne:
               return !std::is_eq(low) || !std::is_eq(high) ||
                      (facts.may_have_nan && arrow::is_floating(value->type->id()));
             case comparator::lt:
               return !std::is_gteq(low);
             case comparator::le:
               return !std::is_gt(low);
             case comparator::gt:
               return !std::is_lteq(high);
             case comparator::ge:
               return !std::is_lt(high);
             default:
               return !std::is_gt(low) && !std::is_lt(high);
           }
         });
}

/// The facts of a column that has this one value in every row, as a partition column has. It may be null.
inline column_facts facts_of(std::shared_ptr<arrow::Scalar> const& value) {
  if (!value || !value->is_valid) return {.may_have_value = false, .may_have_nan = false};
  return {.min = value, .max = value, .may_have_null = false, .may_have_nan = is_nan(*value)};
}

}  // namespace tailrace::columnar
