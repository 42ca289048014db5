#pragma once

#include <fmt/ranges.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/iceberg/catalog/definition.hpp"
#include "tailrace/iceberg/catalog/pointer.hpp"

namespace tailrace::iceberg::detail {

/// Splits at dots. A part in backticks may hold dots, and a doubled backtick.
inline std::vector<std::string> name_parts(std::string_view text) {
  std::vector<std::string> parts(1);
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (quoted && text.substr(i).starts_with("``")) {
      parts.back() += text[i++];
    } else if (text[i] == '`') {
      quoted = !quoted;
    } else if (text[i] == '.' && !quoted) {
      parts.emplace_back();
    } else {
      parts.back() += text[i];
    }
  }
  if (std::ranges::any_of(text, [](unsigned char c) { return c < ' '; })) {
    fail<usage_error>("a table's name holds a control character");
  }
  if (quoted || std::ranges::any_of(parts, [](auto const& part) { return part.empty(); })) {
    fail<usage_error>("'{}' is not a table's name; give table, db.table or catalog.db.table", text);
  }
  return parts;
}

struct table_name {
  std::vector<std::string> levels;
  std::string table;

  /// `table` is in the namespace `default`. Of three parts or more, the first may be the catalog's name.
  static table_name from(std::vector<std::string> parts, std::string_view catalog) {
    auto table = std::move(parts.back());
    parts.pop_back();
    if (parts.size() > 1 && parts.front() == catalog) parts.erase(parts.begin());
    if (parts.empty()) parts.emplace_back("default");
    return {std::move(parts), std::move(table)};
  }

  std::string space() const { return fmt::format("{}", fmt::join(levels, ".")); }
  std::string text() const { return space() + '.' + table; }
};

/// What each kind of catalog provides. Any thread may call it.
class catalog_backend {
 public:
  catalog_backend() = default;
  catalog_backend(catalog_backend const&) = delete;
  catalog_backend& operator=(catalog_backend const&) = delete;
  virtual ~catalog_backend() = default;

  virtual std::string name() const = 0;
  /// Does not look whether the table exists.
  virtual std::shared_ptr<table_pointer const> find(std::string_view table) const = 0;
  /// Makes its namespace too. Throws conflict_error if the table exists.
  virtual void create(std::string_view table, table_layout const& layout) const = 0;
};

}  // namespace tailrace::iceberg::detail
