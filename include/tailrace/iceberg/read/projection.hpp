#pragma once

// Matches the columns of a file to those of the table by field id, at every depth.

#include <arrow/array/util.h>
#include <arrow/compute/cast.h>

#include "tailrace/columnar/parquet_file.hpp"
#include "tailrace/iceberg/manifest.hpp"
#include "tailrace/iceberg/read/defaults.hpp"

namespace tailrace::iceberg::detail {

/// A field of a file, with the id that it has or is given.
struct stored_field {
  std::shared_ptr<arrow::Field> field;
  std::optional<std::int32_t> id;
  /// The file itself does not hold the id.
  bool assigned = false;
  /// A struct's fields, a list's element, or a map's key and value.
  std::vector<stored_field> children;
};

inline arrow::FieldVector const& children_of(arrow::DataType const& of) {
  return of.id() == arrow::Type::MAP ? of.field(0)->type()->fields() : of.fields();
}

inline bool has_ids(arrow::FieldVector const& fields) {
  return std::ranges::any_of(
      fields, [](auto const& each) { return field_id(*each) || has_ids(each->type()->fields()); });
}

inline std::vector<stored_field> identify(arrow::FieldVector const& fields, arrow::Type::type parent,
                                          nlohmann::json const* mapping) {
  std::vector<stored_field> stored;
  for (auto const& each : fields) {
    stored_field made{each, field_id(*each)};
    std::string const name = parent == arrow::Type::STRUCT ? each->name()
                             : parent != arrow::Type::MAP  ? "element"
                             : stored.empty()              ? "key"
                                                           : "value";
    nlohmann::json const* inner = nullptr;
    for (std::size_t i = 0; mapping && i < mapping->size(); ++i) {
      nlohmann::json const& entry = mapping->at(i);
      if (auto const& names = entry.at("names"); std::find(names.begin(), names.end(), name) == names.end())
        continue;
      made.assigned = !made.id && entry.contains("field-id") && !entry["field-id"].is_null();
      if (made.assigned) made.id = io::detail::integer_of(entry["field-id"]);
      if (entry.contains("fields")) inner = &entry["fields"];
      break;
    }
    made.children = identify(children_of(*each->type()), each->type()->id(), inner);
    stored.push_back(std::move(made));
  }
  return stored;
}

/// Takes the file's own ids, else the table's name mapping, else numbers the top-level columns by position.
inline std::vector<stored_field> identify(arrow::FieldVector const& fields, table_metadata const& table) try {
  auto const mapping = text_option(table.properties, "schema.name-mapping.default");
  if (mapping && !std::ranges::all_of(fields, [](auto const& each) { return field_id(*each).has_value(); })) {
    auto const parsed = parse_json(*mapping);
    return identify(fields, arrow::Type::STRUCT, &parsed);
  }
  auto stored = identify(fields, arrow::Type::STRUCT, nullptr);
  if (has_ids(fields)) return stored;
  for (std::size_t i = 0; i < stored.size(); ++i) {
    stored[i].id = static_cast<std::int32_t>(i + 1);
    stored[i].assigned = true;
  }
  return stored;
} catch (nlohmann::json::exception const& failure) {
  fail<data_error>("schema.name-mapping.default of {} is not valid: {}", table.location, failure.what());
}

/// How one wanted field is made.
struct column_recipe {
  std::shared_ptr<arrow::DataType> type;
  /// Its place among the stored fields of its level; unset if it is `constant`.
  std::optional<int> source;
  std::shared_ptr<arrow::Scalar> constant;
  std::vector<column_recipe> children;

  /// `stored` is null for a constant.
  std::shared_ptr<arrow::ArrayData> apply(std::shared_ptr<arrow::ArrayData> const& stored, std::int64_t rows,
                                          std::string_view file) const {
    if (!source) {
      return columnar::unwrap(constant->is_valid ? arrow::MakeArrayFromScalar(*constant, rows)
                                                 : arrow::MakeArrayOfNull(type, rows))
          ->data();
    }
    if (!arrow::is_nested(type->id())) {
      if (stored->type->Equals(*type)) return stored;
      auto lenient = arrow::compute::CastOptions::Safe();
      lenient.allow_time_truncate = true;
      return columnar::unwrap(arrow::compute::Cast(stored, type, lenient), file).array();
    }
    auto const made = stored->Copy();
    made->type = type;
    auto holder = made;
    if (type->id() == arrow::Type::MAP) {
      holder = made->child_data[0] = made->child_data[0]->Copy();
      holder->type = type->field(0)->type();
    }
    auto const held = std::exchange(holder->child_data, {});
    for (column_recipe const& child : children) {
      holder->child_data.push_back(
          child.apply(child.source ? held.at(static_cast<std::size_t>(*child.source)) : nullptr,
                      holder->offset + holder->length, file));
    }
    return made;
  }
};

/// Works out recipes for one file. It borrows all that it is given.
struct projector {
  table_metadata const* table;
  data_file const* file;
  std::string_view file_name;

  /// `wanted` has its id in its metadata, as `to_arrow` leaves it.
  column_recipe match(arrow::Field const& wanted, std::span<stored_field const> stored) const {
    auto const id = field_id(wanted);
    // The parts of a variant have no ids, nor has what is inside a column that was numbered by position.
    bool const by_name = !id || (nested_in_unmapped(stored));
    auto const found = std::ranges::find_if(stored, [&](stored_field const& each) {
      return by_name ? each.field->name() == wanted.name() : each.id == id;
    });
    if (found == stored.end() || found->assigned) {
      if (auto constant = id ? partition_value(*id) : nullptr)
        return as_constant(wanted, std::move(constant));
    }
    if (found != stored.end()) return convert(wanted, *found, static_cast<int>(found - stored.begin()));
    field const* const column = id ? table->field_by_id(*id) : nullptr;
    auto constant =
        column ? default_of(*column, &field::initial_default) : arrow::MakeNullScalar(wanted.type());
    if (!constant->is_valid && !wanted.nullable()) {
      fail<data_error>("{} lacks the required column '{}'", file_name, wanted.name());
    }
    return as_constant(wanted, std::move(constant));
  }

 private:
  bool nested_in_unmapped(std::span<stored_field const> stored) const {
    return !table->properties.contains("schema.name-mapping.default") &&
           std::ranges::none_of(stored, [](stored_field const& each) { return each.id.has_value(); });
  }

  std::shared_ptr<arrow::Scalar> partition_value(std::int32_t id) const {
    auto const& fields = table->spec_by_id(file->spec_id).fields;
    for (std::size_t i = 0; i < std::min(fields.size(), file->partition.size()); ++i) {
      if (fields[i].source_id != id || fields[i].transform != "identity") continue;
      if (field const* const column = table->field_by_id(id))
        return to_scalar(file->partition[i], column->type);
    }
    return nullptr;
  }

  column_recipe as_constant(arrow::Field const& wanted, std::shared_ptr<arrow::Scalar> constant) const {
    if (!constant->is_valid) {
      constant = arrow::MakeNullScalar(wanted.type());
    } else if (!constant->type->Equals(*wanted.type())) {
      constant = columnar::unwrap(arrow::compute::Cast(constant, wanted.type()), file_name).scalar();
    }
    return {.type = wanted.type(), .constant = std::move(constant)};
  }

  column_recipe convert(arrow::Field const& wanted, stored_field const& stored, int index) const {
    arrow::DataType const& from = *stored.field->type();
    arrow::DataType const& to = *wanted.type();
    if (from.id() == arrow::Type::NA || to.id() == arrow::Type::NA)
      return as_constant(wanted, arrow::MakeNullScalar(wanted.type()));
    if (!columnar::same_family(from, to)) {
      fail<data_error>("{} stores column '{}' as {}, which cannot be read as {}", file_name, wanted.name(),
                       from.ToString(), to.ToString());
    }
    column_recipe made{wanted.type(), index};
    auto const& children = children_of(to);
    if (to.id() == arrow::Type::STRUCT && !children.empty() && !field_id(*children[0]) &&
        static_cast<arrow::StructType const&>(from).GetFieldByName("typed_value")) {
      fail<unsupported_error>(
          "{} stores the variant '{}' shredded, which cannot be read; leave that column out", file_name,
          wanted.name());
    }
    for (std::size_t i = 0; i < children.size(); ++i) {
      made.children.push_back(to.id() == arrow::Type::STRUCT
                                  ? match(*children[i], stored.children)
                                  : convert(*children[i], stored.children.at(i), static_cast<int>(i)));
    }
    return made;
  }
};

}  // namespace tailrace::iceberg::detail
