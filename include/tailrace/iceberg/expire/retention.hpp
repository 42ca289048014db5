#pragma once

// Which snapshots and refs expire.

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "tailrace/iceberg/catalog/next_metadata.hpp"
#include "tailrace/iceberg/lineage.hpp"

namespace tailrace::iceberg {

/// A branch's own retention settings come before these.
struct expire_options {
  /// Commits before this time expire. Unset means `history.expire.max-snapshot-age-ms` ago, or else five
  /// days.
  std::optional<timestamp> older_than;
  /// The newest snapshots of each branch that stay. Unset means `history.expire.min-snapshots-to-keep`, or
  /// else 1.
  std::optional<std::int64_t> retain_last;
};

namespace detail {

/// Follows the specification's retention policy, then keeps whatever else the retained windows need.
class retention {
 public:
  retention(table_metadata const& table, expire_options const& how, timestamp present)
      : table_(table), present_(present) {
    auto const& properties = table.properties;
    cutoff_ =
        how.older_than
            ? *how.older_than
            : ago(integer_option(properties, "history.expire.max-snapshot-age-ms").value_or(432'000'000));
    auto const least = how.retain_last
                           ? *how.retain_last
                           : integer_option(properties, "history.expire.min-snapshots-to-keep").value_or(1);
    auto const ref_age = integer_option(properties, "history.expire.max-ref-age-ms");
    std::unordered_set<std::int64_t> on_a_branch;
    for (auto const& [name, ref] : table.refs) {
      auto const max_age = ref.max_ref_age_ms ? ref.max_ref_age_ms : ref_age;
      if (name != main_branch && max_age && table.head(name)->time < ago(*max_age)) {
        removed_refs_.push_back(name);
        continue;
      }
      kept_.insert(ref.snapshot_id);
      if (ref.is_tag) continue;
      auto const& history = branches_.try_emplace(name, table, table.head(name), name).first->second;
      for (auto const& step : history.steps()) on_a_branch.insert(step.snapshot->id);
      keep_newest(history, ref.max_snapshot_age_ms ? ago(*ref.max_snapshot_age_ms) : cutoff_,
                  ref.min_snapshots_to_keep.value_or(least));
    }
    for (snapshot const& each : table.snapshots) {
      if (!on_a_branch.contains(each.id) && each.time >= cutoff_) kept_.insert(each.id);
    }
    for (std::size_t batch = 1; !times_hold(); batch *= 2) keep_more(batch);
  }

  timestamp cutoff() const { return cutoff_; }

  metadata_update update() const {
    metadata_update made{.removed_refs = removed_refs_};
    for (snapshot const& each : table_.snapshots) {
      if (!kept_.contains(each.id)) made.removed_snapshots.push_back(each.id);
    }
    auto times = expired_times();
    if (!made.removed_snapshots.empty() && !times.empty()) {
      made.set_properties[std::string(expired_commits_property)] = std::move(times);
    }
    return made;
  }

 private:
  timestamp ago(std::int64_t millis) const {
    return present_ - std::chrono::milliseconds(std::clamp<std::int64_t>(millis, 0, epoch_millis(present_)));
  }

  void keep_newest(lineage const& history, timestamp cutoff, std::int64_t least) {
    for (std::int64_t count = 0; auto const& [snapshot, time] : std::views::reverse(history.steps())) {
      if (time < cutoff && count >= least) break;
      ++count;
      kept_.insert(snapshot->id);
      // The rows that a commit removed are read from its parent's files.
      auto const kind = kind_of(*snapshot);
      if (time >= cutoff && (kind == commit_kind::overwrite || kind == commit_kind::remove)) {
        if (auto const* parent = table_.parent_of(*snapshot)) kept_.insert(parent->id);
      }
    }
  }

  /// The commit time of the last snapshot to have expired on each branch, so that a window that begins after
  /// it is known to be whole.
  std::string expired_times() const {
    std::map<std::int64_t, timestamp> times;
    for (auto const& [name, history] : branches_) {
      auto const& steps = history.steps();
      auto first = steps.size() - 1;
      while (first > 0 && kept_.contains(steps[first - 1].snapshot->id)) --first;
      auto const parent = steps[first].snapshot->parent_id;
      if (!parent) continue;
      auto const time = first > 0 ? steps[first - 1].time : recorded_commit_time(table_, *parent);
      if (time && (name == main_branch || !times.contains(*parent))) times[*parent] = *time;
    }
    std::string text;
    for (auto const& [id, time] : times)
      text += fmt::format("{}{}:{}", text.empty() ? "" : ",", id, epoch_millis(time));
    return text;
  }

  /// Whether every commit that stays on a branch would have the time that it has now. After a rollback or a
  /// late publication, that rests on entries of the snapshot log which expiry would erase.
  bool times_hold() const {
    if (kept_.size() == table_.snapshots.size()) return true;
    table_metadata after{.last_sequence_number = table_.last_sequence_number, .refs = table_.refs};
    after.properties[std::string(expired_commits_property)] = expired_times();
    for (snapshot const& each : table_.snapshots) {
      if (!kept_.contains(each.id)) continue;
      after.snapshot_index.emplace(each.id, after.snapshots.size());
      after.snapshots.push_back({.id = each.id, .parent_id = each.parent_id, .time = each.time});
    }
    auto const log = surviving_log(table_.snapshot_log, [&](std::int64_t id) { return kept_.contains(id); });
    after.snapshot_log.assign(log.begin(), log.end());
    return std::ranges::all_of(branches_, [&](auto const& branch) {
      lineage const left(after, after.head(branch.first), branch.first);
      return std::ranges::equal(left.steps(), std::span(branch.second.steps()).last(left.steps().size()), {},
                                &lineage::step::time, &lineage::step::time);
    });
  }

  /// Those that cut the log short, newest first; failing that, the newest of any.
  void keep_more(std::size_t count) {
    auto const target = kept_.size() + count;
    auto const before = kept_.size();
    for (auto const& entry : std::views::reverse(table_.snapshot_log)) {
      if (kept_.size() == target || !table_.find_snapshot(entry.snapshot_id)) break;
      kept_.insert(entry.snapshot_id);
    }
    if (kept_.size() > before) return;
    for (snapshot const& each : std::views::reverse(table_.snapshots)) {
      if (kept_.size() < target) kept_.insert(each.id);
    }
    if (kept_.size() == before) fail<data_error>("{} lists a snapshot twice", table_.location);
  }

  table_metadata const& table_;
  timestamp present_;
  timestamp cutoff_;
  std::map<std::string, lineage> branches_;
  std::unordered_set<std::int64_t> kept_;
  std::vector<std::string> removed_refs_;
};

}  // namespace detail
}  // namespace tailrace::iceberg
