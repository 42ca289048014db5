#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "tailrace/scan/row_query.hpp"

namespace tailrace::memory {

template <class Row>
struct stored_part {
  std::shared_ptr<std::vector<change<Row>> const> owner;
  std::span<change<Row> const> rows;

  std::int64_t row_count() const { return std::ssize(rows); }
  std::span<change<Row> const> changes() const { return rows; }
};

template <class Row>
struct stored_commit {
  commit_info header;
  stored_part<Row> content;
  std::int64_t part_rows = 1;

  commit_info info() const { return header; }

  std::vector<stored_part<Row>> parts() const {
    std::vector<stored_part<Row>> found;
    for (auto rest = content.rows; !rest.empty(); rest = rest.subspan(found.back().rows.size())) {
      found.push_back(
          {content.owner, rest.first(std::min(rest.size(), static_cast<std::size_t>(part_rows)))});
    }
    return found;
  }
};

namespace detail {

/// One shard of a memory table. An offset counts changes, and a commit with none takes one. The table locks
/// it.
template <class Row, class Key>
class bucket {
  using changes = std::vector<change<Row>>;
  static constexpr bool keyed = !std::same_as<Key, no_key>;

 public:
  bucket(Key key, std::int64_t index_interval, std::int64_t part_rows, bool rows_expire)
      : key_(std::move(key)),
        index_interval_(index_interval),
        part_rows_(part_rows),
        rows_expire_(rows_expire) {}

  offset head() const { return head_; }
  horizon retained() const { return horizon_; }
  offset last_snapshot() const { return std::max(snapshot_at_, horizon_.earliest); }

  void add(changes made, timestamp time) {
    newest_ = std::max(newest_, time);
    auto const additions = std::ranges::count_if(made, is_addition, &change<Row>::kind);
    commit_kind kind = additions == 0 ? commit_kind::remove : commit_kind::overwrite;
    if (additions == std::ssize(made)) kind = commit_kind::append;
    offset const end = head_ + std::max<offset>(1, std::ssize(made));
    log_.push_back(store({std::exchange(head_, end), end, newest_, kind}, std::move(made)));
  }

  /// Logs the changelog of upserting or deleting these rows' keys.
  void write(std::vector<Row const*> const& rows, change_kind kind, timestamp time) {
    changes made;
    for (Row const* row : rows) {
      auto const [id, is_new] = keys_.insert(
          std::invoke(key_, *row),
          [&](std::size_t seen) -> decltype(auto) { return std::invoke(key_, current_[seen].row); });
      if (is_new) current_.push_back({change_kind::remove, *row});
      bool const was_live = is_addition(current_[id].kind);
      if (was_live) made.push_back({is_addition(kind) ? change_kind::update_before : kind, current_[id].row});
      if (is_addition(kind)) made.push_back({was_live ? change_kind::update_after : kind, *row});
      current_[id] = {kind, *row};
    }
    add(std::move(made), time);
  }

  /// The first retained commit that overlaps [from, to), cut down to that.
  std::optional<stored_commit<Row>> first_commit(offset from, offset to) const {
    auto const found =
        std::ranges::partition_point(log_, [&](auto const& next) { return next.header.end <= from; });
    if (from >= to || found == log_.end() || found->header.begin >= to) return std::nullopt;
    stored_commit<Row> cut = *found;
    cut.header.begin = std::max(from, found->header.begin);
    cut.header.end = std::min(to, found->header.end);
    if (!cut.content.rows.empty()) {
      cut.content.rows =
          cut.content.rows.subspan(static_cast<std::size_t>(cut.header.begin - found->header.begin),
                                   static_cast<std::size_t>(cut.header.end - cut.header.begin));
    }
    return cut;
  }

  offset seek(timestamp time) const {
    auto const index =
        std::ranges::partition_point(log_, [&](auto const& next) { return next.header.time < time; }) -
        log_.begin();
    if (index == std::ssize(log_)) return head_;
    return log_.begin()[index - index % index_interval_].header.begin;
  }

  stored_commit<Row> state(offset at) const {
    if (at > head_ || (at < horizon_.earliest && !rows_expire_)) {
      fail<history_error>("the state at offset {} is not retained", at);
    }
    return store({origin, at, newest_}, live_rows(at));
  }

  void take_snapshot() {
    snapshot_ = live_rows(head_);
    snapshot_at_ = head_;
  }

  void expire_before(timestamp time) {
    auto const kept =
        std::ranges::partition_point(log_, [&](auto const& next) { return next.header.time < time; });
    if (kept == log_.begin()) return;
    commit_info const last = std::prev(kept)->header;
    if (!rows_expire_) oldest_state_ = live_rows(last.end);
    horizon_ = {last.end, last.time};
    log_.erase(log_.begin(), kept);
  }

 private:
  stored_commit<Row> store(commit_info header, changes made) const {
    auto owner = std::make_shared<changes const>(std::move(made));
    return {header, {owner, *owner}, part_rows_};
  }

  changes live_rows(offset at) const {
    bool const from_snapshot = snapshot_at_ <= at && snapshot_at_ > horizon_.earliest;
    changes all = from_snapshot ? snapshot_ : oldest_state_;
    offset from = from_snapshot ? snapshot_at_ : horizon_.earliest;
    while (auto const next = first_commit(from, at)) {
      from = next->header.end;
      all.insert(all.end(), next->content.rows.begin(), next->content.rows.end());
    }
    if constexpr (keyed) {
      all = tailrace::detail::last_changes(all, key_);
      std::erase_if(all, [](auto const& next) { return !is_addition(next.kind); });
    } else if (!rows_expire_) {
      all = tailrace::detail::surviving_additions(all);
    }
    for (auto& next : all) next.kind = change_kind::insert;
    return all;
  }

  Key key_;
  std::int64_t index_interval_;
  std::int64_t part_rows_;
  bool rows_expire_;

  std::deque<stored_commit<Row>> log_;
  offset head_ = origin;
  timestamp newest_ = timestamp::min();
  horizon horizon_;
  changes oldest_state_;
  changes snapshot_;
  offset snapshot_at_ = origin;
  tailrace::detail::value_index keys_;
  changes current_;
};

}  // namespace detail
}  // namespace tailrace::memory
