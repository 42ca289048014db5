#pragma once

// A partition filter in the catalog's terms. It may pass more partitions than the filter, never fewer.

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>

#include "tailrace/paimon/partition_filter.hpp"
#include "tailrace/partition/escape.hpp"

namespace tailrace::paimon::detail {

/// Builds tests of one key, for the types whose literals survive Paimon's JSON.
class key_predicates {
 public:
  key_predicates(partition_key const& key, std::size_t level) : key_(&key) {
    operand_ = {{"name", "FIELD_REF"},
                {"fieldRef", {{"index", level}, {"name", key.field()->name()}, {"type", key.declared()}}}};
    // A date literal does not survive, but dates compare as their text does.
    if (key.id() == arrow::Type::DATE32) operand_.update({{"name", "CAST"}, {"type", "STRING"}});
  }

  /// Appends tests that all must pass.
  void add(key_filter const& filter, json& tests) const {
    if (filter.one_of) add_membership(*filter.one_of, tests);
    for (auto const& test : filter.tests) {
      if (test.op == columnar::comparator::not_null) tests.push_back(leaf("IS_NOT_NULL", json::array()));
      constexpr std::array<char const*, 6> names{"EQUAL",         "NOT_EQUAL",    "LESS_THAN",
                                                 "LESS_OR_EQUAL", "GREATER_THAN", "GREATER_OR_EQUAL"};
      auto const op = static_cast<std::size_t>(test.op);
      if (op >= names.size()) continue;
      if (auto value = literal(from_scalar(*test.values.at(0)))) {
        tests.push_back(leaf(names.at(op), json::array({std::move(*value)})));
      }
    }
  }

  static json combine(char const* function, json tests) {
    if (tests.size() == 1) return tests[0];
    return {{"kind", "COMPOUND"}, {"function", function}, {"children", std::move(tests)}};
  }

 private:
  json leaf(char const* function, json literals) const {
    return {
        {"kind", "LEAF"}, {"transform", operand_}, {"function", function}, {"literals", std::move(literals)}};
  }

  std::optional<json> literal(flat_value const& value) const {
    if (arrow::is_integer(key_->id())) return json(static_cast<std::int64_t>(value.whole));
    if (key_->id() == arrow::Type::BOOL) return json(value.whole != 0);
    std::string text;
    bool const is_text = key_->is_string() || key_->id() == arrow::Type::DATE32;
    if (!is_text || !value_text(*key_->field()->type(), excess::refuse).format(value, text) ||
        !simdjson::validate_utf8(text)) {
      return std::nullopt;
    }
    return json(std::move(text));
  }

  void add_membership(std::set<std::string, std::less<>> const& texts, json& tests) const {
    constexpr std::size_t most_literals = 1000;
    if (texts.size() > most_literals) return;
    json choices = json::array();
    json literals = json::array();
    for (auto const& text : texts) {
      if (text == key_->null_name()) {
        choices.push_back(leaf("IS_NULL", json::array()));
        continue;
      }
      auto const value = key_->parse(text);
      auto spelt = value ? literal(*value) : std::nullopt;
      if (!spelt) return;
      literals.push_back(std::move(*spelt));
    }
    if (!literals.empty()) choices.push_back(leaf(literals.size() == 1 ? "EQUAL" : "IN", literals));
    if (!choices.empty()) tests.push_back(combine("OR", std::move(choices)));
  }

  partition_key const* key_;
  json operand_;
};

/// The predicate as JSON text; empty if no part of the filter can be put that way.
inline std::string predicate_of(partition_filter const& filter, std::span<partition_key const> keys) {
  json tests = json::array();
  for (std::size_t level = 0; level < keys.size(); ++level)
    key_predicates(keys[level], level).add(filter[level], tests);
  return tests.empty() ? "" : key_predicates::combine("AND", std::move(tests)).dump();
}

/// A pattern for the names of all partitions that pass, from the leading keys that have one possible
/// spelling. It stops where servers could differ on escaping, and is empty if it would not narrow anything.
inline std::string name_pattern_of(partition_filter const& filter, std::span<partition_key const> keys) {
  std::string pattern;
  for (std::size_t level = 0; level < keys.size(); ++level) {
    auto const& values = filter[level].one_of;
    auto const& name = keys[level].field()->name();
    if (!keys[level].is_string() || !values || values->size() != 1 ||
        !has_one_path_spelling(name + *values->begin())) {
      return pattern.empty() ? pattern : pattern + "/%";
    }
    pattern += fmt::format("{}{}={}", level > 0 ? "/" : "", name, *values->begin());
  }
  return pattern;
}

}  // namespace tailrace::paimon::detail
