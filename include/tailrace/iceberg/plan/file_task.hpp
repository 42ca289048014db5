#pragma once

// What planning hands to reading.

#include <roaring/roaring.hh>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tailrace/iceberg/lazy.hpp"
#include "tailrace/iceberg/manifest.hpp"
#include "tailrace/iceberg/plan/merged_keys.hpp"

namespace tailrace::iceberg {

/// Row positions in a data file. A file of 2^32 rows or more is refused.
using position_set = roaring::Roaring;

using manifest_ptr = std::shared_ptr<manifest_file const>;

/// A live entry and the manifest that holds it.
struct tracked_file {
  tracked_file(manifest_entry found, manifest_ptr in) : entry(std::move(found)), manifest(std::move(in)) {}

  data_file const& file() const { return entry.file; }
  std::int64_t sequence_number() const { return entry.sequence_number.value_or(0); }

  manifest_entry entry;
  manifest_ptr manifest;
};

/// A delete file or vector. What it holds is read once, however many data files it applies to.
struct delete_file : tracked_file {
  using tracked_file::tracked_file;

  detail::lazy<std::map<std::string, position_set, std::less<>>> positions;
  detail::lazy<std::vector<arrow::ArrayVector>> keys;
};

using file_ptr = std::shared_ptr<tracked_file const>;
using delete_ptr = std::shared_ptr<delete_file const>;

/// The equality deletes of one partition that compare the same columns, so that a row is looked up once for
/// all of them.
struct equality_group {
  equality_group(std::vector<std::int32_t> ids, std::shared_ptr<detail::key_keeper> keeper)
      : field_ids(std::move(ids)), merged(std::move(keeper)) {}

  /// Sorted.
  std::vector<std::int32_t> field_ids;
  /// Only those that apply to some planned data file.
  std::vector<delete_ptr> files;
  detail::merged_keys_slot merged;
};

/// The deletes that apply to one data file.
struct delete_set {
  /// One deletion vector, or any number of position delete files.
  std::vector<delete_ptr> positions;
  std::vector<std::shared_ptr<equality_group const>> equalities;

  bool empty() const { return positions.empty() && equalities.empty(); }
};

/// Rows of one data file: those that `deletes` leaves.
struct file_task {
  file_ptr data;
  delete_set deletes;
  /// If set, only the rows that these would delete.
  std::optional<delete_set> only_deleted_by;
  /// Live rows that the read does not want. May be null.
  std::shared_ptr<position_set const> passed_over;

  manifest_entry const& entry() const { return data->entry; }
  data_file const& file() const { return data->file(); }
  manifest_file const& manifest() const { return *data->manifest; }
};

}  // namespace tailrace::iceberg
