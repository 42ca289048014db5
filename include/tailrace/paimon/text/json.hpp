#pragma once

// Rows of Paimon's JSON: one object a line, in which any value may be spelt as a string.

#include <arrow/builder.h>
#include <arrow/table_builder.h>
#include <simdjson.h>

#include <string>
#include <string_view>
#include <vector>

#include "tailrace/columnar/text/json_splitter.hpp"
#include "tailrace/paimon/text/csv.hpp"
#include "tailrace/paimon/types.hpp"

namespace tailrace::paimon::detail {

/// A field with its spelling, and the same for each field in it. A map has its key and its value.
struct json_column {
  std::shared_ptr<arrow::Field> field;
  value_text spelling;
  std::vector<json_column> children;

  explicit json_column(std::shared_ptr<arrow::Field> described)
      : field(std::move(described)), spelling(*field->type(), excess::cut) {
    auto const& type = *field->type();
    for (auto const& child : (type.id() == arrow::Type::MAP ? *type.field(0)->type() : type).fields()) {
      children.emplace_back(child);
    }
  }
};

/// One line's values in document order, read to the end before any is used. Numbers keep their digits.
class json_line {
 public:
  using kind = simdjson::ondemand::json_type;

  struct node {
    kind type = kind::null;
    std::string_view key{};
    std::string_view text{};
    /// The index after its last descendant.
    std::size_t end = 0;
  };

  /// False unless the line is one JSON object, nested at most max_nesting deep.
  bool parse(std::string_view line) {
    static_assert(record_reader::padding >= simdjson::SIMDJSON_PADDING);
    nodes_.clear();
    simdjson::ondemand::document document;
    simdjson::ondemand::value root;
    return !parser_.iterate(line.data(), line.size(), line.size() + record_reader::padding).get(document) &&
           !document.get_value().get(root) && read(root, {}, 0) && nodes_[0].type == kind::object &&
           document.at_end();
  }

  std::vector<node> const& nodes() const { return nodes_; }

 private:
  bool read(simdjson::ondemand::value value, std::string_view key, int depth) {
    auto const index = nodes_.size();
    kind type = kind::null;
    if (depth > max_nesting || value.type().get(type)) return false;
    nodes_.push_back({type, key});
    if (type == kind::object) {
      for (auto member : value.get_object()) {
        std::string_view name;
        simdjson::ondemand::value child;
        if (member.unescaped_key(true).get(name) || member.value().get(child)) return false;
        if (!read(child, name, depth + 1)) return false;
      }
    } else if (type == kind::array) {
      for (auto item : value.get_array()) {
        simdjson::ondemand::value child;
        if (item.get(child) || !read(child, {}, depth + 1)) return false;
      }
    } else if (type == kind::string) {
      if (value.get_string(true).get(nodes_[index].text)) return false;
    } else {
      auto const token = nodes_[index].text = tailrace::detail::trim(value.raw_json_token());
      bool const is_number = type == kind::number && token.find_first_not_of("0123456789+-.eE") == nowhere;
      if (!is_number && token != "null" && token != "true" && token != "false") return false;
    }
    nodes_[index].end = nodes_.size();
    return true;
  }

  simdjson::ondemand::parser parser_;
  std::vector<node> nodes_;
};

class json_decoder {
 public:
  /// `stored` has all of the file's columns and outlives this; `rows` builds some of them.
  json_decoder(text_dialect const& dialect, arrow::Schema const& stored, arrow::RecordBatchBuilder& rows)
      : lenient_(dialect.bad_values == on_bad_value::use_null), rows_(&rows), splitter_(stored.fields()) {
    for (auto const& field : rows.schema()->fields()) {
      columns_.emplace_back(field);
      positions_.push_back(static_cast<std::size_t>(stored.GetFieldIndex(field->name())));
    }
  }

  /// Whether `split` may be used.
  bool splits() const {
    return std::ranges::none_of(columns_,
                                [](auto const& column) { return arrow::is_nested(column.spelling.id()); });
  }

  std::size_t split(std::string_view text, columnar::detail::cell_grid& cells, std::size_t most_rows) {
    return splitter_.split(text, cells, most_rows);
  }

  /// Appends what `split` found. Keeps `row` at the one that a failure is about.
  void append(columnar::detail::cell_grid const& cells, std::size_t& row) {
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      auto const& column = columns_[i];
      auto& builder = *rows_->GetField(static_cast<int>(i));
      append_cells(builder, column.spelling.id(), cells, positions_[i], {},
                   [&](std::size_t at, std::string_view text) {
                     row = at;
                     if (text.data() != nullptr && append_text(text, column, builder)) return;
                     if (text.data() != nullptr && !lenient_) refuse_text(text, *column.field);
                     append_value(builder, column.spelling.id(), nullptr);
                   });
    }
  }

  /// False if the record gives no row.
  bool append(std::string_view record) {
    if (tailrace::detail::trim(record).empty()) return false;
    if (!line_.parse(record)) {
      if (lenient_) return false;
      fail<data_error>("it is not one JSON object in UTF-8, nested at most {} deep: {}", max_nesting,
                       columnar::detail::excerpt(record));
    }
    append_members(0, columns_, [&](int index) { return rows_->GetField(index); });
    return true;
  }

 private:
  using kind = json_line::kind;

  /// Of two members with one name, the last counts.
  template <class BuilderAt>
  void append_members(std::size_t object, std::vector<json_column> const& columns, BuilderAt builder_at) {
    auto const& nodes = line_.nodes();
    auto const base = found_.size();
    found_.resize(base + columns.size(), nowhere);
    std::size_t guess = 0;
    for (auto at = object + 1; at < nodes[object].end; at = nodes[at].end) {
      for (std::size_t tried = 0; tried < columns.size(); ++tried) {
        auto const index = guess;
        guess = index + 1 == columns.size() ? 0 : index + 1;
        if (columns[index].field->name() != nodes[at].key) continue;
        found_[base + index] = at;
        break;
      }
    }
    for (std::size_t i = 0; i < columns.size(); ++i) {
      append_node(found_[base + i], columns[i], *builder_at(static_cast<int>(i)));
    }
    found_.resize(base);
  }

  void append_node(std::size_t at, json_column const& column, arrow::ArrayBuilder& builder) {
    if (at != nowhere && line_.nodes()[at].type != kind::null) {
      if (try_append(at, column, builder)) return;
      auto const& node = line_.nodes()[at];
      if (!lenient_) {
        fail<data_error>("column '{}': {} does not fit the type {}", column.field->name(),
                         node.type == kind::object  ? "an object"
                         : node.type == kind::array ? "an array"
                                                    : columnar::detail::excerpt(node.text),
                         column.field->type()->ToString());
      }
    }
    if (column.children.empty() && column.spelling.id() != arrow::Type::STRUCT) {
      append_value(builder, column.spelling.id(), nullptr);
    } else {
      columnar::check(builder.AppendNull());
    }
  }

  bool try_append(std::size_t at, json_column const& column, arrow::ArrayBuilder& builder) {
    auto const& nodes = line_.nodes();
    auto const& node = nodes[at];
    auto const id = column.spelling.id();
    if (node.type == kind::array && id == arrow::Type::LIST) {
      auto& list = static_cast<arrow::ListBuilder&>(builder);
      columnar::check(list.Append());
      for (auto item = at + 1; item < node.end; item = nodes[item].end) {
        append_node(item, column.children[0], *list.value_builder());
      }
    } else if (node.type == kind::object && id == arrow::Type::STRUCT) {
      auto& row = static_cast<arrow::StructBuilder&>(builder);
      columnar::check(row.Append());
      append_members(at, column.children, [&](int index) { return row.field_builder(index); });
    } else if (node.type == kind::object && id == arrow::Type::MAP) {
      auto& map = static_cast<arrow::MapBuilder&>(builder);
      columnar::check(map.Append());
      for (auto item = at + 1; item < node.end; item = nodes[item].end) {
        if (append_text(nodes[item].key, column.children[0], *map.key_builder())) {
          append_node(item, column.children[1], *map.item_builder());
        } else if (!lenient_) {
          refuse_text(nodes[item].key, *column.children[0].field->WithName(column.field->name()));
        }
      }
    } else {
      return node.type != kind::object && node.type != kind::array && append_text(node.text, column, builder);
    }
    return true;
  }

  bool append_text(std::string_view text, json_column const& column, arrow::ArrayBuilder& builder) {
    flat_value value;
    if (arrow::is_nested(column.spelling.id()) || !column.spelling.parse(text, value, spare_)) return false;
    append_value(builder, column.spelling.id(), &value);
    return true;
  }

  bool lenient_;
  arrow::RecordBatchBuilder* rows_;
  std::vector<json_column> columns_;
  /// Of each column among the stored ones.
  std::vector<std::size_t> positions_;
  columnar::detail::json_splitter splitter_;
  json_line line_;
  /// For each object being read, the node of each of its columns.
  std::vector<std::size_t> found_;
  std::string spare_;
};

}  // namespace tailrace::paimon::detail
