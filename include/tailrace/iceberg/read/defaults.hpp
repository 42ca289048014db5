#pragma once

#include <arrow/array/builder_base.h>
#include <arrow/array/builder_nested.h>
#include <arrow/builder.h>

#include "tailrace/columnar/text/cells.hpp"
#include "tailrace/iceberg/schema_json.hpp"
#include "tailrace/iceberg/value.hpp"

namespace tailrace::iceberg {

namespace detail {

inline std::shared_ptr<arrow::Scalar> scalar_from_json(nlohmann::json const& from, type const& as,
                                                       std::string field::* which);

inline std::shared_ptr<arrow::Array> array_from_json(nlohmann::json const& from, type const& as,
                                                     std::string field::* which) {
  auto const builder = columnar::unwrap(arrow::MakeBuilder(to_arrow(as)));
  for (auto const& each : from) columnar::check(builder->AppendScalar(*scalar_from_json(each, as, which)));
  return columnar::unwrap(builder->Finish());
}

inline std::shared_ptr<arrow::Scalar> scalar_from_json(nlohmann::json const& from, type const& as,
                                                       std::string field::* which) {
  auto const target = to_arrow(as);
  if (from.is_null()) return arrow::MakeNullScalar(target);
  switch (as.id) {
    case type_id::structure: {
      arrow::ScalarVector members;
      for (field const& each : as.fields) {
        auto const given = from.find(std::to_string(each.id));
        auto const own = (each.*which).empty() ? nlohmann::json() : parse_json(each.*which);
        members.push_back(scalar_from_json(given != from.end() ? *given : own, each.type, which));
      }
      return std::make_shared<arrow::StructScalar>(std::move(members), target);
    }
    case type_id::list:
      return std::make_shared<arrow::ListScalar>(array_from_json(from, as.fields[0].type, which), target);
    case type_id::map: {
      auto const pairs =
          arrow::StructArray::Make({array_from_json(from.at("keys"), as.fields[0].type, which),
                                    array_from_json(from.at("values"), as.fields[1].type, which)},
                                   to_arrow_fields(as.fields));
      return std::make_shared<arrow::MapScalar>(columnar::unwrap(pairs), target);
    }
    case type_id::string:
      return to_scalar(from.get<std::string>(), as);
    case type_id::binary:
    case type_id::fixed:
    case type_id::uuid: {
      std::string bytes;
      if (!columnar::detail::parse_hex(from.get<std::string>(), bytes))
        fail<data_error>("it is not hexadecimal");
      return to_scalar(bytes, as);
    }
    case type_id::decimal: {
      arrow::Decimal128 number;
      std::int32_t scale = 0;
      columnar::check(arrow::Decimal128::FromString(from.is_string() ? from.get<std::string>() : from.dump(),
                                                    &number, nullptr, &scale));
      if (std::abs(scale - as.scale) > 38) fail<data_error>("its scale is out of range");
      return to_scalar(columnar::unwrap(number.Rescale(scale, as.scale)), as);
    }
    case type_id::variant:
    case type_id::geometry:
    case type_id::geography:
    case type_id::unknown:
      fail<data_error>("its type allows none");
    default:
      if (from.is_number_integer() && !as.floating()) return to_scalar(from.get<std::int64_t>(), as);
      return columnar::unwrap(
          arrow::Scalar::Parse(target, from.is_string() ? from.get<std::string>() : from.dump()));
  }
}

}  // namespace detail

/// A column's `initial_default` or `write_default`; a null scalar if it has none.
inline std::shared_ptr<arrow::Scalar> default_of(field const& column, std::string field::* which) {
  auto const refuse = [&](std::exception const& cause) {
    return data_error(fmt::format("the default of column '{}' is not valid: {}", column.name, cause.what()));
  };
  try {
    auto const parsed = (column.*which).empty() ? nlohmann::json() : detail::parse_json(column.*which);
    return detail::scalar_from_json(parsed, column.type, which);
  } catch (nlohmann::json::exception const& failure) {
    throw refuse(failure);
  } catch (error const& failure) {
    throw refuse(failure);
  }
}

}  // namespace tailrace::iceberg
