#pragma once

// The standard keys of a snapshot's summary.

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "tailrace/iceberg/commit/change.hpp"
#include "tailrace/iceberg/parse_metadata.hpp"

namespace tailrace::iceberg::detail {

/// Counts by the part of their key that follows `added-`, `removed-` or `total-`.
using file_counts = std::map<std::string_view, std::int64_t>;

inline void count_file(file_counts& counts, data_file const& file) {
  counts["files-size"] += file.is_deletion_vector() ? file.content_size.value_or(0) : file.file_size;
  if (file.content == file_content::data) {
    ++counts["data-files"];
    counts["records"] += file.record_count;
    return;
  }
  bool const by_value = file.content == file_content::equality_deletes;
  ++counts["delete-files"];
  ++counts[by_value ? "equality-delete-files" : file.is_deletion_vector() ? "dvs" : "position-delete-files"];
  counts[by_value ? "equality-deletes" : "position-deletes"] += file.record_count;
}

inline std::string_view operation_of(table_change const& change) {
  auto const is_data = [](added_file const& each) { return each.file.content == file_content::data; };
  if (change.compaction) return "replace";
  if (std::ranges::none_of(change.added, is_data)) return "delete";
  return change.removed.empty() && std::ranges::all_of(change.added, is_data) ? "append" : "overwrite";
}

/// `removed` counts the entries that were really dropped. A total that the parent lacks stays unknown.
inline options summary_for(table_change const& change, file_counts removed, snapshot const* parent) {
  options summary = change.summary;
  summary["operation"] = operation_of(change);
  summary.try_emplace("engine-name", "tailrace");
  file_counts added;
  std::map<std::int32_t, std::set<std::span<value const>, values_less>> partitions;
  for (auto const& each : change.added) {
    count_file(added, each.file);
    partitions[each.file.spec_id].insert(each.file.partition);
  }
  for (auto const& each : change.removed) partitions[each.file.spec_id].insert(each.file.partition);
  std::size_t changed = 0;
  for (auto const& [spec, values] : partitions) changed += values.size();
  summary["changed-partition-count"] = std::to_string(changed);

  for (auto const& [name, count] : added) {
    if (count > 0) summary[fmt::format("added-{}", name)] = std::to_string(count);
  }
  for (auto const& [name, count] : removed) {
    auto const* const verb = name == "data-files" || name == "records" ? "deleted" : "removed";
    if (count > 0) summary[fmt::format("{}-{}", verb, name)] = std::to_string(count);
  }
  for (std::string_view const name :
       {"records", "data-files", "delete-files", "files-size", "position-deletes", "equality-deletes"}) {
    auto const key = fmt::format("total-{}", name);
    auto const before = parent ? summary_count(*parent, key) : 0;
    if (auto const total = before.value_or(0) + added[name] - removed[name]; before && total >= 0) {
      summary[key] = std::to_string(total);
    }
  }
  return summary;
}

}  // namespace tailrace::iceberg::detail
