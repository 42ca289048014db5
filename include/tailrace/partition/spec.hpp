#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tailrace/error.hpp"
#include "tailrace/partition/escape.hpp"

namespace tailrace {

/// What a caller names: keys with their values, unescaped, in any order, and perhaps not all of them.
using partition_spec = std::vector<std::pair<std::string, std::string>>;

/// One unescaped value for each key, in the table's order. NULL is the table's default name.
using partition_values = std::vector<std::string>;

/// For each key in the table's order, the value that it must have, if any.
using partition_pattern = std::vector<std::optional<std::string>>;

struct partition {
  partition_values values;
  /// Below the table's root, as it was found there. Empty for a partition that a catalog named.
  std::string folder{};
  /// Set only if the partition has a place or a file format of its own.
  std::string location{};
  std::string format{};

  friend bool operator==(partition const&, partition const&) = default;
};

/// Reads `k=v/k=v`, spelt as folders are: `/` in a value is `%2F`. A value may stand in quotes, as in SQL.
/// Throws usage_error.
inline partition_spec parse_partition_spec(std::string_view text) {
  if (text.size() > 64 << 10)
    fail<usage_error>("the partition '{}' is over the limit of 64 KiB", detail::shortened(text, 40));
  partition_spec spec;
  for (std::string_view rest = text; !rest.empty() || spec.empty();) {
    auto const piece = rest.substr(0, rest.find('/'));
    rest.remove_prefix(std::min(rest.size(), piece.size() + 1));
    auto const sign = piece.find('=');
    if (sign == 0 || sign == std::string_view::npos) {
      fail<usage_error>("'{}' is not a partition; write KEY=VALUE[/KEY=VALUE], with %2F for a / in a value",
                        text);
    }
    auto value = piece.substr(sign + 1);
    if (value.size() >= 2 && value.front() == value.back() && (value.back() == '\'' || value.back() == '"')) {
      value = value.substr(1, value.size() - 2);
    }
    spec.emplace_back(unescape_path_name(piece.substr(0, sign)), unescape_path_name(value));
  }
  return spec;
}

}  // namespace tailrace
