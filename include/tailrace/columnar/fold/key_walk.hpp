#pragma once

#include <mutex>

#include "tailrace/columnar/fold/walk.hpp"
#include "tailrace/columnar/keys/key_index.hpp"

namespace tailrace::columnar::detail::fold {

/// Shows each row of a walk to a rule, with the state of the row's key. A Rule has:
/// - `state`, and `show(state&, position, kind)`, which may append to the rule's vector `found`;
/// - `ignores_new_additions`: whether an addition with a fresh state changes nothing;
/// - `bytes()` that it holds for states, and `forget()`, for when no state will be shown again.
template <class Rule>
class key_walk {
  using state = typename Rule::state;

 public:
  /// Gets what the rule found, some at a time, from one thread at a time.
  using sink = std::function<void(decltype(Rule::found) const&)>;

  key_walk(walk& pass, sink found, Rule fresh = {})
      : walk_(pass), found_(std::move(found)), fresh_(std::move(fresh)) {
    // Growing a table costs about as much as filling it. Removals are mostly of different rows.
    auto const expected =
        std::min<std::size_t>(walk_.removal_rows(), walk_.table_bytes() / 128) >> walk_.lane_bits();
    for (int i = 0; i < 1 << walk_.lane_bits(); ++i) {
      lane& added = lanes_.emplace_back(walk_.lane_bits(), fresh_);
      if (!Rule::ignores_new_additions) continue;
      added.index.reserve(expected);
      added.states.reserve(expected);
    }
  }

  /// A piece for which `is_final(piece)` holds takes its verdict as soon as all its rows were shown.
  template <class IsFinal>
  void run(IsFinal is_final) {
    for (auto chunks = walk_.next_round(); !chunks.empty(); chunks = walk_.next_round()) {
      for_each(chunks.size(), [&](std::size_t i) {
        chunks[i].encode(walk_.key());
        chunks[i].take_every_row();
        chunks[i].route(walk_.lane_bits());
      });
      for_each(lanes_.size(), [&](std::size_t number) {
        for (chunk const& next : chunks) show(lanes_[number], next, next.lanes[number]);
      });
      for (chunk& next : chunks) next.keys = {};
      walk_.end_round([&](piece const& done) { return !is_frozen() && is_final(done); });
      if (!is_frozen() && bytes_after_next_round() > walk_.table_bytes()) freeze();
    }
    walk_.end_round([](piece const&) { return false; });
    if (is_frozen()) for_each(lanes_.size(), [&](std::size_t number) { drain(lanes_[number]); });
  }

 private:
  struct alignas(64) lane {
    lane(int lane_bits, Rule fresh) : index(lane_bits), rule(std::move(fresh)) {}

    key_index index;
    scratch<state> states;
    Rule rule;
    std::optional<sorted_runs> overflow;
  };

  template <class Body>
  void for_each(std::size_t count, Body body) const {
    parallel_for(count, body, walk_.threads());
  }

  bool is_frozen() const { return lanes_[0].overflow.has_value(); }

  std::int64_t bytes_after_next_round() const {
    std::size_t total = 0;
    for (lane const& next : lanes_)
      total += next.index.bytes_with(walk_.likely_lane_rows()) + (next.states.capacity() * sizeof(state)) +
               next.rule.bytes();
    return static_cast<std::int64_t>(total);
  }

  /// From here on the tables take no new key, and rows that they do not know are sorted on disk.
  void freeze() {
    auto const file = std::make_shared<scratch_file>();
    for (lane& next : lanes_) next.overflow.emplace(file, walk_.room().working_bytes() / std::ssize(lanes_));
  }

  void show(lane& to, chunk const& next, row_list const& rows) {
    scratch<key_index::id> numbers(rows.size());
    auto const note = [out = numbers.data()](std::size_t /*row*/, key_index::id number) mutable {
      *out++ = number;
    };
    if (to.overflow || (Rule::ignores_new_additions && !next.from->kinds && is_addition(next.from->kind))) {
      to.index.find(next.keys, rows, note);
    } else {
      to.index.insert(next.keys, rows, note);
      to.states.resize(to.index.size(), state{});
    }
    constexpr std::size_t ahead = 16;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (i + ahead < rows.size() && numbers[i + ahead] != key_index::absent)
        __builtin_prefetch(&to.states[numbers[i + ahead]]);
      if (numbers[i] != key_index::absent) {
        to.rule.show(to.states[numbers[i]], next.position_of(rows[i]), next.kind_at(rows[i]));
      } else if (to.overflow) {
        to.overflow->add(next.keys, rows[i], next.position_of(rows[i]), next.kind_at(rows[i]));
      }
    }
    report(to.rule);
  }

  void drain(lane& full) {
    sorted_runs runs = *std::move(full.overflow);
    full = lane(0, fresh_);
    runs.drain<state>(walk_.room().stop, [&](state& key, position at, change_kind kind, bool is_alone) {
      if (is_alone) full.rule.forget();
      full.rule.show(key, at, kind);
      if (full.rule.found.size() >= 4096) report(full.rule);
    });
    report(full.rule);
  }

  void report(Rule& from) {
    if (from.found.empty()) return;
    std::scoped_lock const lock(mutex_);
    found_(from.found);
    from.found.clear();
  }

  walk& walk_;
  sink found_;
  Rule fresh_;
  std::mutex mutex_;
  std::vector<lane> lanes_;
};

}  // namespace tailrace::columnar::detail::fold
