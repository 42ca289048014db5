#pragma once

// Where a time falls in a bucket's log, and where that log begins.

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "tailrace/fluss/log/reader.hpp"

namespace tailrace::fluss::detail {

inline std::vector<bucket> buckets_of(std::span<shard_offset const> stops) {
  std::vector<bucket> shards;
  for (auto const& stop : stops) shards.push_back(bucket::named(stop.shard));
  return shards;
}

/// Calls `use(i, first batch or nothing)` for each of `places`, with several of the readers that `open(i)`
/// makes in flight at once.
template <class Open, class Use>
void peek_each(std::span<std::size_t const> places, Open open, Use use) {
  constexpr std::size_t at_once = 32;
  std::deque<log_reader> readers;
  for (std::size_t opened = 0, used = 0; used < places.size(); ++used) {
    for (; opened < std::min(used + at_once, places.size()); ++opened)
      readers.push_back(open(places[opened]));
    use(places[used], readers.front().next());
    readers.pop_front();
  }
}

/// Reads the batch at one offset for its header, and so with only its narrowest column.
inline log_reader probe(std::shared_ptr<table_client> const& table, bucket const& shard, offset at) {
  auto const descriptor = table->descriptor();
  auto const& types = descriptor->schema->types;
  auto const narrowest = std::ranges::min_element(types, {}, &data_type::stored);
  bool const projects = descriptor->log_format() == record_format::arrow && types.size() > 1;
  return {table,          shard, at, at + 1, projects ? projection{narrowest - types.begin()} : projection{},
          on_expiry::stop};
}

/// A boundary before every batch stamped at or after `time`, given that the batch at `known` is such a one.
inline offset bisect(std::shared_ptr<table_client> const& table, bucket const& shard, offset known,
                     timestamp time) {
  offset low = origin;
  while (low < known) {
    auto const batch = probe(table, shard, low + (known - low) / 2).next();
    // What cannot be had just now proves nothing about the offsets before it.
    if (!batch) break;
    if (batch->whole.time < time) {
      low = batch->whole.end;
    } else {
      known = batch->whole.begin;
    }
  }
  return low;
}

/// A server that was restarted with an empty last segment says that nothing is as late as `time`, whatever it
/// is, and stamps can be ahead of a server's clock. So that answer is checked against the last batch.
inline std::vector<offset> seek(std::shared_ptr<table_client> const& table,
                                std::span<shard_offset const> stops, timestamp time) {
  auto const shards = buckets_of(stops);
  std::vector<offset> found(stops.size(), origin);
  if (epoch_millis(time) <= 0) return found;
  auto const answers = list_offsets(*table, shards, offset_kind::by_time, epoch_millis(time));
  std::vector<std::size_t> doubtful;
  for (std::size_t i = 0; i < stops.size(); ++i) {
    found[i] = std::min(answers[i].value_or(stops[i].at), stops[i].at);
    if (found[i] == stops[i].at && found[i] != origin) doubtful.push_back(i);
  }
  peek_each(
      doubtful, [&](std::size_t i) { return probe(table, shards[i], stops[i].at - 1); },
      [&](std::size_t i, std::optional<stored_batch> const& last) {
        if (!last) {
          found[i] = origin;
        } else if (last->whole.time >= time) {
          found[i] = bisect(table, shards[i], last->whole.begin, time);
        }
      });
  return found;
}

/// The latest stamp that the table's TTL can have expired, allowing for clocks that differ.
inline timestamp latest_expirable(table_descriptor const& table) {
  constexpr std::chrono::minutes skew{5};
  auto const ttl = parse_millis(text_option(table.properties, "table.log.ttl").value_or("7d")).value_or(0);
  auto const bound = now() + skew - std::chrono::milliseconds(ttl);
  // The TTL may have been shorter before the table was last altered.
  return table.modified == table.created ? bound : std::max(bound, table.modified);
}

inline std::vector<horizon> horizons(std::shared_ptr<table_client> const& table,
                                     std::span<shard_offset const> stops) {
  auto const shards = buckets_of(stops);
  auto const answers = list_offsets(*table, shards, offset_kind::earliest);
  auto const descriptor = table->descriptor();
  std::vector<horizon> found(stops.size());
  std::vector<std::size_t> shortened;
  for (std::size_t i = 0; i < stops.size(); ++i) {
    found[i].earliest = std::min(answers[i].value_or(stops[i].at), stops[i].at);
    if (found[i].earliest != origin || descriptor->lake_enabled()) shortened.push_back(i);
  }
  peek_each(
      shortened, [&](std::size_t i) { return log_reader(table, shards[i], found[i].earliest, stops[i].at); },
      [&](std::size_t i, std::optional<stored_batch> const& first) {
        found[i].earliest = first ? first->begin : stops[i].at;
        if (found[i].earliest == origin) return;
        // A dropped partition took rows of any age with it.
        auto const bound = answers[i] ? latest_expirable(*descriptor) : now();
        found[i].expired_through = first ? std::min(first->whole.time, bound) : bound;
      });
  return found;
}

}  // namespace tailrace::fluss::detail
