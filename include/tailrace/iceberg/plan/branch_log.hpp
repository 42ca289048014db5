#pragma once

// A lineage with its boundaries: where it begins, and how much of it can still be read.

#include <memory>
#include <mutex>

#include "tailrace/iceberg/lineage.hpp"
#include "tailrace/iceberg/table_files.hpp"

namespace tailrace::iceberg::detail {

/// Finds the boundary before the oldest retained snapshot, which may take a read, and remembers the last
/// answer.
class root_finder {
 public:
  offset boundary_before(table_files const& files, snapshot const& root) {
    if (root.parent_id) return *root.parent_id;
    std::scoped_lock const lock(mutex_);
    if (root_ != root.id) boundary_ = find(files, root);
    root_ = root.id;
    return boundary_;
  }

 private:
  /// PyIceberg erases the parent id when it expires the parent. Were such a snapshot taken for the first, a
  /// stream would skip the expired ones in silence. The header of its manifest list still has the id.
  static offset find(table_files const& files, snapshot const& root) {
    auto const total = summary_count(root, "total-data-files");
    if (root.sequence_number == 1 && total && total == summary_count(root, "added-data-files").value_or(0))
      return origin;
    if (auto const parent = files.list_property(root, "parent-snapshot-id")) {
      auto const id = tailrace::detail::parse_integer(*parent).value_or(-1);
      return id == -1 ? origin : id;
    }
    bool const inherits = std::ranges::any_of(files.read_manifest_list(root), [&](manifest_file const& each) {
      return each.added_snapshot_id.value_or(root.id) != root.id || each.existing_files > 0 ||
             each.deleted_files > 0;
    });
    // No snapshot has this id, and every process works out the same one.
    return inherits || root.sequence_number > 1 ? root.id | std::numeric_limits<offset>::min() : origin;
  }

  std::mutex mutex_;
  offset root_ = origin;
  offset boundary_ = origin;
};

class branch_log {
 public:
  branch_log(table_files files, snapshot const* head, std::string_view ref,
             std::shared_ptr<root_finder> roots)
      : files_(std::move(files)), lineage_(files_.metadata(), head, ref), roots_(std::move(roots)) {}

  table_files const& files() const { return files_; }
  std::vector<lineage::step> const& steps() const { return lineage_.steps(); }
  std::optional<std::size_t> position(offset id) const { return lineage_.position(id); }

  /// The boundary before the step at `index`, which may be one past the last.
  offset boundary(std::size_t index) const {
    if (index > 0) return steps()[index - 1].snapshot->id;
    return steps().empty() ? origin : roots_->boundary_before(files_, *steps()[0].snapshot);
  }

  /// The first step whose changes can be had. The files that a commit removed go when its parent expires.
  std::size_t first_readable() const {
    if (steps().empty()) return 0;
    snapshot const& root = *steps()[0].snapshot;
    auto const kind = kind_of(root);
    if (kind == commit_kind::append || kind == commit_kind::compaction || boundary(0) == origin) return 0;
    auto const summary = summary_of(root);
    bool const removed_files = std::ranges::any_of(summary, [](auto const& each) {
      return (each.first.starts_with("deleted-") || each.first.starts_with("removed-")) && each.second != "0";
    });
    return removed_files || !summary.contains("total-data-files") ? 1 : 0;
  }

  commit_info info(std::size_t index) const {
    auto const& [snapshot, time] = steps()[index];
    offset const begin = boundary(index);
    bool const unlabelled_first = begin == origin && snapshot->operation.empty();
    return {begin, snapshot->id, time, unlabelled_first ? commit_kind::append : kind_of(*snapshot)};
  }

  horizon retained() const {
    std::size_t const first = first_readable();
    offset const earliest = boundary(first);
    if (earliest == origin) return {};
    auto const recorded = first == 0 ? recorded_commit_time(files_.metadata(), earliest) : std::nullopt;
    return {earliest, recorded.value_or(steps()[0].time)};
  }

  /// The boundary before the first readable step at or after `time`, looking at the first `count` only.
  offset seek(timestamp time, std::size_t count) const {
    auto const within = std::span(steps()).first(count);
    auto const index = static_cast<std::size_t>(
        std::ranges::lower_bound(within, time, {}, &lineage::step::time) - within.begin());
    return boundary(index > 0 ? index : std::min(first_readable(), count));
  }

 private:
  table_files files_;
  lineage lineage_;
  std::shared_ptr<root_finder> roots_;
};

}  // namespace tailrace::iceberg::detail
