#pragma once

// The fold by key. Walking newest first, a key's first row wins, so only the keys seen need remembering.

#include "tailrace/columnar/fold/walk.hpp"
#include "tailrace/columnar/fold/word_sets.hpp"
#include "tailrace/columnar/keys/key_index.hpp"
#include "tailrace/log/fold_rules.hpp"

namespace tailrace::columnar::detail::fold {

class first_of_each_key {
 public:
  explicit first_of_each_key(walk& pass) : walk_(pass), lane_bits_(pass.lane_bits()) {
    for (std::size_t lane = 0; lane < lane_count(); ++lane) {
      hashed_.emplace_back(lane_bits_);
      indexes_.emplace_back(lane_bits_);
    }
  }

  void run() {
    for (auto chunks = walk_.next_round(); !chunks.empty(); chunks = walk_.next_round()) {
      judge(chunks);
      walk_.end_round([&](piece const&) { return overflow_.empty(); });
      if (overflow_.empty() && bytes_after_next_round() > walk_.table_bytes()) freeze();
    }
    walk_.end_round([](piece const&) { return false; });
    hashed_.clear();
    indexes_.clear();
    for_each(overflow_.size(), [&](std::size_t lane) {
      overflow_[lane].drain<bool>(walk_.room().stop, [&](bool& seen, position at, change_kind, bool) {
        if (!std::exchange(seen, true)) walk_.marks(at.visit).insert_shared(at.row);
      });
    });
    walk_.finish();
  }

 private:
  std::size_t lane_count() const { return std::size_t{1} << lane_bits_; }

  template <class Body>
  void for_each(std::size_t count, Body body) const {
    parallel_for(count, body, walk_.threads());
  }

  std::int64_t bytes_after_next_round() const {
    std::size_t total = dense_.bytes();
    std::size_t const more = walk_.likely_lane_rows();
    for (std::size_t lane = 0; lane < lane_count(); ++lane) {
      if (!hashed_[lane].empty()) total += hashed_[lane].bytes_with(more);
      if (indexes_[lane].size() > 0) total += indexes_[lane].bytes_with(more);
    }
    return static_cast<std::int64_t>(total);
  }

  /// From here on the tables take no new key, and rows that they do not know are sorted on disk.
  void freeze() {
    dense_may_widen_ = false;
    auto const run_bytes = walk_.room().working_bytes() / static_cast<std::int64_t>(lane_count());
    overflow_.assign(lane_count(), sorted_runs(std::make_shared<scratch_file>(), run_bytes));
  }

  void judge(std::span<chunk> chunks) {
    std::vector<word_range> ranges(dense_may_widen_ ? chunks.size() : 0);
    for_each(chunks.size(), [&](std::size_t i) {
      screen(chunks[i]);
      if (dense_may_widen_) {
        ranges[i] = range_of(chunks[i]);
      } else {
        route(chunks[i]);
      }
    });
    if (dense_may_widen_) {
      widen(ranges);
      bool const all_dense =
          dense_may_widen_ && std::ranges::all_of(chunks, &encoded_keys::all_words, &chunk::keys);
      parallel_for(chunks.size(), [&](std::size_t i) { route(chunks[i]); }, all_dense ? 1 : walk_.threads());
    }

    std::size_t rows = 0;
    std::size_t doubtful = 0;
    std::size_t dense = 0;
    for (chunk const& next : chunks) {
      rows += next.size;
      dense += next.rows.size();
      for (auto const& lane : next.lanes) doubtful += lane.size();
    }
    for (chunk& next : chunks) dense_.insert(next.keys.words(), next.rows);
    auto const threads_for = [&](std::size_t work) { return work < 8192 ? 1 : walk_.threads(); };
    parallel_for(
        doubtful == 0 ? 0 : lane_count(),
        [&](std::size_t lane) {
          for (chunk& next : chunks) insert(next, lane);
        },
        threads_for(doubtful));

    std::atomic<std::size_t> winners = 0;
    parallel_for(
        chunks.size(), [&](std::size_t i) { winners += mark(chunks[i]); },
        threads_for((dense + doubtful) / 8));
    screens_hashed_ = 3 * winners < rows && std::ranges::none_of(hashed_, &hashed_words::empty);
  }

  /// Drops the rows that can be seen to lose without writing anything, so that all threads can share the
  /// tables.
  void screen(chunk& next) const {
    next.encode(walk_.key());

    char const* const words = next.keys.words();
    if (next.keys.all_words() && !dense_.empty()) {
      next.rows = dense_.misses(words, next.size);
    } else if (next.keys.all_words() && screens_hashed_) {
      next.rows = with_best_compare(
          [&](auto compare) { return hashed_words::misses(compare, hashed_, words, next.size); });
    } else {
      next.take_every_row();
    }
    if (next.from->kinds || !fold_rules::decides_key(next.from->kind)) {
      keep_if(next.rows, [&](std::size_t row) { return fold_rules::decides_key(next.kind_at(row)); });
    }
  }

  /// Each is written by its own thread, so each has its own cache lines.
  struct alignas(64) lane_index : key_index {
    using key_index::key_index;
  };

  struct word_range {
    std::int64_t low = INT64_MAX;
    std::int64_t high = INT64_MIN;
    bool has_strings = false;
  };

  static word_range range_of(chunk const& next) {
    word_range range;
    char const* const words = next.keys.words();
    bool const all_words = next.keys.all_words();
    for (std::uint32_t const row : next.rows) {
      if (!all_words && !next.keys.is_word(row)) {
        range.has_strings = true;
        continue;
      }
      range.low = std::min(range.low, static_cast<std::int64_t>(word_at(words, row)));
      range.high = std::max(range.high, static_cast<std::int64_t>(word_at(words, row)));
    }
    return range;
  }

  /// Once a word lies too far out, the range stays as it is, and words outside it are hashed.
  void widen(std::span<word_range const> ranges) {
    auto const low = std::ranges::min(ranges, {}, &word_range::low).low;
    auto const high = std::ranges::max(ranges, {}, &word_range::high).high;
    auto const most = std::min({64 * walk_.expected_rows(), std::size_t{1} << 29,
                                8 * static_cast<std::size_t>(walk_.table_bytes())});
    dense_may_widen_ =
        low <= high ? dense_.widen(low, high, most) : std::ranges::none_of(ranges, &word_range::has_strings);
  }

  /// Leaves in `rows` those for the dense set.
  void route(chunk& next) const {
    row_list dense;
    auto const& keys = next.keys;
    if (dense_may_widen_ && keys.all_words()) {
      dense.swap(next.rows);
    } else if (!dense_.empty()) {
      keep_if(next.rows, [&](std::uint32_t row) {
        bool const is_dense = keys.is_word(row) && dense_.covers(keys.word(row));
        if (is_dense) dense.push_back(row);
        return !is_dense;
      });
    }
    next.route(lane_bits_);
    next.rows.swap(dense);
  }

  /// Leaves in the chunk's lane the rows that win.
  void insert(chunk& next, std::size_t lane) {
    row_list& rows = next.lanes[lane];
    if (rows.empty()) return;
    if (next.keys.all_words()) return insert_words(next, lane, rows);
    if (next.keys.no_words()) return insert_strings(next, lane, rows);
    row_list words;
    keep_if(rows, [&](std::uint32_t row) {
      if (next.keys.is_word(row)) words.push_back(row);
      return !next.keys.is_word(row);
    });
    insert_strings(next, lane, rows);
    if (!words.empty()) insert_words(next, lane, words);
    rows.insert(rows.end(), words.begin(), words.end());
  }

  void insert_words(chunk const& next, std::size_t lane, row_list& rows) {
    if (overflow_.empty()) {
      return with_best_compare([&](auto compare) { hashed_[lane].insert(compare, next.keys.words(), rows); });
    }
    for (std::uint32_t const row : std::exchange(rows, {})) {
      if (!hashed_[lane].contains(next.keys.hash(row))) defer(next, lane, row);
    }
  }

  void insert_strings(chunk const& next, std::size_t lane, row_list& rows) {
    std::size_t found = 0;
    if (overflow_.empty()) {
      std::size_t const known = indexes_[lane].size();
      indexes_[lane].insert(next.keys, rows, [&](std::size_t row, key_index::id number) {
        if (number == known + found) rows[found++] = static_cast<std::uint32_t>(row);
      });
    } else {
      indexes_[lane].find(next.keys, rows, [&](std::size_t row, key_index::id number) {
        if (number == key_index::absent) defer(next, lane, row);
      });
    }
    rows.resize(found);
  }

  void defer(chunk const& next, std::size_t lane, std::size_t row) {
    overflow_[lane].add(next.keys, row, next.position_of(row), next.kind_at(row));
  }

  std::size_t mark(chunk& next) const {
    next.keys = {};
    std::size_t count = next.rows.size();
    for (auto const& lane : next.lanes) count += lane.size();
    if (count == 0) return 0;
    row_set winners(next.size);
    winners.insert(next.rows);
    for (auto const& lane : next.lanes) winners.insert(lane);
    walk_.marks(next.first.visit).merge(winners, next.first.row);
    return count;
  }

  walk& walk_;
  int lane_bits_;
  dense_words dense_;
  bool dense_may_widen_ = true;
  std::vector<hashed_words> hashed_;
  /// Looking first pays only while most keys are known.
  bool screens_hashed_ = false;
  std::vector<lane_index> indexes_;
  std::vector<sorted_runs> overflow_;
};

/// Leaves of each key only its first row that decides it, reading each piece backwards in the order given.
inline void keep_first_of_each_key(std::span<piece* const> order, walk_columns columns, limits const& room) {
  std::vector<visit> visits;
  for (piece* const next : order) visits.push_back({next, true});
  walk pass(std::move(visits), std::move(columns), verdict::keep_marked, room);
  first_of_each_key(pass).run();
}

}  // namespace tailrace::columnar::detail::fold
