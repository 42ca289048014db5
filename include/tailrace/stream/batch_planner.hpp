#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "tailrace/scan/divide.hpp"
#include "tailrace/stream/position.hpp"
#include "tailrace/stream/stream_options.hpp"

namespace tailrace::detail {

/// Fills one batch, shard by shard, by moving their positions forward.
template <log_source Source>
class batch_planner {
 public:
  batch_planner(Source const& table, stream_options const& chosen, std::optional<timestamp> not_before)
      : table_(table), info_(table.info()), chosen_(chosen), not_before_(not_before) {}

  bool has_data() const { return has_data_; }
  bool is_full() const { return closed_ || files_ >= chosen_.max_files || rows_ >= chosen_.max_rows; }

  void take_state(shard_position& position) {
    if constexpr (stateful_source<Source>) {
      if (!is_capped()) {
        has_data_ = true;
      } else if (!take_parts(table_.state(position.shard, position.at).parts(), position)) {
        return;
      }
      position = {position.shard, position.at};
    } else {
      fail<checkpoint_error>("the checkpoint is inside a full state, which {} cannot give", info_.name);
    }
  }

  void take_commits(shard_position& position, offset head) {
    if (info_.offsets_count_rows && head < position.at) rolled_back(position);
    if (position.at == head) {
      if (position.parts_done > 0) rolled_back(position);
      return;
    }
    // Walking such a log would fetch its rows, and here nothing can end the batch early.
    if (info_.offsets_count_rows && !is_capped() && (info_.append_only || chosen_.as != reading::rows)) {
      position = {position.shard, head};
      has_data_ = true;
      return;
    }
    commit_walk<Source> walk(table_, position.shard, position.at, head, true);
    while (!is_full()) {
      auto const next = walk.next();
      if (!next) return;
      commit_info const info = next->info();
      if (position.parts_done > 0 && info.end != position.append_end) rolled_back(position);
      if (!take(*next, info, position)) return;
      position = {position.shard, info.end};
    }
  }

 private:
  bool is_capped() const { return chosen_.max_files != unlimited || chosen_.max_rows != unlimited; }

  /// Whether the commit is now done.
  template <class Commit>
  bool take(Commit const& next, commit_info const& info, shard_position& position) {
    if (info.kind == commit_kind::compaction || (not_before_ && info.time < *not_before_)) return true;
    if (info.kind != commit_kind::append && chosen_.as == reading::rows) return skips(info);
    if (!is_capped()) {
      has_data_ = true;
      return true;
    }
    auto const& parts = next.parts();
    if (info.kind == commit_kind::append) {
      position.append_end = info.end;
      return take_parts(parts, position);
    }
    closed_ = has_data_ && std::ranges::distance(parts) > chosen_.max_files - files_;
    if (closed_) return false;
    for (auto const& piece : parts) count(piece);
    return true;
  }

  template <class Parts>
  bool take_parts(Parts const& parts, shard_position& position) {
    for (; position.parts_done < std::ranges::distance(parts); ++position.parts_done) {
      if (is_full()) return false;
      count(std::ranges::begin(parts)[position.parts_done]);
    }
    return true;
  }

  void count(part auto const& piece) {
    ++files_;
    rows_ = saturating_add(rows_, piece.row_count());
    has_data_ = true;
  }

  /// What came before a commit that stops the stream is delivered first.
  bool skips(commit_info const& info) {
    bool const is_overwrite = info.kind == commit_kind::overwrite;
    if (is_overwrite ? chosen_.skip_overwrites : chosen_.skip_deletes) return true;
    closed_ = true;
    if (has_data_) return false;
    fail<history_error>(
        "{}: commit {} is {}, which a stream of rows cannot deliver; stream changes instead, or set {}=true "
        "to pass "
        "over it",
        info_.name, info.end, is_overwrite ? "an overwrite" : "a delete",
        is_overwrite ? option_names::skip_overwrites : option_names::skip_deletes);
  }

  [[noreturn]] void rolled_back(shard_position const& position) const {
    fail<history_error>(
        "{}: shard {} was rolled back past the checkpoint at {}; start again with a new checkpoint",
        info_.name, position.shard, position.at);
  }

  Source const& table_;
  table_info info_;
  stream_options const& chosen_;
  std::optional<timestamp> not_before_;
  std::int64_t files_ = 0;
  std::int64_t rows_ = 0;
  bool has_data_ = false;
  bool closed_ = false;
};

}  // namespace tailrace::detail
