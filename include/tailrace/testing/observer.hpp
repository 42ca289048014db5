#pragma once

// How the conformance kit looks at results. For Arrow batches, see columnar/conformance.hpp.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <vector>

#include "tailrace/scan/row_query.hpp"

namespace tailrace::testing {

/// A row or a change, with its key and its whole row reduced to hashes. A plain row is an insert at time
/// zero.
struct observation {
  timestamp time{};
  change_kind kind = change_kind::insert;
  std::uint64_t key = 0;
  std::uint64_t row = 0;

  friend auto operator<=>(observation const&, observation const&) = default;
};

using observations = std::vector<observation>;

/// Drains a result of plain structs.
template <class Key>
struct struct_observer {
  Key key;

  template <class Result>
  observations operator()(Result&& result) const {
    observations seen;
    for (auto const& next : result) {
      auto const& row = tailrace::detail::row_of(next);
      observation one{.kind = tailrace::detail::kind_of(next), .row = tailrace::detail::value_hash(row)};
      one.key = tailrace::detail::value_hash(std::invoke(key, row));
      if constexpr (tailrace::detail::change_like<std::remove_cvref_t<decltype(next)>>) one.time = next.time;
      seen.push_back(one);
    }
    return seen;
  }
};

inline observations sorted(observations seen) {
  std::ranges::sort(seen);
  return seen;
}

/// The rows alone, as a multiset.
inline std::vector<std::uint64_t> rows_of(observations const& seen) {
  std::vector<std::uint64_t> rows;
  for (observation const& next : seen) rows.push_back(next.row);
  std::ranges::sort(rows);
  return rows;
}

inline observations joined(observations first, observations const& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace tailrace::testing
