#pragma once

// A snapshot's ancestry as a log of commits whose times never fall.

#include <algorithm>
#include <optional>
#include <ranges>
#include <vector>

#include "tailrace/iceberg/metadata.hpp"
#include "tailrace/log/source.hpp"

namespace tailrace::iceberg {

/// Our `expire` records here, as `id:time,…`, the commit time of each expired snapshot whose child is kept.
inline constexpr std::string_view expired_commits_property = "tailrace.expired-commits";

inline std::optional<timestamp> recorded_commit_time(table_metadata const& table, std::int64_t expired_id) {
  auto const text =
      "," + std::string(text_option(table.properties, expired_commits_property).value_or("")) + ",";
  auto const key = fmt::format(",{}:", expired_id);
  auto const found = text.find(key);
  if (found == std::string::npos) return std::nullopt;
  auto const rest = std::string_view(text).substr(found + key.size());
  auto const millis = tailrace::detail::parse_integer(rest.substr(0, rest.find(',')));
  return millis ? std::optional(from_epoch_millis(*millis)) : std::nullopt;
}

/// By its label. One that has none, or one that is unknown, may have done anything.
inline commit_kind kind_of(snapshot const& of) {
  if (of.operation == "append") return commit_kind::append;
  if (of.operation == "replace") return commit_kind::compaction;
  return of.operation == "delete" ? commit_kind::remove : commit_kind::overwrite;
}

/// The retained ancestors of a snapshot, oldest first and itself last. It borrows the metadata.
///
/// A commit's time is when `ref` first held it: the first entry of the snapshot log for it or for a
/// descendant, raised to its parent's time. The log tells only of `main`, so it serves `main` and tags; on
/// other branches, and where the log does not reach, a snapshot's own stamp stands in.
class lineage {
 public:
  struct step {
    iceberg::snapshot const* snapshot;
    timestamp time;
  };

  /// `head` is null for an empty branch.
  lineage(table_metadata const& table, snapshot const* head, std::string_view ref = main_branch)
      : table_(&table), positions_(table.snapshots.size(), absent) {
    for (snapshot const* at = head; at; at = table.parent_of(*at)) {
      if (steps_.size() == table.snapshots.size())
        fail<data_error>("{}: snapshot {} is its own ancestor", table.location, at->id);
      if (at->id == origin)
        fail<unsupported_error>("{}: a snapshot has the id 0, which cannot be read", table.location);
      steps_.push_back({at, at->time});
    }
    std::ranges::reverse(steps_);
    for (std::size_t i = 0; i < steps_.size(); ++i) positions_[index_of(*steps_[i].snapshot)] = i;
    if (steps_.empty()) return;
    auto const named = table.refs.find(ref);
    if (ref == main_branch || (named != table.refs.end() && named->second.is_tag)) apply_log();
    auto const parent = steps_[0].snapshot->parent_id;
    auto floor = (parent ? recorded_commit_time(table, *parent) : std::nullopt).value_or(timestamp::min());
    for (step& each : steps_) floor = each.time = std::max(each.time, floor);
  }

  std::vector<step> const& steps() const { return steps_; }

  /// Where a snapshot is in `steps()`.
  std::optional<std::size_t> position(std::int64_t id) const {
    snapshot const* const found = table_->find_snapshot(id);
    if (!found || positions_[index_of(*found)] == absent) return std::nullopt;
    return positions_[index_of(*found)];
  }

 private:
  static constexpr std::size_t absent = static_cast<std::size_t>(-1);

  std::size_t index_of(snapshot const& of) const {
    return static_cast<std::size_t>(&of - table_->snapshots.data());
  }

  void apply_log() {
    // Expiry cuts off the start of the log, so the ancestors of its first entry may have been held long
    // before.
    bool const nothing_expired =
        !steps_[0].snapshot->parent_id && table_->last_sequence_number <= std::ssize(table_->snapshots);
    std::vector<bool> seen(table_->snapshots.size());
    bool first = true;
    for (snapshot_log_entry const& entry : table_->snapshot_log) {
      snapshot const* const named = table_->find_snapshot(entry.snapshot_id);
      bool const reaches_ancestors =
          !std::exchange(first, false) || (named && nothing_expired && entry.time > named->time);
      if (!named) continue;
      for (snapshot const* at = named; at && !seen[index_of(*at)]; at = table_->parent_of(*at)) {
        seen[index_of(*at)] = true;
        auto const place = positions_[index_of(*at)];
        if (place != absent && (at == named || reaches_ancestors)) steps_[place].time = entry.time;
      }
    }
  }

  table_metadata const* table_;
  std::vector<step> steps_;
  std::vector<std::size_t> positions_;
};

}  // namespace tailrace::iceberg
