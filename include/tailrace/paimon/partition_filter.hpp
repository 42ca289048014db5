#pragma once

// Which partitions a scan or a spec can want, judged one key at a time and by typed value.

#include <algorithm>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tailrace/columnar/bounds.hpp"
#include "tailrace/paimon/partition_key.hpp"
#include "tailrace/partition/spec.hpp"

namespace tailrace::paimon::detail {

struct key_filter {
  /// If set, the canonical spellings of all the values that pass.
  std::optional<std::set<std::string, std::less<>>> one_of;
  std::vector<columnar::comparison> tests;

  bool restricts() const { return one_of || !tests.empty(); }

  /// A text that is no value of the key's type passes `tests`, so that whoever reads it can refuse it.
  bool allows(partition_key const& key, std::string const& text) const {
    if (one_of && !one_of->contains(key.is_string() ? text : key.canonical(text).value_or(text)))
      return false;
    auto const value = tests.empty() ? nullptr : key.scalar(text);
    return !value || std::ranges::all_of(tests, [facts = columnar::facts_of(value)](auto const& test) {
      return columnar::may_match(test, facts);
    });
  }

  void add(partition_key const& key, columnar::comparison const& test) {
    using enum columnar::comparator;
    // 0.0 and -0.0 are equal, though spelt differently.
    bool const lists_values = (test.op == eq || test.op == in) && !arrow::is_floating(key.id());
    if (!lists_values && test.op != is_null) return tests.push_back(test);
    std::set<std::string, std::less<>> passing;
    if (test.op == is_null) passing.insert(key.null_name());
    for (auto const& value : test.values) {
      if (auto text = key.spell(from_scalar(*value))) passing.insert(std::move(*text));
    }
    if (one_of) std::erase_if(passing, [&](auto const& text) { return !one_of->contains(text); });
    one_of = std::move(passing);
  }
};

/// One key_filter for each key.
using partition_filter = std::vector<key_filter>;

inline partition_filter filter_of(std::span<partition_key const> keys,
                                  std::span<columnar::comparison const> tests) {
  partition_filter filter(keys.size());
  for (std::size_t level = 0; level < keys.size(); ++level) {
    for (auto const& test : tests) {
      if (test.column == keys[level].field()->name()) filter[level].add(keys[level], test);
    }
  }
  return filter;
}

/// Allows all that any pattern matches, and perhaps more.
inline partition_filter filter_of(std::span<partition_key const> keys,
                                  std::span<partition_pattern const> patterns) {
  partition_filter filter(keys.size());
  for (std::size_t level = 0; level < keys.size(); ++level) {
    auto& values = filter[level].one_of.emplace();
    for (auto const& pattern : patterns) {
      auto const& value = pattern[level];
      if (!value) {
        filter[level].one_of.reset();
        break;
      }
      values.insert(*value);
    }
  }
  return filter;
}

inline bool allows(partition_filter const& filter, std::span<partition_key const> keys,
                   partition_values const& values) {
  for (std::size_t level = 0; level < keys.size(); ++level) {
    if (!filter[level].allows(keys[level], values[level])) return false;
  }
  return true;
}

}  // namespace tailrace::paimon::detail
