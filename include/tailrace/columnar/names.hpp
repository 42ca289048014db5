#pragma once

#include <arrow/type.h>

#include <optional>
#include <string>
#include <string_view>

#include "tailrace/options.hpp"

namespace tailrace::columnar {

/// The names, for a message. A long list is cut short.
inline std::string list_names(arrow::FieldVector const& fields) {
  constexpr std::size_t most = 20;
  std::string text;
  for (std::size_t i = 0; i < std::min(fields.size(), most); ++i) {
    text += (i == 0 ? "" : ", ") + fields[i]->name();
  }
  if (fields.size() > most) text += fmt::format(" and {} more", fields.size() - most);
  return text;
}

/// The field of that name or, failing that, the only one that differs from it in ASCII letter case.
/// Throws usage_error if several do.
inline std::optional<int> find_column(arrow::FieldVector const& fields, std::string_view name) {
  int const size = static_cast<int>(fields.size());
  for (int i = 0; i < size; ++i) {
    if (fields[i]->name() == name) return i;
  }
  std::optional<int> found;
  for (int i = 0; i < size; ++i) {
    if (!tailrace::detail::equal_ignoring_case(fields[i]->name(), name)) continue;
    if (found) {
      fail<usage_error>("column '{}' could be '{}' or '{}'; spell it exactly", name, fields[*found]->name(),
                        fields[i]->name());
    }
    found = i;
  }
  return found;
}

/// As find_column, but a missing column is a usage_error that lists those there are.
inline int column_index(arrow::Schema const& schema, std::string_view name) {
  if (auto const found = find_column(schema.fields(), name)) return *found;
  fail<usage_error>("there is no column '{}'; the columns are {}", name, list_names(schema.fields()));
}

}  // namespace tailrace::columnar
