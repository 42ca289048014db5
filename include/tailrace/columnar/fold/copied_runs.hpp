#pragma once

// A rewrite copies most rows in their order. Where rows are wide, pairing them by a few columns and comparing
// the rest run by run is much cheaper than encoding and hashing them whole.

#include <arrow/compare.h>

#include "tailrace/columnar/fold/match.hpp"

namespace tailrace::columnar::detail::fold {

/// A match, and the first row that had its key.
struct likely_copy {
  match rows;
  position kin;
};

struct likening {
  struct state {
    matching::state matches;
    position first{UINT32_MAX, 0};
  };

  static constexpr bool ignores_new_additions = true;

  void show(state& key, position at, change_kind kind) {
    if (key.first.visit == UINT32_MAX) key.first = at;
    matcher.show(key.matches, at, kind);
    if (matcher.found.empty()) return;
    found.push_back({matcher.found.back(), key.first});
    matcher.found.clear();
  }

  std::size_t bytes() const { return matcher.bytes(); }
  void forget() { matcher.forget(); }

  matching matcher;
  std::vector<likely_copy> found;
};

/// Pairs whose removals, and whose additions, lie one after another.
using copied_run = std::span<likely_copy const>;

inline std::vector<copied_run> runs_of(copied_run pairs) {
  auto const follows = [](position a, position b) { return a.visit == b.visit && a.row + 1 == b.row; };
  std::vector<copied_run> runs;
  for (std::size_t first = 0, end = 1; first < pairs.size(); ++end) {
    if (end < pairs.size() && follows(pairs[end - 1].rows.removal, pairs[end].rows.removal) &&
        follows(pairs[end - 1].rows.addition, pairs[end].rows.addition)) {
      continue;
    }
    runs.push_back(pairs.subspan(first, end - first));
    first = end;
  }
  return runs;
}

/// Appends the kin of the run's pairs that differ in some column from `column` on.
inline void find_unequal(copied_run run, arrow::ArrayVector const& removed, arrow::ArrayVector const& added,
                         std::size_t column, std::vector<position>& kin) {
  static auto const as_keys = arrow::EqualOptions().nans_equal(true).signed_zeros_equal(false);
  auto const [from, to] = run.front().rows;
  while (column < removed.size() && arrow::ArrayRangeEquals(*removed[column], *added[column], from.row,
                                                            from.row + std::ssize(run), to.row, as_keys)) {
    ++column;
  }
  if (column == removed.size()) return;
  if (run.size() == 1) return kin.push_back(run.front().kin);
  find_unequal(run.first(run.size() / 2), removed, added, column, kin);
  find_unequal(run.subspan(run.size() / 2), removed, added, column, kin);
}

/// Strikes out some of what `cancel(oldest_with_oldest(pieces))` would, and nothing else: the rows that are
/// alike in a few columns cancel only if all their pairs are equal. `key` may be null.
inline void cancel_copied_runs(std::span<piece> pieces, schema_ptr const& all, schema_ptr const& key,
                               limits const& room) {
  constexpr int few_columns = 4;
  constexpr std::size_t shortest_mean_run = 32;
  auto const is_resident = [&](piece const& each) { return each.held.size() == 1 && each.holds(*all); };
  if (all->num_fields() < 4 * few_columns || !std::ranges::all_of(pieces, is_resident)) return;
  auto const visits = oldest_with_oldest(pieces);
  if (visits.empty() || visits.front().of->has == visits.back().of->has) return;

  auto const few = arrow::schema({all->fields().begin(), all->fields().begin() + few_columns});
  std::vector<likely_copy> pairs;
  walk pass(visits, {all, key ? united(all, few, key) : few, all}, verdict::drop_marked, room);
  key_walk<likening>(pass, [&](copied_run found) {
    pairs.insert(pairs.end(), found.begin(), found.end());
  }).run([](piece const&) { return false; });
  std::ranges::sort(pairs, {}, [](likely_copy const& each) {
    return (std::uint64_t{each.rows.addition.visit} << 32) | each.rows.addition.row;
  });
  auto const runs = runs_of(pairs);
  if (runs.size() * shortest_mean_run > pairs.size()) return;

  std::vector<arrow::ArrayVector> columns;
  std::vector<row_set> in_doubt;
  for (visit const& each : visits) {
    columns.push_back(project(each.of->held[0], all).rows->columns());
    in_doubt.emplace_back(each.of->size);
  }
  parallel_for(runs.size(), [&](std::size_t i) {
    throw_if_stopped(room.stop);
    auto const [removal, addition] = runs[i].front().rows;
    std::vector<position> kin;
    find_unequal(runs[i], columns[removal.visit], columns[addition.visit], 0, kin);
    for (position const each : kin) in_doubt[each.visit].insert_shared(each.row);
  });
  columns.clear();
  for (auto const& [rows, kin] : pairs) {
    if (in_doubt[kin.visit].contains(kin.row)) continue;
    pass.mark(rows.removal);
    pass.mark(rows.addition);
  }
  pass.finish();
}

}  // namespace tailrace::columnar::detail::fold
