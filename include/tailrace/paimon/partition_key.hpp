#pragma once

#include <arrow/scalar.h>
#include <arrow/type.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "tailrace/paimon/text/arrays.hpp"
#include "tailrace/paimon/types.hpp"

namespace tailrace::paimon::detail {

/// A partition column, with the way in which folders and the catalog spell its values.
class partition_key {
 public:
  /// `declared` is the type as the catalog names it. With `legacy_names`, dates and times are numbers.
  partition_key(std::shared_ptr<arrow::Field> field, std::string declared, std::string null_name,
                bool legacy_names)
      : field_(std::move(field)),
        declared_(std::move(declared)),
        null_name_(std::move(null_name)),
        spelling_(*field_->type(), excess::refuse),
        as_number_(legacy_names && (id() == arrow::Type::DATE32 || id() == arrow::Type::TIME32)),
        max_characters_(is_string() ? sql_type(declared_).number(0, INT32_MAX) : 0) {
    if (arrow::is_nested(id()) || id() == arrow::Type::BINARY) {
      fail<unsupported_error>("column '{}' is {}, which cannot be a partition key", field_->name(),
                              field_->type()->ToString());
    }
  }

  std::shared_ptr<arrow::Field> const& field() const { return field_; }
  std::string const& declared() const { return declared_; }
  std::string const& null_name() const { return null_name_; }
  arrow::Type::type id() const { return spelling_.id(); }
  /// Only a string has no second spelling.
  bool is_string() const { return id() == arrow::Type::STRING; }

  /// Nothing for the null name too. Bytes point into `text`.
  std::optional<flat_value> parse(std::string_view text) const {
    flat_value value;
    std::string unused;
    if (text.empty() || text == null_name_ || !spelling_.parse(text, value, unused)) return std::nullopt;
    auto const starts_character = [](unsigned char byte) { return (byte & 0xC0U) != 0x80U; };
    if (is_string() && std::ranges::count_if(text, starts_character) > max_characters_) return std::nullopt;
    return value;
  }

  std::optional<std::string> spell(flat_value const& value) const {
    std::string text;
    if (!spelling_.format(value, text)) return std::nullopt;
    return as_number_ ? std::to_string(static_cast<std::int64_t>(value.whole)) : text;
  }

  std::optional<std::string> canonical(std::string_view text) const {
    if (text == null_name_) return null_name_;
    auto const value = parse(text);
    return value ? spell(*value) : std::nullopt;
  }

  /// A null pointer if the type has no such value.
  std::shared_ptr<arrow::Scalar> scalar(std::string_view text) const {
    if (text == null_name_) return arrow::MakeNullScalar(field_->type());
    auto const value = parse(text);
    return value ? to_scalar(*value, field_->type()) : nullptr;
  }

 private:
  std::shared_ptr<arrow::Field> field_;
  std::string declared_;
  std::string null_name_;
  value_text spelling_;
  bool as_number_;
  int max_characters_;
};

}  // namespace tailrace::paimon::detail
