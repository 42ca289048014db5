#pragma once

// Brings a catalog's partitions in line with a table's folders. It never creates or deletes a file or folder.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tailrace/partition/manage.hpp"
#include "tailrace/partition/source.hpp"

namespace tailrace {

enum class repair_mode : std::uint8_t {
  add,   ///< Registers folders that the catalog lacks.
  drop,  ///< Unregisters partitions that have no folder.
  sync,  ///< Both, additions first.
};

struct repair_options {
  repair_mode mode = repair_mode::add;
  /// Only report what would be done.
  bool dry_run = false;
};

/// Each list is sorted.
struct repair_report {
  std::vector<partition_values> added;
  std::vector<partition_values> dropped;
  std::vector<passed_over> skipped;
};

/// Throws usage_error unless the text is add, drop or sync, in any letter case.
inline repair_mode parse_repair_mode(std::string_view text) {
  if (detail::equal_ignoring_case(text, "add")) return repair_mode::add;
  if (detail::equal_ignoring_case(text, "drop")) return repair_mode::drop;
  if (detail::equal_ignoring_case(text, "sync")) return repair_mode::sync;
  fail<usage_error>("'{}' is not a repair mode; give add, drop or sync", text);
}

namespace detail {

/// Why registering this folder would break scans or hide its rows.
template <partition_source Table>
std::optional<std::string> reason_not_to_register(Table const& table, partition const& found) {
  partition_layout const& layout = table.layout();
  for (std::size_t level = 0; level < found.values.size(); ++level) {
    if (is_blank(found.values[level])) return fmt::format("its value of {} is blank", layout.keys[level]);
    if (!table.canonical(level, found.values[level])) {
      return fmt::format("its value does not fit the type of {}", layout.keys[level]);
    }
  }
  if (auto const path = layout.path_of(found.values); path != found.folder) {
    return fmt::format("readers would look for it under another name; rename it to {}", path);
  }
  return std::nullopt;
}

}  // namespace detail

/// Both listings end before any change, so an error in either, or a missing root, changes nothing.
/// A failure after that may leave the repair part done; it can be run again.
template <partition_source Table>
repair_report repair_partitions(Table const& table, repair_options settings = {}) {
  repair_report report;
  if constexpr (detail::require_managed<Table>()) {
    partition_layout const& layout = table.layout();
    auto const& folders = table.folders();
    // The catalog first: a write registers after it publishes, so what is listed here has its folder by then.
    std::vector<partition> registered = table.partitions();
    discovery found = folders.discover();
    std::ranges::sort(registered, {}, &partition::values);
    report.skipped = std::move(found.others);

    std::vector<bool> has_folder(registered.size());
    for (partition& folder : found.partitions) {
      if (auto reason = detail::reason_not_to_register(table, folder)) {
        report.skipped.push_back({folder.folder, std::move(*reason)});
        continue;
      }
      auto const entry = std::ranges::lower_bound(registered, folder.values, {}, &partition::values);
      if (entry != registered.end() && entry->values == folder.values) {
        has_folder[static_cast<std::size_t>(entry - registered.begin())] = true;
      } else if (settings.mode != repair_mode::drop) {
        report.added.push_back(std::move(folder.values));
      }
    }
    for (std::size_t index = 0; index < registered.size(); ++index) {
      partition& entry = registered[index];
      if (!entry.location.empty()) {
        report.skipped.push_back({layout.name_of(entry.values), "it has a location of its own"});
      } else if (settings.mode != repair_mode::add && !has_folder[index]) {
        // A walk does not see every folder that a scan reads: not a hidden one, nor one of the wrong type.
        bool const has_path =
            std::ranges::all_of(entry.values, [&](auto& v) { return layout.has_folder(v); });
        if (!has_path || !folders.exists(layout.path_of(entry.values))) {
          report.dropped.push_back(std::move(entry.values));
        }
      }
    }
    std::ranges::sort(report.added);
    std::ranges::sort(report.skipped, {}, &passed_over::path);
    if (settings.dry_run) return report;
    table.registry().add(report.added);
    table.registry().remove(report.dropped);
  }
  return report;
}

}  // namespace tailrace
