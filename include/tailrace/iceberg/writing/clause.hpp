#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tailrace/columnar/expression.hpp"
#include "tailrace/write/merge_rules.hpp"

namespace tailrace::iceberg {

/// Top-level columns and their new values. Every value sees the row as it was.
using assignments = std::vector<std::pair<std::string, columnar::expression>>;

/// An update or insert with no values takes each column that the source has. Expressions name a column as
/// `field_ref({"source", "x"})` or `field_ref("source.x")`, likewise with `target`, or bare where only one
/// side is meant.
using merge_clause = basic_merge_clause<columnar::expression, assignments>;

/// Half a clause, which its action completes.
template <merge_case When>
class clause_head {
 public:
  explicit clause_head(std::optional<columnar::expression> condition = {})
      : condition_(std::move(condition)) {}

  merge_clause insert(assignments values = {}) const
    requires(When == merge_case::not_matched)
  {
    return {When, merge_action::insert, condition_, std::move(values)};
  }

  merge_clause update(assignments values = {}) const
    requires(When != merge_case::not_matched)
  {
    return {When, merge_action::update, condition_, std::move(values)};
  }

  merge_clause remove() const
    requires(When != merge_case::not_matched)
  {
    return {When, merge_action::remove, condition_, {}};
  }

 private:
  std::optional<columnar::expression> condition_;
};

using when_matched = clause_head<merge_case::matched>;
using when_not_matched = clause_head<merge_case::not_matched>;
using when_not_matched_by_source = clause_head<merge_case::not_matched_by_source>;

}  // namespace tailrace::iceberg
