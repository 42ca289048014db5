#pragma once

#include <arrow/array.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>

#include <memory>
#include <string>
#include <vector>

#include "tailrace/columnar/output/spelling.hpp"

namespace tailrace::columnar::detail {

enum class text_style : std::uint8_t { plain, csv, json };

inline bool is_uuid(arrow::Field const& field) {
  if (field.type()->id() == arrow::Type::EXTENSION) {
    return static_cast<arrow::ExtensionType const&>(*field.type()).extension_name() == "arrow.uuid";
  }
  return field.metadata() && field.metadata()->Get("ARROW:extension:name").ValueOr("") == "arrow.uuid";
}

/// The bytes of all the strings, one after another.
inline std::string_view all_text_of(arrow::StringArray const& strings) {
  if (strings.length() == 0) return {};
  return {strings.GetView(0).data(), static_cast<std::size_t>(strings.total_values_length())};
}

/// Spells the values of one array, for one thread. Nested values are JSON in every style, and binary ones are
/// hexadecimal.
class column_text {
 public:
  column_text(arrow::Field const& field, std::shared_ptr<arrow::Array> const& values)
      : values_(simplified(values, field.name())), id_(values_->type_id()), uuid_(is_uuid(field)) {
    label_ = '"' + field.name() + "\":";
    if (has_any<needs_json_escape>(field.name())) {
      append_json_string(spare_, field.name());
      label_ = std::string(spare_.view()) + ':';
    }
    auto const& data = *values_->data();
    first_ = data.offset;
    if (id_ != arrow::Type::NA && values_->null_count() > 0) validity_ = values_->null_bitmap_data();
    if (data.buffers.size() > 1 && data.buffers[1]) fixed_ = data.buffers[1]->data();
    if (data.buffers.size() > 2 && data.buffers[2]) bytes_ = data.buffers[2]->data_as<char>();
    learn_type(field.name());
  }

  /// The name as a JSON key, with its colon.
  std::string const& label() const { return label_; }

  bool is_null(std::int64_t row) const {
    return id_ == arrow::Type::NA ||
           (validity_ != nullptr && !arrow::bit_util::GetBit(validity_, first_ + row));
  }

  template <text_style Style>
  void append(text_buffer& text, std::int64_t row) const {
    if (is_null(row)) {
      if (Style != text_style::csv) text.append("null");
      return;
    }
    switch (id_) {
      case arrow::Type::STRING:
        return append_string<Style>(text, variable(row));
      case arrow::Type::BINARY:
      case arrow::Type::FIXED_SIZE_BINARY:
        return append_bytes<Style>(text, row);
      case arrow::Type::STRUCT:
      case arrow::Type::LIST:
      case arrow::Type::MAP:
        if (Style == text_style::csv) {
          spare_.clear();
          append_nested(spare_, row);
          return append_csv_string(text, spare_.view());
        }
        return append_nested(text, row);
      default:
        text.advance_to(put<Style>(text.room(longest_value), row));
    }
  }

  /// The room that `put` needs for any value, or 0 if the values must go through `append`.
  template <text_style Style>
  std::size_t longest() const {
    if (id_ != arrow::Type::STRING) {
      return arrow::is_nested(id_) || id_ == arrow::Type::BINARY || id_ == arrow::Type::FIXED_SIZE_BINARY
                 ? 0
                 : longest_value;
    }
    if (!all_ordinary<Style>()) return 0;
    std::int32_t most = 0;
    for (std::int64_t row = 0, count = values_->length(); row < count; ++row)
      most = std::max(most, value<std::int32_t>(row + 1) - value<std::int32_t>(row));
    return static_cast<std::size_t>(most) + longest_value;
  }

  /// For a value that is not null.
  template <text_style Style>
  [[gnu::always_inline]] char* put(char* out, std::int64_t row) const {
    constexpr bool json = Style == text_style::json;
    switch (id_) {
        // clang-format off
      case arrow::Type::STRING: return put_string<Style>(out, variable(row));
      case arrow::Type::INT32: return put_integer(out, std::int64_t{value<std::int32_t>(row)});
      case arrow::Type::INT64: return put_integer(out, value<std::int64_t>(row));
      case arrow::Type::UINT64: return put_integer(out, value<std::uint64_t>(row));
      case arrow::Type::FLOAT: return put_real<json>(out, value<float>(row));
      case arrow::Type::DOUBLE: return put_real<json>(out, value<double>(row));
      case arrow::Type::DECIMAL128: return put_decimal(out, fixed_ + ((first_ + row) * 16), detail_);
      case arrow::Type::BOOL: return put_text(out, arrow::bit_util::GetBit(fixed_, first_ + row) ? "true" : "false");
      default: return quoted<json>(out, [&](char* at) { return put_moment(at, row); });
        // clang-format on
    }
  }

 private:
  /// Rare layouts become common ones.
  static std::shared_ptr<arrow::Array> simplified(std::shared_ptr<arrow::Array> const& values,
                                                  std::string const& name) {
    auto const& type = *values->type();
    auto const as = [&](auto const& other) {
      return simplified(unwrap(arrow::compute::Cast(*values, other), name), name);
    };
    switch (type.id()) {
        // clang-format off
      case arrow::Type::EXTENSION: return simplified(static_cast<arrow::ExtensionArray const&>(*values).storage(), name);
      case arrow::Type::DICTIONARY: return as(static_cast<arrow::DictionaryType const&>(type).value_type());
      case arrow::Type::INT8: case arrow::Type::INT16: case arrow::Type::UINT8: case arrow::Type::UINT16:
      case arrow::Type::UINT32: case arrow::Type::DURATION: return as(arrow::int64());
      case arrow::Type::HALF_FLOAT: return as(arrow::float32());
      case arrow::Type::DATE64: return as(arrow::date32());
      case arrow::Type::LARGE_STRING: case arrow::Type::STRING_VIEW: case arrow::Type::DECIMAL32:
      case arrow::Type::DECIMAL64: case arrow::Type::DECIMAL256: return as(arrow::utf8());
      case arrow::Type::LARGE_BINARY: case arrow::Type::BINARY_VIEW: return as(arrow::binary());
      case arrow::Type::LARGE_LIST: case arrow::Type::FIXED_SIZE_LIST: return as(arrow::list(type.field(0)));
      // clang-format on
      case arrow::Type::TIME32:
      case arrow::Type::TIME64:
        return unwrap(arrow::compute::Cast(*values, arrow::time64(arrow::TimeUnit::NANO)), name);
      case arrow::Type::DECIMAL128: {
        auto const scale = static_cast<arrow::DecimalType const&>(type).scale();
        return scale < 0 || scale > 38 ? as(arrow::utf8()) : values;
      }
      default:
        return values;
    }
  }

  void learn_type(std::string const& name) {
    auto const& type = *values_->type();
    if (id_ == arrow::Type::STRING) {
      all_text_ = all_text_of(static_cast<arrow::StringArray const&>(*values_));
    } else if (id_ == arrow::Type::DECIMAL128) {
      detail_ = static_cast<arrow::DecimalType const&>(type).scale();
    } else if (id_ == arrow::Type::TIMESTAMP) {
      detail_ = static_cast<arrow::TimestampType const&>(type).unit();
      instants_ = !static_cast<arrow::TimestampType const&>(type).timezone().empty();
    } else if (id_ == arrow::Type::STRUCT) {
      for (int i = 0; i < type.num_fields(); ++i) {
        children_.emplace_back(*type.field(i), static_cast<arrow::StructArray const&>(*values_).field(i));
      }
    } else if (id_ == arrow::Type::LIST || id_ == arrow::Type::MAP) {
      auto const& list = static_cast<arrow::ListArray const&>(*values_);
      detail_ = list.length() == 0 ? 0 : list.value_offset(0);
      auto const count = list.length() == 0 ? 0 : list.value_offset(list.length()) - detail_;
      children_.emplace_back(*type.field(0), list.values()->Slice(detail_, count));
    } else if (id_ != arrow::Type::NA && id_ != arrow::Type::BINARY && id_ != arrow::Type::BOOL &&
               id_ != arrow::Type::FIXED_SIZE_BINARY && id_ != arrow::Type::DATE32 &&
               id_ != arrow::Type::TIME64 && !arrow::is_numeric(id_)) {
      fail<unsupported_error>("column '{}' is {}, which has no text form; use arrow or parquet", name,
                              type.ToString());
    }
  }

  template <class Value>
  Value value(std::int64_t row) const {
    Value found;
    std::memcpy(&found, fixed_ + ((first_ + row) * sizeof found), sizeof found);
    return found;
  }

  std::string_view variable(std::int64_t row) const {
    return {bytes_ + value<std::int32_t>(row), bytes_ + value<std::int32_t>(row + 1)};
  }

  template <bool Json, class Put>
  static char* quoted(char* out, Put put_value) {
    if (Json) *out++ = '"';
    out = put_value(out);
    if (Json) *out++ = '"';
    return out;
  }

  /// JSON has no number for NaN or infinity, so those are strings there.
  template <bool Json, class Float>
  static char* put_real(char* out, Float number) {
    if (std::isfinite(number)) return put_float(out, number);
    return quoted<Json>(out, [&](char* at) { return put_float(at, number); });
  }

  char* put_moment(char* out, std::int64_t row) const {
    if (id_ == arrow::Type::DATE32) return dates_.put(out, value<std::int32_t>(row));
    auto const ticks = value<std::int64_t>(row);
    if (id_ == arrow::Type::TIME64) return put_time<nanos_per_second>(out, ticks);
    switch (detail_) {
        // clang-format off
      case arrow::TimeUnit::SECOND: out = put_timestamp<1>(out, ticks, dates_); break;
      case arrow::TimeUnit::MILLI: out = put_timestamp<1'000>(out, ticks, dates_); break;
      case arrow::TimeUnit::MICRO: out = put_timestamp<1'000'000>(out, ticks, dates_); break;
      default: out = put_timestamp<nanos_per_second>(out, ticks, dates_);
        // clang-format on
    }
    if (instants_) *out++ = 'Z';
    return out;
  }

  template <text_style Style>
  static bool is_ordinary(std::string_view text) {
    if (Style == text_style::csv) return !has_any<needs_csv_quotes>(text);
    return Style == text_style::plain || !has_any<needs_json_escape>(text);
  }

  /// One look at the whole column spares most values a look of their own.
  template <text_style Style>
  bool all_ordinary() const {
    if (Style == text_style::plain) return true;
    if (!all_ordinary_) all_ordinary_ = is_ordinary<Style>(all_text_);
    return *all_ordinary_;
  }

  /// For an ordinary string of this array. A short one is moved at once, with some of what follows it.
  template <text_style Style>
  [[gnu::always_inline]] char* put_string(char* out, std::string_view string) const {
    constexpr std::ptrdiff_t at_once = 32;
    if (Style == text_style::csv && string.empty()) return put_text(out, "\"\"");
    return quoted<Style == text_style::json>(out, [&](char* at) {
      if (std::ssize(string) > at_once || all_text_.data() + all_text_.size() - string.data() < at_once)
        return put_text(at, string);
      std::memcpy(at, string.data(), at_once);
      return at + string.size();
    });
  }

  template <text_style Style>
  void append_string(text_buffer& text, std::string_view string) const {
    if (all_ordinary<Style>() || is_ordinary<Style>(string))
      return text.advance_to(put_string<Style>(text.room(string.size() + longest_value), string));
    Style == text_style::csv ? append_csv_string(text, string) : append_json_string(text, string);
  }

  template <text_style Style>
  void append_bytes(text_buffer& text, std::int64_t row) const {
    auto const bytes = id_ == arrow::Type::BINARY
                           ? variable(row)
                           : static_cast<arrow::FixedSizeBinaryArray const&>(*values_).GetView(row);
    bool const quotes = Style == text_style::json || (Style == text_style::csv && bytes.empty());
    if (quotes) text.append('"');
    append_hex(text, bytes, uuid_);
    if (quotes) text.append('"');
  }

  void append_nested(text_buffer& text, std::int64_t row) const {
    text.append(id_ == arrow::Type::LIST ? '[' : '{');
    if (id_ == arrow::Type::STRUCT) {
      for (auto const& child : children_) {
        if (&child != children_.data()) text.append(',');
        text.append(child.label_);
        child.append<text_style::json>(text, row);
      }
    } else {
      auto const begin = value<std::int32_t>(row) - detail_;
      for (auto item = begin; item < value<std::int32_t>(row + 1) - detail_; ++item) {
        if (item != begin) text.append(',');
        id_ == arrow::Type::MAP ? children_[0].append_entry(text, item)
                                : children_[0].append<text_style::json>(text, item);
      }
    }
    text.append(id_ == arrow::Type::LIST ? ']' : '}');
  }

  void append_entry(text_buffer& text, std::int64_t row) const {
    if (children_[0].id_ == arrow::Type::STRING) {
      children_[0].append<text_style::json>(text, row);
    } else {
      spare_.clear();
      children_[0].append<text_style::plain>(spare_, row);
      append_json_string(text, spare_.view());
    }
    text.append(':');
    children_[1].append<text_style::json>(text, row);
  }

  std::shared_ptr<arrow::Array> values_;
  arrow::Type::type id_;
  bool uuid_;
  bool instants_ = false;
  /// A decimal's scale, a timestamp's unit, or a list's first offset.
  int detail_ = 0;
  std::int64_t first_ = 0;
  std::uint8_t const* validity_ = nullptr;
  std::uint8_t const* fixed_ = nullptr;
  char const* bytes_ = nullptr;
  std::string_view all_text_;
  mutable std::optional<bool> all_ordinary_;
  mutable date_memo dates_;
  /// For a value that is spelt first and quoted after.
  mutable text_buffer spare_;
  std::string label_;
  std::vector<column_text> children_;
};

inline std::vector<column_text> column_texts(arrow::RecordBatch const& rows) {
  std::vector<column_text> columns;
  columns.reserve(static_cast<std::size_t>(rows.num_columns()));
  for (int i = 0; i < rows.num_columns(); ++i) columns.emplace_back(*rows.schema()->field(i), rows.column(i));
  return columns;
}

}  // namespace tailrace::columnar::detail
