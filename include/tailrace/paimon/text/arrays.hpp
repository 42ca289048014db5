#pragma once

// Moves values in and out of Arrow arrays, for the flat types that Paimon's map to.

#include <arrow/array.h>
#include <arrow/builder.h>
#include <arrow/scalar.h>

#include <memory>
#include <type_traits>

#include "tailrace/columnar/status.hpp"
#include "tailrace/columnar/text/grid.hpp"
#include "tailrace/paimon/text/values.hpp"

namespace tailrace::paimon::detail {

/// Calls `use` with a null pointer to the Arrow type of that id.
template <class Use>
decltype(auto) with_flat_type(arrow::Type::type id, Use use) {
  switch (id) {
      // clang-format off
    case arrow::Type::BOOL: return use(static_cast<arrow::BooleanType*>(nullptr));
    case arrow::Type::INT8: return use(static_cast<arrow::Int8Type*>(nullptr));
    case arrow::Type::INT16: return use(static_cast<arrow::Int16Type*>(nullptr));
    case arrow::Type::INT32: return use(static_cast<arrow::Int32Type*>(nullptr));
    case arrow::Type::INT64: return use(static_cast<arrow::Int64Type*>(nullptr));
    case arrow::Type::FLOAT: return use(static_cast<arrow::FloatType*>(nullptr));
    case arrow::Type::DOUBLE: return use(static_cast<arrow::DoubleType*>(nullptr));
    case arrow::Type::DECIMAL128: return use(static_cast<arrow::Decimal128Type*>(nullptr));
    case arrow::Type::DATE32: return use(static_cast<arrow::Date32Type*>(nullptr));
    case arrow::Type::TIME32: return use(static_cast<arrow::Time32Type*>(nullptr));
    case arrow::Type::TIMESTAMP: return use(static_cast<arrow::TimestampType*>(nullptr));
    case arrow::Type::BINARY: return use(static_cast<arrow::BinaryType*>(nullptr));
    default: return use(static_cast<arrow::StringType*>(nullptr));
      // clang-format on
  }
}

/// Null stands for a null.
inline void append_value(arrow::ArrayBuilder& untyped, arrow::Type::type id, flat_value const* value) {
  arrow::Status const status = with_flat_type(id, [&]<class Type>(Type*) {
    auto& builder = static_cast<arrow::TypeTraits<Type>::BuilderType&>(untyped);
    if (value == nullptr) return builder.AppendNull();
    if constexpr (arrow::is_base_binary_type<Type>::value) {
      return builder.Append(value->bytes);
    } else if constexpr (std::is_same_v<Type, arrow::Decimal128Type>) {
      return builder.Append(to_decimal(value->whole));
    } else if constexpr (arrow::is_floating_type<Type>::value) {
      return builder.Append(static_cast<Type::c_type>(value->real));
    } else {
      return builder.Append(static_cast<Type::c_type>(value->whole));
    }
  });
  if (!status.ok()) columnar::check(status);
}

/// The row must not be null. Bytes are valid for as long as the array.
inline flat_value value_at(arrow::Array const& untyped, arrow::Type::type id, std::int64_t row) {
  return with_flat_type(id, [&]<class Type>(Type*) -> flat_value {
    auto const& array = static_cast<arrow::TypeTraits<Type>::ArrayType const&>(untyped);
    if constexpr (arrow::is_base_binary_type<Type>::value) {
      return {.bytes = array.GetView(row)};
    } else if constexpr (std::is_same_v<Type, arrow::Decimal128Type>) {
      return {.whole = from_decimal(arrow::Decimal128(array.GetValue(row)))};
    } else if constexpr (arrow::is_floating_type<Type>::value) {
      return {.real = array.Value(row)};
    } else {
      return {.whole = array.Value(row)};
    }
  });
}

inline std::shared_ptr<arrow::Scalar> to_scalar(flat_value const& value,
                                                std::shared_ptr<arrow::DataType> const& type) {
  return with_flat_type(type->id(), [&]<class Type>(Type*) -> std::shared_ptr<arrow::Scalar> {
    using scalar = arrow::TypeTraits<Type>::ScalarType;
    if constexpr (arrow::is_base_binary_type<Type>::value) {
      return std::make_shared<scalar>(std::string(value.bytes));
    } else if constexpr (std::is_same_v<Type, arrow::Decimal128Type>) {
      return std::make_shared<scalar>(to_decimal(value.whole), type);
    } else if constexpr (arrow::is_floating_type<Type>::value) {
      return std::make_shared<scalar>(static_cast<Type::c_type>(value.real), type);
    } else {
      return std::make_shared<scalar>(static_cast<Type::c_type>(value.whole), type);
    }
  });
}

/// The scalar must not be null. Bytes are valid for as long as it is.
inline flat_value from_scalar(arrow::Scalar const& untyped) {
  return with_flat_type(untyped.type->id(), [&]<class Type>(Type*) -> flat_value {
    auto const& scalar = static_cast<arrow::TypeTraits<Type>::ScalarType const&>(untyped);
    if constexpr (arrow::is_base_binary_type<Type>::value) {
      return {.bytes = scalar.view()};
    } else if constexpr (std::is_same_v<Type, arrow::Decimal128Type>) {
      return {.whole = from_decimal(scalar.value)};
    } else if constexpr (arrow::is_floating_type<Type>::value) {
      return {.real = scalar.value};
    } else {
      return {.whole = scalar.value};
    }
  });
}

/// Appends one column of `cells`, which are UTF-8. `other(row, text)` appends each that is not plainly a
/// string or a number of the builder's type, and so each that is empty, or is `null_text`.
template <class Other>
void append_cells(arrow::ArrayBuilder& untyped, arrow::Type::type id,
                  columnar::detail::cell_grid const& cells, std::size_t column, std::string_view null_text,
                  Other other) {
  auto const rows = cells.rows();
  columnar::check(untyped.Reserve(static_cast<std::int64_t>(rows)));
  auto const each = [&](auto appended) {
    for (std::size_t row = 0; row < rows; ++row) {
      auto const text = cells.at(row, column);
      if (text.empty() || text == null_text || !appended(text)) other(row, text);
    }
  };
  auto const numbers = [&]<class Builder>(Builder& builder) {
    each([&](std::string_view text) {
      typename Builder::value_type value{};
      if (!columnar::detail::parse_plain(text, value)) return false;
      builder.UnsafeAppend(value);
      return true;
    });
  };
  if (id == arrow::Type::INT32) return numbers(static_cast<arrow::Int32Builder&>(untyped));
  if (id == arrow::Type::INT64) return numbers(static_cast<arrow::Int64Builder&>(untyped));
  if (id == arrow::Type::DOUBLE) return numbers(static_cast<arrow::DoubleBuilder&>(untyped));
  if (id != arrow::Type::STRING) return each([](std::string_view) { return false; });
  auto& strings = static_cast<arrow::StringBuilder&>(untyped);
  std::int64_t bytes = 0;
  for (std::size_t row = 0; row < rows; ++row) bytes += std::ssize(cells.at(row, column));
  columnar::check(strings.ReserveData(bytes));
  each([&](std::string_view text) { return strings.UnsafeAppend(text), true; });
}

}  // namespace tailrace::paimon::detail
