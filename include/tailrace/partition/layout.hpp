#pragma once

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/error.hpp"
#include "tailrace/partition/escape.hpp"
#include "tailrace/partition/spec.hpp"

namespace tailrace {

/// How partitions map to folders: one level for each key, named `key=value` or just `value`.
struct partition_layout {
  std::vector<std::string> keys;
  bool value_only = false;
  /// Stands for NULL, and for a blank string.
  std::string default_name = "__DEFAULT_PARTITION__";

  /// False for a value whose folder would not be a child of its parent.
  bool has_folder(std::string_view value) const {
    return !value.empty() && !(value_only && (value == "." || value == ".."));
  }

  /// Whether a walk would take this value's folder for a hidden one.
  bool hides(std::string_view value) const {
    return value_only && value != default_name && is_hidden_name(value);
  }

  /// Always one path segment. Throws data_error unless `has_folder(value)`.
  std::string folder_name(std::size_t level, std::string_view value) const {
    if (!has_folder(value)) {
      fail<data_error>("'{}' cannot be a value of the partition key {}: it names no folder", value,
                       keys[level]);
    }
    return value_only ? escape_path_name(value)
                      : escape_path_name(keys[level]) + '=' + escape_path_name(value);
  }

  /// The folder below the table's root for the values of all keys, or of the leading ones.
  std::string path_of(std::span<std::string const> values) const {
    std::string path;
    for (std::size_t level = 0; level < values.size(); ++level) {
      if (level > 0) path += '/';
      path += folder_name(level, values[level]);
    }
    return path;
  }

  std::string folder_of(partition const& found) const {
    return found.folder.empty() ? path_of(found.values) : found.folder;
  }

  /// The value that a folder at this level stands for; nothing if it is hidden or not a partition's.
  std::optional<std::string> value_of(std::size_t level, std::string_view name) const {
    if (!value_only) {
      auto const sign = name.rfind('=');
      if (sign == std::string_view::npos || name.substr(0, sign).find('=') != std::string_view::npos ||
          unescape_path_name(name.substr(0, sign)) != keys[level]) {
        return std::nullopt;
      }
      name.remove_prefix(sign + 1);
    }
    std::string value = unescape_path_name(name);
    if (!has_folder(value) || hides(value)) return std::nullopt;
    return value;
  }

  /// `k=v/k=v` in either layout: what parse_partition_spec reads, and what messages show.
  template <class Value>
  std::string name_of(std::vector<Value> const& values) const {
    std::string name;
    for (std::size_t level = 0; level < values.size(); ++level) {
      std::optional<std::string_view> const value = values[level];
      if (!value) continue;
      name += (name.empty() ? "" : "/") + escape_path_name(keys[level]) + '=' + escape_path_name(*value);
    }
    return name;
  }
};

}  // namespace tailrace
