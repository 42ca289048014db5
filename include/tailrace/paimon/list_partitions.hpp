#pragma once

#include <arrow/table_builder.h>

#include <algorithm>
#include <compare>
#include <numeric>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "tailrace/paimon/table.hpp"
#include "tailrace/partition/select.hpp"

namespace tailrace::paimon {

namespace detail {

/// In the order of their typed values, with NULL last. Spellings of one value give one row.
inline columnar::batch partition_rows(description const& table, std::vector<partition> const& partitions) {
  auto const width = table.keys.size();
  std::vector<std::optional<flat_value>> cells;
  cells.reserve(partitions.size() * width);
  for (auto const& entry : partitions) {
    for (std::size_t level = 0; level < width; ++level) {
      cells.push_back(table.keys[level].parse(entry.values[level]));
      if (!cells.back()) check_values(table, entry.values);
    }
  }
  auto const compare = [&](std::size_t left, std::size_t right) {
    for (std::size_t level = 0; level < width; ++level) {
      auto const& a = cells[(left * width) + level];
      auto const& b = cells[(right * width) + level];
      auto order = b.has_value() <=> a.has_value();
      if (a && b) order = table.keys[level].is_string() ? a->bytes <=> b->bytes : a->whole <=> b->whole;
      if (a && b && std::is_eq(order)) order = std::strong_order(a->real, b->real);
      if (std::is_neq(order)) return order;
    }
    return std::strong_ordering::equal;
  };
  std::vector<std::size_t> rows(partitions.size());
  std::iota(rows.begin(), rows.end(), 0);
  auto const before = [&](std::size_t a, std::size_t b) { return std::is_lt(compare(a, b)); };
  if (!std::ranges::is_sorted(rows, before)) std::ranges::stable_sort(rows, before);
  rows.erase(std::ranges::unique(rows, [&](auto a, auto b) { return std::is_eq(compare(a, b)); }).begin(),
             rows.end());

  arrow::FieldVector fields;
  for (auto const& key : table.keys) fields.push_back(key.field());
  auto const builder =
      columnar::unwrap(arrow::RecordBatchBuilder::Make(arrow::schema(fields), arrow::default_memory_pool()));
  for (std::size_t level = 0; level < width; ++level) {
    for (auto const row : rows) {
      auto const& cell = cells[(row * width) + level];
      append_value(*builder->GetField(static_cast<int>(level)), table.keys[level].id(),
                   cell ? &*cell : nullptr);
    }
  }
  return columnar::unwrap(builder->Flush());
}

}  // namespace detail

/// The partitions that a scan would read, as sorted rows of the partition columns: all of them, or those that
/// match any of the specs, which may be partial.
template <class Registry>
columnar::batch list_partitions(format_table<Registry> const& table,
                                std::span<partition_spec const> specs = {}) {
  if (table.layout().keys.empty()) fail<usage_error>("{} has no partition keys", table.name());
  std::vector<partition_pattern> patterns;
  for (auto const& spec : specs) check_types(table, patterns.emplace_back(pattern_of(table, spec)));
  return detail::partition_rows(*table.description(), specs.empty()
                                                          ? table.partitions()
                                                          : select_partitions(table, patterns).partitions);
}

}  // namespace tailrace::paimon
