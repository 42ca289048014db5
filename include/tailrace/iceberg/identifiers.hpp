#pragma once

// A schema's identifier fields as a key, which is made of top-level columns.

#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>
#include <string>
#include <vector>

#include "tailrace/iceberg/types.hpp"

namespace tailrace::iceberg::detail {

struct identifier_columns {
  /// The columns that hold nothing but identifier fields.
  std::vector<std::string> names;
  /// The path of an identifier field that shares a struct with other fields, so that `names` is not the whole
  /// key. Empty if there is none.
  std::string left_out;
};

inline bool only_identifies(field const& column, schema const& of) {
  if (column.type.id != type_id::structure) return std::ranges::count(of.identifier_field_ids, column.id) > 0;
  return std::ranges::all_of(column.type.fields,
                             [&](field const& each) { return only_identifies(each, of); });
}

inline identifier_columns identifiers_of(schema const& of) {
  identifier_columns found;
  for (std::int32_t const id : of.identifier_field_ids) {
    auto const path = path_to(of.fields, id);
    if (path.empty()) fail<data_error>("the identifier field {} is not in the table's schema", id);
    if (path.size() > 1 && !only_identifies(*path[0], of)) {
      found.left_out = fmt::to_string(fmt::join(path | std::views::transform(&field::name), "."));
    } else if (std::ranges::count(found.names, path[0]->name) == 0) {
      found.names.push_back(path[0]->name);
    }
  }
  return found;
}

}  // namespace tailrace::iceberg::detail
