#pragma once

// Changes to a table that touch no row.

#include <arrow/type.h>

#include <string>
#include <vector>

#include "tailrace/iceberg/catalog/definition.hpp"
#include "tailrace/iceberg/commit.hpp"

namespace tailrace::iceberg {
namespace detail {

inline nlohmann::json name_mapping_of(std::span<field const> fields) {
  auto mapping = nlohmann::json::array();
  for (field const& each : fields) {
    mapping.push_back({{"field-id", each.id}, {"names", nlohmann::json::array({each.name})}});
    if (each.type.nested()) mapping.back()["fields"] = name_mapping_of(each.type.fields);
  }
  return mapping;
}

/// A name that the mapping already has is left with its old id: files without ids hold that column, not the
/// new.
inline void extend_name_mapping(table_metadata const& base, std::span<field const> added,
                                options& properties) try {
  constexpr char const* property = "schema.name-mapping.default";
  auto const text = text_option(base.properties, property);
  if (!text) return;
  auto mapping = parse_json(*text);
  for (auto const& each : name_mapping_of(added)) {
    auto const has_name = [&](nlohmann::json const& old) {
      return old.contains("names") &&
             std::count(old["names"].begin(), old["names"].end(), each["names"][0]) > 0;
    };
    if (std::none_of(mapping.begin(), mapping.end(), has_name)) mapping.push_back(each);
  }
  properties[property] = dump(mapping);
} catch (nlohmann::json::exception const&) {
  fail<data_error>("the name mapping of {} is not valid", base.location);
}

inline metadata_update adding_columns(table_metadata const& base, arrow::FieldVector const& columns) {
  auto const added = from_arrow(arrow::Schema(columns), base.last_column_id).fields;
  check_fields(added, base.format_version);
  schema next = base.current_schema();
  for (field const& each : added) {
    if (each.required)
      fail<usage_error>("the new column '{}' must be nullable, as older rows lack it", each.name);
    bool taken = find_field(next.fields, each.name) != nullptr;
    for (auto const& spec : base.specs)
      taken |= std::ranges::count(spec.fields, each.name, &partition_field::name) > 0;
    if (taken)
      fail<conflict_error>("the table already has a column or a partition field named '{}'", each.name);
    next.fields.push_back(each);
  }
  next.id = std::ranges::max(base.schemas, {}, &schema::id).id + 1;
  metadata_update update{.added_schema = std::move(next)};
  extend_name_mapping(base, added, update.set_properties);
  return update;
}

}  // namespace detail

/// Adds nullable columns at the end. Throws conflict_error if a name is taken.
inline void add_columns(table const& target, arrow::FieldVector const& columns) {
  if (columns.empty()) return;
  detail::retry_commit(target, target.refresh(), [&](table_version const& base) {
    return target.pointer()->commit(base, detail::adding_columns(*base.metadata, columns));
  });
}

/// Makes no snapshot.
inline void set_properties(table const& target, options properties, std::vector<std::string> removed = {}) {
  commit(target, {.set_properties = std::move(properties), .removed_properties = std::move(removed)});
}

}  // namespace tailrace::iceberg
