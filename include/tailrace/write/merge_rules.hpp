#pragma once

// The rules of a merge, whatever its conditions and values are made of.

#include <array>
#include <cstdint>
#include <optional>
#include <ranges>
#include <string_view>

#include "tailrace/error.hpp"
#include "tailrace/write/summary.hpp"

namespace tailrace {

enum class merge_case : std::uint8_t {
  matched,                ///< A target row and the source row with its key.
  not_matched,            ///< A source row whose key no target row has.
  not_matched_by_source,  ///< A target row whose key no source row has.
};

enum class merge_action : std::uint8_t { insert, update, remove };

constexpr std::string_view format_as(merge_case when) {
  if (when == merge_case::matched) return "matched";
  return when == merge_case::not_matched ? "not matched" : "not matched by source";
}

constexpr std::string_view format_as(merge_action action) {
  if (action == merge_action::insert) return "insert";
  return action == merge_action::update ? "update" : "delete";
}

/// A row takes the first clause of its case whose condition is true, or none. No condition is always true.
template <class Condition, class Values>
struct basic_merge_clause {
  merge_case when = merge_case::matched;
  merge_action action = merge_action::update;
  std::optional<Condition> condition;
  Values values{};
};

/// Throws usage_error for no clauses, an action that its case cannot take, or a clause that no row can reach.
template <std::ranges::forward_range Clauses>
void check_merge_clauses(Clauses const& clauses) {
  if (std::ranges::empty(clauses)) fail<usage_error>("a merge needs at least one clause");
  std::array<bool, 3> exhausted{};
  for (auto const& clause : clauses) {
    if ((clause.when == merge_case::not_matched) != (clause.action == merge_action::insert)) {
      fail<usage_error>("a '{}' clause cannot {}", format_as(clause.when), format_as(clause.action));
    }
    bool& done = exhausted.at(static_cast<std::size_t>(clause.when));
    if (done) {
      fail<usage_error>("only the last '{}' clause may have no condition, since no row gets past it",
                        format_as(clause.when));
    }
    done = !clause.condition;
  }
}

/// Adds `rows` that took a clause of this kind.
constexpr void count_merged(merge_summary& summary, merge_case when, merge_action action, std::int64_t rows) {
  bool const updates = action == merge_action::update;
  if (when == merge_case::not_matched) {
    summary.inserted += rows;
  } else if (when == merge_case::matched) {
    (updates ? summary.matched_updated : summary.matched_deleted) += rows;
  } else {
    (updates ? summary.not_matched_by_source_updated : summary.not_matched_by_source_deleted) += rows;
  }
}

}  // namespace tailrace
