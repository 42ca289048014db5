#pragma once

// The order of a snapshot's files and rows, which decides the newest row of a key. Only immutable files tell
// it, so that it survives expiry, and a rewrite leaves enough in its files to keep it.

#include <algorithm>
#include <string>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "tailrace/iceberg/plan/file_filter.hpp"
#include "tailrace/iceberg/plan/file_task.hpp"
#include "tailrace/io/location.hpp"

namespace tailrace::iceberg {

/// Format 3's row lineage, as columns that a read may ask for. The id is null in a file that has none.
inline field row_id_field() { return {reserved_id::row_id, "_row_id", {type_id::int64}}; }
inline field last_updated_field() {
  return {reserved_id::last_updated_sequence_number, "_last_updated_sequence_number", {type_id::int64}};
}

namespace detail {

/// Equal for two files exactly when they are of one partition of one spec. Our commits list their files in
/// the order of these.
inline std::vector<value> partition_key(data_file const& file) {
  auto key = file.partition;
  key.emplace_back(std::int64_t{file.spec_id});
  return key;
}

inline bool same_partition(data_file const& a, data_file const& b) {
  auto const same = [](value const& first, value const& second) { return compare(first, second) == 0; };
  return a.spec_id == b.spec_id && std::ranges::equal(a.partition, b.partition, same);
}

/// The commit among whose files a file is ordered: its own or, for a copy, that of its original.
struct file_origin {
  std::int64_t file_sequence_number = 0;
  std::int64_t snapshot_id = 0;

  /// A manifest must name the commit that added a file, so a copy has the other one in its name.
  static constexpr std::string_view mark = ".from_";

  static file_origin of(manifest_entry const& entry) {
    auto name = io::file_name(entry.file.path);
    if (auto const at = name.find(mark); at != std::string_view::npos) {
      name.remove_prefix(at + mark.size());
      name = name.substr(0, name.find('.'));
      auto const number = tailrace::detail::parse_integer(name.substr(0, name.find('_')));
      auto const id = tailrace::detail::parse_integer(name.substr(name.find('_') + 1));
      if (number && id) return {*number, *id};
    }
    return {entry.file_sequence_number.value_or(0), entry.snapshot_id.value_or(0)};
  }

  std::string in_name() const { return fmt::format("{}{}_{}", mark, file_sequence_number, snapshot_id); }
};

/// Oldest first: by sequence number, then by snapshot, then as the manifests have them. Format 1 has no
/// sequence numbers, but its manifests come newest first.
inline void sort_by_age(std::vector<file_ptr>& files) {
  std::unordered_map<std::int64_t, std::int64_t> recency;
  std::vector<std::tuple<std::int64_t, std::int64_t, std::int64_t, std::size_t>> order;
  order.reserve(files.size());
  for (file_ptr const& each : files) {
    auto const origin = file_origin::of(each->entry);
    auto const rank = recency.try_emplace(origin.snapshot_id, std::ssize(recency)).first->second;
    order.emplace_back(each->sequence_number(), origin.file_sequence_number, -rank, order.size());
  }
  std::ranges::sort(order);
  std::vector<file_ptr> sorted;
  sorted.reserve(files.size());
  for (auto const& each : order) sorted.push_back(std::move(files[std::get<3>(each)]));
  files = std::move(sorted);
}

/// The sequence number of a file's oldest row. It needs the metrics of `last_updated_field()`.
inline std::int64_t oldest_row(tracked_file const& of) {
  column_metrics const* const known = of.file().metrics_of(reserved_id::last_updated_sequence_number);
  if (known == nullptr) return of.sequence_number();
  auto const lower = read_bounds(known->lower_bound, known->upper_bound, {type_id::int64}).first;
  return is_null(lower) ? of.sequence_number()
                        : std::min(std::get<std::int64_t>(lower), of.sequence_number());
}

inline bool holds_older_rows(file_task const& of) {
  return oldest_row(*of.data) < of.data->sequence_number();
}

}  // namespace detail
}  // namespace tailrace::iceberg
