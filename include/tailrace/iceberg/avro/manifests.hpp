#pragma once

// Decodes manifest lists and manifests. Fields are picked by id, since their names and order vary.

#include <optional>
#include <vector>

#include "tailrace/columnar/text/cells.hpp"
#include "tailrace/iceberg/avro/container.hpp"
#include "tailrace/iceberg/manifest.hpp"

namespace tailrace::iceberg {

/// The columns whose metrics are wanted; all if unset. Metrics are most of the cost of reading a manifest.
using metric_selection = std::optional<std::vector<std::int32_t>>;

namespace avro {

namespace detail {

template <class Enum>
Enum decode_enum(decoder& in, node const& type, Enum last) {
  auto const number = in.integer(type);
  if (number < 0 || number > static_cast<std::int64_t>(last))
    decoder::corrupt("a status or content is unknown");
  return static_cast<Enum>(number);
}

inline std::int32_t decode_int(decoder& in, node const& type) {
  return static_cast<std::int32_t>(in.integer(type));
}

/// No table has this many rows in one file or manifest, and sums of such counts do not overflow.
inline std::int64_t decode_count(decoder& in, node const& type) {
  auto const count = in.integer(type);
  if (count < -1 || count > (std::int64_t{1} << 46)) decoder::corrupt("a count is out of range");
  return count;
}

inline partition_summary decode_summary(decoder& in, node const& record) {
  partition_summary made{.contains_null = true};
  in.each_field(record, [&](std::int32_t id, node const& type) {
    switch (id) {
      case 509:
        made.contains_null = in.boolean(type);
        break;
      case 518:
        made.contains_nan = in.boolean(type);
        break;
      case 510:
        made.lower_bound.emplace(in.bytes(type));
        break;
      case 511:
        made.upper_bound.emplace(in.bytes(type));
        break;
      default:
        in.skip(type);
    }
  });
  return made;
}

inline value decode_partition_value(decoder& in, node const& from, type_id as) {
  switch (from.kind) {
    case kind::null:
      return {};
    case kind::boolean:
      return in.boolean(from);
    case kind::int64:
      return in.integer();
    case kind::float32:
      return double{iceberg::detail::load<float>(in.take(4).data())};
    case kind::float64:
      return iceberg::detail::load<double>(in.take(8).data());
    case kind::int32:
      if (auto const number = iceberg::detail::promote_date(in.integer(), as)) return *number;
      decoder::corrupt("a partition's date is out of range");
    default:
      break;
  }
  auto const bytes = in.bytes(from);
  if (as == type_id::decimal) return iceberg::detail::decimal_from_bytes(bytes);
  if (std::string raw;
      as == type_id::uuid && from.kind == kind::string && columnar::detail::parse_hex(bytes, raw))
    return raw;
  return std::string(bytes);
}

class entry_decoder {
 public:
  entry_decoder(table_metadata const& table, partition_spec const& spec, metric_selection const& metrics)
      : spec_(&spec), metrics_(&metrics) {
    for (partition_field const& each : spec.fields) {
      bool const keeps_type = each.transform == "identity" || each.transform.starts_with("truncate");
      field const* const source = keeps_type ? table.field_by_id(each.source_id) : nullptr;
      partition_types_.push_back(source ? source->type.id : type_id::unknown);
    }
  }

  void decode(decoder& in, node const& record, manifest_entry& entry) const {
    in.each_field(record, [&](std::int32_t id, node const& type) {
      switch (id) {
        case 0:
          entry.status = decode_enum(in, type, entry_status::deleted);
          break;
        case 1:
          entry.snapshot_id = in.integer(type);
          break;
        case 2:
          decode_file(in, type, entry.file);
          break;
        case 3:
          entry.sequence_number = in.integer(type);
          break;
        case 4:
          entry.file_sequence_number = in.integer(type);
          break;
        default:
          in.skip(type);
      }
    });
    if (entry.file.path.empty()) decoder::corrupt("an entry names no file, or its fields have no ids");
    if (entry.file.partition.size() != spec_->fields.size()) decoder::corrupt("an entry has no partition");
    entry.file.spec_id = spec_->id;
  }

 private:
  void decode_file(decoder& in, node const& record, data_file& file) const {
    auto const number = [&](auto member) {
      return [&in, member](column_metrics& to, node const& type) { to.*member = in.integer(type); };
    };
    auto const bound = [&](auto member) {
      return [&in, member](column_metrics& to, node const& type) { (to.*member).emplace(in.bytes(type)); };
    };
    in.each_field(record, [&](std::int32_t id, node const& type) {
      switch (id) {
        case 134:
          file.content = decode_enum(in, type, file_content::equality_deletes);
          break;
        case 100:
          file.path = in.bytes(type);
          break;
        case 101:
          file.format = in.bytes(type);
          break;
        case 102:
          decode_partition(in, type, file.partition);
          break;
        case 103:
          file.record_count = decode_count(in, type);
          break;
        case 104:
          file.file_size = in.integer(type);
          break;
        case 108:
          decode_metrics(in, type, file, number(&column_metrics::size));
          break;
        case 109:
          decode_metrics(in, type, file, number(&column_metrics::values));
          break;
        case 110:
          decode_metrics(in, type, file, number(&column_metrics::nulls));
          break;
        case 137:
          decode_metrics(in, type, file, number(&column_metrics::nans));
          break;
        case 125:
          decode_metrics(in, type, file, bound(&column_metrics::lower_bound));
          break;
        case 128:
          decode_metrics(in, type, file, bound(&column_metrics::upper_bound));
          break;
        case 131:
          file.key_metadata.emplace(in.bytes(type));
          break;
        case 132:
          in.each_item(type, [&](node const& item) { file.split_offsets.push_back(in.integer(item)); });
          break;
        case 135:
          in.each_item(type, [&](node const& item) { file.equality_ids.push_back(decode_int(in, item)); });
          break;
        case 140:
          file.sort_order_id = decode_int(in, type);
          break;
        case 142:
          file.first_row_id = in.integer(type);
          break;
        case 143:
          file.referenced_data_file.emplace(in.bytes(type));
          break;
        case 144:
          file.content_offset = in.integer(type);
          break;
        case 145:
          file.content_size = in.integer(type);
          break;
        default:
          in.skip(type);
      }
    });
    for (char& letter : file.format) {
      if (letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
    }
  }

  void decode_partition(decoder& in, node const& record, std::vector<value>& values) const {
    auto const& fields = spec_->fields;
    if (record.kind != kind::record) decoder::corrupt("a partition is not a record");
    values.assign(fields.size(), {});
    std::size_t matched = 0;
    for (std::size_t i = 0; i < record.members.size(); ++i) {
      node const& type = in.resolve(*record.members[i].type);
      auto at = static_cast<std::size_t>(
          std::ranges::find(fields, record.members[i].id, &partition_field::field_id) - fields.begin());
      // Early writers numbered the fields of each spec anew.
      if (at == fields.size() && record.members.size() == fields.size()) at = i;
      if (at == fields.size()) {
        in.skip(type);
      } else {
        values[at] = decode_partition_value(in, type, partition_types_[at]);
        if (fields[at].transform != "void") ++matched;
      }
    }
    if (matched + static_cast<std::size_t>(std::ranges::count(fields, "void", &partition_field::transform)) <
        fields.size()) {
      decoder::corrupt("a partition lacks a field of its spec");
    }
  }

  template <class Set>
  void decode_metrics(decoder& in, node const& map, data_file& file, Set set) const {
    metric_selection const& wanted = *metrics_;
    if (wanted && wanted->empty()) return in.skip(map);
    in.each_item(map, [&](node const& pair) {
      if (pair.kind != kind::record || pair.members.size() != 2) decoder::corrupt("a metric is not a pair");
      auto const id = decode_int(in, in.resolve(*pair.members[0].type));
      node const& type = in.resolve(*pair.members[1].type);
      if (type.kind == kind::null || (wanted && std::ranges::find(*wanted, id) == wanted->end()))
        return in.skip(type);
      auto at = std::ranges::lower_bound(file.metrics, id, {}, &column_metrics::field_id);
      if (at == file.metrics.end() || at->field_id != id) {
        if (file.metrics.size() == 20'000)
          decoder::corrupt("a file has metrics for more than 20,000 columns");
        at = file.metrics.insert(at, {id});
      }
      set(*at, type);
    });
  }

  partition_spec const* spec_;
  metric_selection const* metrics_;
  std::vector<type_id> partition_types_;
};

inline void inherit(manifest_entry& entry, manifest_file const& from,
                    std::optional<std::int64_t>& next_row_id) {
  if (!entry.snapshot_id) entry.snapshot_id = from.added_snapshot_id;
  if (entry.status == entry_status::added || from.sequence_number == 0) {
    if (!entry.file_sequence_number) entry.file_sequence_number = from.sequence_number;
  } else if (entry.live() && !entry.sequence_number) {
    decoder::corrupt("an existing entry has no sequence number");
  }
  if (!entry.sequence_number) entry.sequence_number = from.sequence_number;
  if (next_row_id && entry.live() && !entry.file.first_row_id) {
    entry.file.first_row_id = next_row_id;
    if (__builtin_add_overflow(*next_row_id, entry.file.record_count, &*next_row_id))
      decoder::corrupt("row ids overflow");
  }
}

}  // namespace detail

inline manifest_file decode_manifest_file(decoder& in, node const& record) {
  manifest_file made;
  auto const count = [&](node const& type) {
    auto const number = detail::decode_count(in, type);
    return number < 0 ? std::nullopt : std::optional(number);
  };
  in.each_field(record, [&](std::int32_t id, node const& type) {
    switch (id) {
      case 500:
        made.path = in.bytes(type);
        break;
      case 501:
        made.length = in.integer(type);
        break;
      case 502:
        made.spec_id = detail::decode_int(in, type);
        break;
      case 517:
        made.content = detail::decode_enum(in, type, manifest_content::deletes);
        break;
      case 515:
        made.sequence_number = in.integer(type);
        break;
      case 516:
        made.min_sequence_number = in.integer(type);
        break;
      case 503:
        made.added_snapshot_id = in.integer(type);
        break;
      case 504:
        made.added_files = count(type);
        break;
      case 505:
        made.existing_files = count(type);
        break;
      case 506:
        made.deleted_files = count(type);
        break;
      case 512:
        made.added_rows = count(type);
        break;
      case 513:
        made.existing_rows = count(type);
        break;
      case 514:
        made.deleted_rows = count(type);
        break;
      case 507:
        in.each_item(type,
                     [&](node const& item) { made.partitions.push_back(detail::decode_summary(in, item)); });
        break;
      case 519:
        made.key_metadata.emplace(in.bytes(type));
        break;
      case 520:
        made.first_row_id = in.integer(type);
        break;
      default:
        in.skip(type);
    }
  });
  if (made.path.empty()) decoder::corrupt("a row names no manifest, or its fields have no ids");
  return made;
}

inline std::vector<manifest_file> decode_manifest_list(container const& file) {
  std::vector<manifest_file> manifests;
  file.each_record([&](decoder& in, node const& record) {
    manifests.push_back(decode_manifest_file(in, record));
    return true;
  });
  return manifests;
}

/// Calls `take(manifest_entry&&)` for each entry, with all that it inherits from `manifest` filled in. Gives
/// their number.
template <class Take>
std::int64_t decode_manifest(container const& file, manifest_file const& manifest,
                             table_metadata const& table, metric_selection const& metrics, Take take) {
  detail::entry_decoder const entries(table, table.spec_by_id(manifest.spec_id), metrics);
  auto next_row_id = manifest.content == manifest_content::data ? manifest.first_row_id : std::nullopt;
  std::int64_t count = 0;
  file.each_record([&](decoder& in, node const& record) {
    manifest_entry entry;
    entries.decode(in, record, entry);
    if ((entry.file.content == file_content::data) != (manifest.content == manifest_content::data)) {
      decoder::corrupt("it mixes data files with delete files");
    }
    detail::inherit(entry, manifest, next_row_id);
    take(std::move(entry));
    ++count;
    return true;
  });
  return count;
}

}  // namespace avro

}  // namespace tailrace::iceberg
