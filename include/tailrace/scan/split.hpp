#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/log/source.hpp"

namespace tailrace {

enum class reading : std::uint8_t { rows, changes, net };

constexpr std::string_view name_of(reading as) {
  if (as == reading::rows) return "rows";
  return as == reading::changes ? "changes" : "net";
}

inline constexpr std::int64_t unlimited = std::numeric_limits<std::int64_t>::max();

/// The keys whose hash leaves `index` when divided by `count`. The hash is the same in every process.
/// Without a key, whole rows are hashed.
struct key_share {
  std::int64_t index = 0;
  std::int64_t count = 1;

  friend bool operator==(key_share const&, key_share const&) = default;
};

/// What to read of one shard.
struct shard_range {
  std::string shard;
  /// The commits between two boundaries or, with `state`, the live rows at `to`.
  offset from = origin;
  offset to = origin;
  bool state = false;
  /// Only commits stamped in [start, end).
  std::optional<timestamp> start;
  std::optional<timestamp> end;
  /// The first commit is read from this part on, and the last one up to, but without, `end_part`.
  std::int64_t first_part = 0;
  std::int64_t end_part = unlimited;
  /// Whether it is an error that the beginning has expired.
  bool whole = false;
  /// Whether commits that are not appends are passed over.
  bool appends_only = false;

  friend bool operator==(shard_range const&, shard_range const&) = default;
};

/// A read, or a piece of one that runs on its own, as a plain value.
struct split {
  std::vector<shard_range> ranges;
  key_share share;

  friend bool operator==(split const&, split const&) = default;
};

}  // namespace tailrace
