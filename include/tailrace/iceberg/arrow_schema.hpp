#pragma once

// Iceberg's types as Arrow's, and back.

#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "tailrace/iceberg/types.hpp"

namespace tailrace::iceberg {

/// The key of Arrow field metadata that Parquet's reader and writer take for the field id.
inline constexpr char const* field_id_key = "PARQUET:field_id";

namespace detail {

inline constexpr char const* extension_key = "ARROW:extension:name";

inline std::string field_metadata(arrow::Field const& of, char const* key) {
  return of.metadata() ? of.metadata()->Get(key).ValueOr(std::string{}) : std::string{};
}

}  // namespace detail

inline std::optional<std::int32_t> field_id(arrow::Field const& of) {
  auto const id = tailrace::detail::parse_integer(detail::field_metadata(of, field_id_key));
  if (!id || *id < 0) return std::nullopt;
  return static_cast<std::int32_t>(*id);
}

inline std::shared_ptr<arrow::Field> to_arrow(field const& from);

inline arrow::FieldVector to_arrow_fields(std::span<field const> fields) {
  arrow::FieldVector converted;
  converted.reserve(fields.size());
  for (field const& each : fields) converted.push_back(to_arrow(each));
  return converted;
}

inline std::shared_ptr<arrow::DataType> to_arrow(type const& from) {
  using arrow::TimeUnit;
  switch (from.id) {
    case type_id::boolean:
      return arrow::boolean();
    case type_id::int32:
      return arrow::int32();
    case type_id::int64:
      return arrow::int64();
    case type_id::float32:
      return arrow::float32();
    case type_id::float64:
      return arrow::float64();
    case type_id::date:
      return arrow::date32();
    case type_id::time:
      return arrow::time64(TimeUnit::MICRO);
    case type_id::timestamp:
      return arrow::timestamp(TimeUnit::MICRO);
    case type_id::timestamptz:
      return arrow::timestamp(TimeUnit::MICRO, "UTC");
    case type_id::timestamp_ns:
      return arrow::timestamp(TimeUnit::NANO);
    case type_id::timestamptz_ns:
      return arrow::timestamp(TimeUnit::NANO, "UTC");
    case type_id::string:
      return arrow::utf8();
    case type_id::uuid:
      return arrow::fixed_size_binary(16);
    case type_id::binary:
    case type_id::geometry:
    case type_id::geography:
      return arrow::binary();
    case type_id::decimal:
      return arrow::decimal128(from.width, from.scale);
    case type_id::fixed:
      return arrow::fixed_size_binary(from.width);
    case type_id::variant:
      return arrow::struct_(
          {arrow::field("metadata", arrow::binary(), false), arrow::field("value", arrow::binary(), false)});
    case type_id::structure:
      return arrow::struct_(to_arrow_fields(from.fields));
    case type_id::list:
      return arrow::list(to_arrow(from.fields.at(0)));
    case type_id::map:
      return std::make_shared<arrow::MapType>(to_arrow(from.fields.at(0)), to_arrow(from.fields.at(1)));
    case type_id::unknown:
      break;
  }
  return arrow::null();
}

/// The field carries its id and any defaults. A UUID is 16 plain bytes, which every kernel takes,
/// marked so that it becomes `arrow.uuid` once it is exported.
inline std::shared_ptr<arrow::Field> to_arrow(field const& from) {
  auto metadata = arrow::key_value_metadata({field_id_key}, {std::to_string(from.id)});
  if (!from.initial_default.empty()) metadata->Append("iceberg.initial-default", from.initial_default);
  if (!from.write_default.empty()) metadata->Append("iceberg.write-default", from.write_default);
  if (from.type.id == type_id::uuid) {
    metadata->Append(detail::extension_key, "arrow.uuid");
    metadata->Append("ARROW:extension:metadata", "");
  }
  return arrow::field(from.name, to_arrow(from.type), !from.required, std::move(metadata));
}

inline std::shared_ptr<arrow::Schema> to_arrow(schema const& from) {
  return arrow::schema(to_arrow_fields(from.fields));
}

namespace detail {

inline std::vector<field> from_arrow_fields(arrow::FieldVector const& fields, std::int32_t& last_id);

inline type from_arrow_type(arrow::DataType const& from, std::string_view column, std::int32_t& last_id) {
  using arrow::Type;
  switch (from.id()) {
    case Type::NA:
      return {type_id::unknown};
    case Type::BOOL:
      return {type_id::boolean};
    case Type::INT8:
    case Type::INT16:
    case Type::INT32:
    case Type::UINT8:
    case Type::UINT16:
      return {type_id::int32};
    case Type::INT64:
    case Type::UINT32:
      return {type_id::int64};
    case Type::UINT64:
      return {type_id::decimal, 20, 0};
    case Type::HALF_FLOAT:
    case Type::FLOAT:
      return {type_id::float32};
    case Type::DOUBLE:
      return {type_id::float64};
    case Type::DATE32:
    case Type::DATE64:
      return {type_id::date};
    case Type::TIME32:
    case Type::TIME64:
      return {type_id::time};
    case Type::TIMESTAMP: {
      auto const& stamp = static_cast<arrow::TimestampType const&>(from);
      bool const zoned = !stamp.timezone().empty();
      if (stamp.unit() == arrow::TimeUnit::NANO)
        return {zoned ? type_id::timestamptz_ns : type_id::timestamp_ns};
      return {zoned ? type_id::timestamptz : type_id::timestamp};
    }
    case Type::STRING:
    case Type::LARGE_STRING:
    case Type::STRING_VIEW:
      return {type_id::string};
    case Type::BINARY:
    case Type::LARGE_BINARY:
    case Type::BINARY_VIEW:
      return {type_id::binary};
    case Type::FIXED_SIZE_BINARY:
      return {type_id::fixed, from.byte_width()};
    case Type::DECIMAL32:
    case Type::DECIMAL64:
    case Type::DECIMAL128:
    case Type::DECIMAL256: {
      auto const& decimal = static_cast<arrow::DecimalType const&>(from);
      if (decimal.precision() > 38 || decimal.scale() < 0 || decimal.scale() > 38) break;
      return {type_id::decimal, decimal.precision(), decimal.scale()};
    }
    case Type::DICTIONARY:
      return from_arrow_type(*static_cast<arrow::DictionaryType const&>(from).value_type(), column, last_id);
    case Type::EXTENSION: {
      auto const& extension = static_cast<arrow::ExtensionType const&>(from);
      if (extension.extension_name() == "arrow.uuid") return {type_id::uuid};
      return from_arrow_type(*extension.storage_type(), column, last_id);
    }
    case Type::STRUCT:
      return {.id = type_id::structure, .fields = from_arrow_fields(from.fields(), last_id)};
    case Type::LIST:
    case Type::LARGE_LIST:
    case Type::FIXED_SIZE_LIST:
      return {.id = type_id::list,
              .fields = from_arrow_fields({from.field(0)->WithName("element")}, last_id)};
    case Type::MAP: {
      auto const& map = static_cast<arrow::MapType const&>(from);
      return {.id = type_id::map,
              .fields = from_arrow_fields(
                  {map.key_field()->WithName("key"), map.item_field()->WithName("value")}, last_id)};
    }
    default:
      break;
  }
  fail<unsupported_error>("column '{}' is {}, which Iceberg has no type for", column, from.ToString());
}

inline std::vector<field> from_arrow_fields(arrow::FieldVector const& fields, std::int32_t& last_id) {
  std::vector<field> converted;
  for (auto const& each : fields) {
    if (find_field(converted, each->name())) fail<usage_error>("two columns are named '{}'", each->name());
    converted.push_back({.id = ++last_id, .name = each->name(), .required = !each->nullable()});
  }
  for (std::size_t i = 0; i < fields.size(); ++i) {
    type& to = converted[i].type;
    to = from_arrow_type(*fields[i]->type(), fields[i]->name(), last_id);
    if (to.id == type_id::fixed && field_metadata(*fields[i], extension_key) == "arrow.uuid")
      to = {type_id::uuid};
  }
  return converted;
}

}  // namespace detail

/// The narrowest types that hold Arrow's, with fresh ids after `last_id`: a level's fields first, then what
/// they hold. Throws unsupported_error, naming the column, if Iceberg has no such type.
inline schema from_arrow(arrow::Schema const& from, std::int32_t last_id = 0) {
  return {.fields = detail::from_arrow_fields(from.fields(), last_id)};
}

}  // namespace tailrace::iceberg
