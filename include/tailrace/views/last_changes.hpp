#pragma once

#include <algorithm>
#include <functional>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include "tailrace/log/fold_rules.hpp"
#include "tailrace/views/value_index.hpp"

namespace tailrace::detail {

template <class T>
concept change_like = requires { typename T::row_type; } && std::same_as<T, change<typename T::row_type>>;

/// A plain row in a log is an insert.
template <class T>
constexpr auto const& row_of(T const& element) {
  if constexpr (change_like<T>) {
    return element.row;
  } else {
    return element;
  }
}

template <class T>
constexpr change_kind kind_of(T const& element) {
  if constexpr (change_like<T>) {
    return element.kind;
  } else {
    return change_kind::insert;
  }
}

template <class R>
using log_row_t = std::remove_cvref_t<decltype(row_of(std::declval<std::ranges::range_value_t<R>>()))>;

/// The element that decides each key of a log, in the log's order. Memory grows with keys, not rows.
template <std::ranges::input_range Log, class Key>
constexpr auto last_changes(Log& log, Key const& key) {
  using element = std::ranges::range_value_t<Log>;
  std::vector<element> winners;
  value_index seen;
  auto const find = [&](element const& next) {
    return seen.insert(std::invoke(key, row_of(next)), [&](std::size_t id) -> decltype(auto) {
      return std::invoke(key, row_of(winners[id]));
    });
  };

  if constexpr (std::ranges::bidirectional_range<Log> && std::ranges::common_range<Log>) {
    // Newest first, only winners are ever copied.
    auto const first = std::ranges::begin(log);
    for (auto at = std::ranges::end(log); at != first;) {
      element const& next = *--at;
      if (fold_rules::decides_key(kind_of(next)) && find(next).is_new) winners.push_back(next);
    }
    std::ranges::reverse(winners);
    return winners;
  } else {
    std::vector<std::pair<std::size_t, std::size_t>> position_and_id;
    std::size_t position = 0;
    for (element const& next : log) {
      if (!fold_rules::decides_key(kind_of(next))) continue;
      auto const [id, is_new] = find(next);
      if (is_new) {
        winners.push_back(next);
        position_and_id.emplace_back(position++, id);
      } else {
        winners[id] = next;
        position_and_id[id].first = position++;
      }
    }
    std::ranges::sort(position_and_id);
    std::vector<element> ordered;
    ordered.reserve(winners.size());
    for (auto const& entry : position_and_id) ordered.push_back(std::move(winners[entry.second]));
    return ordered;
  }
}

}  // namespace tailrace::detail
