#pragma once

// The rows of manifest lists and manifests, with every field of formats 1 to 3, so that they can be copied.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tailrace/iceberg/value.hpp"

namespace tailrace::iceberg {

enum class manifest_content : std::uint8_t { data, deletes };
enum class file_content : std::uint8_t { data, position_deletes, equality_deletes };
enum class entry_status : std::uint8_t { existing, added, deleted };

struct partition_summary {
  bool contains_null = false;
  std::optional<bool> contains_nan;
  std::optional<std::string> lower_bound;
  std::optional<std::string> upper_bound;
};

/// An unset count is unknown, not zero.
struct manifest_file {
  std::string path;
  std::int64_t length = 0;
  std::int32_t spec_id = 0;
  manifest_content content = manifest_content::data;
  std::int64_t sequence_number = 0;
  std::int64_t min_sequence_number = 0;
  std::optional<std::int64_t> added_snapshot_id;
  std::optional<std::int64_t> added_files;
  std::optional<std::int64_t> existing_files;
  std::optional<std::int64_t> deleted_files;
  std::optional<std::int64_t> added_rows;
  std::optional<std::int64_t> existing_rows;
  std::optional<std::int64_t> deleted_rows;
  /// One for each field of the spec; empty if unknown.
  std::vector<partition_summary> partitions;
  std::optional<std::string> key_metadata;
  std::optional<std::int64_t> first_row_id;

  bool may_have_live_files() const { return added_files != 0 || existing_files != 0; }
};

/// What the six maps of a manifest say of one column.
struct column_metrics {
  std::int32_t field_id = 0;
  std::optional<std::int64_t> size;
  std::optional<std::int64_t> values;
  std::optional<std::int64_t> nulls;
  std::optional<std::int64_t> nans;
  std::optional<std::string> lower_bound;
  std::optional<std::string> upper_bound;
};

/// A data file, a delete file or a deletion vector.
struct data_file {
  file_content content = file_content::data;
  /// As recorded, which for a moved table is not where the file is.
  std::string path;
  /// In upper case: PARQUET, ORC, AVRO or PUFFIN.
  std::string format = "PARQUET";
  /// Its manifest's.
  std::int32_t spec_id = 0;
  /// One for each field of that spec, in the types that the source columns have now.
  std::vector<value> partition;
  std::int64_t record_count = 0;
  std::int64_t file_size = 0;
  /// Sorted by field id.
  std::vector<column_metrics> metrics;
  std::optional<std::string> key_metadata;
  std::vector<std::int64_t> split_offsets;
  std::vector<std::int32_t> equality_ids;
  std::optional<std::int32_t> sort_order_id;
  std::optional<std::int64_t> first_row_id;
  std::optional<std::string> referenced_data_file;
  std::optional<std::int64_t> content_offset;
  std::optional<std::int64_t> content_size;

  bool is_deletion_vector() const { return content == file_content::position_deletes && format == "PUFFIN"; }

  /// Null if there are none.
  column_metrics const* metrics_of(std::int32_t id) const {
    auto const found = std::ranges::lower_bound(metrics, id, {}, &column_metrics::field_id);
    return found != metrics.end() && found->field_id == id ? &*found : nullptr;
  }
};

/// Reading fills in all that an entry inherits, `file.first_row_id` included. A writer leaves a number unset
/// for it to be inherited.
struct manifest_entry {
  entry_status status = entry_status::added;
  std::optional<std::int64_t> snapshot_id;
  /// The data sequence number, by which deletes are matched. Always set once read.
  std::optional<std::int64_t> sequence_number;
  std::optional<std::int64_t> file_sequence_number;
  data_file file;

  bool live() const { return status != entry_status::deleted; }
};

}  // namespace tailrace::iceberg
