#pragma once

// A table's JSON, and Fluss's types as Arrow's.

#include <arrow/type.h>

#include <nlohmann/json.hpp>

#include <algorithm>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/columnar/part.hpp"
#include "tailrace/columnar/status.hpp"
#include "tailrace/io/json.hpp"
#include "tailrace/options.hpp"

namespace tailrace::fluss::detail {

inline constexpr int max_type_depth = 64;
inline constexpr std::size_t max_json_bytes = std::size_t{16} << 20;

/// What the row formats store for a type, roughly from the narrowest to the widest.
enum class storage : std::uint8_t {
  int8,
  int16,
  int32,
  int64,
  float32,
  float64,
  millis_and_nanos,
  bytes,
  /// CHAR(n) and BINARY(n), which an indexed row pads to their `width`.
  padded,
};

struct data_type {
  std::shared_ptr<arrow::DataType> arrow;
  storage stored = storage::bytes;
  std::int32_t width = 0;
  /// The element of an array, the key and value of a map, or the fields of a row.
  std::vector<data_type> children;
};

/// One version of a table's columns. A later one only adds columns at the end.
struct row_schema {
  columnar::schema_ptr arrow;
  std::vector<data_type> types;
  std::vector<std::string> key;
};

enum class record_format : std::uint8_t { arrow, indexed, compacted };

struct table_descriptor {
  std::int64_t id = 0;
  std::int64_t schema_id = 0;
  timestamp created{};
  timestamp modified{};
  std::shared_ptr<row_schema const> schema;
  std::vector<std::string> partition_key;
  std::vector<std::string> bucket_key;
  std::int64_t bucket_count = 0;
  options properties;

  bool keyed() const { return !schema->key.empty(); }
  bool has(std::string_view property, std::string_view value) const {
    return tailrace::detail::equal_ignoring_case(text_option(properties, property).value_or(""), value);
  }
  bool lake_enabled() const { return has("table.datalake.enabled", "true"); }

  record_format format(std::string_view property, record_format otherwise) const {
    if (!properties.contains(property)) return otherwise;
    if (has(property, "arrow")) return record_format::arrow;
    if (has(property, "indexed")) return record_format::indexed;
    if (has(property, "compacted")) return record_format::compacted;
    fail<unsupported_error>("{} is '{}', which is not supported", property,
                            properties.find(property)->second);
  }
  record_format log_format() const { return format("table.log.format", record_format::arrow); }
  record_format kv_format() const { return format("table.kv.format", record_format::compacted); }
};

inline arrow::TimeUnit::type unit_of(int precision) {
  if (precision <= 0) return arrow::TimeUnit::SECOND;
  if (precision <= 3) return arrow::TimeUnit::MILLI;
  return precision <= 6 ? arrow::TimeUnit::MICRO : arrow::TimeUnit::NANO;
}

inline data_type parse_type(nlohmann::json const& json, int depth = 0);

inline data_type parse_nested_type(std::string const& name, nlohmann::json const& json, int depth) {
  if (depth >= max_type_depth) fail<data_error>("a type is nested more than {} deep", max_type_depth);
  data_type type;
  // Children are nullable whatever they declare, since they hold nulls below a null parent.
  auto const child = [&](std::string const& label, nlohmann::json const& of) {
    return arrow::field(label, type.children.emplace_back(parse_type(of, depth + 1)).arrow);
  };
  if (name == "ARRAY") {
    type.arrow = arrow::list(child("element", json.at("element_type")));
  } else if (name == "MAP") {
    auto const key = child("key", json.at("key_type"));
    type.arrow = arrow::map(key->type(), child("value", json.at("value_type")));
  } else if (name == "ROW" && !json.at("fields").empty()) {
    arrow::FieldVector fields;
    for (auto const& field : json.at("fields"))
      fields.push_back(child(field.at("name"), field.at("field_type")));
    type.arrow = arrow::struct_(fields);
  } else {
    fail<unsupported_error>("the Fluss type {} is not supported", name);
  }
  return type;
}

inline data_type parse_type(nlohmann::json const& json, int depth) {
  static std::map<std::string_view, data_type> const plain = {
      {"BOOLEAN", {arrow::boolean(), storage::int8}},   {"TINYINT", {arrow::int8(), storage::int8}},
      {"SMALLINT", {arrow::int16(), storage::int16}},   {"INTEGER", {arrow::int32(), storage::int32}},
      {"BIGINT", {arrow::int64(), storage::int64}},     {"FLOAT", {arrow::float32(), storage::float32}},
      {"DOUBLE", {arrow::float64(), storage::float64}}, {"DATE", {arrow::date32(), storage::int32}},
      {"STRING", {arrow::utf8(), storage::bytes}},      {"BYTES", {arrow::binary(), storage::bytes}},
  };
  std::string const name = json.at("type");
  if (auto const found = plain.find(name); found != plain.end()) return found->second;
  if (name == "CHAR" || name == "BINARY") {
    std::int32_t const length = io::detail::integer_of(json.at("length"));
    if (length < 1) fail<data_error>("{}({}) is not a type", name, length);
    if (name == "CHAR") return {arrow::utf8(), storage::padded, length};
    return {columnar::unwrap(arrow::FixedSizeBinaryType::Make(length)), storage::padded, length};
  }
  if (name == "DECIMAL") {
    int const precision = io::detail::integer_of(json.at("precision"));
    return {
        columnar::unwrap(arrow::Decimal128Type::Make(precision, io::detail::integer_of(json.at("scale")))),
        precision <= 18 ? storage::int64 : storage::bytes};
  }
  if (name == "TIME_WITHOUT_TIME_ZONE") {
    int const precision = io::detail::integer_of(json.at("precision"));
    return {precision <= 3 ? arrow::time32(unit_of(precision)) : arrow::time64(unit_of(precision)),
            storage::int32};
  }
  if (name == "TIMESTAMP_WITHOUT_TIME_ZONE" || name == "TIMESTAMP_WITH_LOCAL_TIME_ZONE") {
    int const precision = io::detail::integer_of(json.at("precision"));
    return {arrow::timestamp(unit_of(precision), name == "TIMESTAMP_WITHOUT_TIME_ZONE" ? "" : "UTC"),
            precision <= 3 ? storage::int64 : storage::millis_and_nanos};
  }
  return parse_nested_type(name, json, depth);
}

inline std::shared_ptr<row_schema const> schema_in(nlohmann::json const& json) {
  auto schema = std::make_shared<row_schema>();
  arrow::FieldVector fields;
  for (auto const& column : json.at("columns")) {
    auto const& type = column.at("data_type");
    fields.push_back(arrow::field(column.at("name"), schema->types.emplace_back(parse_type(type)).arrow,
                                  type.value("nullable", true)));
  }
  if (fields.empty()) fail<data_error>("a Fluss schema has no columns");
  schema->arrow = arrow::schema(std::move(fields));
  schema->key = json.value("primary_key", std::vector<std::string>{});
  return schema;
}

/// Calls `read` on the parsed text, which may hold max_json_bytes, and throws data_error if either objects.
template <class Read>
auto read_json(std::string_view text, Read read) {
  if (text.size() > max_json_bytes) fail<data_error>("a Fluss schema is over {} MiB", max_json_bytes >> 20);
  if (io::detail::nests_deeper(text, 4 * max_type_depth))
    fail<data_error>("a type nests more than {} deep", max_type_depth);
  try {
    return read(nlohmann::json::parse(text));
  } catch (nlohmann::json::exception const& cause) {
    fail<data_error>("a Fluss server sent malformed JSON (error {})", cause.id);
  }
}

inline std::shared_ptr<row_schema const> parse_schema(std::string_view text) {
  return read_json(text, schema_in);
}

/// Leaves the ids and times, which travel beside the JSON, unset.
inline table_descriptor parse_descriptor(std::string_view text) {
  return read_json(text, [](nlohmann::json const& json) {
    table_descriptor table{.schema = schema_in(json.at("schema")),
                           .partition_key = json.value("partition_key", std::vector<std::string>{}),
                           .bucket_key = json.value("bucket_key", std::vector<std::string>{}),
                           .bucket_count = io::detail::integer_of(json.at("bucket_count"))};
    for (auto const& [name, value] : json.at("properties").items()) table.properties[name] = value;
    for (auto const& names : {table.partition_key, table.schema->key}) {
      for (auto const& name : names) {
        if (!table.schema->arrow->GetFieldByName(name))
          fail<data_error>("the key '{}' is not a column", name);
      }
    }
    return table;
  });
}

/// Whether one schema is the other with columns added at its end.
inline bool compatible(arrow::Schema const& one, arrow::Schema const& other) {
  for (int i = 0; i < std::min(one.num_fields(), other.num_fields()); ++i) {
    if (one.field(i)->name() != other.field(i)->name()) return false;
    if (!one.field(i)->type()->Equals(other.field(i)->type())) return false;
  }
  return true;
}

}  // namespace tailrace::fluss::detail
