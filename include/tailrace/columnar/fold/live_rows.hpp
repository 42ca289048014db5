#pragma once

// Where keys are not enforced, a key may have had several rows, so removing one need not end it.

#include <arrow/compute/api_aggregate.h>

#include "tailrace/columnar/fold/feed.hpp"
#include "tailrace/columnar/fold/match.hpp"

namespace tailrace::columnar::detail::fold {

/// Tests that every one of the pieces' values in a column passes: a list if they are few, else their bounds.
inline std::vector<comparison> bounds_of(std::span<piece* const> pieces,
                                         std::shared_ptr<arrow::Field> const& field) {
  constexpr std::size_t most_listed = 256;
  if (arrow::is_floating(field->type()->id())) return {};
  init_compute();
  auto const column = arrow::schema({field});
  arrow::ScalarVector listed;
  std::shared_ptr<arrow::Scalar> low;
  std::shared_ptr<arrow::Scalar> high;
  for (piece const* const next : pieces) {
    for (block const& rows : next->read(column)) {
      auto const values = rows.rows->column(0);
      auto const found = arrow::compute::MinMax(values);
      if (values->null_count() > 0 || !found.ok()) return {};
      auto const& ends = found->scalar_as<arrow::StructScalar>().value;
      if (!std::is_lteq(compare_values(*ends[0], *ends[1]))) return {};
      if (!low || std::is_lt(compare_values(*ends[0], *low))) low = ends[0];
      if (!high || std::is_gt(compare_values(*ends[1], *high))) high = ends[1];
      for (std::int64_t row = 0; row < values->length() && listed.size() <= most_listed; ++row) {
        listed.push_back(unwrap(values->GetScalar(row)));
      }
    }
  }
  if (listed.size() <= most_listed) return {{field->name(), comparator::in, std::move(listed)}};
  return {{field->name(), comparator::ge, {low}}, {field->name(), comparator::le, {high}}};
}

/// The rows that the shards have at these boundaries and that may pass `filter`, oldest first.
inline std::vector<piece> state_pieces(plan_ptr const& plan, any_source const& source,
                                       std::map<std::string, offset> const& boundaries,
                                       std::vector<comparison> filter) {
  range_opener const open = source.narrow({plan->all, std::move(filter), 0, plan->keyed()});
  std::vector<any_commit> states;
  for (auto const& [shard, at] : boundaries)
    states.push_back(open({.shard = shard, .to = at, .state = true})().value());
  std::ranges::stable_sort(states, {}, [](any_commit const& state) { return state.info.time; });
  std::vector<piece> pieces;
  for (any_commit const& state : states) {
    auto const parts = state.parts();
    std::vector<std::vector<piece>> by_part(parts.size());
    parallel_io(parts.size(), [&](std::size_t i) { by_part[i] = defer(plan, parts[i]); });
    for (auto& some : by_part) std::ranges::move(some, std::back_inserter(pieces));
  }
  return pieces;
}

/// Strikes out each removal whose key still has a live row, and appends the newest such row instead. A key
/// has at most one removal on the tape.
inline void restore_live_keys(tape& changes, plan_ptr const& plan, any_source const& source,
                              std::map<std::string, offset> const& boundaries) {
  std::vector<piece*> removals;
  for (piece& next : changes.pieces()) {
    if (next.has == content::removals && !next.is_emptied) removals.push_back(&next);
  }
  if (removals.empty() || !source.is_stateful) return;

  std::vector<comparison> filter = plan->pruning;
  for (auto const& field : plan->key->fields())
    std::ranges::move(bounds_of(removals, field), std::back_inserter(filter));
  std::vector<piece> state = state_pieces(plan, source, boundaries, std::move(filter));

  std::vector<visit> visits;
  for (piece* const next : removals) visits.push_back({next, false});
  for (std::size_t i = state.size(); i-- > 0;) visits.push_back({&state[i], true});
  walk pass(std::move(visits), {plan->all, plan->key, plan->needed}, verdict::keep_marked, plan->room);
  pass.read_keys_only();
  key_walk<matching>(pass, [&](std::span<match const> found) {
    for (auto const& [removal, live] : found) {
      pass.mark(removal);
      pass.mark(live);
    }
  }).run(only_adds);
  for (std::size_t i = 0; i < removals.size(); ++i) pass.marks(i).invert();
  pass.finish();
  for (piece& next : state) changes.add(std::move(next));
}

}  // namespace tailrace::columnar::detail::fold
