#pragma once

#include <arrow/compute/api_aggregate.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "tailrace/columnar/bounds.hpp"
#include "tailrace/columnar/expression.hpp"
#include "tailrace/iceberg/transform_kernels.hpp"
#include "tailrace/iceberg/value.hpp"
#include "tailrace/iceberg/writing/row_tools.hpp"

namespace tailrace::iceberg::detail::writing {

/// Where the values of one key column of a merge's source lie, to rule out files and row groups. A typical
/// source has some recent keys and some new ones, so the gaps between its values matter as much as its
/// bounds.
class key_range {
 public:
  explicit key_range(std::shared_ptr<arrow::Field> column) : column_(std::move(column)) {}

  std::string const& name() const { return column_->name(); }

  /// Sorting pays only for a few values. Of a large source, each batch gives just its bounds.
  void add(array_ptr const& values) {
    has_null_ = has_null_ || values->null_count() > 0;
    if (!ordered() || values->null_count() == values->length()) return;
    constexpr std::size_t most_values = 16384;
    if (spans_.size() + values->length() <= most_values) {
      for (std::int64_t row = 0; row < values->length(); ++row) {
        if (!values->IsValid(row)) continue;
        auto const one = value_at(*values, row);
        spans_.push_back({one, one});
      }
      return;
    }
    columnar::init_compute();
    auto const bounds =
        columnar::unwrap(arrow::compute::MinMax(values)).scalar_as<arrow::StructScalar>().value;
    spans_.push_back({from_scalar(*bounds[0]), from_scalar(*bounds[1])});
  }

  /// Ends the adding: spans become sorted and disjoint.
  void finish() {
    std::ranges::sort(spans_, std::less{}, &span::low);
    std::vector<span> joined;
    for (auto& each : spans_) {
      if (joined.empty() || joined.back().high < each.low) {
        joined.push_back(std::move(each));
      } else if (joined.back().high < each.high) {
        joined.back().high = std::move(each.high);
      }
    }
    spans_ = std::move(joined);
  }

  /// The least and the greatest value, if they are whole numbers and none is null.
  std::optional<std::pair<std::int64_t, std::int64_t>> integer_bounds() const {
    if (has_null_ || spans_.empty() || !std::holds_alternative<std::int64_t>(spans_.front().low))
      return std::nullopt;
    return std::pair(std::get<std::int64_t>(spans_.front().low), std::get<std::int64_t>(spans_.back().high));
  }

  bool may_match(columnar::column_facts const& facts, bool nulls_match) const {
    if (!ordered() || (nulls_match && has_null_ && facts.may_have_null)) return true;
    if (!facts.may_have_value) return false;
    auto const first =
        facts.min ? std::ranges::lower_bound(spans_, from_scalar(*facts.min), std::less{}, &span::high)
                  : spans_.begin();
    return first != spans_.end() && !(facts.max && from_scalar(*facts.max) < first->low);
  }

  /// Tests that every target row with one of these keys passes.
  std::vector<columnar::comparison> comparisons(type const& as, bool nulls_match) const {
    using enum columnar::comparator;
    if (spans_.empty() || (nulls_match && has_null_)) return {};
    constexpr std::size_t most_listed = 64;
    if (spans_.size() <= most_listed &&
        std::ranges::all_of(spans_, [](span const& s) { return s.low == s.high; })) {
      columnar::comparison listed{name(), in, {}};
      for (auto const& each : spans_) listed.values.push_back(to_scalar(each.low, as));
      return {listed};
    }
    return {{name(), ge, {to_scalar(spans_.front().low, as)}},
            {name(), le, {to_scalar(spans_.back().high, as)}}};
  }

 private:
  struct span {
    value low;
    value high;
  };

  /// NaN has no place among bounds.
  bool ordered() const {
    auto const id = column_->type()->id();
    return !arrow::is_nested(id) && !arrow::is_floating(id) && id != arrow::Type::NA;
  }

  static value value_at(arrow::Array const& values, std::int64_t row) {
    if (values.type_id() == arrow::Type::INT64) return values.data()->GetValues<std::int64_t>(1)[row];
    if (values.type_id() == arrow::Type::INT32)
      return std::int64_t{values.data()->GetValues<std::int32_t>(1)[row]};
    if (values.type_id() == arrow::Type::STRING) return std::string(bytes_at(*values.data(), row));
    return from_scalar(*columnar::unwrap(values.GetScalar(row)));
  }

  std::shared_ptr<arrow::Field> column_;
  std::vector<span> spans_;
  bool has_null_ = false;
};

}  // namespace tailrace::iceberg::detail::writing
