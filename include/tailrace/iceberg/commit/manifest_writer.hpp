#pragma once

#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "tailrace/iceberg/catalog/json_text.hpp"
#include "tailrace/iceberg/commit/new_files.hpp"
#include "tailrace/iceberg/commit/partition_record.hpp"
#include "tailrace/iceberg/schema_json.hpp"

namespace tailrace::iceberg::detail {

/// Stands for the sequence number of the commit, until the manifest list gives it one.
inline constexpr std::int64_t unassigned_sequence = std::numeric_limits<std::int64_t>::max();

/// One manifest, in the table's format. The table must outlive it.
class manifest_writer {
 public:
  manifest_writer(table_metadata const& table, std::int32_t spec_id, manifest_content content,
                  std::int64_t snapshot_id)
      : table_(table), partition_(table, table.spec_by_id(spec_id)) {
    made_ = {.spec_id = spec_id,
             .content = content,
             .sequence_number = unassigned_sequence,
             .min_sequence_number = unassigned_sequence,
             .added_snapshot_id = snapshot_id};
    made_.added_files = made_.existing_files = made_.deleted_files = 0;
    made_.added_rows = made_.existing_rows = made_.deleted_rows = 0;
  }

  void add(data_file const& file, std::optional<std::int64_t> sequence_number) {
    put(entry_status::added, made_.added_snapshot_id, sequence_number, std::nullopt, file);
    ++*made_.added_files;
    *made_.added_rows += file.record_count;
    made_.min_sequence_number =
        std::min(made_.min_sequence_number, sequence_number.value_or(unassigned_sequence));
  }

  /// `entry` was read, so it holds all that it inherited.
  void keep(manifest_entry const& entry) {
    put(entry_status::existing, entry.snapshot_id, entry.sequence_number, entry.file_sequence_number,
        entry.file);
    ++*made_.existing_files;
    *made_.existing_rows += entry.file.record_count;
    made_.min_sequence_number = std::min(made_.min_sequence_number, entry.sequence_number.value_or(0));
  }

  void remove(manifest_entry const& entry) {
    put(entry_status::deleted, made_.added_snapshot_id, entry.sequence_number, entry.file_sequence_number,
        entry.file);
    ++*made_.deleted_files;
    *made_.deleted_rows += entry.file.record_count;
  }

  manifest_file finish(std::string location, new_files& files) && {
    options header{{"avro.schema", avro_schema()},
                   {"schema", dump(json_of(table_.current_schema()))},
                   {"schema-id", std::to_string(table_.current_schema_id)},
                   {"partition-spec", dump(json_of(table_.spec_by_id(made_.spec_id))["fields"])},
                   {"partition-spec-id", std::to_string(made_.spec_id)},
                   {"format-version", std::to_string(table_.format_version)}};
    if (table_.format_version > 1)
      header["content"] = made_.content == manifest_content::data ? "data" : "deletes";
    auto const bytes = std::move(file_).finish(std::move(header));
    files.write_soon(location, bytes);
    made_.path = std::move(location);
    made_.length = std::ssize(bytes);
    made_.partitions = partition_.summaries();
    return std::move(made_);
  }

 private:
  // `avro_schema` and `put` list the same fields in the same order.
  std::string avro_schema() const {
    auto const format = table_.format_version;
    avro_record file("r2");
    if (format > 1) file.required(134, "content", avro_int);
    file.required(100, "file_path", avro_string)
        .required(101, "file_format", avro_string)
        .required(102, "partition", partition_.schema())
        .required(103, "record_count", avro_long)
        .required(104, "file_size_in_bytes", avro_long);
    if (format == 1) file.required(105, "block_size_in_bytes", avro_long);
    file.optional(108, "column_sizes", avro_map_by_id(117, avro_long))
        .optional(109, "value_counts", avro_map_by_id(119, avro_long))
        .optional(110, "null_value_counts", avro_map_by_id(121, avro_long))
        .optional(137, "nan_value_counts", avro_map_by_id(138, avro_long))
        .optional(125, "lower_bounds", avro_map_by_id(126, avro_bytes))
        .optional(128, "upper_bounds", avro_map_by_id(129, avro_bytes))
        .optional(131, "key_metadata", avro_bytes)
        .optional(132, "split_offsets", avro_list(133, avro_long));
    if (format > 1) file.optional(135, "equality_ids", avro_list(136, avro_int));
    file.optional(140, "sort_order_id", avro_int);
    if (format > 2) file.optional(142, "first_row_id", avro_long);
    if (format > 1) file.optional(143, "referenced_data_file", avro_string);
    if (format > 2)
      file.optional(144, "content_offset", avro_long).optional(145, "content_size_in_bytes", avro_long);

    avro_record entry("manifest_entry");
    entry.required(0, "status", avro_int);
    if (format == 1) {
      entry.required(1, "snapshot_id", avro_long);
    } else {
      entry.optional(1, "snapshot_id", avro_long)
          .optional(3, "sequence_number", avro_long)
          .optional(4, "file_sequence_number", avro_long);
    }
    return entry.required(2, "data_file", file.text()).text();
  }

  void put(entry_status status, std::optional<std::int64_t> snapshot_id,
           std::optional<std::int64_t> sequence_number, std::optional<std::int64_t> file_sequence_number,
           data_file const& file) {
    auto const format = table_.format_version;
    auto& out = file_.record();
    out.put(static_cast<std::int64_t>(status));
    if (format == 1) {
      out.put(snapshot_id.value_or(0));
    } else {
      out.put(snapshot_id);
      out.put(sequence_number);
      out.put(file_sequence_number);
      out.put(static_cast<std::int64_t>(file.content));
    }
    out.put(file.path);
    out.put(file.format);
    partition_.put(out, file.partition);
    out.put(file.record_count);
    out.put(file.file_size);
    if (format == 1) out.put(std::int64_t{64} << 20);
    for (auto const count :
         {&column_metrics::size, &column_metrics::values, &column_metrics::nulls, &column_metrics::nans}) {
      put_metric(out, file, count);
    }
    put_metric(out, file, &column_metrics::lower_bound);
    put_metric(out, file, &column_metrics::upper_bound);
    out.put(file.key_metadata);
    put_numbers(out, file.split_offsets);
    if (format > 1) put_numbers(out, file.equality_ids);
    out.put(file.sort_order_id);
    if (format > 2) out.put(file.first_row_id);
    if (format > 1) out.put(file.referenced_data_file);
    if (format > 2) {
      out.put(file.content_offset);
      out.put(file.content_size);
    }
  }

  template <class T>
  static void put_metric(avro_encoder& out, data_file const& file,
                         std::optional<T> column_metrics::* metric) {
    auto const count =
        std::ranges::count_if(file.metrics, [&](auto const& column) { return (column.*metric).has_value(); });
    if (!out.present(count > 0)) return;
    out.put_array(count, [&] {
      for (column_metrics const& column : file.metrics) {
        if (!(column.*metric)) continue;
        out.put(column.field_id);
        out.put(*(column.*metric));
      }
    });
  }

  template <class T>
  static void put_numbers(avro_encoder& out, std::vector<T> const& numbers) {
    if (!out.present(!numbers.empty())) return;
    out.put_array(std::ssize(numbers), [&] {
      for (auto const number : numbers) out.put(number);
    });
  }

  table_metadata const& table_;
  partition_record partition_;
  avro_file_writer file_;
  manifest_file made_;
};

}  // namespace tailrace::iceberg::detail
