#pragma once

// All that is known of a Format Table once it is loaded.

#include <arrow/type.h>

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tailrace/columnar/names.hpp"
#include "tailrace/columnar/part.hpp"
#include "tailrace/io/storage.hpp"
#include "tailrace/paimon/partition_key.hpp"
#include "tailrace/paimon/settings.hpp"
#include "tailrace/paimon/text/dialect.hpp"
#include "tailrace/partition/layout.hpp"

namespace tailrace::paimon {

/// What a table is made from. Each Arrow type becomes the nearest of Paimon's.
struct definition {
  /// With the partition columns.
  columnar::schema_ptr schema;
  std::vector<std::string> partition_keys{};
  /// The table's options, such as file.format.
  options settings{};
};

namespace detail {

struct description {
  std::string name;
  std::string identity;
  std::string root;
  /// Gives the storage with credentials that are still good.
  std::function<io::storage()> storage;
  /// A catalog's table has no folder until something is written; a bare folder that is missing is a mistake.
  bool root_may_be_missing = false;

  columnar::schema_ptr schema{};
  /// The columns that files hold: all but the partition keys.
  columnar::schema_ptr stored{};
  /// As SQL literals, by column.
  std::map<std::string, std::string> default_values{};
  std::vector<partition_key> keys{};
  partition_layout layout{};
  file_format format = file_format::parquet;
  options settings{};

  std::string locate(std::string_view path) const { return path.empty() ? root : io::join(root, path); }
};

/// Throws unless files of this format can hold the table's columns.
inline void check_columns(description const& table, file_format format) {
  auto const& fields = table.stored->fields();
  if (format == file_format::text && (fields.size() != 1 || fields[0]->type()->id() != arrow::Type::STRING)) {
    fail<unsupported_error>("{}: the text format needs just one string column beside the partition keys",
                            table.name);
  }
  for (auto const& field : fields) {
    if (format == file_format::csv && arrow::is_nested(field->type()->id())) {
      fail<unsupported_error>("{}: CSV cannot hold the nested column '{}'; use parquet, orc or json",
                              table.name, field->name());
    }
  }
}

/// Fills in what follows from the fields, as the catalog spells them, and from the keys and the options.
inline void describe(description& table, json const& fields, std::vector<std::string> const& partition_keys,
                     options settings) {
  table.settings = std::move(settings);
  table.format = parse_file_format(text_option(table.settings, "file.format").value_or("parquet"));
  table.layout = {partition_keys,
                  bool_option(table.settings, "format-table.partition-path-only-value").value_or(false)};
  if (auto const name = text_option(table.settings, "partition.default-name"))
    table.layout.default_name = *name;
  if (is_blank(table.layout.default_name) || !table.layout.has_folder(table.layout.default_name) ||
      table.layout.default_name == "_temporary") {
    fail<usage_error>("partition.default-name is '{}', which cannot name a partition",
                      table.layout.default_name);
  }

  arrow::FieldVector all;
  arrow::FieldVector stored;
  for (auto const& field : fields) {
    auto const name = field.at("name").get<std::string>();
    all.push_back(to_arrow_field(name, field.at("type"), name));
    if (std::ranges::count(partition_keys, name) == 0) stored.push_back(all.back());
    if (auto const value = field.find("defaultValue"); value != field.end() && value->is_string()) {
      table.default_values.emplace(name, value->get<std::string>());
    }
  }
  table.schema = arrow::schema(all);
  table.stored = arrow::schema(stored);
  if (!table.schema->HasDistinctFieldNames()) fail<usage_error>("{} has two columns of one name", table.name);

  bool const legacy_names = bool_option(table.settings, "partition.legacy-name").value_or(true);
  for (auto const& key : partition_keys) {
    int const index = table.schema->GetFieldIndex(key);
    if (index < 0 || std::ranges::count(partition_keys, key) > 1) {
      fail<usage_error>("{}: the partition key '{}' is given twice, or is not a column", table.name, key);
    }
    if (!table.layout.value_only && is_hidden_name(key)) {
      fail<unsupported_error>(
          "{}: the folders of the partition key '{}' would be hidden, as it starts with _ or .", table.name,
          key);
    }
    auto const& type = fields.at(static_cast<std::size_t>(index)).at("type");
    table.keys.emplace_back(table.schema->field(index), type.is_string() ? type.get<std::string>() : "",
                            table.layout.default_name, legacy_names);
  }
  if (stored.empty()) fail<usage_error>("{} needs a column that is not a partition key", table.name);
  check_columns(table, table.format);
  if (table.format >= file_format::csv) dialect_of(table.format, table.settings);
}

/// The fields as the catalog spells them. Partition keys get the letter case of their columns.
inline json fields_of(definition& table) {
  if (!table.schema) fail<usage_error>("a table's definition needs a schema");
  for (auto& key : table.partition_keys)
    key = table.schema->field(columnar::column_index(*table.schema, key))->name();
  int next_id = 0;
  return to_paimon_fields(table.schema->fields(), next_id);
}

}  // namespace detail
}  // namespace tailrace::paimon
