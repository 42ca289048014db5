#pragma once

// Offset initializers: where a scan or a stream starts in each shard.

#include <algorithm>
#include <span>
#include <variant>
#include <vector>

#include "tailrace/error.hpp"
#include "tailrace/log/source.hpp"

namespace tailrace {
namespace offsets {

/// The oldest retained commit.
struct earliest {};
/// Only what is committed from now on.
struct latest {};
/// The first commit stamped at or after `time`.
struct at_time {
  timestamp time;
};
/// Just after the given boundaries. A shard that is not named starts at its origin.
struct given {
  std::vector<shard_offset> shards;
};
/// Every live row now, then the later commits.
struct full {};
/// Every live row of the oldest state that can be had, then the later commits.
struct oldest_full {};

}  // namespace offsets

using offset_initializer = std::variant<offsets::earliest, offsets::latest, offsets::at_time, offsets::given,
                                        offsets::full, offsets::oldest_full>;

namespace detail {

inline std::vector<offset> offsets_of(std::span<shard_offset const> stops) {
  std::vector<offset> result;
  for (auto const& stop : stops) result.push_back(stop.at);
  return result;
}

template <log_source Source>
std::vector<horizon> horizons_of(Source const& table, std::span<shard_offset const> stops) {
  if constexpr (expiring_source<Source>) {
    return table.horizons(stops);
  } else {
    return std::vector<horizon>(stops.size());
  }
}

template <log_source Source>
std::vector<offset> earliest_offsets(Source const& table, std::span<shard_offset const> stops) {
  std::vector<offset> result;
  for (horizon const& kept : horizons_of(table, stops)) result.push_back(kept.earliest);
  return result;
}

/// `fallback` with the offsets that `named` gives in their places. Throws for a shard that the table lacks.
inline std::vector<offset> place_offsets(std::span<shard_offset const> named,
                                         std::span<shard_offset const> stops, std::vector<offset> fallback) {
  for (auto const& one : named) {
    auto const found = std::ranges::find(stops, one.shard, &shard_offset::shard);
    if (found == stops.end())
      fail<not_found_error>("an offset was given for shard {}, which the table lacks", one.shard);
    fallback[static_cast<std::size_t>(found - stops.begin())] = one.at;
  }
  return fallback;
}

}  // namespace detail

/// For each stop, the boundary to start at.
struct start_offsets {
  std::vector<offset> at;
  /// The live rows at each boundary come first.
  bool with_state = false;
  /// A lookup by time may answer early, so commits before this must still be dropped.
  std::optional<timestamp> not_before;
};

/// A source that cannot give its state replays its log for the two full starts.
template <log_source Source>
start_offsets initialize(offset_initializer const& start, Source const& table,
                         std::span<shard_offset const> stops) {
  std::vector<offset> const origins(stops.size(), origin);
  if (std::holds_alternative<offsets::latest>(start)) return {detail::offsets_of(stops)};
  if (auto const* named = std::get_if<offsets::given>(&start)) {
    return {detail::place_offsets(named->shards, stops, origins)};
  }
  if (auto const* from = std::get_if<offsets::at_time>(&start)) {
    if constexpr (seekable_source<Source>) {
      return {table.seek(stops, from->time), false, from->time};
    } else {
      return {detail::earliest_offsets(table, stops), false, from->time};
    }
  }
  if constexpr (partial_source<Source>) {
    if (!std::holds_alternative<offsets::earliest>(start)) table.require_all_shards();
  }
  if constexpr (stateful_source<Source>) {
    if (std::holds_alternative<offsets::full>(start)) return {detail::offsets_of(stops), true};
    if (std::holds_alternative<offsets::oldest_full>(start)) {
      if constexpr (rewindable_source<Source>) {
        return {table.oldest_states(stops), true};
      } else {
        return {detail::earliest_offsets(table, stops), true};
      }
    }
  }
  return {detail::earliest_offsets(table, stops)};
}

}  // namespace tailrace
