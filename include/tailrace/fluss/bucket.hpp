#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tailrace/error.hpp"
#include "tailrace/options.hpp"

namespace tailrace::fluss::detail {

/// Unset in a table without partitions.
using partition_id = std::optional<std::int64_t>;

/// A shard. Its name is `3`, or `2027-01-01$eu-p17/3`: the id tells a partition from an earlier one of its
/// name.
struct bucket {
  /// The partition's values, divided by `$`.
  std::string partition_name;
  partition_id partition;
  std::int64_t number = 0;

  static bucket named(std::string_view shard) {
    bucket found;
    auto const slash = shard.rfind('/');
    auto const number = tailrace::detail::parse_integer(shard.substr(slash + 1));
    if (auto const mark = shard.rfind("-p"); slash != std::string_view::npos && mark < slash) {
      found.partition_name = shard.substr(0, mark);
      found.partition = tailrace::detail::parse_integer(shard.substr(mark + 2, slash - mark - 2));
    }
    if (!number || *number < 0 || (slash != std::string_view::npos && !found.partition)) {
      fail<usage_error>("'{}' does not name a bucket of a Fluss table", shard);
    }
    found.number = *number;
    return found;
  }
};

inline std::string format_as(bucket const& shard) {
  if (!shard.partition) return std::to_string(shard.number);
  return fmt::format("{}-p{}/{}", shard.partition_name, *shard.partition, shard.number);
}

}  // namespace tailrace::fluss::detail
