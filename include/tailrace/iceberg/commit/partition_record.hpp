#pragma once

// A partition as a manifest stores it, and the summary of many that a manifest list stores.

#include <arrow/type.h>

#include <span>
#include <string>
#include <vector>

#include "tailrace/iceberg/commit/avro_encoder.hpp"
#include "tailrace/iceberg/manifest.hpp"
#include "tailrace/iceberg/metadata.hpp"
#include "tailrace/iceberg/transform.hpp"

namespace tailrace::iceberg::detail {

inline bool is_writable(table_metadata const& table, partition_spec const& spec) {
  return std::ranges::all_of(spec.fields, [&](partition_field const& each) {
    return transform(each.transform).kind() != transform_kind::unknown && table.field_by_id(each.source_id);
  });
}

/// Avro's names are ASCII letters, digits and underscores. Readers go by the field's id.
inline std::string avro_name(std::string_view name) {
  std::string valid = name.empty() || (name.front() >= '0' && name.front() <= '9') ? "_" : "";
  for (char const c : name) {
    bool const plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
    valid += plain ? std::string(1, c) : fmt::format("_x{:X}", static_cast<unsigned char>(c));
  }
  return valid;
}

class partition_record {
 public:
  partition_record(table_metadata const& table, partition_spec const& spec) {
    if (!is_writable(table, spec)) {
      fail<unsupported_error>(
          "partition spec {} of {} has an unknown transform or column, so it cannot be written", spec.id,
          table.location);
    }
    avro_record record("r102");
    for (partition_field const& each : spec.fields) {
      auto& next = columns_.emplace_back(
          result_type(transform(each.transform), table.field_by_id(each.source_id)->type));
      record.optional(each.field_id, avro_name(each.name), avro_type(next.type, each.field_id));
    }
    schema_ = record.text();
  }

  std::string const& schema() const { return schema_; }

  /// Also takes the values into the summaries.
  void put(avro_encoder& out, std::span<value const> partition) {
    if (partition.size() != columns_.size()) fail<usage_error>("a file's partition does not fit its spec");
    for (std::size_t i = 0; i < partition.size(); ++i) {
      if (out.present(!is_null(partition[i]))) put_value(out, partition[i], columns_[i].type);
      columns_[i].note(partition[i]);
    }
  }

  std::vector<partition_summary> summaries() const {
    std::vector<partition_summary> all;
    for (auto const& each : columns_) {
      auto& next = all.emplace_back(partition_summary{each.has_null, each.has_nan});
      if (is_null(each.lowest)) continue;
      next.lower_bound = to_bytes(each.lowest, each.type);
      next.upper_bound = to_bytes(each.highest, each.type);
    }
    return all;
  }

 private:
  struct column {
    explicit column(iceberg::type of) : type(std::move(of)) {}

    void note(value const& seen) {
      has_null |= is_null(seen);
      has_nan |= is_nan(seen);
      if (is_null(seen) || is_nan(seen)) return;
      if (is_null(lowest) || compare(seen, lowest) < 0) lowest = seen;
      if (compare(seen, highest) > 0) highest = seen;
    }

    iceberg::type type;
    bool has_null = false;
    bool has_nan = false;
    value lowest;
    value highest;
  };

  static type result_type(transform const& how, type const& source) {
    using enum transform_kind;
    if (how.kind() == identity || how.kind() == truncate || how.kind() == always_null) return source;
    return {how.kind() == day ? type_id::date : type_id::int32};
  }

  static std::int32_t fixed_size(type const& of) {
    if (of.id == type_id::decimal) return arrow::DecimalType::DecimalSize(of.width);
    return of.id == type_id::uuid ? 16 : of.width;
  }

  static std::string avro_type(type const& of, std::int32_t id) {
    auto const stamp = [](std::string_view unit, bool utc) {
      return fmt::format(R"({{"type":"long","logicalType":"timestamp-{}","adjust-to-utc":{}}})", unit, utc);
    };
    auto const fixed = [&](std::string_view more) {
      return fmt::format(R"({{"type":"fixed","name":"fixed_{}","size":{}{}}})", id, fixed_size(of), more);
    };
    switch (of.id) {
      case type_id::boolean:
      case type_id::int32:
      case type_id::int64:
      case type_id::float32:
      case type_id::float64:
      case type_id::string:
        return fmt::format(R"("{}")", format_as(of));
      case type_id::date:
        return R"({"type":"int","logicalType":"date"})";
      case type_id::time:
        return R"({"type":"long","logicalType":"time-micros"})";
      case type_id::timestamp:
      case type_id::timestamptz:
        return stamp("micros", of.id == type_id::timestamptz);
      case type_id::timestamp_ns:
      case type_id::timestamptz_ns:
        return stamp("nanos", of.id == type_id::timestamptz_ns);
      case type_id::binary:
        return std::string(avro_bytes);
      case type_id::uuid:
        return fixed(R"(,"logicalType":"uuid")");
      case type_id::fixed:
        return fixed("");
      case type_id::decimal:
        return fixed(
            fmt::format(R"(,"logicalType":"decimal","precision":{},"scale":{})", of.width, of.scale));
      default:
        fail<unsupported_error>("a partition field of type {} cannot be written", format_as(of));
    }
  }

  static void put_value(avro_encoder& out, value const& held, type const& of) {
    if (auto const* number = std::get_if<std::int64_t>(&held)) return out.put(*number);
    auto bytes = to_bytes(held, of);
    if (of.id == type_id::string || of.id == type_id::binary) return out.put(bytes);
    if (of.id == type_id::decimal && std::ssize(bytes) < fixed_size(of)) {
      bytes.insert(0, static_cast<std::size_t>(fixed_size(of)) - bytes.size(),
                   (bytes.front() & 0x80) != 0 ? '\xff' : '\0');
    }
    if (fixed_size(of) != 0 && std::ssize(bytes) != fixed_size(of)) {
      fail<data_error>("a partition value does not fit the type {}", format_as(of));
    }
    out.put_raw(bytes);
  }

  std::vector<column> columns_;
  std::string schema_;
};

}  // namespace tailrace::iceberg::detail
