#pragma once

// Finds partitions by the typed values of their keys, so that `p=10` also finds a folder named `p=010`.

#include <fmt/ranges.h>

#include <algorithm>
#include <cstddef>
#include <map>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tailrace/error.hpp"
#include "tailrace/options.hpp"
#include "tailrace/partition/source.hpp"

namespace tailrace {

namespace detail {

inline std::size_t level_of(partition_layout const& layout, std::string const& key,
                            std::string const& table) {
  auto const& keys = layout.keys;
  auto found = std::ranges::find(keys, key);
  auto const same_letters = [&](std::string const& other) { return equal_ignoring_case(key, other); };
  if (found == keys.end() && std::ranges::count_if(keys, same_letters) == 1) {
    found = std::ranges::find_if(keys, same_letters);
  }
  if (keys.empty()) fail<usage_error>("{} has no partition keys", table);
  if (found == keys.end()) {
    fail<usage_error>("{} has no partition key '{}'; its keys are {}", table, key, fmt::join(keys, ", "));
  }
  return static_cast<std::size_t>(found - keys.begin());
}

}  // namespace detail

/// The spec by the table's key order, with each value that its type can hold in canonical spelling.
/// Throws usage_error for an empty spec, an unknown or repeated key, or a value that can name no folder.
template <partition_source Table>
partition_pattern pattern_of(Table const& table, partition_spec const& spec) {
  partition_layout const& layout = table.layout();
  if (spec.empty()) fail<usage_error>("{}: name a partition as KEY=VALUE", table.name());
  partition_pattern pattern(layout.keys.size());
  for (auto const& [key, value] : spec) {
    auto const level = detail::level_of(layout, key, table.name());
    if (pattern[level]) fail<usage_error>("{}: the partition key {} is given twice", table.name(), key);
    if (is_blank(value)) {
      fail<usage_error>("{}: the value of the partition key {} is empty; for the NULL partition, write {}={}",
                        table.name(), key, key, layout.default_name);
    }
    if (!layout.has_folder(value)) {
      fail<usage_error>("{}: '{}' cannot be a value of {}: it names no folder", table.name(), value, key);
    }
    pattern[level] = table.canonical(level, value).value_or(value);
  }
  return pattern;
}

/// Throws usage_error unless the type of each key can hold its value.
template <partition_source Table>
void check_types(Table const& table, partition_pattern const& pattern) {
  for (std::size_t level = 0; level < pattern.size(); ++level) {
    auto const& value = pattern[level];
    if (value && !table.canonical(level, *value)) {
      fail<usage_error>("{}: '{}' does not fit the type of the partition key {}", table.name(),
                        escape_path_name(*value), table.layout().keys[level]);
    }
  }
}

inline bool is_complete(partition_pattern const& pattern) {
  return std::ranges::all_of(pattern, [](auto const& value) { return value.has_value(); });
}

/// The values of the keys before the first that the pattern leaves open.
inline partition_values leading_values(partition_pattern const& pattern) {
  partition_values values;
  for (auto const& value : pattern) {
    if (!value) break;
    values.push_back(*value);
  }
  return values;
}

struct selection {
  /// Each once, however many patterns it matches.
  std::vector<partition> partitions;
  /// The patterns that matched any.
  std::set<partition_pattern> matched;
};

/// The table's partitions that match any of the patterns, which are as `pattern_of` gives them.
template <partition_source Table>
selection select_partitions(Table const& table, std::span<partition_pattern const> patterns) {
  std::map<std::vector<bool>, std::set<partition_pattern>> by_keys_named;
  for (auto const& pattern : patterns) {
    std::vector<bool> named;
    for (auto const& value : pattern) named.push_back(value.has_value());
    by_keys_named[named].insert(pattern);
  }
  selection result;
  if (patterns.empty()) return result;
  for (partition& candidate : table.candidates(patterns)) {
    bool wanted = false;
    for (auto const& [named, group] : by_keys_named) {
      partition_pattern own(named.size());
      for (std::size_t level = 0; level < named.size(); ++level) {
        auto const& value = candidate.values[level];
        if (named[level]) own[level] = table.canonical(level, value).value_or(value);
      }
      if (!group.contains(own)) continue;
      wanted = true;
      result.matched.insert(std::move(own));
    }
    if (wanted) result.partitions.push_back(std::move(candidate));
  }
  return result;
}

}  // namespace tailrace
