#pragma once

// Dividing a read into splits whose results, put together, are the read's.

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "tailrace/scan/range_reader.hpp"

namespace tailrace {

struct split_limits {
  /// A split closes with the part that takes it to this many rows. With no cap, each shard is one split.
  std::int64_t max_rows = unlimited;
  /// A fold is divided by a hash of the key into at most this many splits, since each of them reads all its
  /// input.
  std::int64_t max_shares = 16;
};

namespace detail {

inline std::int64_t saturating_add(std::int64_t a, std::int64_t b) {
  return b > unlimited - a ? unlimited : a + b;
}

template <class Parts>
std::int64_t count_rows(Parts const& parts) {
  std::int64_t rows = 0;
  for (auto const& next : parts) rows = saturating_add(rows, next.row_count());
  return rows;
}

template <source Source>
class divider {
 public:
  divider(Source table, reading as, bool keyed, split_limits limits)
      : table_(std::move(table)), info_(table_.info()), as_(as), keyed_(keyed), limits_(limits) {}

  std::vector<split> divide(split const& whole) && {
    bool const folds_by_key = keyed_ && as_ != reading::changes;
    if (folds_by_key && !info_.enforces_key) {
      share_out(whole.ranges);
    } else if (!folds_by_key && as_ != reading::changes &&
               std::ranges::any_of(whole.ranges, [this](auto const& range) { return has_removals(range); })) {
      share_out(whole.ranges);
    } else {
      for (shard_range const& range : whole.ranges) cut(range, folds_by_key);
    }
    return std::move(splits_);
  }

 private:
  /// Walking such a range would fetch its rows.
  bool is_dense(shard_range const& range) const { return info_.offsets_count_rows && !range.state; }

  bool is_empty(shard_range const& range) const {
    return !range.state && (is_dense(range) ? range.from == range.to : !range_reader(table_, range).next());
  }

  bool has_removals(shard_range const& range) const {
    if (range.state || range.appends_only || info_.append_only) return false;
    return std::ranges::any_of(commits_of(table_, range),
                               [](auto const& next) { return next.info().kind != commit_kind::append; });
  }

  void share_out(std::vector<shard_range> ranges) {
    std::erase_if(ranges, [this](auto const& range) { return is_empty(range); });
    if (ranges.empty()) return;
    std::int64_t rows = 0;
    for (shard_range const& range : ranges) {
      if (limits_.max_rows == unlimited) break;
      if (is_dense(range)) {
        rows = saturating_add(rows, range.to - range.from);
        continue;
      }
      for (auto const& next : commits_of(table_, range))
        rows = saturating_add(rows, count_rows(next.parts()));
    }
    auto const count = std::clamp<std::int64_t>((rows - 1) / limits_.max_rows + 1, 1, limits_.max_shares);
    for (std::int64_t index = 0; index < count; ++index) splits_.push_back({ranges, {index, count}});
  }

  void cut(shard_range const& range, bool keep_whole) {
    if (is_empty(range)) return;
    if (keep_whole || limits_.max_rows == unlimited || (is_dense(range) && !info_.append_only)) {
      splits_.push_back({{range}});
    } else if (is_dense(range) && range.first_part == 0 && range.end_part == unlimited) {
      cut_by_offsets(range);
    } else {
      cut_by_parts(range);
    }
  }

  void cut_by_offsets(shard_range range) {
    for (offset const stop = range.to; range.from < stop; range.from = range.to) {
      range.to = std::min(stop, saturating_add(range.from, limits_.max_rows));
      splits_.push_back({{range}});
    }
  }

  void cut_by_parts(shard_range const& range) {
    // The shards of a source with no history may be small files, which share splits.
    if (log_source<Source>) open_rows_ = unlimited;
    bool continues = false;
    for (auto const& next : commits_of(table_, range)) {
      commit_info const info = next.info();
      auto const parts = next.parts();
      std::int64_t index = range.state || info.begin == range.from ? range.first_part : 0;
      if (info.kind != commit_kind::append) {
        extend(range, info, {0, unlimited}, count_rows(parts), std::exchange(continues, true));
        continue;
      }
      for (auto const& piece : parts) {
        extend(range, info, {index, index + 1}, piece.row_count(), std::exchange(continues, true));
        ++index;
      }
    }
  }

  /// Adds some parts of a commit to the open split, or to a new one if that is full.
  void extend(shard_range const& range, commit_info const& info, std::pair<std::int64_t, std::int64_t> parts,
              std::int64_t rows, bool continues) {
    bool const is_full = open_rows_ >= limits_.max_rows;
    if (is_full) {
      splits_.emplace_back();
      open_rows_ = 0;
    }
    auto& ranges = splits_.back().ranges;
    if (is_full || !continues) {
      ranges.push_back(range);
      if (!range.state) ranges.back().from = info.begin;
      ranges.back().first_part = parts.first;
    }
    if (!range.state) ranges.back().to = info.end;
    ranges.back().end_part = parts.second;
    open_rows_ = saturating_add(open_rows_, rows);
  }

  Source table_;
  table_info info_;
  reading as_;
  bool keyed_;
  split_limits limits_;
  std::vector<split> splits_;
  std::int64_t open_rows_ = unlimited;
};

}  // namespace detail

/// Divides `whole` so that all the changes that a fold must see together meet in one split: by shard where
/// the table enforces its key, else by a hash of the key or row. An empty range gets no split.
template <source Source, class Query>
std::vector<split> divide(Source const& table, Query const& query, reading as, split const& whole,
                          split_limits limits = {}) {
  if (limits.max_rows < 1 || limits.max_shares < 1)
    fail<usage_error>("the limits on a split must be at least 1");
  return detail::divider<Source>(query.narrow(table, as), as, query.keyed(), limits).divide(whole);
}

}  // namespace tailrace
