#pragma once

#include <algorithm>
#include <exception>
#include <iterator>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "tailrace/scan/range_reader.hpp"
#include "tailrace/scan/row_folds.hpp"
#include "tailrace/views/last_changes.hpp"

namespace tailrace {

/// The key of a table or a query that has none.
struct no_key {
  constexpr int operator()(auto const& /*row*/) const { return 0; }
};

template <source Source>
using row_t =
    typename std::ranges::range_value_t<decltype(std::declval<part_t<Source> const&>().changes())>::row_type;

namespace detail {

/// One reading of a split of plain structs. It holds one commit at a time unless it has to fold.
template <source Source, class Key, class Predicate>
class change_reader {
  using row = row_t<Source>;
  using changes = std::vector<change<row>>;

 public:
  change_reader(Source table, split piece, reading as, Key key, bool keyed, Predicate passes)
      : table_(std::move(table)),
        info_(table_.info()),
        split_(std::move(piece)),
        as_(as),
        key_(std::move(key)),
        keyed_(keyed),
        passes_(std::move(passes)) {}

  std::optional<change<row>> next() {
    if (failure_) std::rethrow_exception(failure_);
    try {
      while (at_ == ready_.size()) {
        auto more = must_fold() ? fold() : next_commit();
        if (!more) return std::nullopt;
        ready_ = filter_changes(std::move(*more),
                                [&](row const& r) { return is_keyed_net() || std::invoke(passes_, r); });
        at_ = 0;
      }
    } catch (...) {
      // Asking again must not go on from wherever the failure left the read.
      failure_ = std::current_exception();
      throw;
    }
    return std::move(ready_[at_++]);
  }

 private:
  bool is_keyed_net() const { return keyed_ && as_ == reading::net; }
  bool must_fold() const { return as_ != reading::changes && (keyed_ || !info_.append_only); }

  bool in_share(row const& next) const {
    if (split_.share.count == 1) return true;
    std::uint64_t const hash = keyed_ ? value_hash(std::invoke(key_, next)) : value_hash(next);
    return std::cmp_equal((hash >> 32U) % static_cast<std::uint64_t>(split_.share.count), split_.share.index);
  }

  changes read(commit_t<Source> const& next) const {
    commit_info const info = next.info();
    changes found;
    for (auto const& piece : next.parts()) {
      for (auto&& one : piece.changes()) {
        if (in_share(one.row)) found.push_back({one.kind, one.row, info.time});
      }
    }
    if (info_.enforces_key || info.kind == commit_kind::append) return found;
    found = cancel_equal_rows(found);
    return keyed_ ? pair_updates(found, key_) : found;
  }

  std::optional<changes> next_commit() {
    for (; range_ < split_.ranges.size(); ++range_) {
      shard_range const& range = split_.ranges[range_];
      if (!commits_) commits_.emplace(table_, range);
      if (auto const next = commits_->next()) {
        if (!range.state) last_read_.insert_or_assign(range.shard, next->info().end);
        return read(*next);
      }
      commits_.reset();
    }
    return std::nullopt;
  }

  std::optional<changes> fold() {
    if (range_ == split_.ranges.size()) return std::nullopt;
    changes all;
    std::size_t compact_at = 1024;
    while (auto next = next_commit()) {
      all.insert(all.end(), std::make_move_iterator(next->begin()), std::make_move_iterator(next->end()));
      if (!keyed_ || all.size() < compact_at || !(info_.enforces_key || info_.append_only)) continue;
      order_by_time(all);
      all = last_changes(all, key_);
      compact_at = std::max(compact_at, 2 * all.size());
    }
    order_by_time(all);
    if (keyed_) return fold_by_key(std::move(all));
    return as_ == reading::net ? cancel_equal_rows(all) : surviving_additions(all);
  }

  /// Shards have no common order but time.
  void order_by_time(changes& all) const {
    if (split_.ranges.size() > 1 && !info_.enforces_key)
      std::ranges::stable_sort(all, {}, &change<row>::time);
  }

  changes fold_by_key(changes all) const {
    if (!info_.enforces_key && !info_.append_only) {
      // A key's value is its newest surviving addition, so those go last, after the removals that touch a
      // key.
      changes const survivors = surviving_additions(all);
      std::erase_if(all, [](auto const& next) { return is_addition(next.kind); });
      for (auto& next : all) next.kind = change_kind::remove;
      if (is_keyed_net()) append_live_rows(all);
      all.insert(all.end(), survivors.begin(), survivors.end());
    }
    changes winners = last_changes(all, key_);
    for (auto& next : winners) next.kind = fold_rules::net_kind(next.kind, std::invoke(passes_, next.row));
    if (!is_keyed_net()) std::erase_if(winners, [](auto const& next) { return !is_addition(next.kind); });
    return winners;
  }

  /// Appends the rows that the removed keys still have, since one key may have had several.
  void append_live_rows(changes& removals) const {
    if constexpr (stateful_source<Source>) {
      std::size_t const removed = removals.size();
      if (removed == 0) return;
      changes live;
      for (auto const& [shard, at] : last_read_) {
        std::ranges::move(read(commit_t<Source>(table_.state(shard, at), 0, unlimited)),
                          std::back_inserter(live));
      }
      order_by_time(live);
      std::ranges::move(live, std::back_inserter(removals));
      auto const groups = group_by(removals, key_);
      auto const last_removed =
          *std::max_element(groups.begin(), groups.begin() + static_cast<std::ptrdiff_t>(removed));
      removals = keep_newest_first(removals, [&](std::size_t at) { return groups[at] <= last_removed; });
    }
  }

  Source table_;
  table_info info_;
  split split_;
  reading as_;
  Key key_;
  bool keyed_;
  Predicate passes_;
  std::size_t range_ = 0;
  std::optional<range_reader<Source>> commits_;
  std::map<std::string, offset> last_read_;
  changes ready_;
  std::size_t at_ = 0;
  std::exception_ptr failure_;
};

template <source Source, class Key, class Predicate>
class row_reader {
 public:
  row_reader(Source table, split piece, Key key, bool keyed, Predicate passes)
      : changes_(std::move(table), std::move(piece), reading::rows, std::move(key), keyed,
                 std::move(passes)) {}

  std::optional<row_t<Source>> next() {
    auto found = changes_.next();
    if (!found) return std::nullopt;
    return std::move(found->row);
  }

 private:
  change_reader<Source, Key, Predicate> changes_;
};

}  // namespace detail
}  // namespace tailrace
