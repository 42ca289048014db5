#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tailrace/log/source.hpp"
#include "tailrace/scan/record_text.hpp"

namespace tailrace {

/// How much of one shard a stream has delivered.
struct shard_position {
  std::string shard;
  /// Every commit up to this boundary is done, unless `in_state`.
  offset at = origin;
  /// The live rows at `at` are still being delivered.
  bool in_state = false;
  /// The parts that are done: of that state, or else of the append that follows `at`.
  std::int64_t parts_done = 0;
  /// Where that append ends, so that one which took its place after a rollback is noticed.
  offset append_end = origin;

  friend bool operator==(shard_position const&, shard_position const&) = default;
};

/// How much of a table a stream has delivered, as a plain value.
struct stream_position {
  /// The table's identity.
  std::string table;
  /// Commits stamped earlier are passed over.
  std::optional<timestamp> not_before;
  /// In the order that they will next be served.
  std::vector<shard_position> shards;

  friend bool operator==(stream_position const&, stream_position const&) = default;
};

namespace detail {

inline void write_position(record_writer& out, stream_position const& position) {
  out.text(position.table).time(position.not_before).count(position.shards.size());
  for (shard_position const& next : position.shards) {
    out.text(next.shard).number(next.at).flag(next.in_state).number(next.parts_done).number(next.append_end);
  }
}

inline stream_position read_position(record_reader<checkpoint_error>& in) {
  stream_position position{in.text(), in.time(), {}};
  for (auto left = in.count(); left > 0; --left) {
    position.shards.push_back({in.text(), in.number(), in.flag(), in.number(0), in.number()});
  }
  return position;
}

}  // namespace detail

/// One line of ASCII, which every later release reads.
inline std::string serialize(stream_position const& position) {
  detail::record_writer out("position", 1);
  detail::write_position(out, position);
  return out.finish();
}

/// Throws checkpoint_error for text that is corrupt or from a later release.
inline stream_position parse_position(std::string_view text) {
  detail::record_reader<checkpoint_error> in(text, "position", 1);
  stream_position position = detail::read_position(in);
  in.finish();
  return position;
}

}  // namespace tailrace
