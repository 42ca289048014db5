#pragma once

// Adds and drops the partitions of a table whose catalog manages them.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tailrace/error.hpp"
#include "tailrace/partition/select.hpp"
#include "tailrace/partition/source.hpp"

namespace tailrace {

enum class if_exists : std::uint8_t { fail, skip };
enum class if_missing : std::uint8_t { fail, skip };

struct add_report {
  std::vector<partition_values> added;
  std::vector<partition_values> existed;
};

struct drop_report {
  std::vector<partition_values> dropped;
  /// The specs that matched nothing.
  std::vector<partition_pattern> missing;
};

/// For code that learns only at run time that a table is not managed.
[[noreturn]] inline void refuse_unmanaged(std::string const& table) {
  fail<usage_error>(
      "the catalog does not manage the partitions of {}, so they cannot be added, dropped or repaired; that "
      "needs a partitioned table that was created with metastore.partitioned-table=true",
      table);
}

namespace detail {

template <class Table>
consteval bool require_managed() {
  static_assert(managed_partition_source<Table>,
                "tailrace: only partitions that a catalog manages can be added, dropped or repaired");
  return managed_partition_source<Table>;
}

template <partition_source Table>
partition_pattern new_partition(Table const& table, partition_spec const& spec) {
  partition_layout const& layout = table.layout();
  partition_pattern pattern = pattern_of(table, spec);
  check_types(table, pattern);
  for (std::size_t level = 0; level < pattern.size(); ++level) {
    auto const& value = pattern[level];
    if (!value) {
      fail<usage_error>("{}: the partition {} has no value for the key {}", table.name(),
                        layout.name_of(pattern), layout.keys[level]);
    }
    if (layout.hides(*value)) {
      fail<usage_error>("{}: '{}' cannot be a value of {}: a folder whose name starts with _ or . is hidden",
                        table.name(), *value, layout.keys[level]);
    }
  }
  return pattern;
}

/// Goes on after a failure, so that as little as possible is left.
template <class Folders>
void remove_folders(Folders const& folders, std::span<std::string const> paths,
                    std::vector<std::string>& left) {
  for (auto const& path : paths) {
    if (path.empty()) continue;
    try {
      folders.remove(path);
    } catch (error const& failure) {
      left.push_back(fmt::format("{} ({})", path, failure.what()));
    }
  }
}

}  // namespace detail

/// Registers the partitions and then makes their folders. Every spec is checked before anything changes.
/// With if_exists::fail, one that exists, in any spelling, throws conflict_error and none is added.
template <partition_source Table>
add_report add_partitions(Table const& table, std::span<partition_spec const> specs,
                          if_exists existing = if_exists::fail) {
  add_report report;
  if constexpr (detail::require_managed<Table>()) {
    partition_layout const& layout = table.layout();
    auto const& folders = table.folders();
    std::vector<partition_pattern> patterns;
    std::set<partition_pattern> seen;
    for (auto const& spec : specs) {
      auto pattern = detail::new_partition(table, spec);
      folders.check_inside(layout.path_of(leading_values(pattern)));
      if (seen.insert(pattern).second) {
        patterns.push_back(std::move(pattern));
      } else if (existing == if_exists::fail) {
        fail<usage_error>("{}: the partition {} is given twice", table.name(), layout.name_of(pattern));
      }
    }

    selection const present = select_partitions(table, patterns);
    for (auto const& pattern : patterns) {
      (present.matched.contains(pattern) ? report.existed : report.added).push_back(leading_values(pattern));
    }
    if (existing == if_exists::skip) {
      table.registry().add(report.added);
    } else if (report.existed.empty()) {
      table.registry().add_new(report.added);
    } else {
      fail<conflict_error>(
          "{} already has the partition {}, so none was added; to pass over it, ask for "
          "if-not-exists",
          table.name(), layout.name_of(report.existed.front()));
    }
    for (auto const& values : report.added) folders.create(layout.path_of(values));
    // An earlier call may have failed between the two steps.
    for (auto const& found : present.partitions) {
      if (found.location.empty()) folders.create(layout.folder_of(found));
    }
  }
  return report;
}

/// Unregisters the partitions that match any spec, and only then deletes their folders with all that is in
/// them. A spec may name any of the keys. One that names all and matches nothing throws not_found_error
/// before anything changes, unless `missing` is skip. A partition with a location of its own keeps its files.
template <partition_source Table>
drop_report drop_partitions(Table const& table, std::span<partition_spec const> specs,
                            if_missing missing = if_missing::fail) {
  drop_report report;
  if constexpr (detail::require_managed<Table>()) {
    partition_layout const& layout = table.layout();
    auto const& folders = table.folders();
    std::vector<partition_pattern> patterns;
    for (auto const& spec : specs) patterns.push_back(pattern_of(table, spec));

    selection const present = select_partitions(table, patterns);
    for (auto const& pattern : patterns) {
      if (present.matched.contains(pattern)) continue;
      // Only now, so that a value of the wrong type that another engine registered can still be dropped.
      check_types(table, pattern);
      if (missing == if_missing::fail && is_complete(pattern)) {
        fail<not_found_error>(
            "{} has no partition {}, so none was dropped; to pass over it, ask for if-exists", table.name(),
            layout.name_of(pattern));
      }
      report.missing.push_back(pattern);
    }
    std::vector<std::string> paths;
    for (auto const& found : present.partitions) {
      paths.push_back(found.location.empty() ? layout.folder_of(found) : "");
      if (!paths.back().empty()) folders.check_inside(paths.back());
      report.dropped.push_back(found.values);
    }

    // In steps, so that a catalog that fails part-way leaves few folders that nothing names.
    constexpr std::size_t step = 1000;
    std::vector<std::string> left;
    for (std::size_t first = 0; first < paths.size(); first += step) {
      auto const count = std::min(step, paths.size() - first);
      table.registry().remove(std::span<partition_values const>(report.dropped).subspan(first, count));
      detail::remove_folders(folders, std::span(paths).subspan(first, count), left);
    }
    if (!left.empty()) {
      fail<io_error>(
          "{}: the partitions were dropped, but {} of their folders could not be deleted, first {}; "
          "delete them before the next repair, or it registers them again",
          table.name(), left.size(), left.front());
    }
  }
  return report;
}

}  // namespace tailrace
