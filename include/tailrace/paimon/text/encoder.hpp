#pragma once

// Rows as lines of Paimon's CSV, JSON or text format. Values that Paimon spells in its own way first become
// strings; the rest, and the lines, are as in all our text output.

#include <arrow/array/concatenate.h>
#include <arrow/builder.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "tailrace/columnar/output/lines.hpp"
#include "tailrace/paimon/text/arrays.hpp"
#include "tailrace/paimon/text/records.hpp"
#include "tailrace/paimon/types.hpp"

namespace tailrace::paimon::detail {

using array_ptr = std::shared_ptr<arrow::Array>;
using columnar::detail::text_buffer;

/// A string for each value that is not null: what `spell(row, text)` appends.
template <class Spell>
array_ptr strings_for(arrow::Array const& values, Spell spell) {
  arrow::StringBuilder builder;
  columnar::check(builder.Reserve(values.length()));
  std::string text;
  for (std::int64_t row = 0; row < values.length(); ++row) {
    if (values.IsNull(row)) {
      builder.UnsafeAppendNull();
      continue;
    }
    text.clear();
    spell(row, text);
    columnar::check(builder.Append(text));
  }
  return columnar::unwrap(builder.Finish());
}

inline array_ptr as_strings(arrow::Array const& values, std::string const& column) {
  value_text const spelling(*values.type(), excess::refuse);
  return strings_for(values, [&](std::int64_t row, std::string& text) {
    if (spelling.format(value_at(values, spelling.id(), row), text)) return;
    fail<data_error>(
        "column '{}' has a value outside the years 0 to 9999 or the hours of a day, which Paimon "
        "cannot write as text",
        column);
  });
}

/// Decimals are among them, since Paimon reads a bare one in JSON as a double.
inline bool has_own_spelling(arrow::DataType const& type) {
  return arrow::is_temporal(type.id()) || type.id() == arrow::Type::BINARY ||
         type.id() == arrow::Type::DECIMAL128 || type.id() == arrow::Type::MAP ||
         std::ranges::any_of(type.fields(),
                             [](auto const& field) { return has_own_spelling(*field->type()); });
}

inline array_ptr respelt(array_ptr const& values, std::string const& column) {
  auto const& type = *values->type();
  if (!has_own_spelling(type)) return values;
  if (!arrow::is_nested(type.id())) return as_strings(*values, column);
  // The copy has only the children of these rows.
  auto const own = columnar::unwrap(arrow::Concatenate({values}));
  auto data = own->data()->Copy();
  auto fields = type.fields();
  for (std::size_t i = 0; i < fields.size(); ++i) {
    auto const child = type.id() == arrow::Type::STRUCT
                           ? columnar::unwrap(static_cast<arrow::StructArray const&>(*own).GetFlattenedField(
                                 static_cast<int>(i)))
                           : arrow::MakeArray(data->child_data[i]);
    if (type.id() == arrow::Type::MAP && child->length() > 0 &&
        child->type()->field(0)->type()->num_fields() > 0) {
      fail<unsupported_error>("JSON cannot hold a map whose keys are {}",
                              child->type()->field(0)->type()->ToString());
    }
    data->child_data[i] = respelt(child, column)->data();
    fields[i] = fields[i]->WithType(data->child_data[i]->type);
  }
  data->type = with_fields(values->type(), fields);
  return arrow::MakeArray(data);
}

/// For one file.
class text_encoder {
 public:
  text_encoder(text_dialect dialect, arrow::Schema const& stored)
      : dialect_(std::move(dialect)),
        marks_{dialect_.separator, dialect_.null_text, dialect_.line_end},
        single_column_(stored.num_fields() == 1),
        special_{dialect_.separator.front()} {
    if (dialect_.quote != '\0') special_ += dialect_.quote;
    if (dialect_.escape != '\0') special_ += dialect_.escape;
    auto const in_numbers = [](char c) {
      return std::string_view("0123456789+-.eNaInfitytruefalse").find(c) != nowhere;
    };
    numbers_clash_ = std::ranges::any_of(special_, in_numbers) ||
                     (!dialect_.null_text.empty() && std::ranges::all_of(dialect_.null_text, in_numbers));
    if (!dialect_.header) return;
    std::string line;
    for (auto const& field : stored.fields()) {
      if (&field != stored.fields().data()) line += dialect_.separator;
      append_field(field->name(), *field, line);
    }
    check_line(line += dialect_.line_end);
    text_.append(line);
  }

  /// The lines so far, which the caller may take away.
  text_buffer& text() { return text_; }

  void append(arrow::RecordBatch const& rows) {
    using columnar::detail::text_style;
    bool const is_json = dialect_.format == file_format::json;
    bool may_break = !dialect_.standard_lines() || has_any_of(dialect_.null_text, "\r\n");
    auto fields = rows.schema()->fields();
    auto columns = rows.columns();
    for (std::size_t i = 0; i < columns.size(); ++i) {
      columns[i] = respelt(columns[i], fields[i]->name());
      if (dialect_.format == file_format::csv) columns[i] = as_fields(columns[i], *fields[i]);
      if (dialect_.format == file_format::text) start_lines(*columns[i], *fields[i]);
      if (!is_json && !may_break) may_break = has_any_of(all_text(*columns[i]), "\r\n");
      fields[i] = fields[i]->WithType(columns[i]->type());
    }
    auto const ready = arrow::RecordBatch::Make(arrow::schema(fields), rows.num_rows(), std::move(columns));
    auto const check = [&](std::string_view line) {
      if (may_break || line.size() >= max_record_bytes) check_line(line);
    };
    if (is_json) return columnar::detail::append_lines<text_style::json>(text_, *ready, marks_, check);
    columnar::detail::append_lines<text_style::plain>(text_, *ready, marks_, check);
  }

 private:
  static bool has_any_of(std::string_view text, std::string_view characters) {
    return std::ranges::any_of(characters, [&](char c) { return text.find(c) != nowhere; });
  }

  static std::string_view all_text(arrow::Array const& values) {
    if (values.type_id() != arrow::Type::STRING) return {};
    return columnar::detail::all_text_of(static_cast<arrow::StringArray const&>(values));
  }

  void start_lines(arrow::Array const& lines, arrow::Field const& field) {
    if (lines.null_count() > 0)
      fail<data_error>("column '{}' has a NULL, which a text file cannot hold", field.name());
    if (lines.length() == 0 || std::exchange(started_, true)) return;
    // A reader takes the first of these for a mark.
    if (static_cast<arrow::StringArray const&>(lines).GetView(0).starts_with(byte_order_mark))
      text_.append(byte_order_mark);
  }

  /// The values as they stand between the separators. Mostly that is as they are.
  array_ptr as_fields(array_ptr values, arrow::Field const& field) const {
    if (values->type_id() != arrow::Type::STRING) {
      if (!numbers_clash_) return values;
      values = as_strings(*values, field.name());
    }
    auto const& strings = static_cast<arrow::StringArray const&>(*values);
    bool plain = !has_any_of(all_text(strings), special_);
    for (std::int64_t row = 0; plain && row < strings.length(); ++row) {
      plain = !could_be_misread(strings.GetView(row)) || strings.IsNull(row);
    }
    if (plain) return values;
    return strings_for(strings, [&](std::int64_t row, std::string& text) {
      append_field(strings.GetView(row), field, text);
    });
  }

  /// Whether the text needs quotes though it has no special character.
  bool could_be_misread(std::string_view text) const {
    return text.empty() || text == dialect_.null_text || text.starts_with(byte_order_mark) ||
           (text.front() <= ' ' && tailrace::detail::trim(text).empty());
  }

  void append_field(std::string_view text, arrow::Field const& field, std::string& out) const {
    if (text == dialect_.null_text && !arrow::is_base_binary_like(field.type()->id())) {
      fail<data_error>("column '{}' has the value {}, which is also csv.null-literal", field.name(), text);
    }
    if (dialect_.quote == '\0' || !(could_be_misread(text) || has_any_of(text, special_))) {
      bool const reads_as_null = text == dialect_.null_text || (single_column_ && text.empty());
      if (reads_as_null || text.find(dialect_.separator.front()) != nowhere) {
        fail<data_error>("column '{}': {} cannot be written without a csv.quote-character", field.name(),
                         columnar::detail::excerpt(text));
      }
      out += text;
      return;
    }
    out += dialect_.quote;
    for (char const c : text) {
      if (c == dialect_.quote || (c == dialect_.escape && c != '\0')) {
        out += dialect_.escape == '\0' ? dialect_.quote : dialect_.escape;
      }
      out += c;
    }
    out += dialect_.quote;
  }

  /// Paimon's reader cuts lines before it looks at quotes, so a line break in a value would split its row.
  void check_line(std::string_view line) const {
    auto const size = line.size() - dialect_.line_end.size();
    auto const first_break =
        dialect_.standard_lines() ? std::min(line.find('\n'), line.find('\r')) : line.find(dialect_.line_end);
    if (first_break != size) {
      fail<data_error>(
          "the row {} has a line delimiter in a value, which Paimon's {} format cannot hold; use "
          "another format or {}.line-delimiter",
          columnar::detail::excerpt(line.substr(0, size)), dialect_.format, dialect_.format);
    }
    if (size >= max_record_bytes)
      fail<data_error>("a row of the {} format must be under 64 MiB", dialect_.format);
  }

  text_dialect dialect_;
  columnar::detail::line_marks marks_;
  bool single_column_;
  std::string special_;
  /// Whether a number or a boolean could hold a special character, or be the null literal.
  bool numbers_clash_ = false;
  bool started_ = false;
  text_buffer text_;
};

}  // namespace tailrace::paimon::detail
