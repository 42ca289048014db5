#pragma once

// The readings of changes to plain structs, where the backend enforces no key.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "tailrace/log/fold_rules.hpp"
#include "tailrace/views/value_index.hpp"

namespace tailrace::detail {

/// For each change, a number that it shares with those whose rows have an equal key. Each is below the size.
template <class Row, class Key>
std::vector<std::size_t> group_by(std::vector<change<Row>> const& changes, Key const& key) {
  value_index index;
  std::vector<Row const*> firsts;
  std::vector<std::size_t> groups;
  groups.reserve(changes.size());
  for (auto const& next : changes) {
    auto const [id, is_new] =
        index.insert(std::invoke(key, next.row),
                     [&](std::size_t seen) -> decltype(auto) { return std::invoke(key, *firsts[seen]); });
    if (is_new) firsts.push_back(&next.row);
    groups.push_back(id);
  }
  return groups;
}

/// The changes at the positions for which `keep` holds. It is asked newest first.
template <class Row, class Keep>
std::vector<change<Row>> keep_newest_first(std::vector<change<Row>> const& changes, Keep keep) {
  std::vector<change<Row>> kept;
  for (std::size_t at = changes.size(); at-- > 0;) {
    if (keep(at)) kept.push_back(changes[at]);
  }
  std::ranges::reverse(kept);
  return kept;
}

/// The additions that no later removal of an equal row cancels.
template <class Row>
std::vector<change<Row>> surviving_additions(std::vector<change<Row>> const& changes) {
  auto const groups = group_by(changes, std::identity{});
  std::vector<fold_rules::cancellation> rows(changes.size());
  return keep_newest_first(changes,
                           [&](std::size_t at) { return rows[groups[at]].survives(changes[at].kind); });
}

/// What is left when additions and removals of equal rows cancel one for one, in either order.
template <class Row>
std::vector<change<Row>> cancel_equal_rows(std::vector<change<Row>> const& changes) {
  auto const groups = group_by(changes, std::identity{});
  auto const weight = [&](std::size_t at) { return is_addition(changes[at].kind) ? 1 : -1; };
  std::vector<std::int64_t> balance(changes.size());
  for (std::size_t at = 0; at < changes.size(); ++at) balance[groups[at]] += weight(at);
  auto left = keep_newest_first(changes, [&](std::size_t at) {
    if (balance[groups[at]] * weight(at) <= 0) return false;
    balance[groups[at]] -= weight(at);
    return true;
  });
  for (auto& next : left) next.kind = fold_rules::unpaired(next.kind);
  return left;
}

/// One commit's changes with each removal that shares its key with an addition placed before that, as an
/// update.
template <class Row, class Key>
std::vector<change<Row>> pair_updates(std::vector<change<Row>> const& changes, Key const& key) {
  auto const groups = group_by(changes, key);
  std::vector<std::size_t> additions(changes.size());
  for (std::size_t at = 0; at < changes.size(); ++at)
    additions[groups[at]] += is_addition(changes[at].kind) ? 1 : 0;

  std::vector<change<Row>> paired;
  std::vector<std::vector<std::size_t>> waiting(changes.size());
  for (std::size_t at = 0; at < changes.size(); ++at) {
    if (is_addition(changes[at].kind)) continue;
    if (waiting[groups[at]].size() < additions[groups[at]]) {
      waiting[groups[at]].push_back(at);
    } else {
      paired.push_back(changes[at]);
    }
  }
  std::vector<std::size_t> used(changes.size());
  for (std::size_t at = 0; at < changes.size(); ++at) {
    if (!is_addition(changes[at].kind)) continue;
    auto const& partners = waiting[groups[at]];
    if (used[groups[at]] == partners.size()) {
      paired.push_back(changes[at]);
      continue;
    }
    for (std::size_t const half : {partners[used[groups[at]]++], at}) {
      paired.push_back(changes[half]);
      paired.back().kind = fold_rules::paired(changes[half].kind);
    }
  }
  return paired;
}

/// The changes that pass, with half of an update turned into an insert or a delete.
template <class Row, class Predicate>
std::vector<change<Row>> filter_changes(std::vector<change<Row>> changes, Predicate const& passes) {
  std::vector<change<Row>> kept;
  auto const keep = [&](std::size_t at, bool own, bool partners) {
    if (auto const kind = fold_rules::filtered(changes[at].kind, own, partners)) {
      kept.push_back({*kind, std::move(changes[at].row), changes[at].time});
    }
  };
  for (std::size_t at = 0; at < changes.size(); ++at) {
    bool const first = passes(changes[at].row);
    bool const is_pair = changes[at].kind == change_kind::update_before && at + 1 < changes.size() &&
                         changes[at + 1].kind == change_kind::update_after;
    bool const second = !is_pair || passes(changes[at + 1].row);
    keep(at, first, second);
    if (is_pair) keep(++at, second, first);
  }
  return kept;
}

}  // namespace tailrace::detail
